"""FITS, through Astropy. Every header and table is kept, and so are the images that only describe another."""

import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError, needs_extra
from tmbsn.images.array_file import ArrayFile
from tmbsn.images.base import TRUNCATED, check_total
from tmbsn.images.layout import ArrayLayout, ImageArray

# Errors, flags, weights and the like, by the names that observatories' pipelines give them.
_NOT_A_PICTURE = re.compile(
    r"(^|[^A-Z])(ERR|ERRORS?|SIGMA|STAT|I?VAR|VARIANCE|UNC|UNCERT\w*|RMS|DQ|QUAL\w*|FLAGS?|MASK|BPM|WHT|WEIGHTS?|CON|CTX"
    r"|COV\w*|EXP|EXPOSURE|PSF|SEG\w*|WAVE\w*|WCSDVARR|D2IMARR)($|[^A-Z])"
)
_COLOURS = 3


class Fits(ArrayFile):
    """Integers that are scaled, or that mark blanks, are given as the floats that they stand for, or else as stored."""

    def __init__(self, path: Path, as_stored: bool = False) -> None:
        super().__init__(path)
        with _opened(path, do_not_scale_image_data=True) as units:
            self._numbers = _picture_numbers(units)
            check_total(
                sum(abs(units[number].header["BITPIX"]) // 8 * _size(units[number]) for number in self._numbers)
            )
            if any(_data_end(unit) > path.stat().st_size for unit in units):
                raise TmbsnError(TRUNCATED)
            self._as_stored = as_stored and any(_becomes_float(units[number].header) for number in self._numbers)
        with _opened(path, do_not_scale_image_data=self._as_stored) as units:
            self.arrays = [self._array_of(units[number]) for number in self._numbers]

    @contextmanager
    def rewritten(self, target: Path, dtype: np.dtype | None, history: list[str]) -> Iterator[list[Any]]:
        results = [np.empty(array.shape, dtype or array.dtype) for array, _ in self.arrays]
        yield results
        with _opened(self.path, do_not_scale_image_data=True) as units, atomic_write(target, like=self.path) as file:
            for number, result in zip(self._numbers, results, strict=True):
                _replace_data(units[number], result, self._as_stored)
                for line in history:
                    units[number].header.add_history(line)
            has_checksums = any("CHECKSUM" in unit.header or "DATASUM" in unit.header for unit in units)
            with open(file.name, "wb") as plain:  # noqa: PTH123 (Astropy takes no other mode)
                units.writeto(plain, output_verify="ignore", checksum=has_checksums)

    def _array_of(self, unit: Any) -> ImageArray:
        blank = unit.header.get("BLANK")
        values = unit.data
        is_marked = isinstance(blank, int) and values.dtype.kind in "iu"
        no_data = blank + (0 if self._as_stored else unit.header.get("BZERO", 0)) if is_marked else None
        is_colour = values.shape[:-2] == (_COLOURS,)  # as astronomers' programs save it; each is denoised apart
        axes = "CYX" if is_colour else "I" * (values.ndim - 2) + "YX"
        return ImageArray(values.astype(values.dtype.newbyteorder("=")), ArrayLayout(axes, no_data=no_data))


@contextmanager
def _opened(path: Path, **options: bool) -> Iterator[Any]:
    with needs_extra("science", "FITS"):
        from astropy.io import fits
        from astropy.utils.exceptions import AstropyWarning
    with (
        warnings.catch_warnings(action="ignore", category=AstropyWarning),  # few real headers are without fault
        path.open("rb") as file,
        fits.open(file, memmap=False, lazy_load_hdus=False, **options) as units,
    ):
        yield units


def _picture_numbers(units: Any) -> list[int]:
    images = [number for number, unit in enumerate(units) if unit.is_image and len(unit.shape) >= 2 and _size(unit)]
    science = [number for number in images if units[number].name.startswith("SCI")]
    pictures = science or [number for number in images if not _NOT_A_PICTURE.search(units[number].name)]
    if not pictures:
        raise TmbsnError("it holds no image")
    return pictures


def _size(unit: Any) -> int:
    return int(np.prod(unit.shape, dtype=object))


def _is_compressed(unit: Any) -> bool:
    return hasattr(unit, "compression_type")


def _data_end(unit: Any) -> int:
    return 0 if _is_compressed(unit) else unit.fileinfo()["datLoc"] + unit.size


def _becomes_float(header: Any) -> bool:
    """When Astropy reads it. An offset of half the range is only FITS's way to store the other signedness."""
    bits = header["BITPIX"]
    if bits < 0:
        return False
    other_signedness = -128 if bits == 8 else 2 ** (bits - 1)
    return "BLANK" in header or header.get("BSCALE", 1) != 1 or header.get("BZERO", 0) not in (0, other_signedness)


def _replace_data(unit: Any, values: np.ndarray, as_stored: bool) -> None:
    """`unit` was opened without scaling."""
    header = unit.header
    scaling = {key: header[key] for key in ("BSCALE", "BZERO") if key in header}
    unit.data = values  # which sets the type and its scaling
    if as_stored:
        header.update(scaling)
    elif values.dtype.kind == "f":
        for key in ("BSCALE", "BZERO", "BLANK"):
            header.remove(key, ignore_missing=True)
    if values.dtype.kind == "f" and _is_compressed(unit):  # which would otherwise round them again
        unit.compression_type, unit.quantize_level = "GZIP_2", 0
    for key, extreme in (("DATAMIN", np.nanmin), ("DATAMAX", np.nanmax)):
        if key in header and not as_stored and np.isfinite(extreme(values)):
            header[key] = extreme(values).item()
