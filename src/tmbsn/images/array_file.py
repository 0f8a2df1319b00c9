"""Files that hold arrays of any shape, and are read and written a part at a time."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.base import ImageFile, Metadata, Page, check_size, check_total
from tmbsn.images.layout import ALL, ArrayStore, Box, ImageArray


class ArrayFile(ImageFile):
    """Opening it reads no pixels. Its `pages` are copies, to show it or to convert it to another format."""

    arrays: list[ImageArray]
    notes: Sequence[str] = ()  # on what `rewritten` could not keep

    @abstractmethod
    def rewritten(self, target: Path, dtype: np.dtype | None, history: list[str]) -> AbstractContextManager[list[Any]]:
        """An array to fill for each of `arrays`, with samples of `dtype` if that is given.

        Only if the block ends without an exception does a file appear at `target`: this one, but for those arrays.
        """

    @property
    def full_arrays(self) -> list[ImageArray]:
        return [each for each in self.arrays if not each.layout.is_reduced] or self.arrays

    @cached_property
    def pages(self) -> list[Page]:  # type: ignore[override]
        check_total(sum(math.prod(array.shape) * array.dtype.itemsize for array, _ in self.full_arrays))
        pages = []
        for number, (array, layout) in enumerate(self.full_arrays):
            layout = layout.settled(array)
            store = ArrayStore(np.array(array[(ALL,) * len(array.shape)]), str(layout.axes))
            check_size(*store.shape[-3:-1])
            for place in np.ndindex(store.shape[:-3]):
                samples = store[*place, ALL, ALL, ALL]
                page = Page(samples, "rgb" if layout.rgb else "grey", None, layout.bits, no_data=layout.no_data)
                if layout.alpha:
                    page.pixels, page.alpha = samples[..., :-1], samples[..., -1]
                page.series, page.position = number, dict(zip(store.axes, place, strict=False))
                pages.append(page)
        return pages

    def metadata(self) -> Metadata:
        return Metadata(native=["header"])

    def save(self, file: BinaryIO) -> None:
        raise TmbsnError("it is written an array at a time, by `denoise_files`")

    @classmethod
    def create(cls, file: BinaryIO, page: Page, metadata: Metadata) -> None:
        raise TmbsnError("no other format is converted to it")


class PlaneArray:
    """An array whose planes are kept apart, and numbered in C order. A box that is written holds whole planes."""

    def __init__(
        self,
        counts: tuple[int, ...],
        plane_shape: tuple[int, ...],
        dtype: np.dtype,
        read: Callable[[int], np.ndarray] | None = None,
        write: Callable[[int, np.ndarray], None] | None = None,
    ) -> None:
        self.shape = (*counts, *plane_shape)
        self.chunks = (1,) * len(counts) + plane_shape
        self.dtype = dtype
        self._numbers = np.arange(math.prod(counts)).reshape(counts)
        self._read = read and lru_cache(maxsize=1)(read)  # a sample takes several parts of a plane in turn
        self._write = write

    def __getitem__(self, box: Box) -> np.ndarray:
        assert self._read is not None
        within = box[self._numbers.ndim :]
        values = np.empty(np.broadcast_to(0, self.shape)[box].shape, self.dtype)
        for place, number in np.ndenumerate(self._numbers[box[: self._numbers.ndim]]):
            values[place] = self._read(int(number))[within]
        return values

    def __setitem__(self, box: Box, values: np.ndarray) -> None:
        assert self._write is not None
        for place, number in np.ndenumerate(self._numbers[box[: self._numbers.ndim]]):
            self._write(int(number), values[place].reshape(self.shape[self._numbers.ndim :]))
