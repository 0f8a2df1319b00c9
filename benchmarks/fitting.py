"""What `tmbsn fit` gains over `default`, what it says it gained, and how it moves brightness.

python -m benchmarks.fitting SET... [--minutes N] [--seeds N] [--threads N] [--cpu-time] [--from-scratch]

A set is one of the test data's pairs, `two-photon`, or heavy noise of a kind that no camera makes: `streaks`,
`colour-streaks` or `photons`. A fit reads only the noisy images.
"""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import tifffile

import tmbsn
from benchmarks.common import arguments, header, row
from tmbsn.images import find_images, read_series

REGION = 64
DARKEST = 0.1  # of an image's peak; a change in anything darker is held against this

# Noisy pixels, and two references whose errors are unrelated. A clean image is both.
Case = tuple[np.ndarray, np.ndarray, np.ndarray]


def streaks(channels: int, photo: np.ndarray, rng: np.random.Generator) -> Case:
    """8 bits, with noise of 25 levels smeared over four pixels of the diagonal."""
    grain = rng.normal(0, 12.5, (*photo.shape[:2], channels))
    smeared = sum(np.roll(grain, (step, step), (0, 1)) for step in range(4))
    return np.rint(photo + smeared).clip(0, 255).astype(np.uint8), photo, photo


def photons(photo: np.ndarray, rng: np.random.Generator) -> Case:
    """16-bit counts of a few photons in each colour, through an amplifier whose gain varies for every one."""
    light = (photo / 255) ** 2.2 * 6
    counts = rng.gamma(rng.poisson(light) + 1e-9) * 2000 + 1000 + rng.normal(0, 100, photo.shape)
    clean = light * 2000 + 1000
    return np.rint(counts).clip(0, 65535).astype(np.uint16), clean, clean


SIMULATED: dict[str, Callable[..., Case]] = {
    "streaks": partial(streaks, 1),
    "colour-streaks": partial(streaks, 3),
    "photons": photons,
}


def images(folder: Path) -> list[np.ndarray]:
    return [read_series(file)[0].read() for file in find_images(folder)]


def two_photon(data: Path) -> Case:
    """Each frame's references are the means of two halves of the other frames."""
    frames = tifffile.imread(data / "science/two-photon.tif")[..., None]
    others = np.array([np.delete(frames, index, 0) for index in range(len(frames))])
    return frames, others[:, ::2].mean(1), others[:, 1::2].mean(1)


def cases(name: str, data: Path) -> list[Case]:
    if name == "two-photon":
        return [two_photon(data)]
    if name in SIMULATED:
        photos = enumerate(images(data / "kodak/clean"))
        return [SIMULATED[name](photo, np.random.default_rng(seed)) for seed, photo in photos]
    clean = images(data / name / "clean")
    return list(zip(clean if name == "kodak" else images(data / name / "noisy"), clean, clean, strict=True))


def errors(result: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The squared error against the references' mean, and the same less the references' own noise."""
    result = result.astype(float)
    return np.array([np.mean((result - first / 2 - second / 2) ** 2), np.mean((result - first) * (result - second))])


def brightness_errors(result: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """How far each region's mean is from the truth, as a share of that."""
    clean = first / 2 + second / 2
    rows, columns = (side // REGION for side in clean.shape[-3:-1])
    regions = np.stack([result, clean]).mean(-1)[..., : rows * REGION, : columns * REGION]
    found, true = regions.reshape(2, -1, rows, REGION, columns, REGION).mean((3, 5))
    return np.abs(found - true) / np.maximum(true, DARKEST * clean.max())


def compare(model: tmbsn.Model, pairs: list[Case], bundled: list[np.ndarray]) -> tuple[float, float, float]:
    """The mean gain by both `errors`, and the most that any region's brightness went further from the truth."""
    gains = []
    drifts = []
    for (noisy, *references), before in zip(pairs, bundled, strict=True):
        after = tmbsn.denoise(noisy, model)
        gains.append(10 * np.log10((errors(before, *references) + 1e-9) / (errors(after, *references) + 1e-9)))
        drifts.append(np.max(brightness_errors(after, *references) - brightness_errors(before, *references)))
    plain, corrected = np.mean(gains, 0)
    return plain, corrected, max(drifts)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("sets", nargs="+")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--cpu-time", action="store_true", help="count CPU time as minutes, on a busy machine")
    parser.add_argument("--from-scratch", action="store_true", help="fit on sidd-train, whatever the set")
    options = parser.parse_args()
    if options.cpu_time:
        time.monotonic = time.process_time

    header("set", "seed", "minutes", "gain, dB", "less the reference's noise", "stated", "brightness, %", "verdict")
    for name in options.sets:
        pairs = cases(name, options.data)
        bundled = [tmbsn.denoise(noisy) for noisy, *_ in pairs]
        inputs = options.data / "sidd-train/noisy" if options.from_scratch else [noisy for noisy, *_ in pairs]
        fit = partial(tmbsn.fit, inputs, options.minutes, from_scratch=options.from_scratch, threads=options.threads)
        for seed in range(options.seeds):
            started = time.monotonic()
            model = fit(seed=seed)
            minutes = (time.monotonic() - started) / 60
            outcome = model.card.outcome
            is_new = outcome["verdict"] in ("gain", "untested")
            plain, corrected, drift = compare(model, pairs, bundled) if is_new else (0.0, 0.0, 0.0)
            stated = "{decibels:.2f} ± {uncertainty:.2f}".format(**outcome) if "decibels" in outcome else ""
            row(name, seed, minutes, plain, corrected, stated, 100 * drift, outcome["verdict"])


if __name__ == "__main__":
    main()
