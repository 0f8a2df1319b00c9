"""Noise levels by component, band and brightness: the figures of a noise profile, in the form that networks take.

`levels[component, band, knot]` is a standard deviation in network units, at the knot's `BRIGHTNESS`. Luma is the mean
of the channels, and chroma what each channel has besides. The bands are Haar's, so the variances of all bands and both
components add up to that of one channel's noise.
"""

import numpy as np

from tmbsn.images.filters import halved

COMPONENTS = ("luma", "chroma")
# Band k is the variation among the means of squares of this many pixels a side, within squares of twice that.
SCALES = (1, 2, 4, 8)
KNOTS = 12
# Closer together in the shadows, where photon noise changes fastest.
BRIGHTNESS = np.linspace(0, 1, KNOTS, dtype=np.float32) ** 2
SHAPE = (len(COMPONENTS), len(SCALES), KNOTS)
CELL = 32  # the side of the squares from which levels are measured

# How much one knot's pixels count at the next, so that a brightness which the picture lacks takes after the nearest.
_LEAK = 0.01


def true_levels(noisy: np.ndarray, clean: np.ndarray) -> np.ndarray:
    """The levels of an HWC image whose clean version is known. Parts with no noise at all do not count."""
    side = 2 * SCALES[-1]
    whole = np.s_[: len(clean) // side * side, : clean.shape[1] // side * side]
    noise = np.moveaxis(noisy[whole] - clean[whole], -1, 0).copy()
    brightness = np.moveaxis(clean[whole], -1, 0).copy().mean(0)
    has_noise = noise.any(0).astype(np.float32)
    luma = noise.mean(0, keepdims=True)
    planes = np.concatenate([luma, noise - luma])

    levels = np.empty(SHAPE, np.float32)
    for band in range(len(SCALES)):
        coarser = halved(planes)
        variances = (halved(planes**2) - coarser**2).clip(0)
        planes = coarser
        brightness = halved(brightness)
        has_noise = halved(has_noise)
        counts = by_knot(has_noise, brightness) + 1e-30
        levels[0, band] = by_knot(variances[0], brightness) / counts
        levels[1, band] = by_knot(variances[1:].mean(0), brightness) / counts
    return np.sqrt(levels)


def variances_of_means(levels: np.ndarray, side: int) -> np.ndarray:
    """Of a channel's mean over a square whose `side` is one of the scales, at each knot."""
    by_band = np.square(levels).sum(0)
    return by_band[SCALES.index(side) :].sum(0) + by_band[-1] / 3  # coarser still, noise is taken to be white


def raised_to(floor: np.ndarray | None, levels: np.ndarray) -> np.ndarray:
    """`levels` that are nowhere under a `floor`, but for those that are exactly 0, as a grey picture's chroma is."""
    return levels if floor is None else np.where(levels > 0, np.maximum(levels, floor), 0)


def nearest_knot(brightness: np.ndarray) -> np.ndarray:
    return np.rint(np.sqrt(brightness.clip(0, 1)) * (KNOTS - 1)).astype(np.intp)


def by_knot(values: np.ndarray, brightness: np.ndarray) -> np.ndarray:
    """The sum of the `values` that lie at each knot's `brightness`."""
    sums = np.bincount(nearest_knot(brightness).ravel(), values.ravel(), KNOTS)
    distances = np.abs(np.subtract.outer(np.arange(KNOTS), np.arange(KNOTS)))
    return _LEAK**distances @ sums
