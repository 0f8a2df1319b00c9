"""The peak of PSNR and SSIM: the value that stands for white in a set of images."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tmbsn.images import Series
from tmbsn.images.transform import nominal_transform

_SENSOR_DEPTHS = (8, 10, 12, 14, 16)
_EIGHT_TO_SIXTEEN_BITS = 257
_BRIGHTEST_UNIT_FLOAT = 2.0  # floats in 0..1 may overshoot, but not by this much


@dataclass
class _Extremes:
    """Of the floats, and of the deep integers of no declared depth."""

    highest_float: float = 0
    lowest_integer: int = 0
    highest_integer: int = 0

    def include(self, series: Series, values: np.ndarray) -> None:
        values = values[np.isfinite(values) & ~series.is_no_data(values)]
        if series.dtype.kind == "f":
            self.highest_float = max(self.highest_float, float(values.max(initial=0)))
        elif series.dtype.itemsize > 1 and not _declared_bits(series):
            is_widened = values.any() and not (values % _EIGHT_TO_SIXTEEN_BITS).any()  # so 16-bit, however dark
            self.lowest_integer = min(self.lowest_integer, int(values.min(initial=0)))
            self.highest_integer = max(self.highest_integer, 2**16 - 1 if is_widened else int(values.max(initial=0)))


class Peaks:
    """The depth and the peak of each pair in a set. `read_clean` gives its clean images, and is called at most once.

    Cameras save 12 bits in 16-bit files without saying so. Only the values show it, and one image may be dark, so all
    the clean images decide together.
    """

    def __init__(self, read_clean: Callable[[], Iterable[Series]]) -> None:
        self._read_clean = read_clean

    def bits(self, noisy: Series, clean: Series) -> int | None:
        """The depth of a pair of integers: what either file declares, or else the least that holds the set."""
        if clean.dtype.kind not in "iu":
            return None
        full = 8 * clean.dtype.itemsize
        declared = _declared_bits(clean) or _declared_bits(noisy)
        if declared or full == 8:
            return declared or full
        extent = self._extremes.highest_integer - self._extremes.lowest_integer
        return next((bits for bits in _SENSOR_DEPTHS if extent < 2**bits), full)

    def peak(self, dtype: np.dtype, bits: int | None) -> float:
        """The range of `bits` bits. For floats it is 1, or the set's highest value if they are in other units."""
        if dtype.kind == "f" and self._extremes.highest_float > _BRIGHTEST_UNIT_FLOAT:
            return self._extremes.highest_float
        return nominal_transform(dtype, bits).span

    @cached_property
    def _extremes(self) -> _Extremes:
        found = _Extremes()
        for series in self._read_clean():
            for frame in range(series.frame_count):
                found.include(series, series.read(frame))
        return found


def _declared_bits(series: Series) -> int | None:
    return series.bits if series.bits != 8 * series.dtype.itemsize else None
