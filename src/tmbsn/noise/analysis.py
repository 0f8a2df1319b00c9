"""What a set of images' noise is like, and how to train on it."""

from dataclasses import dataclass

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.sampling import Block, Sample, Sources, sample_blocks
from tmbsn.noise.correlation import correlation_map, target_shifts, training_shift, uncovered_shape
from tmbsn.noise.patches import Patches, cut_patches, noise_patches

MAX_SAMPLES = 40_000_000  # in the blocks that are kept
MAX_BYTES = 500_000_000  # that are decoded
NEGLIGIBLE = 1.8 / 255
_BINS = 8
_FEWEST_IN_BIN = 3
# A tone curve stretches the dark side of photon noise. Noise that was added after it, or without one, has no such skew.
_TONE_CURVE_SKEW = -0.04


@dataclass(frozen=True)
class Level:
    """The noise's standard `deviation` around a `brightness`, in the images' own units, from so many patches."""

    brightness: float
    deviation: float
    patches: int


@dataclass(frozen=True)
class Analysis:
    """`levels` and `deviation` have an entry for each channel. `correlation` is a square map centred on the pixel.

    `shift`, `target_shifts` and `loss` are the recommended settings of a teacher's recipe.
    """

    images_found: int
    images_read: int
    patches: int
    deviation: dict[str, float]
    levels: dict[str, list[Level]]
    correlation: list[list[float]]
    shift: int
    target_shifts: list[int]
    loss: str
    negligible: bool
    uncovered: str | None
    notes: list[str]


def analyze(inputs: Sources) -> Analysis:
    """Measure the noise of files, folders or arrays from a sample of their flat parts. No clean image is needed."""
    sample = sample_blocks(inputs, MAX_SAMPLES, MAX_BYTES)
    return describe(sample, noise_patches(cut_patches(sample.blocks)))


def describe(sample: Sample, patches: Patches) -> Analysis:
    """The analysis of a sample, from the `noise_patches` of its blocks."""
    if not len(patches):
        raise TmbsnError("the images have no noise to measure: every part of them has perfectly flat areas")
    correlation = correlation_map(patches)
    shift = training_shift(correlation)
    negligible = bool(np.median(patches.spread) < NEGLIGIBLE)
    uncovered = None if negligible else uncovered_shape(correlation)
    notes = [f"skipped {line}" for line in sample.skipped]
    if negligible:
        notes += ["the noise is negligible, so there is nothing for a model to learn"]
    if uncovered:
        notes += [f"the noise shows {uncovered}, which no diamond covers: a teacher would take it for the picture"]

    if len(sample.types) == 1:
        means, deviations = _in_own_units(patches, sample.blocks)
    else:
        means, deviations = 255 * patches.means.T, 255 * patches.deviations.T
        notes += ["the images differ in bit depth, so figures are in 255ths of each one's range"]
    names = ["red", "green", "blue"] if sample.rgb else [f"channel {number + 1}" for number in range(len(means))]
    names = ["grey"] if len(names) == 1 else names
    return Analysis(
        images_found=sample.found,
        images_read=sample.read,
        patches=len(patches),
        deviation={name: float(np.median(column)) for name, column in zip(names, deviations, strict=True)},
        levels={name: _levels(*columns) for name, *columns in zip(names, means, deviations, strict=True)},
        correlation=correlation.round(4).tolist(),
        shift=shift,
        target_shifts=target_shifts(shift),
        loss="linear-light" if sample.rgb and _midtone_skew(patches) < _TONE_CURVE_SKEW else "l2",
        negligible=negligible,
        uncovered=uncovered,
        notes=notes,
    )


def _in_own_units(patches: Patches, blocks: list[Block]) -> tuple[np.ndarray, np.ndarray]:
    """The CxN means and deviations of the patches, back through each block's transforms."""
    steps = np.array([-0.5, 0, 0.5])[:, None, None]
    values = patches.means + steps * patches.deviations
    for number in np.unique(patches.blocks):
        members = patches.blocks == number
        for channel, transform in enumerate(blocks[number].transforms):
            values[:, members, channel] = transform.from_unit(values[:, members, channel])
    below, means, above = values
    return means.T, (above - below).T


def _levels(means: np.ndarray, deviations: np.ndarray) -> list[Level]:
    bins = np.digitize(means, np.histogram_bin_edges(means, _BINS)[1:-1])
    groups = [bins == index for index in range(_BINS) if np.sum(bins == index) >= min(_FEWEST_IN_BIN, len(means))]
    return [Level(float(np.median(means[at])), float(np.median(deviations[at])), int(at.sum())) for at in groups]


def _midtone_skew(patches: Patches) -> float:
    """The median skew where the noise is clipped at neither black nor white."""
    deviations = patches.deviations
    unclipped = (np.abs(patches.means - 0.5) + 3 * deviations < 0.5) & (deviations > 0)
    residuals = patches.residuals[unclipped] / deviations[unclipped, None, None]
    return float(np.median(np.mean(residuals * np.square(residuals), (1, 2)))) if unclipped.any() else 0.0
