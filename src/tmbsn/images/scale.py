"""The affine map between an image's own units and the 0..1 that networks work in."""

from dataclasses import dataclass

import numpy as np

# Networks see values up to this far outside 0..1. Their correction fades to nothing over as much again.
HEADROOM = 0.25
SAMPLE_SIZE = 1 << 19
NOISE_LAG = 3  # camera noise is correlated over a pixel or two
VISIBLE_NOISE = 1 / 255  # the least that networks are trained on
STRETCHED_NOISE = (6 / 255, 20 / 255)  # where a stretch tries to put the noise: well inside the trained range


@dataclass(frozen=True)
class ValueScale:
    """`offset` maps to 0 and `offset + span` to 1."""

    offset: float
    span: float

    def to_unit(self, pixels: np.ndarray) -> np.ndarray:
        """A float32 copy in the network's units, not clipped."""
        with np.errstate(over="ignore", invalid="ignore"):
            unit = pixels.astype(np.result_type(pixels.dtype, np.float32))
            if self.offset:
                unit -= self.offset
            unit /= self.span
            return unit.astype(np.float32, copy=False)

    def to_bounded_unit(self, pixels: np.ndarray) -> np.ndarray:
        """The same without the hot pixels and NaN that would swamp a loss or a variance."""
        return np.nan_to_num(self.to_unit(pixels), copy=False).clip(-HEADROOM, 1 + HEADROOM)


def channel_groups(channels: int, rgb: bool, network_channels: int = 3) -> list[slice]:
    """The channels that share a map and go through a network together. A three-channel network knows only RGB."""
    matches = rgb if network_channels == 3 else channels == network_channels
    together = network_channels if matches else 1
    return [slice(0, together), *(slice(channel, channel + 1) for channel in range(together, channels))]


def nominal_scale(dtype: np.dtype, bits: int | None = None) -> ValueScale:
    """The range that a type stands for: 0..1 for floats, every value of `bits` bits for integers."""
    if dtype.kind in "fb":
        return ValueScale(0.0, 1.0)
    levels = 2.0 ** (bits or 8 * dtype.itemsize)
    return ValueScale(-levels / 2 if dtype.kind == "i" else 0.0, levels - 1)


def value_scale(pixels: np.ndarray, bits: int | None = None) -> ValueScale:
    """Choose the map for an HxW or HxWxC image whose samples have `bits` bits (default: all of the dtype's).

    8-bit data, and deeper data that uses a fair part of its nominal range, maps by that range. Anything else is
    stretched by statistics that ignore hot pixels, stars and flat masks, so some values may land far outside 0..1.
    """
    nominal = nominal_scale(pixels.dtype, bits)
    if pixels.dtype.itemsize == 1:
        return nominal
    values, noise = _sample(pixels)
    if not values.size:
        return nominal
    low, bulk_low, bulk_high, high = np.percentile(values, [0.1, 1, 99, 99.9]).tolist()
    bulk, white = bulk_high - bulk_low, nominal.offset + nominal.span

    inside = low >= nominal.offset - nominal.span / 10 and high <= white + nominal.span / 10
    dark_photo = high >= white / 8 and noise >= VISIBLE_NOISE * nominal.span
    if inside and (bulk >= nominal.span / 4 or dark_photo):
        return nominal

    # Give up the brightest percent if it would hide the noise, but never the bulk of the picture.
    span = min(high - low, max(bulk, noise / STRETCHED_NOISE[0]))
    low = max(low, bulk_low - (span - bulk) / 10) if span < high - low else low
    widened = max(span * 1.1, noise / STRETCHED_NOISE[1])
    return ValueScale(low - (widened - span) / 2, widened) if 0 < widened < np.inf else nominal


def _sample(pixels: np.ndarray) -> tuple[np.ndarray, float]:
    """Finite values from evenly spread rows, leaving out flat areas, and the standard deviation of their noise."""
    rows = np.atleast_3d(pixels)[:: max(1, pixels.size // SAMPLE_SIZE)]
    line = rows.transpose(2, 0, 1).astype(np.float64, order="C").ravel()
    left, centre, right = line[: -2 * NOISE_LAG], line[NOISE_LAG:-NOISE_LAG], line[2 * NOISE_LAG :]
    with np.errstate(invalid="ignore", over="ignore"):
        curvature = np.abs(left - 2 * centre + right)  # blind to gradients
    usable = np.isfinite(curvature) & (centre != left) & (centre != right)
    if not usable.any():
        return line[np.isfinite(line)], 0.0
    return centre[usable], float(np.median(curvature[usable])) / (0.6745 * 6**0.5)
