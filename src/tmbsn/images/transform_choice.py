"""Which value transform suits some values: one that shows the network both the picture and its noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from tmbsn.images.transform import Affine, Compressed, ValueTransform, nominal_transform

_NOISE_LAG = 3  # camera noise is correlated over a pixel or two
_MEDIAN_CURVATURE = 0.6745 * 6**0.5  # the median of |a - 2b + c| for Gaussian noise of deviation 1
_OBJECT_WIDTH = 10  # pixels; anything bright that is narrower counts as a star or a hot pixel
# Deviations of noise, in network units.
_VISIBLE_NOISE = 1 / 255  # the least that networks are trained on
_FAINT_NOISE = 3 / 255
_LEAST_STRETCHED_NOISE = 6 / 255
_MOST_STRETCHED_NOISE = 20 / 255
# Shares of a range.
_MARGIN = 1 / 10  # room for noise beyond the values that were seen
_FAIR_CONTRAST = 1 / 4
_DARK = 1 / 8
# A curve starts this many deviations above the darkest values, so that faint light on a dark ground stays linear.
_KNEE_DEVIATIONS = 6
_CURVE_POWERS = np.linspace(0.95, 0.25, 15)  # from the gentlest
_MOST_EXCESS = 1000  # a curve that is shrunk further would overflow float32
# sRGB's curve.
_SRGB_SLOPE, _SRGB_KNEE, _SRGB_POWER = 12.92, 0.04045, 1 / 2.4
_WHITE_OVER_LIT = 2  # anything brighter is a lamp or a glint, whose noise does not show


def choose_transform(
    dtype: np.dtype, bits: int | None, channels: int, sample_rows: Callable[[], np.ndarray]
) -> ValueTransform:
    """The transform for so many `channels` of `dtype` that have `bits` bits (default: all of the dtype's).

    `sample_rows` gives NxWxC rows of the values as floats, with NaN for no data. It is called only where needed.

    An ordinary picture maps by its nominal range. Linear light, in which a little is far brighter than the rest, goes
    through a curve. Anything else is stretched. Hot pixels, stars and flat masks do not count, so may land far out.
    """
    nominal = nominal_transform(dtype, bits)
    is_colour = channels > 1
    if dtype.kind == "b" or (dtype.itemsize == 1 and is_colour):
        return nominal
    rows = sample_rows()
    statistics = _Statistics.of(rows)
    if statistics is None:
        return nominal
    if _has_8_bit_levels(rows, nominal):
        if is_colour or statistics.top >= nominal.offset + _DARK * nominal.span:
            return nominal
    elif statistics.suit(nominal, is_colour) and not (dtype.kind == "f" and statistics.is_linear_light):
        return nominal
    stretch = statistics.stretch()
    if not 0 < stretch.span < float(np.finfo(np.result_type(dtype, np.float32)).max):
        return nominal
    if not statistics.is_linear_light:
        return stretch
    return statistics.camera_curve() if is_colour and statistics.is_scene else statistics.curve()


def _has_8_bit_levels(rows: np.ndarray, nominal: Affine) -> bool:
    """Whether the values are an 8-bit picture's, in whichever type."""
    with np.errstate(over="ignore", invalid="ignore"):
        levels = (rows[np.isfinite(rows)] - nominal.offset) * (255 / nominal.span)
        return bool(np.ptp(levels.round()) and np.abs(levels - levels.round().clip(0, 255)).max() < 1e-3)


@dataclass(frozen=True)
class _Statistics:
    """`low` to `high` holds all but 0.1% of the values at each end, and the bulk all but 1%. 5% are over `lit`.

    `top` is `high`, or the brightness of an object that is brighter. `noise` is a deviation, and `shadow_noise` that of
    the darker half.
    """

    low: float
    bulk_low: float
    median: float
    lit: float
    bulk_high: float
    high: float
    top: float
    noise: float
    shadow_noise: float

    @classmethod
    def of(cls, rows: np.ndarray) -> "_Statistics | None":
        """Of the finite values outside flat areas, or None if no value is finite."""
        line = rows.transpose(2, 0, 1).ravel()
        left = line[: -2 * _NOISE_LAG]
        centre = line[_NOISE_LAG:-_NOISE_LAG]
        right = line[2 * _NOISE_LAG :]
        with np.errstate(invalid="ignore", over="ignore"):
            curvature = np.abs(left - 2 * centre + right)  # blind to gradients
            brightness = left + centre + right  # whose noise is unrelated to the curvature's
        usable = np.isfinite(curvature) & (centre != left) & (centre != right)
        values = centre[usable] if usable.any() else line[np.isfinite(line)]
        if not values.size:
            return None
        with np.errstate(invalid="ignore", over="ignore"):
            low, bulk_low, median, lit, bulk_high, high = np.percentile(values, [0.1, 1, 50, 95, 99, 99.9]).tolist()
            if len(values) < _OBJECT_WIDTH or not usable.any():
                return cls(low, bulk_low, median, lit, bulk_high, high, high, 0, 0)
            curvature = curvature[usable]
            is_shadow = brightness[usable] <= np.quantile(brightness[usable], 0.5, method="lower")
            noise = float(np.median(curvature)) / _MEDIAN_CURVATURE
            shadow_noise = float(np.median(curvature[is_shadow])) / _MEDIAN_CURVATURE
        brightest_object = float(sliding_window_view(values, _OBJECT_WIDTH).T.min(axis=0).max())
        return cls(low, bulk_low, median, lit, bulk_high, high, max(high, brightest_object), noise, shadow_noise)

    @property
    def bulk(self) -> float:
        return self.bulk_high - self.bulk_low

    @property
    def is_linear_light(self) -> bool:
        """Whether most of the picture is so dark beside its top that a straight line would hide the noise."""
        extent = self.top - self.low
        return self.median - self.low < _DARK * extent and 0 < self.shadow_noise < _FAINT_NOISE * extent < np.inf

    @property
    def is_scene(self) -> bool:
        """Whether the values rise from a black of 0, and are not mostly a ground or a sky."""
        return abs(self.low) < self.median / 2 and self.median > _KNEE_DEVIATIONS / 2 * self.shadow_noise

    def suit(self, nominal: Affine, is_colour: bool) -> bool:
        """Whether the values look like an ordinary picture in the `nominal` range."""
        white = nominal.offset + nominal.span
        margin = _MARGIN * nominal.span
        is_inside = self.low >= nominal.offset - margin and self.high <= white + margin
        has_contrast = self.bulk >= _FAIR_CONTRAST * nominal.span
        is_dark_photo = is_colour and self.high >= _DARK * white and self.noise >= _VISIBLE_NOISE * nominal.span
        return is_inside and (has_contrast or is_dark_photo)

    def stretch(self) -> Affine:
        # Give up the brightest percent if it would hide the noise, but never the bulk of the picture.
        low = self.low
        span = max(self.bulk, self.noise / _FAINT_NOISE)
        if span < self.top - self.low:
            low = max(low, self.bulk_low - _MARGIN * (span - self.bulk))
        else:
            span = self.top - self.low
        widened = max(span * (1 + _MARGIN), self.noise / _MOST_STRETCHED_NOISE)
        return Affine(low - (widened - span) / 2, widened)

    def camera_curve(self) -> Compressed:
        """Exposed and encoded like the photos that networks learn from."""
        white = min(self.top, _WHITE_OVER_LIT * self.lit)
        return Compressed(Affine(0.0, white / _SRGB_SLOPE), _SRGB_KNEE, _SRGB_POWER)

    def curve(self) -> Compressed:
        """The gentlest curve that holds the top with the shadows' noise well in sight, or the nearest to that."""
        knee = _KNEE_DEVIATIONS * _LEAST_STRETCHED_NOISE
        black = max(self.low, self.bulk_low - _KNEE_DEVIATIONS * self.shadow_noise / 2)
        linear = Affine(black, self.shadow_noise / _LEAST_STRETCHED_NOISE)
        for power in _CURVE_POWERS.tolist():
            curve = Compressed(linear, knee, power)
            if curve.to_unit(np.array([self.top])) <= 1 - _MARGIN:
                return curve
        # As in a stretch, the brightest percent is given up, but never the bulk.
        excess = float(curve.to_unit(np.array([self.bulk_high]))[0].clip(1, _MOST_EXCESS))
        return Compressed(Affine(black, linear.span * excess), knee / excess, power)
