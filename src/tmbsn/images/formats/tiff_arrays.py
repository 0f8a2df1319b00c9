"""A TIFF file's stacks as arrays in the file's own shape, of which only the planes in use are in memory."""

import shutil
import zlib
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from tifffile import EXTRASAMPLE, PHOTOMETRIC, TiffPage

from tmbsn.atomic import atomic_write
from tmbsn.images.array_file import ArrayFile, PlaneArray
from tmbsn.images.base import check_total
from tmbsn.images.compare import require
from tmbsn.images.formats import tiff_stacks
from tmbsn.images.formats.ifd import Directories
from tmbsn.images.formats.tiff_directory import Directory, no_data_of
from tmbsn.images.formats.tiff_retyping import write_blank_copy
from tmbsn.images.formats.tiff_segments import overlapping, slots_of, stored_dtype
from tmbsn.images.formats.tiff_survey import Survey, all_pages, open_tiff
from tmbsn.images.layout import ArrayLayout, ImageArray

WritePlane = Callable[[int, np.ndarray], None]


class TiffArrays(ArrayFile):
    """It has no `arrays` unless all its pages hold plain grey or RGB samples. Planes count in the file's order."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with open_tiff(path) as tiff:
            self._tiff = tiff
            self.survey = survey = Survey.of(tiff, path)
            check_total(max(page.nbytes for page in survey.pages))
            self._planes = [(page, index, count) for page, count in survey.counted() for index in range(count)]
            is_plain = all(_is_plain(page, survey.is_scientific) for page in survey.pages)
            self._stacks = self._find_stacks() if is_plain else []
            if any("C" in stack.axes and self._page(planes).samplesperpixel > 1 for stack, planes in self._stacks):
                self._stacks = []
            layouts = [_layout(self._page(planes), stack.axes) for stack, planes in self._stacks]
        self.arrays = list(map(ImageArray, self._arrays(None, None), layouts))

    @property
    def is_one_photo(self) -> bool:
        page = self.survey.pages[0]
        is_picture = page.samplesperpixel == 1 or page.photometric == PHOTOMETRIC.RGB
        return (
            len(self._planes) == 1
            and is_picture
            and not self.survey.is_described
            and self.arrays[0].layout.no_data is None
        )

    @contextmanager
    def rewritten(self, target: Path, dtype: np.dtype | None, history: list[str]) -> Iterator[list[Any]]:
        if all((page.dtype, page.bitspersample) == (dtype, 8 * page.dtype.itemsize) for page in self.survey.pages):  # type: ignore[union-attr]
            dtype = None
        checksums = [0] * len(self._planes)
        with atomic_write(target, like=self.path) as file, self._reopened():
            store = self._copy_to(file) if dtype is None else self._retype_to(file, dtype)

            def write(number: int, plane: np.ndarray) -> None:
                checksums[number] = _checksum(plane)
                store(number, plane)

            yield self._arrays(dtype, write)
            file.flush()
            counts = self.survey.counts if dtype is None else [1] * len(self._planes)
            require(_checksums(Path(file.name), counts) == checksums, "pixels")

    def _find_stacks(self) -> list[tuple[tiff_stacks.Stack, list[int]]]:
        """Each with its planes' numbers in C order."""
        pages = [page for page, _, _ in self._planes]
        members: dict[Hashable, dict[int, dict[str, int]]] = defaultdict(dict)
        for number, (page, place) in enumerate(zip(pages, tiff_stacks.places(self._tiff, pages), strict=True)):
            key = number if place is None else (place.series, page.shape, tiff_stacks.is_reduced(page))
            members[key][number] = {} if place is None else place.position
        return [tiff_stacks.arranged(positions, pages[min(positions)]) for positions in members.values()]

    def _arrays(self, dtype: np.dtype | None, write: WritePlane | None) -> list[PlaneArray]:
        def array(stack: tiff_stacks.Stack, planes: list[int]) -> PlaneArray:
            page = self._page(planes)
            return PlaneArray(
                stack.shape,
                page.shape,
                np.dtype(dtype or page.dtype),
                lambda number: self._read(planes[number]),
                write and (lambda number, plane: write(planes[number], plane)),
            )

        return [array(*each) for each in self._stacks]

    def _page(self, planes: list[int]) -> TiffPage:
        return self._planes[planes[0]][0]

    def _read(self, number: int) -> np.ndarray:
        with self._reopened():
            return _read_plane(*self._planes[number])

    @contextmanager
    def _reopened(self) -> Iterator[None]:
        """The file is open only while it is in use, so this needs no closing."""
        handle = self._tiff.filehandle
        was_closed = handle.closed
        handle.open()
        try:
            yield
        finally:
            if was_closed:
                handle.close()

    def _copy_to(self, file: BinaryIO) -> WritePlane:
        with self.path.open("rb") as source:
            shutil.copyfileobj(source, file, 1 << 20)
        contested = overlapping(
            [*(slot for page in self.survey.pages for slot in slots_of(page)), *self.survey.structure]
        )
        directories = Directories(file)

        def write(number: int, plane: np.ndarray) -> None:
            page, index, count = self._planes[number]
            if count > 1:
                _write_plain(file, page.dataoffsets[0] + index * page.nbytes, plane, self._tiff.byteorder)
            else:
                Directory(page, plane.reshape(page.shaped), self.survey.is_scientific).write(directories, contested)

        return write

    def _retype_to(self, file: BinaryIO, dtype: np.dtype) -> WritePlane:
        offsets, self.notes = write_blank_copy(file, self._tiff, self.survey, dtype)
        return lambda number, plane: _write_plain(file, offsets[number], plane, self._tiff.byteorder)


