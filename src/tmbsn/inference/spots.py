"""Give back the light of faint spots, such as single molecules and stars, which a network dims with the noise."""

import numpy as np

from tmbsn.images.filters import box_mean, doubled, halved
from tmbsn.inference.filling import sliding
from tmbsn.noise.bands import BRIGHTNESS, SCALES, variances_of_means

REACH = 4  # how far from a pixel the network's output is needed
_DOUBTFUL, _CERTAIN = 3.5, 5  # a spot's height over its ground, in deviations of the noise at its scale
# In squares of 2x2 pixels.
_GROUND_RADIUS = 3
_SPOT_RADIUS = 2
_TABLE_STEPS = 255


def with_spots_kept(output: np.ndarray, noisy: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """A network's HxW `output` for `noisy` pixels, in its units. Both sides are even. `levels` are of the noise."""
    squares = halved(noisy)
    ground = box_mean(squares, _GROUND_RADIUS)
    heights = (_smoothed(squares) - ground) * _inverse_deviations(ground, levels)
    certainty = ((heights - _DOUBTFUL) / (_CERTAIN - _DOUBTFUL)).clip(0, 1)
    around = sliding(np.maximum, np.pad(certainty, _SPOT_RADIUS)[None], _SPOT_RADIUS)[0]
    removed = _smoothed(squares - halved(output))
    return output + box_mean(doubled(removed * around), 1)


def _inverse_deviations(ground: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """Of the noise that `_smoothed` leaves. It averages about 28 pixels, which is between two of the scales."""
    finer, coarser = (variances_of_means(levels, side) for side in SCALES[-2:])
    variances = np.interp(np.linspace(0, 1, _TABLE_STEPS + 1), BRIGHTNESS, finer**0.6 * coarser**0.4)
    table = (variances + np.finfo(np.float32).tiny) ** -0.5
    return table.astype(np.float32).take((ground.clip(0, 1) * _TABLE_STEPS + 0.5).astype(np.intp))


def _smoothed(squares: np.ndarray) -> np.ndarray:
    """With weights of 1, 2 and 1 along each axis: about as wide as a microscope's or a telescope's point of light."""
    sums = np.pad(squares, 1, mode="edge")
    for _ in range(2):
        sums = sums[1:] + sums[:-1]
        sums = sums[:, 1:] + sums[:, :-1]
    return sums / 16
