"""The command and the Python API on files, each in a process of its own."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import imagecodecs
import numpy as np
import tifffile

from benchmarks.common import header, median_of, row
from tmbsn.images import find_images, read_series

# A child's peak memory starts from its parent's, so a small process in between does the measuring.
MEASURE = """
import resource, subprocess, sys, time
started = time.perf_counter()
printed = subprocess.run([sys.executable, *sys.argv[1:]], stdout=subprocess.PIPE, text=True, check=True).stdout
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(time.perf_counter() - started, peak, *(printed.split() if sys.argv[1] == "-c" else []))
"""
# With the model already loaded. Prints the call's seconds, and the network's.
API = """
import sys, time, numpy, tmbsn
from tmbsn.inference.engine import open_engine
tmbsn.denoise(numpy.eye(8), device=sys.argv[3])
engine, inside = open_engine(tmbsn.load_model(), sys.argv[3], None), []
def run(batch, levels, run=engine.run):
    started, output = time.perf_counter(), run(batch, levels)
    inside.append(time.perf_counter() - started)
    return output
engine.run, started = run, time.perf_counter()
tmbsn.denoise_files(sys.argv[1], sys.argv[2], device=sys.argv[3], overwrite=True)
print(time.perf_counter() - started, sum(inside))
"""
# The command, confined to so many CPUs, so that reading and writing get no core of their own either.
ON_CPUS = """
import os, sys, tmbsn.cli
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:{}])
sys.stdout = open(os.devnull, "w")
tmbsn.cli.main()
"""


def measure(*arguments: object) -> tuple[float, list[float]]:
    """Median seconds from start to exit; and of the last run, the peak bytes and any numbers that it printed."""
    figures: list[float] = []

    def once() -> float:
        figures[:] = map(float, subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, arguments)]).split())
        return figures[0]

    return median_of(once), figures[1:]


def make_inputs(data: Path, folder: Path) -> dict[str, tuple[Path, float]]:
    """Each input with its megapixels, tiled from a real camera file."""
    photo = read_series(find_images(data / "photos")[0])[0].read()

    def tiled(height: int, width: int) -> np.ndarray:
        piece = photo[:height, :width]
        return np.pad(piece, [(0, height - piece.shape[0]), (0, width - piece.shape[1]), (0, 0)], "wrap")

    large = tiled(4000, 6000)
    (folder / "small.png").write_bytes(imagecodecs.png_encode(tiled(256, 256)))
    for name in ("many", "photos"):
        (folder / name).mkdir()
    for index in range(1000):
        piece = large[3 * index :, 5 * index :][:256, :256].copy()
        (folder / f"many/{index}.jpg").write_bytes(imagecodecs.jpeg8_encode(piece, 95))
    (folder / "24.jpg").write_bytes(imagecodecs.jpeg8_encode(large, 95, subsampling="422"))
    for index in range(100):
        shutil.copy(folder / "24.jpg", folder / f"photos/{index}.jpg")
    (folder / "240.jpg").write_bytes(imagecodecs.jpeg8_encode(tiled(12000, 20000), 95, subsampling="422"))
    tifffile.imwrite(folder / "24.tif", large * np.uint16(257), compression="zlib", predictor=True)
    tifffile.imwrite(
        folder / "stack.tif", tiled(2048, 4096)[..., 1].reshape(-1, 512, 8, 512).swapaxes(1, 2) * np.uint16(9)
    )
    return {
        "one 256x256 PNG": (folder / "small.png", 256**2 / 1e6),
        "1,000 256x256 JPEGs": (folder / "many", 256**2 / 1e3),
        "24 MP JPEG": (folder / "24.jpg", 24),
        "24 MP 16-bit TIFF": (folder / "24.tif", 24),
        "240 MP JPEG": (folder / "240.jpg", 240),
        "grey stack, 32x512x512": (folder / "stack.tif", 32 * 512**2 / 1e6),
    }


def report_threads(inputs: dict[str, tuple[Path, float]], output: Path) -> None:
    """The serial share is by Amdahl's law, from the gain of a second thread."""
    header("input", "one thread, s", "two, s", "gain", "serial share")
    for label in ("24 MP JPEG", "1,000 256x256 JPEGs"):
        command = "denoise", inputs[label][0], "-o", output, "--device", "cpu", "--overwrite"
        one, two = (measure("-c", ON_CPUS.format(count), *command)[0] for count in (1, 2))
        row(label, one, two, one / two, f"{2 * two / one - 1:.0%}")


def report(data: Path, device: str, baselines: list[float]) -> None:
    with TemporaryDirectory() as name:
        folder = Path(name)
        inputs = make_inputs(data, folder)
        header("input", "command, s", "peak, GB", "x eager", "x ONNX", "x NLM", "API, s", "of that, network")
        for label, (path, megapixels) in inputs.items():
            command = "-m", "tmbsn", "denoise", path, "-o", folder / "out", "--device", device, "--overwrite"
            seconds, (peak,) = measure(*command)
            _, (_, call, network) = measure("-c", API, path, folder / "out", device)
            ratios = (f"{baseline * megapixels / seconds:.1f}" for baseline in baselines)
            row(label, seconds, peak / 1e9, *ratios, call, f"{network / call:.0%}")

        if device == "cpu" and sys.platform == "linux":
            report_threads(inputs, folder / "out")

        header("command", "seconds", "peak, GB")
        others = {
            "`--help`": ["--help"],
            "`analyze`, 100 photos of 24 MP": ["analyze", folder / "photos"],
            "`evaluate`, cc15": ["evaluate", "--noisy", data / "cc15/noisy", "--clean", data / "cc15/clean"],
        }
        for label, command in others.items():
            seconds, (peak,) = measure("-m", "tmbsn", *command)
            row(label, seconds, peak / 1e9)
