"""A bounded sample of the cells of a series, from which its noise is measured."""

import numpy as np

from tmbsn.images.series import ChannelGroup, Series
from tmbsn.images.transform import HEADROOM
from tmbsn.noise.bands import CELL, KNOTS, nearest_knot

# Whole strips are read, which suits every store, and cells are then chosen among them.
_MOST_READ = 4096
_MOST_FRAMES = 32
# So that a brightness which is rare, such as that of one bright cell, is measured as well as a common one.
_MOST_AT_A_KNOT = 128
_MOST_MISSING = 0.1  # of a cell's values
_JPEG_BLOCK = 8


def sample_cells(group: ChannelGroup) -> tuple[np.ndarray, np.ndarray]:
    """Nx3x32x32 cells in network units, the same on every call, and how many were seen at each knot.

    One channel is given as three equal ones.
    """
    lefts = _lefts(group.series)
    stored = np.concatenate([_cut(group.read_data(*strip), lefts) for strip in sampled_strips(group.series)])

    coarse = group.transform.to_unit(stored[:, 1::4, 1::4]).reshape(len(stored), -1)
    is_usable = np.isfinite(coarse).mean(1) >= 1 - _MOST_MISSING
    is_usable &= (coarse != coarse[:, :1]).any(1) | (stored != stored[:, :1, :1]).any((1, 2, 3))
    if not is_usable.any():
        return np.zeros((1, 3, CELL, CELL), np.float32), np.zeros(KNOTS)
    usable = np.flatnonzero(is_usable)
    knots = nearest_knot(np.nanmean(coarse[usable].clip(0, 1), 1))
    kept = usable[_balanced(knots)]
    return _for_estimator(group.transform.to_unit(stored[kept])), np.bincount(knots, minlength=KNOTS)


def sampled_strips(series: Series) -> list[tuple[int, slice]]:
    """The (frame, rows) from which cells are cut."""
    most = _MOST_READ // len(_lefts(series))
    frames = _spread(series.frame_count, min(_MOST_FRAMES, most)).tolist()
    strips = [(frame, top) for top in _starts(series.height).tolist() for frame in frames]
    order = np.random.default_rng(0).permutation(len(strips))
    return [(frame, slice(top, top + CELL)) for frame, top in sorted(strips[index] for index in order[:most])]


def _lefts(series: Series) -> np.ndarray:
    lefts = _starts(series.width)
    return lefts[_spread(len(lefts), _MOST_READ)]


def _starts(length: int) -> np.ndarray:
    """Of cells that cover a `length`, and lie on JPEG's grid."""
    last = max(0, length - CELL) // _JPEG_BLOCK * _JPEG_BLOCK
    return np.unique([*range(0, last, CELL), last])


def _spread(count: int, most: int) -> np.ndarray:
    """At most `most` of the numbers below `count`, evenly apart."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)


def _cut(strip: np.ndarray, lefts: np.ndarray) -> np.ndarray:
    """NxHxWxC cells. A picture that is smaller than a cell is mirrored to fill one."""
    shortfall = [(0, max(0, CELL - length)) for length in strip.shape[:2]]
    if any(after for _, after in shortfall):
        strip = np.pad(strip, [*shortfall, (0, 0)], mode="symmetric")
    return np.stack([strip[:, left : left + CELL] for left in lefts])


def _balanced(knots: np.ndarray) -> np.ndarray:
    members = (np.flatnonzero(knots == knot) for knot in np.unique(knots))
    return np.concatenate([each[_spread(len(each), _MOST_AT_A_KNOT)] for each in members])


def _for_estimator(cells: np.ndarray) -> np.ndarray:
    """Without the missing values and hot pixels that would swamp a variance."""
    cells = np.moveaxis(cells, -1, 1).clip(-HEADROOM, 1 + HEADROOM)
    is_missing = np.isnan(cells)
    if is_missing.any():
        means = np.nansum(cells, (2, 3), keepdims=True) / (~is_missing).sum((2, 3), keepdims=True).clip(1)
        cells = np.where(is_missing, means, cells)
    return np.ascontiguousarray(np.broadcast_to(cells, (len(cells), 3, CELL, CELL)), np.float32)
