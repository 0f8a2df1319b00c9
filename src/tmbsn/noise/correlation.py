"""How far noise reaches from pixel to pixel, and the blind spot that covers it."""

import numpy as np

from tmbsn.noise.patches import SIDE, Patches

RADIUS = 14
MAX_SHIFT = 12
_OFFSETS = np.abs(np.arange(-RADIUS, RADIUS + 1))
DISTANCE = _OFFSETS[:, None] + _OFFSETS
# Weaker correlation cannot be told from the picture's own texture.
_MEASURABLE = 0.05
_NEARLY_WHITE = 0.15
_BANDING = 0.1
_ENOUGH_PATCHES = 1500  # more would only take longer
_FAR = 10  # from this distance on, what is left is shading and not noise


def correlation_map(patches: Patches) -> np.ndarray:
    """The correlation of a pixel's noise with that at each (dy, dx) up to `RADIUS` away: the paper's Figure 2b."""
    padded = (SIDE + RADIUS + 2,) * 2

    def lagged_sums(planes: np.ndarray) -> np.ndarray:
        power = np.mean(np.abs(np.fft.rfft2(planes, padded)) ** 2, (0, 1))
        return np.roll(np.fft.irfft2(power), (RADIUS, RADIUS), (0, 1))[: 2 * RADIUS + 1, : 2 * RADIUS + 1]

    some = patches.at_most(_ENOUGH_PATCHES)
    covariance = lagged_sums(some.residuals / some.spread[:, None, None, None])
    covariance /= lagged_sums(np.ones((1, 1, SIDE, SIDE)))
    # Removing a smooth surface lowers every lag a little, and faint shading raises it.
    covariance -= np.median(covariance[(DISTANCE >= _FAR) & (DISTANCE <= RADIUS)])
    return covariance / covariance[RADIUS, RADIUS]


def training_shift(correlation: np.ndarray) -> int:
    """The least shift whose diamond hides all the noise that a teacher could copy."""
    strength = np.where((DISTANCE > 0) & (DISTANCE <= RADIUS), np.abs(correlation), 0)
    if strength.max() < _NEARLY_WHITE:
        return 1 if strength.max() < _MEASURABLE else 2
    # One ring more than can be measured, since a network would find the faint tail beyond it.
    return min(int(DISTANCE[strength >= _MEASURABLE].max()) + 2, MAX_SHIFT)


def target_shifts(shift: int) -> list[int]:
    """The shifts at which a teacher trained at `shift` is worth running. Smaller ones keep more detail."""
    return list(range(max(1, shift - 4), shift + 1))


def uncovered_shape(correlation: np.ndarray) -> str | None:
    """What the noise looks like, if no diamond covers it."""
    far = slice(RADIUS + MAX_SHIFT - 2, None)
    along_rows = correlation[RADIUS, far].mean()
    along_columns = correlation[far, RADIUS].mean()
    if max(along_rows, along_columns) >= _BANDING:
        return "row banding" if along_rows > along_columns else "column banding"
    if np.abs(correlation[DISTANCE >= MAX_SHIFT]).max() >= 2 * _BANDING:
        return "wide blotches or a repeating pattern"
    return None
