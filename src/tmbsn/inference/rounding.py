"""Rounding to integers that keeps the mean, so that faint light is not lost and smooth skies do not band.

A value is rounded up if its fraction is over a threshold. Thresholds are spread evenly from 0 to 1 and depend only on
the place, so a tile, a preview and the whole image agree. Where they would only add noise, the nearest is taken.
"""

from functools import cache

import numpy as np

SQUARE = 8  # the choice between the two is made for each square of this many pixels a side
_PATTERN_LEVELS = 8
_PATTERN_SIDE = 2**_PATTERN_LEVELS


def thresholds(rows: range, columns: range, frame: int, channel: int) -> np.ndarray:
    """HxW values between 0 and 1. Frames and channels get unrelated ones, so that rounding correlates none of them."""
    down, across = np.random.default_rng([frame, channel]).integers(_PATTERN_SIDE // 2, size=2) * 2
    strip = _pattern().take(np.array(columns) + across, axis=1, mode="wrap")
    return strip.take(np.array(rows) + down, axis=0, mode="wrap")


def round_keeping_mean(values: np.ndarray, original: np.ndarray, limits: np.ndarray, only_smooth: bool) -> np.ndarray:
    """CxHxW `values`, which start on the grid of squares, as whole numbers. `limits` are their `thresholds`.

    A square of the `original` that has detail, and in which no value moved by half a level, comes back as it was.
    With `only_smooth`, thresholds are used only where bands would show, which is enough for a picture.
    """
    nearest = np.rint(values)
    is_changed = _by_square(np.logical_or, nearest != original).any(axis=0)
    uses_limits = is_changed | (_ranges(original) == 0).all(axis=0)
    if only_smooth:
        uses_limits = uses_limits & (_ranges(values) < 1)
    if not uses_limits.any():
        return nearest
    height, width = limits.shape
    by_pixel = uses_limits.repeat(SQUARE, axis=-1).repeat(SQUARE, axis=-2)[..., :height, :width]
    dithered = np.floor(values)
    dithered += values - dithered > limits
    np.copyto(nearest, dithered, where=by_pixel)
    return nearest


@cache
def _pattern() -> np.ndarray:
    """Bayer's dither matrix with each 2x2 group shuffled: as even, but with no grid for an eye or a spectrum."""
    rng = np.random.default_rng(0)
    ranks = np.zeros((1, 1), np.int64)
    for level in range(_PATTERN_LEVELS):
        side = len(ranks)
        orders = rng.random((side, side, 4)).argsort().reshape(side, side, 2, 2)
        ranks = (ranks[..., None, None] + orders * 4**level).swapaxes(1, 2).reshape(2 * side, 2 * side)
    return ((ranks + 0.5) / ranks.size).astype(np.float32)


def _ranges(planes: np.ndarray) -> np.ndarray:
    return _by_square(np.maximum, planes) - _by_square(np.minimum, planes)


def _by_square(combine: np.ufunc, planes: np.ndarray) -> np.ndarray:
    """One value for each square of CxHxW `planes`. Those at the far edges may be smaller."""
    for _ in range(2):
        combined = planes[:, ::SQUARE].copy()
        for offset in range(1, SQUARE):
            rows = planes[:, offset::SQUARE]
            combine(combined[:, : rows.shape[1]], rows, out=combined[:, : rows.shape[1]])
        planes = combined.swapaxes(1, 2)
    return planes
