"""The profile of noise that is independent from pixel to pixel, and equally strong at every brightness."""

import numpy as np

from tmbsn.noise.bands import SCALES, SHAPE

_LUMA_SHARE = 1 / 3  # of the variance, where three colours each have their own noise


def white_levels(deviation: float, coloured: bool) -> np.ndarray:
    """The levels that a network takes, as `noise.bands` describes them.

    >>> float(np.linalg.norm(white_levels(5, coloured=True)[..., 0]).round(1))
    5.0
    """
    by_band = 3 / 4 / np.square(SCALES)
    by_component = [_LUMA_SHARE, 1 - _LUMA_SHARE] if coloured else [1, 0]
    levels = deviation * np.sqrt(np.outer(by_component, by_band))
    return np.broadcast_to(levels[..., None], SHAPE).astype(np.float32)
