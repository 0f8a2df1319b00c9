"""What `tmbsn fit` gains over `default`, reading only each set's noisy images.

python -m benchmarks.fitting SET... [--minutes N] [--threads N] [--from-scratch]

A set is one of the test data's, or `diagonal` or `photons`: heavy noise of kinds that no bundled model has seen.
"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile

import tmbsn
from benchmarks.common import arguments, header, row, seconds_of
from tmbsn.evaluation import evaluate
from tmbsn.images import find_images, read_series


def diagonal(photo: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """8 bits, with brightness noise of 25 levels smeared over four pixels of the diagonal."""
    grain = rng.normal(0, 12.5, (*photo.shape[:2], 1))
    streaks = sum(np.roll(grain, (step, step), (0, 1)) for step in range(4))
    return np.rint(photo + streaks).clip(0, 255).astype(np.uint8), photo


def photons(photo: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """16-bit counts of a few photons in each colour, through an amplifier whose gain varies for every one."""
    light = (photo / 255) ** 2.2 * 6
    counts = rng.gamma(rng.poisson(light) + 1e-9) * 2000 + 1000 + rng.normal(0, 100, photo.shape)
    return np.rint(counts).clip(0, 65535).astype(np.uint16), np.rint(light * 2000 + 1000).astype(np.uint16)


def folders(name: str, data: Path, scratch: Path) -> tuple[Path, Path]:
    simulate = {"diagonal": diagonal, "photons": photons}.get(name)
    if simulate is None:
        return data / name / ("clean" if name == "kodak" else "noisy"), data / name / "clean"
    made = scratch / "noisy", scratch / "clean"
    for seed, file in enumerate(find_images(data / "kodak/clean")):
        for folder, pixels in zip(
            made, simulate(read_series(file)[0].read(), np.random.default_rng(seed)), strict=True
        ):
            folder.mkdir(exist_ok=True)
            tifffile.imwrite(folder / f"{file.stem}.tif", pixels, photometric="rgb")
    return made


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--from-scratch", action="store_true", help="fit on sidd-train, whatever the set")
    options, passed_on = parser.parse_known_args()
    header("set", "images", "noisy, dB", "`default`", "fitted", "minutes", "the card says")
    for name in options.sets:
        with TemporaryDirectory() as scratch:
            (noisy, clean), model = folders(name, options.data, Path(scratch)), Path(scratch, "fitted.tmbsn")
            inputs = [options.data / "sidd-train/noisy", "--from-scratch"] if options.from_scratch else [noisy]
            command = [sys.executable, "-m", "tmbsn", "fit", *inputs, "-o", model, *passed_on]
            minutes = seconds_of(lambda command=command: subprocess.run(command, check=True, capture_output=True)) / 60
            before, after = evaluate(noisy, clean), evaluate(noisy, clean, model)
            row(
                name,
                after.count,
                before.noisy_psnr,
                before.psnr,
                after.psnr,
                minutes,
                tmbsn.load_model(model).card.description,
            )


if __name__ == "__main__":
    main()
