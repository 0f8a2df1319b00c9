"""Maps between an image's own units and the network's, in which black is 0 and white is 1."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

# Networks see values up to this far outside 0..1. Their correction fades to nothing over as much again.
HEADROOM = 0.25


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
            exact = np.result_type(values.dtype, np.float32)
            if self.offset:
                values = np.subtract(values, self.offset, dtype=exact)
            return np.divide(values, self.span, dtype=exact).astype(np.float32, copy=False)

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return unit.astype(np.float64) * self.span + self.offset

    def corrected(self, values: np.ndarray, correction: np.ndarray) -> np.ndarray:
        result = correction.astype(np.result_type(values.dtype, np.float32), copy=False)
        result *= self.span
        result += values
        return result


@dataclass(frozen=True)
class Compressed(ValueTransform):
    """`linear` up to `knee`, in network units, and from there on a Box-Cox curve of some `power` between 0 and 1.

    Like a camera's tone curve, it fits bright light into the network's range and leaves the shadows' noise visible.
    """

    linear: Affine
    knee: float
    power: float

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        return self._curve(self.linear.to_unit(values))

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        return self.linear.from_unit(self._inverse_curve(unit.astype(np.float64)))

    def corrected(self, values: np.ndarray, correction: np.ndarray) -> np.ndarray:
        # The network corrects nothing beyond the clip, where the curve's inverse could overflow.
        unit = np.nan_to_num(self.to_unit(values)).clip(-1, 2)
        return self.linear.corrected(values, self._inverse_curve(unit + correction) - self._inverse_curve(unit))

    def _curve(self, linear: np.ndarray) -> np.ndarray:
        with np.errstate(over="ignore"):
            above = (np.maximum(linear, self.knee) / self.knee) ** self.power - 1
        return np.minimum(linear, self.knee) + above * (self.knee / self.power)

    def _inverse_curve(self, unit: np.ndarray) -> np.ndarray:
        above = np.maximum(unit - self.knee, 0) * (self.power / self.knee)
        return np.minimum(unit - self.knee, 0) + self.knee * (1 + above) ** (1 / self.power)


IDENTITY = Affine(0.0, 1.0)  # for values that are in network units already


def nominal_transform(dtype: np.dtype, bits: int | None = None) -> Affine:
    """Maps the range that a type stands for: 0..1 for floats, every value of `bits` bits for integers."""
    if dtype.kind in "fb":
        return IDENTITY
    levels = 2.0 ** (bits or 8 * dtype.itemsize)
    return Affine(-levels / 2 if dtype.kind == "i" else 0.0, levels - 1)
