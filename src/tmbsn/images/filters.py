"""Means over square windows, in plain NumPy, since the plain install has no SciPy."""

import numpy as np


def box_mean(planes: np.ndarray, radius: int) -> np.ndarray:
    """The mean within `radius` of each pixel of ...xHxW `planes`. Edges are mirrored, so the total stays the same.

    Each window is summed in the same order, so a value does not depend on where the planes were cut out.
    """
    window = 2 * radius + 1
    padded = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(radius, radius)] * 2, mode="symmetric")
    down = _window_sums(padded.swapaxes(-1, -2), window).swapaxes(-1, -2)
    return _window_sums(down, window) / window**2


def tent_mean(planes: np.ndarray, radius: int) -> np.ndarray:
    """A smooth mean within an even `radius`, much like a Gaussian blur of 0.41 times `radius + 1`."""
    return box_mean(box_mean(planes, radius // 2), radius // 2)


def _window_sums(values: np.ndarray, window: int) -> np.ndarray:
    """Along the last axis, for an odd `window`: it is a sum of powers of two, and each of those is two of the last."""
    count = values.shape[-1] - window + 1
    total = values[..., :count]
    covered = size = 1
    while covered < window:
        values = values[..., :-size] + values[..., size:]
        size *= 2
        if window & size:
            total = total + values[..., covered : covered + count]
            covered += size
    return total
