"""Means over square windows, in plain NumPy, since the plain install has no SciPy."""

import numpy as np


def box_mean(planes: np.ndarray, radius: int) -> np.ndarray:
    """The mean within `radius` of each pixel of ...xHxW `planes`. Edges are mirrored, so the total stays the same.

    Each window is summed in the same order, so a value does not depend on where the planes were cut out.
    """
    window = 2 * radius + 1
    planes = np.ascontiguousarray(planes)
    padded = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(radius, radius)] * 2, mode="symmetric")
    # As one long line, since NumPy is slow to start on each row. Windows that run over an edge are cut off at the end.
    sums = _window_sums(_window_sums(padded.ravel(), window, padded.shape[-1]), window, 1)
    padded.reshape(-1)[: len(sums)] = sums
    return padded[..., : planes.shape[-2], : planes.shape[-1]] / window**2


def tent_mean(planes: np.ndarray, radius: int) -> np.ndarray:
    """A smooth mean within an even `radius`, much like a Gaussian blur of 0.41 times `radius + 1`."""
    return box_mean(box_mean(planes, radius // 2), radius // 2)


def halved(planes: np.ndarray) -> np.ndarray:
    """The mean of each 2x2 square of ...xHxW `planes` with even sides."""
    rows = planes[..., ::2, :] + planes[..., 1::2, :]
    return (rows[..., ::2] + rows[..., 1::2]) / 4


def doubled(planes: np.ndarray) -> np.ndarray:
    """Each value of ...xHxW `planes` as a 2x2 square."""
    wide = np.empty((*planes.shape, 2), planes.dtype)
    wide[..., 0] = wide[..., 1] = planes  # several times as fast as `repeat`
    return wide.reshape(*planes.shape[:-1], -1).repeat(2, axis=-2)


def _window_sums(values: np.ndarray, window: int, stride: int) -> np.ndarray:
    """Of an odd `window` of values, `stride` apart. It is a sum of powers of two, and each is two of the last."""
    count = len(values) - (window - 1) * stride
    total = values[:count]
    covered = size = 1
    while covered < window:
        values = values[: -size * stride] + values[size * stride :]
        size *= 2
        if window & size:
            total = total + values[covered * stride :][:count]
            covered += size
    return total
