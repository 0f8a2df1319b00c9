"""The strips or tiles of a TIFF file: how they are coded, where they may be written, and whether they read back."""

import math
from bisect import bisect_right
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal

import imagecodecs
import numpy as np
from tifffile import COMPRESSION, TIFF, TiffPage

from tmbsn.images.compare import BAND_BYTES, identical, require
from tmbsn.images.formats.ifd import Directories

DEFLATE = COMPRESSION.ADOBE_DEFLATE

Slot = tuple[int, int]  # an offset and a size


@dataclass
class Layout:
    """How samples of shape (planes, depth, height, width, channels) are cut up and coded."""

    bits: int
    rows: int
    tile_width: int = 0
    compression: int = DEFLATE
    predictor: int = 1

    def encode(self, samples: np.ndarray, order: Literal["<", ">"]) -> Iterator[bytes]:
        planes, depth, height, width, _ = samples.shape
        columns = self.tile_width or width
        for plane, z, y, x in product(
            range(planes), range(depth), range(0, height, self.rows), range(0, width, columns)
        ):
            block = samples[plane, z, y : y + self.rows, x : x + columns]
            if self.tile_width:
                block = np.pad(block, [(0, self.rows - len(block)), (0, columns - block.shape[1]), (0, 0)])
            block = np.ascontiguousarray(block)
            if self.predictor != 1:
                block = TIFF.PREDICTORS[self.predictor](block, axis=-2)
            if self.bits != 8 * block.itemsize:
                block = np.frombuffer(imagecodecs.packints_encode(block, self.bits, runlen=block[0].size), np.uint8)
            elif self.predictor < 3:  # the float predictors have one byte order of their own
                block = block.astype(block.dtype.newbyteorder(order), copy=False)
            rows = block.view(np.uint8).reshape(self.rows if self.tile_width else min(self.rows, height - y), -1)
            if self.compression == COMPRESSION.PACKBITS:
                yield bytes(imagecodecs.packbits_encode(rows, axis=-1))
            else:
                yield bytes(TIFF.COMPRESSORS[self.compression](rows.tobytes()))


class FreeSpace:
    """How far a file runs on from an offset before any of its `taken` parts starts."""

    def __init__(self, taken: Iterable[Slot], file_size: int) -> None:
        self._starts = sorted({file_size, *(offset for offset, _ in taken)})

    def room_at(self, offset: int) -> int:
        following = bisect_right(self._starts, offset)
        return self._starts[following] - offset if following < len(self._starts) else 0


def stored_dtype(page: TiffPage) -> np.dtype:
    return np.dtype(page.dtype).newbyteorder(page.parent.byteorder)


def slots_of(page: TiffPage) -> list[Slot]:
    """Where a page's segments lie. Some writers overstate the size of uncompressed ones, whose true size is known."""
    slots = list(zip(page.dataoffsets, page.databytecounts, strict=True))
    if page.compression != COMPRESSION.NONE:
        return slots
    row_bytes = math.ceil((page.tilewidth or page.imagewidth) * page.shaped[4] * page.bitspersample / 8)
    if page.is_tiled or page.imagedepth > 1:
        rows = [page.tiledepth * page.tilelength or page.imagedepth * page.imagelength]
    else:
        tops = range(0, page.imagelength, page.rowsperstrip)[: len(slots)]
        rows = [min(page.rowsperstrip, page.imagelength - top) for top in tops]
    return [(offset, min(size, rows[index % len(rows)] * row_bytes)) for index, (offset, size) in enumerate(slots)]


def overlapping(slots: Iterable[Slot]) -> set[Slot]:
    """The slots that share a byte with another."""
    found = set()
    furthest = (0, 0)
    for slot in sorted(slot for slot in slots if slot[1]):
        if slot[0] < sum(furthest):
            found |= {slot, furthest}
        furthest = max(furthest, slot, key=sum)
    return found


def place(target: Directories, segments: Iterable[bytes], free: list[Slot]) -> list[Slot]:
    """Write segments into the `free` slots, and at the end of the file once those are full. Returns where each lies."""
    room = deque(_merged(free))
    placed = []
    for segment in segments:
        while room and room[0][1] < len(segment):
            _erase(target, *room.popleft())
        if room:
            offset, size = room.popleft()
            target.write(offset, segment)
            room.appendleft((offset + len(segment), size - len(segment)))
        else:
            offset = target.append(segment)
        placed.append((offset, len(segment)))
    for slot in room:
        _erase(target, *slot)
    return placed


def require_samples(page: TiffPage, samples: np.ndarray) -> None:
    """That a page holds exactly these (planes, depth, height, width, channels) samples. It is never decoded whole."""
    planes, depth, *plane_shape = samples.shape
    require([planes, *plane_shape] == [page.shaped[0], *page.shaped[2:]], "size and channels")
    require(page.dtype == samples.dtype, "depth")
    if page.is_final and not page.is_tiled:  # one run of plain samples, which may go on past the page's own
        order = (1, 0) if depth > page.imagedepth else (0, 1)
        _require_run(page, samples.transpose(*order, 2, 3, 4))
        return
    for segment, (plane, z, y, x, _), shape in page.segments(maxworkers=1, buffersize=BAND_BYTES):
        meant = samples[plane, z, y : y + shape[1], x : x + shape[2]]
        require(segment is not None and identical(segment[0, : len(meant), : meant.shape[1]], meant), "pixels")


def _require_run(page: TiffPage, samples: np.ndarray) -> None:
    file = page.parent.filehandle
    file.seek(page.dataoffsets[0])
    rows = max(1, BAND_BYTES // samples[0, 0, 0].nbytes)
    for at in np.ndindex(samples.shape[:2]):
        for top in range(0, samples.shape[2], rows):
            meant = samples[at][top : top + rows]
            require(identical(file.read_array(stored_dtype(page), meant.size).reshape(meant.shape), meant), "pixels")


def _merged(slots: list[Slot]) -> list[Slot]:
    """The slots that are not empty, with each joined to the one before if it starts where that ends."""
    merged: list[Slot] = []
    for offset, size in slots:
        if merged and sum(merged[-1]) == offset:
            merged[-1] = (merged[-1][0], merged[-1][1] + size)
        elif size:
            merged.append((offset, size))
    return merged


def _erase(target: Directories, offset: int, size: int) -> None:
    """Give up space that held old pixels."""
    if offset + size == target.file.seek(0, 2):
        target.file.truncate(offset)
    else:
        target.write(offset, bytes(size))
