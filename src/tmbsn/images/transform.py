"""Maps between an image's own units and the network's, in which black is 0 and white is 1, and how one is chosen."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Networks see values up to this far outside 0..1. Their correction fades to nothing over as much again.
HEADROOM = 0.25

_NOISE_LAG = 3  # camera noise is correlated over a pixel or two
_MEDIAN_CURVATURE = 0.6745 * 6**0.5  # the median of |a - 2b + c| for Gaussian noise of deviation 1
_VISIBLE_NOISE = 1 / 255  # the least that networks are trained on
# Where a stretch tries to put the noise: well inside the trained range.
_LEAST_STRETCHED_NOISE = 6 / 255
_MOST_STRETCHED_NOISE = 20 / 255
# Shares of a range.
_MARGIN = 1 / 10  # room for noise beyond the values that were seen
_FAIR_CONTRAST = 1 / 4
_DARK_PHOTO_HIGHLIGHT = 1 / 8


class ValueTransform(ABC):
    """An increasing map from stored values to network units. It need not be affine."""

    @abstractmethod
    def to_unit(self, values: np.ndarray) -> np.ndarray:
        """A float32 copy in network units, not clipped."""

    @abstractmethod
    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        """The inverse of `to_unit`, as float64."""

    @abstractmethod
    def corrected(self, values: np.ndarray, correction: np.ndarray) -> np.ndarray:
        """Stored `values` moved by a `correction` in network units, as floats. May overwrite `correction`.

        Unlike a trip through `to_unit` and `from_unit`, this keeps every bit that float32 could not hold.
        """


@dataclass(frozen=True)
class Affine(ValueTransform):
    """`offset` maps to 0 and `offset + span` to 1."""

    offset: float
    span: float

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore", invalid="ignore"):
            unit = values.astype(np.result_type(values.dtype, np.float32))
            if self.offset:
                unit -= self.offset
            unit /= self.span
            return unit.astype(np.float32, copy=False)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return unit.astype(np.float64) * self.span + self.offset

    def corrected(self, values: np.ndarray, correction: np.ndarray) -> np.ndarray:
        result = correction.astype(np.result_type(values.dtype, np.float32), copy=False)
        result *= self.span
        result += values
        return result


IDENTITY = Affine(0.0, 1.0)  # for values that are in network units already


def nominal_transform(dtype: np.dtype, bits: int | None = None) -> Affine:
    """Maps the range that a type stands for: 0..1 for floats, every value of `bits` bits for integers."""
    if dtype.kind in "fb":
        return IDENTITY
    levels = 2.0 ** (bits or 8 * dtype.itemsize)
    return Affine(-levels / 2 if dtype.kind == "i" else 0.0, levels - 1)


def choose_transform(dtype: np.dtype, bits: int | None, sample_rows: Callable[[], np.ndarray]) -> ValueTransform:
    """The transform for values of `dtype` that have `bits` bits (default: all of the dtype's).

    `sample_rows` gives NxWxC rows of the values as floats, with NaN for no data. It is called only where needed.

    8-bit data, and deeper data that uses a fair part of its nominal range, maps by that range. Anything else is
    stretched by statistics that ignore hot pixels, stars and flat masks, so some values may land far outside 0..1.
    """
    nominal = nominal_transform(dtype, bits)
    if dtype.itemsize == 1:
        return nominal
    statistics = _Statistics.of(sample_rows())
    if statistics is None or statistics.suit(nominal):
        return nominal
    stretch = statistics.stretch()
    return stretch if 0 < stretch.span < np.inf else nominal


@dataclass(frozen=True)
class _Statistics:
    """`low` to `high` holds all but 0.1% of the values at each end, and the bulk all but 1%. `noise` is a deviation."""

    low: float
    bulk_low: float
    bulk_high: float
    high: float
    noise: float

    @classmethod
    def of(cls, rows: np.ndarray) -> "_Statistics | None":
        """Of the finite values outside flat areas, or None if no value is finite."""
        line = rows.transpose(2, 0, 1).ravel()
        left = line[: -2 * _NOISE_LAG]
        centre = line[_NOISE_LAG:-_NOISE_LAG]
        right = line[2 * _NOISE_LAG :]
        with np.errstate(invalid="ignore", over="ignore"):
            curvature = np.abs(left - 2 * centre + right)  # blind to gradients
        usable = np.isfinite(curvature) & (centre != left) & (centre != right)
        if usable.any():
            values = centre[usable]
            noise = float(np.median(curvature[usable])) / _MEDIAN_CURVATURE
        else:
            values = line[np.isfinite(line)]
            noise = 0.0
        if not values.size:
            return None
        low, bulk_low, bulk_high, high = np.percentile(values, [0.1, 1, 99, 99.9]).tolist()
        return cls(low, bulk_low, bulk_high, high, noise)

    @property
    def bulk(self) -> float:
        return self.bulk_high - self.bulk_low

    def suit(self, nominal: Affine) -> bool:
        """Whether the values look like an ordinary picture in the `nominal` range."""
        white = nominal.offset + nominal.span
        margin = _MARGIN * nominal.span
        is_inside = self.low >= nominal.offset - margin and self.high <= white + margin
        has_contrast = self.bulk >= _FAIR_CONTRAST * nominal.span
        is_dark_photo = self.high >= _DARK_PHOTO_HIGHLIGHT * white and self.noise >= _VISIBLE_NOISE * nominal.span
        return is_inside and (has_contrast or is_dark_photo)

    def stretch(self) -> Affine:
        # Give up the brightest percent if it would hide the noise, but never the bulk of the picture.
        low = self.low
        span = max(self.bulk, self.noise / _LEAST_STRETCHED_NOISE)
        if span < self.high - self.low:
            low = max(low, self.bulk_low - _MARGIN * (span - self.bulk))
        else:
            span = self.high - self.low
        widened = max(span * (1 + _MARGIN), self.noise / _MOST_STRETCHED_NOISE)
        return Affine(low - (widened - span) / 2, widened)
