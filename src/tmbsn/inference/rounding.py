"""Rounding to integers that keeps the mean, so that faint light is not lost and smooth skies do not band.

A value is rounded up if its fraction is over a threshold. Thresholds are spread evenly from 0 to 1 and depend only on
the place, so a tile, a preview and the whole image agree. Where they would only add noise, the nearest is taken.
"""

import math
from functools import cache, lru_cache

import numpy as np

SQUARE = 8  # the choice between the two is made for each square of this many pixels a side
_PICTURE_STEP = 4  # between the pixels by which a picture's square is judged
_PATTERN_LEVELS = 8
_PATTERN_SIDE = 2**_PATTERN_LEVELS


def thresholds(rows: range, columns: range, frame: int, channel: int) -> np.ndarray:
    """HxW values between 0 and 1. Frames and channels get unrelated ones, so that rounding correlates none of them."""
    down, across = _pattern_offset(frame, channel)
    top = (rows.start + down) % _PATTERN_SIDE
    left = (columns.start + across) % _PATTERN_SIDE
    repeats = (math.ceil(len(part) / _PATTERN_SIDE) + 1 for part in (rows, columns))
    return _repeated_pattern(*repeats)[top : top + len(rows), left : left + len(columns)]


def round_keeping_mean(values: np.ndarray, original: np.ndarray, limits: np.ndarray, only_smooth: bool) -> np.ndarray:
    """CxHxW `values`, which start on the grid of squares, as whole numbers. `limits` are their `thresholds`.

    A square of the `original` that has detail, and in which no value moved by half a level, comes back as it was.
    With `only_smooth`, thresholds are used only where bands would show, which is enough for a picture.
    """
    step = _PICTURE_STEP if only_smooth else 1
    side = SQUARE // step
    new, old = (np.ascontiguousarray(planes[:, ::step, ::step]) for planes in (values, original))
    is_changed = _by_square(np.logical_or, (np.rint(new) != old).any(axis=0, keepdims=True), side)[0]
    uses_limits = is_changed | (_ranges(old, side) == 0).all(axis=0)
    if only_smooth:
        uses_limits &= (_ranges(new, side) < 1).any(axis=0)
    height, width = limits.shape
    limit: np.ndarray | float = 0.5
    if uses_limits.any():
        by_pixel = uses_limits.repeat(SQUARE, axis=1).repeat(SQUARE, axis=0)[:height, :width]
        limit = np.where(by_pixel, limits, limit)
    rounded = np.floor(values)
    rounded += values - rounded > limit
    return rounded


@lru_cache(maxsize=16)
def _pattern_offset(frame: int, channel: int) -> list[int]:
    return (np.random.default_rng([frame, channel]).integers(_PATTERN_SIDE // 2, size=2) * 2).tolist()


@lru_cache(maxsize=4)
def _repeated_pattern(down: int, across: int) -> np.ndarray:
    return np.tile(_pattern(), (down, across))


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


def _ranges(planes: np.ndarray, side: int) -> np.ndarray:
    return _by_square(np.maximum, planes, side) - _by_square(np.minimum, planes, side)


def _by_square(combine: np.ufunc, planes: np.ndarray, side: int) -> np.ndarray:
    """One value for each square of CxHxW `planes`. Those at the far edges may be smaller."""
    for _ in range(2):
        combined = planes[:, ::side].copy(order="K")
        for offset in range(1, side):
            rows = planes[:, offset::side]
            combine(combined[:, : rows.shape[1]], rows, out=combined[:, : rows.shape[1]])
        planes = combined.swapaxes(1, 2)
    return planes
