"""Stand-ins for the values of a tile that a network cannot take: missing ones, and those far outside its range."""

import numpy as np

from tmbsn.images.transform import HEADROOM

_REACH = 0.5 + 2 * HEADROOM  # from mid-grey to where a value is no longer corrected
_CACHED_BYTES = 1 << 18


def trust(unit: np.ndarray) -> np.ndarray:
    """The share of the correction that each value gets: all within the headroom, none for outliers and NaN."""
    room = _REACH - np.abs(unit - 0.5)
    return np.fmin(np.fmax(room, 0), HEADROOM) / HEADROOM


def fill(unit: np.ndarray) -> np.ndarray:
    """CxHxW values in network units, all made finite and within the headroom.

    A spike would leave a halo, so outliers and NaN take after their neighbours. A flat patch would pass for an edge,
    so a wider hole of NaN reflects the data around it, as the border of an image does.
    """
    filled = unit.clip(-HEADROOM, 1 + HEADROOM)
    unusable = ~(np.abs(unit - 0.5) <= _REACH)
    if not unusable.any():
        return filled
    filled[unusable] = np.nan
    padded = np.pad(filled, [(0, 0), (1, 1), (1, 1)], mode="edge")
    between = (sliding(np.fmin, padded, 1)[unusable] + sliding(np.fmax, padded, 1)[unusable]) / 2
    filled[unusable] = np.where(np.isnan(between), unit[unusable].clip(0, 1), between)
    for plane, original in zip(filled, unit, strict=True):
        if np.isnan(plane).any():
            _reflect_into_holes(plane, np.isnan(original))
    return np.nan_to_num(filled, copy=False, nan=0.5)


def _reflect_into_holes(plane: np.ndarray, holes: np.ndarray) -> None:
    """Replace each NaN, along its row or its column, whichever has data nearer."""
    for _ in range(2):  # the second pass is for corners, with no data in their row or column
        targets = np.isnan(plane)
        if not targets.any() or holes.all():
            return
        rows, columns = np.nonzero(targets)
        across, across_distance = _reflection_in_row(plane, holes, rows, columns)
        down, down_distance = _reflection_in_row(plane.T, holes.T, columns, rows)
        plane[targets] = np.where(across_distance <= down_distance, across, down)
        holes = np.isnan(plane)


def _reflection_in_row(
    plane: np.ndarray, holes: np.ndarray, rows: np.ndarray, columns: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For some places in holes: the value opposite the nearest data in the row, and how far away that data is."""
    width = plane.shape[1]
    far = 2 * sum(plane.shape)  # beyond any real distance
    positions = np.arange(width, dtype=np.int32)
    left = np.maximum.accumulate(np.where(holes, -far, positions), axis=1)[rows, columns]
    right = np.minimum.accumulate(np.where(holes, far, positions)[:, ::-1], axis=1)[rows, width - 1 - columns]
    edge = np.where(columns - left <= right - columns, left, right)
    distance = np.abs(edge - columns)
    opposite = (2 * edge - columns).clip(0, width - 1)
    source = np.where(holes[rows, opposite], edge.clip(0, width - 1), opposite)
    return np.where(np.abs(edge) == far, np.nan, plane[rows, source]), distance


def sliding(extreme: np.ufunc, planes: np.ndarray, radius: int) -> np.ndarray:
    """The minimum or maximum over every whole square window. Doubling the window makes this a few cheap passes."""
    if planes.dtype == np.float16:  # which NumPy compares one value at a time
        planes = planes.astype(np.float32)
    count, height, width = planes.shape
    window = 2 * radius + 1
    steps = np.diff(np.minimum(2 ** np.arange(window.bit_length() + 1), window)).tolist()
    distances = [step * stride for stride in (width, 1) for step in steps]
    # As one long line, since NumPy is slow to start on each row. Windows that run over an edge are cut off at the end.
    line = planes.ravel()
    result = np.empty_like(line)
    reach = sum(distances)
    for start in range(0, len(line) - reach, _CACHED_BYTES // line.itemsize):
        part = line[start : start + _CACHED_BYTES // line.itemsize + reach]
        for distance in distances:
            part = extreme(part[:-distance], part[distance:])
        result[start : start + len(part)] = part
    return result.reshape(count, height, width)[:, : height - 2 * radius, : width - 2 * radius]
