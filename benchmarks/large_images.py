"""Time and peak memory of `tmbsn denoise` on a 24 MP and a 240 MP JPEG. Run it on an idle Linux or macOS machine.

    python benchmarks/large_images.py [OPTIONS OF tmbsn denoise]

The exit status is 1 if a target is missed.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

SIZES = (4000, 6000), (12000, 20000)
GB = 1e9


def write_noisy_jpeg(path: Path, height: int, width: int) -> None:
    import imagecodecs
    import numpy as np

    patch = np.linspace([40, 60, 90], [200, 180, 150], 1000) + np.random.default_rng(0).normal(0, 8, (1000, 1000, 3))
    pixels = np.tile(patch.clip(0, 255).astype(np.uint8), (height // 1000, width // 1000, 1))
    path.write_bytes(imagecodecs.jpeg8_encode(pixels, 95, subsampling="422"))


def measure(height: int, width: int) -> tuple[float, float]:
    """Seconds from start to exit, and the most bytes resident."""
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "noisy.jpg")
        # In another process, since a child's peak memory starts from its parent's.
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_noisy_jpeg, source, height, width).result()
        command = [sys.executable, "-m", "tmbsn", "denoise", str(source), "-o", f"{folder}/out", *sys.argv[1:]]
        started = time.perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        if status:
            sys.exit("tmbsn denoise failed")
        return time.perf_counter() - started, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def main() -> None:
    print("| megapixels | seconds | seconds per megapixel | peak memory, GB | target, GB |\n" + "| --- " * 5 + "|")
    rates, within_memory = [], True
    for height, width in SIZES:
        seconds, peak = measure(height, width)
        megapixels = height * width / 1e6
        allowed = GB + (2 * 3 * height * width if rates else 0)  # the larger may also hold its input and output
        rates.append(seconds / megapixels)
        within_memory &= peak < allowed
        print(f"| {megapixels:.0f} | {seconds:.1f} | {rates[-1]:.3f} | {peak / GB:.2f} | {allowed / GB:.2f} |")
    print(f"\nTime per pixel at the larger size is {rates[1] / rates[0]:.2f} of the smaller's; the target is 1.2.")
    sys.exit(0 if within_memory and rates[1] <= 1.2 * rates[0] else 1)


if __name__ == "__main__":
    main()
