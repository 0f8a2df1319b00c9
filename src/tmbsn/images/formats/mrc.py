"""MRC, through mrcfile. The header and the extended header are kept, with new statistics and one more label."""

import math
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError, needs_extra
from tmbsn.images.array_file import ArrayFile, PlaneArray
from tmbsn.images.base import TRUNCATED, check_size
from tmbsn.images.layout import ArrayLayout, ImageArray

_IMOD_STAMP = 1146047817  # at byte 152, before flags whose lowest bit says that bytes are signed
_STAMP_WORD = 152 // 4
_LABEL_LENGTH = 80
_MODES = {"uint16": 6, "float32": 2}


class Mrc(ArrayFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with needs_extra("science", "MRC"):
            import mrcfile
        with warnings.catch_warnings(action="ignore"), mrcfile.open(path, header_only=True, permissive=True) as mrc:
            self._header = header = mrc.header.copy()
        *counts, height, width = mrcfile.utils.data_shape_from_header(header)
        check_size(height, width)
        self._stored = mrcfile.utils.data_dtype_from_header(header)
        stamp, flags = np.frombuffer(header.tobytes(), header.mode.dtype)[_STAMP_WORD:][:2]
        if self._stored == np.int8 and stamp == _IMOD_STAMP and not flags & 1:
            self._stored = np.dtype(np.uint8)
        self._counts, self._plane_shape = tuple(counts), (height, width)
        self._start = header.nbytes + int(header.nsymbt)
        self._end = self._start + math.prod(counts) * height * width * self._stored.itemsize
        if min(counts, default=1) < 1 or header.nsymbt < 0 or self._end > path.stat().st_size:
            raise TmbsnError(TRUNCATED)
        planes = PlaneArray(self._counts, self._plane_shape, self._stored.newbyteorder("="), read=self._read)
        self.arrays = [ImageArray(planes, ArrayLayout("IZYX"[-len(planes.shape) :]))]

    @contextmanager
    def rewritten(self, target: Path, dtype: np.dtype | None, history: list[str]) -> Iterator[list[Any]]:
        header = self._header.copy()
        stored = self._stored
        if dtype is not None and dtype.name != stored.name:
            if dtype.name not in _MODES:
                raise TmbsnError(f"MRC cannot hold {dtype.name} values")
            header.mode = _MODES[dtype.name]
            stored = dtype.newbyteorder(header.mode.dtype.byteorder)
        statistics = []
        with atomic_write(target, like=self.path) as file, self.path.open("rb") as source:

            def write(number: int, plane: np.ndarray) -> None:
                file.seek(self._start + number * plane.nbytes)
                file.write(np.ascontiguousarray(plane, stored).data)
                statistics.append((plane.min(), plane.max(), plane.mean(dtype=float), plane.var(dtype=float)))

            file.write(source.read(self._start))
            yield [PlaneArray(self._counts, self._plane_shape, stored.newbyteorder("="), write=write)]
            source.seek(self._end)
            file.seek(0, 2)
            shutil.copyfileobj(source, file)
            _set_statistics(header, *np.array(statistics, float).T)
            self._add_labels(header, history)
            file.seek(0)
            file.write(header.tobytes())

    def _read(self, number: int) -> np.ndarray:
        size = math.prod(self._plane_shape)
        offset = self._start + number * size * self._stored.itemsize
        return np.fromfile(self.path, self._stored, size, offset=offset).reshape(self._plane_shape)

    def _add_labels(self, header: Any, history: list[str]) -> None:
        used = max((number for number, label in enumerate(header.label, 1) if label.strip()), default=0)
        lines = history[: len(header.label) - used]
        header.label[used : used + len(lines)] = [line.encode().ljust(_LABEL_LENGTH) for line in lines]
        header.nlabl = used + len(lines)
        if len(lines) < len(history):
            self.notes = ["its header has too few free labels to record the settings"]


def _set_statistics(header: Any, least: np.ndarray, most: np.ndarray, means: np.ndarray, variances: np.ndarray) -> None:
    """From those of each plane."""
    header.dmin = least.min()
    header.dmax = most.max()
    header.dmean = means.mean()
    header.rms = np.sqrt(variances.mean() + means.var())
