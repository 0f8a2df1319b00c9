"""What reading a 24 MP result back costs, beside the whole of `tmbsn denoise`. For Linux.

python -m benchmarks.speed.verification [jpg] [png] [tif]
"""

import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from benchmarks.common import arguments, header, median_of, row
from tmbsn.images import read_image

HEIGHT, WIDTH = 4000, 6000
COMMAND = "from tmbsn.cli import main; main()"
UNCHECKED = "import tmbsn.images.files as files; files._read_back = lambda *_: None; " + COMMAND


def make_photo(sample: Path, path: Path) -> None:
    pixels = read_image(sample).pages[0].pixels
    repeats = -(-HEIGHT // pixels.shape[0]), -(-WIDTH // pixels.shape[1]), 1
    options = {".jpg": {"quality": 95}, ".png": {"compress_level": 1}}.get(path.suffix, {})
    Image.fromarray(np.tile(pixels, repeats)[:HEIGHT, :WIDTH]).save(path, **options)


def run(program: str, source: Path, target: Path) -> tuple[float, int]:
    """The CPU seconds and peak megabytes of the command."""
    with subprocess.Popen([sys.executable, "-c", program, "denoise", source, "-o", target], stdout=sys.stderr) as child:
        usage = os.wait4(child.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss // 1024


def check_seconds(result: Path) -> float:
    image = read_image(result)

    def measure() -> float:
        started = time.process_time()
        image.verify_saved(result)
        return time.process_time() - started

    return median_of(measure, 3)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("suffixes", nargs="*", default=["jpg", "png", "tif"])
    options = parser.parse_args()
    header("format", "command, CPU s", "check, CPU s", "share", "peak MB", "peak MB without the check")
    for suffix in options.suffixes:
        # The large arrays live in another process, because a child's peak memory starts from its parent's.
        with TemporaryDirectory() as folder, ProcessPoolExecutor(1) as other:
            source, checked, unchecked = (Path(folder, f"{name}.{suffix}") for name in ("a", "b", "c"))
            other.submit(make_photo, options.data / "photos/Canon5D2_toy.JPG", source).result()
            seconds, peak = run(COMMAND, source, checked)
            check = other.submit(check_seconds, checked).result()
            row(suffix, seconds, check, f"{check / seconds:.1%}", peak, run(UNCHECKED, source, unchecked)[1])
