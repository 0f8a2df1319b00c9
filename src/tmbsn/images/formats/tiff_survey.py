"""A TIFF file's directories, checked before any pixel is read."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile

from tmbsn.errors import TmbsnError
from tmbsn.images.base import TRUNCATED, check_size
from tmbsn.images.formats import tiff_stacks
from tmbsn.images.formats.ifd import Directories
from tmbsn.images.formats.tiff_segments import FreeSpace, Slot, slots_of

FREE_TILE_BYTES = 64 << 20  # tiles of 4096x4096 with four channels
MAX_PADDING = 256  # a stack of 32x32 pictures in tiles of 512x512
MAX_SLACK = 1.1  # planes: more than the padding that follows a lone one


@dataclass(frozen=True)
class Survey:
    """Each of the `pages` stands for so many planes as `counts` says. `structure` is where directories and tags lie."""

    pages: list[tifffile.TiffPage]
    counts: list[int]
    structure: list[Slot]
    is_scientific: bool
    is_described: bool

    @classmethod
    def of(cls, tiff: tifffile.TiffFile, path: Path) -> "Survey":
        with path.open("rb") as file:
            _check_chain(Directories(file))
            structure = list(Directories(file).extents())
        pages = list(all_pages(tiff))
        for page in pages:
            check_size(page.imagelength, page.imagewidth)
            _check_readable(page)
        _check_tiles(pages)
        starts = [(page.dataoffsets[0], 0) for page in pages]
        space = FreeSpace(structure + starts, tiff.filehandle.size)
        counts = [_count_planes(tiff, page, space) for page in pages]
        is_scientific = tiff.is_imagej or tiff.pages.first.is_ome
        return cls(pages, counts, structure, is_scientific, is_scientific or tiff.is_geotiff)

    def counted(self) -> Iterator[tuple[tifffile.TiffPage, int]]:
        return zip(self.pages, self.counts, strict=True)


def open_tiff(path: Path) -> tifffile.TiffFile:
    # With these on, tifffile would look into the other files of a set.
    return tifffile.TiffFile(path, is_ome=False, is_mmstack=False, is_ndtiff=False)


def _check_chain(directories: Directories) -> None:
    """tifffile would take a broken chain of directories for a shorter stack."""
    seen = set()
    offset = directories.first
    while offset:
        if offset in seen:
            raise TmbsnError(TRUNCATED)
        seen.add(offset)
        offset = directories.read(offset)[1]


def all_pages(tiff: tifffile.TiffFile) -> Iterator[tifffile.TiffPage]:
    """The chain of directories, each followed by its sub-directories. Some files reach a directory both ways."""
    seen = set()
    for frame in tiff.pages:
        page = frame.aspage()
        for each in (page, *(child.aspage() for child in page.pages or ())):
            if each.offset not in seen:
                seen.add(each.offset)
                yield each


def _count_planes(tiff: tifffile.TiffFile, page: tifffile.TiffPage, space: FreeSpace) -> int:
    """How many planes a directory stands for. Those that it only implies must lie where nothing else does."""
    claimed = tiff_stacks.claimed_planes(tiff, page)
    if claimed == 1:
        return 1
    if not page.is_final:
        if tiff.is_stk:
            raise TmbsnError("compressed MetaMorph stacks are not supported")
        return 1
    room = space.room_at(page.dataoffsets[0])
    if room >= claimed * page.nbytes:
        return claimed
    # A plane that another program took out of a stack may keep its description, but then no more pixels follow it.
    if room > MAX_SLACK * page.nbytes and page.dataoffsets[0] + room == tiff.filehandle.size:
        raise TmbsnError(TRUNCATED)
    return 1


def _check_tiles(pages: Sequence[tifffile.TiffPage]) -> None:
    """Each tile is decoded and coded whole, however little of it the picture covers."""
    tiled = [page for page in pages if page.is_tiled]
    sizes = [math.prod(page.chunks) * page.nbytes // page.size for page in tiled]
    padded = sum(size * math.prod(page.chunked) for size, page in zip(sizes, tiled, strict=True))
    is_one_too_large = any(size > FREE_TILE_BYTES + 2 * page.nbytes for size, page in zip(sizes, tiled, strict=True))
    if is_one_too_large or padded > FREE_TILE_BYTES + MAX_PADDING * sum(page.nbytes for page in pages):
        raise TmbsnError("its tiles are far larger than its picture")


def _check_readable(page: tifffile.TiffPage) -> None:
    """tifffile would fill whatever is missing with zeros."""
    if page.dtype is None or page.dtype.kind == "c" or not isinstance(page.bitspersample, int):
        raise TmbsnError("its samples are not plain integers or real numbers")
    end = max(map(sum, slots_of(page)))
    if end > page.parent.filehandle.size or (len(page.dataoffsets) < np.prod(page.chunked) and not page.is_contiguous):
        raise TmbsnError(TRUNCATED)