def decoded_bytes(path: Path) -> int:
    """About how many the file's pages take, judged quickly by the first."""
    with open_tiff(path) as tiff:
        first = tiff.pages.first
        return first.nbytes * max(len(tiff.pages), tiff_stacks.claimed_planes(tiff, first))


def _is_plain(page: TiffPage, has_lookup_tables: bool) -> bool:
    is_grey = page.photometric == PHOTOMETRIC.MINISBLACK or (
        page.photometric == PHOTOMETRIC.PALETTE and has_lookup_tables
    )
    *others, last = page.extrasamples or [EXTRASAMPLE.UNSPECIFIED]
    has_plain_extras = set(others) <= {EXTRASAMPLE.UNSPECIFIED} and last != EXTRASAMPLE.ASSOCALPHA
    is_flat = page.imagedepth == 1 and page.bitspersample > 1
    return (is_grey or page.photometric == PHOTOMETRIC.RGB) and has_plain_extras and is_flat


def _layout(page: TiffPage, stack_axes: str) -> ArrayLayout:
    return ArrayLayout(
        stack_axes + page.axes.replace("S", "C"),
        rgb=page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel >= 3,
        alpha=page.samplesperpixel > 1 and EXTRASAMPLE.UNASSALPHA in page.extrasamples,
        bits=page.bitspersample if np.dtype(page.dtype).kind in "iu" else None,
        no_data=no_data_of(page),
        is_reduced=tiff_stacks.is_reduced(page),
    )


def _read_plane(page: TiffPage, index: int, count: int) -> np.ndarray:
    """One of the `count` planes that a page stands for."""
    if count == 1:
        return page.asarray(maxworkers=1)
    file = page.parent.filehandle
    file.seek(page.dataoffsets[0] + index * page.nbytes)
    return file.read_array(stored_dtype(page), page.size).reshape(page.shape)


def _checksums(path: Path, counts: list[int]) -> list[int]:
    """Of each plane. A long stack's directories are too many to hold twice, so they are taken in turn."""
    with open_tiff(path) as tiff:
        counted = zip(all_pages(tiff), counts, strict=True)
        return [_checksum(_read_plane(page, index, count)) for page, count in counted for index in range(count)]


def _write_plain(file: BinaryIO, offset: int, plane: np.ndarray, order: Any) -> None:
    file.seek(offset)
    file.write(np.ascontiguousarray(plane, plane.dtype.newbyteorder(order)).data)


def _checksum(plane: np.ndarray) -> int:
    return zlib.crc32(np.ascontiguousarray(plane, plane.dtype.newbyteorder("=")).data)
