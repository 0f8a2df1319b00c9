"""A result's sample type, where it is not the input's."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import DTypeLike

from tmbsn.errors import TmbsnError
from tmbsn.images.base import Page
from tmbsn.images.series import Series
from tmbsn.images.transform import HEADROOM, nominal_transform

_RESULT_TYPES = ("uint8", "uint16", "float32", "float64")


def result_type(dtype: DTypeLike | None) -> np.dtype | None:
    """What a caller asked for, checked. None stands for each input's own."""
    if dtype is None:
        return None
    try:
        name = np.dtype(dtype).name
    except TypeError:
        name = str(dtype)
    if name not in _RESULT_TYPES:
        raise TmbsnError(f"dtype must be one of {', '.join(_RESULT_TYPES)}, not {name}")
    return np.dtype(name)


@dataclass(frozen=True)
class Depth:
    """Results are of `dtype`, and stand at `gain` times an input's value. Floats keep the input's units."""

    dtype: np.dtype
    gain: float = 1.0

    @classmethod
    def of(cls, series: Series, dtype: np.dtype | None) -> "Depth":
        """Integers of another depth get white for white. What would clip is refused."""
        if dtype is None or (dtype.name == series.dtype.name and series.bits in (None, 8 * dtype.itemsize)):
            return cls(series.dtype)
        if dtype.kind == "f":
            return cls(dtype)
        problem = _why_not_integers(series)
        if problem:
            raise TmbsnError(f"{problem}, which a change to {8 * dtype.itemsize} bits would lose; ask for floats")
        return cls(dtype, nominal_transform(dtype).span / nominal_transform(series.dtype, series.bits).span)

    def scaled(self, values: np.ndarray) -> np.ndarray:
        """An input's values in the result's units, not yet rounded."""
        if self.gain == 1:
            return values
        return np.nan_to_num(values * np.float32(self.gain)).clip(0, np.iinfo(self.dtype).max)

    def converted(self, values: np.ndarray) -> np.ndarray:
        """An input's values as they would be stored in the result."""
        with np.errstate(over="ignore"):
            return (values if self.gain == 1 else np.rint(self.scaled(values))).astype(self.dtype, copy=False)


def retype(pages: Sequence[Page], depth: Depth) -> None:
    """Give pages new arrays with their values at this `depth`, unless they have it."""
    for page in pages:
        if depth == Depth(page.pixels.dtype):
            continue
        if page.alpha is not None:
            white = nominal_transform(page.alpha.dtype, page.bits).span
            page.alpha = depth.converted(page.alpha / white if depth.dtype.kind == "f" else page.alpha)
        page.pixels = depth.converted(page.pixels)
        page.bits = None
        page.is_retyped = True


def _why_not_integers(series: Series) -> str | None:
    if series.no_data is not None:
        return "it marks missing data"
    if series.dtype.kind == "i":
        return "it has signed values"
    if series.dtype.kind == "f":
        rows = np.concatenate([group.sample_rows().ravel() for group in series.groups()])
        if not np.isfinite(rows).all():
            return "it has values that are not numbers"
        if np.abs(rows - 0.5).max(initial=0) > 0.5 + HEADROOM:
            return f"its floats run from {rows.min():.3g} to {rows.max():.3g}, beyond 0 to 1"
    return None
