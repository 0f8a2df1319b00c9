"""The tables of docs/raw.md."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import tmbsn
from benchmarks.common import header, row
from benchmarks.raw.editors import EDITORS, exiftool_faults, libraw, patch_difference
from benchmarks.raw.simulated import linear, noisy, sensed, stored, write_dng
from benchmarks.speed.interfaces import MEASURE
from tmbsn.images import find_images, read_image, read_series
from tmbsn.images.colour_filters import RGGB, X_TRANS, ColourFilter

_SIDE = 512
_SENSORS = [("Bayer", RGGB, 3600), ("Bayer", RGGB, 900), ("Bayer", RGGB, 225), ("X-Trans", X_TRANS, 900)]


def scenes(data: Path) -> Iterator[np.ndarray]:
    """In linear light, a stop under white."""
    padding = [(0, 4), (0, 4), (0, 0)]  # to the least size at which LibRaw demosaics X-Trans
    for path in find_images(data / "kodak/clean"):
        picture = read_series(path)[0].read()[:_SIDE, :_SIDE]
        yield np.pad(linear(picture / 255) / 2, padding, "reflect")


def routes(scene: np.ndarray, colour_filter: ColourFilter, photons: int, folder: Path) -> dict[str, float]:
    """The PSNR of each route, against the same sensor without noise. LibRaw develops them all."""
    light = sensed(scene, colour_filter)
    clean = libraw(write_dng(folder / "clean.dng", stored(light), colour_filter))
    source = write_dng(folder / "noisy.dng", stored(noisy(light, photons)), colour_filter)
    developed = libraw(source)
    pictures = {
        "noisy": developed,
        "developed, then `default`": tmbsn.denoise(np.rint(developed * 65535).astype(np.uint16)) / 65535,
        "as a DNG": libraw(_denoised(source, folder)),
    }
    return {name: float(-10 * np.log10(np.mean((picture - clean) ** 2))) for name, picture in pictures.items()}


def quality(data: Path, folder: Path) -> None:
    for number, (name, colour_filter, photons) in enumerate(_SENSORS):
        scores = [routes(scene, colour_filter, photons, folder) for scene in scenes(data)]
        if number == 0:
            header("sensor", "photons at white", *scores[0])
        row(name, photons, *np.mean([list(each.values()) for each in scores], 0))


def editors(raws: list[Path], folder: Path) -> None:
    header("raw", *EDITORS, "new faults")
    for source in raws:
        result = _denoised(source, folder)
        differences = [patch_difference(render(source), render(result)) for render in EDITORS.values()]
        row(source.name, *differences, len(exiftool_faults(result) - exiftool_faults(source)))


def speed(raws: list[Path], data: Path, folder: Path) -> None:
    import torch

    from benchmarks.speed.networks import MEGAPIXELS, SIDE
    from tmbsn.models.networks import to_network

    eager = to_network(tmbsn.load_model(data / "authors/NBSN_SIDD.pth")).requires_grad_(False)
    pixels = torch.rand(1, 3, SIDE, SIDE)
    eager(pixels)  # warms up
    started = time.process_time()
    eager(pixels)
    baseline = (time.process_time() - started) / MEGAPIXELS
    print(f"The authors' student in eager PyTorch takes {baseline:.2f} CPU seconds a megapixel.")
    header("raw", "MP", "result", "CPU seconds", "times faster than eager", "peak MB", "file MB")
    for source in raws:
        megapixels = read_image(source).pages[0].pixels[..., 0].size / 1e6
        for result in (folder / "result.dng", folder / "result.tif"):
            seconds, peak = _cost("-m", "tmbsn", "denoise", source, "-o", result, "--overwrite")
            sizes = round(peak / 1e6), round(result.stat().st_size / 1e6)
            row(source.name, round(megapixels), result.suffix, seconds, baseline * megapixels / seconds, *sizes)


def _cost(*arguments: object) -> tuple[float, float]:
    """The CPU seconds and the peak bytes of a run of Python."""
    before = os.times()
    _, peak = subprocess.check_output([sys.executable, "-c", MEASURE, *map(str, arguments)]).split()
    after = os.times()
    return after.children_user + after.children_system - before.children_user - before.children_system, float(peak)


def _denoised(source: Path, folder: Path) -> Path:
    [result] = tmbsn.denoise_files(source, folder / "result.dng", overwrite=True)
    assert result.error is None, result.error
    return result.target
