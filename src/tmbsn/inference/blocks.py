"""Denoise an array of any size a block at a time. The result does not depend on how it is cut into blocks."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from tmbsn.images.axes import neighbour_axis
from tmbsn.images.depth import Depth
from tmbsn.images.excerpt import Excerpt
from tmbsn.images.layout import ALL, Array, ArrayLayout, ArrayStore, Box, ImageArray
from tmbsn.images.series import Series
from tmbsn.inference import alignment, merging
from tmbsn.inference.arrays import Advance
from tmbsn.inference.concurrency import map_ahead
from tmbsn.inference.measuring import Measurement
from tmbsn.inference.pages import Denoiser
from tmbsn.inference.treatment import farthest_read

BLOCK_BYTES = 64 << 20  # unless one of the array's chunks is larger
_WINDOWS_IN_A_BLOCK = 4  # along the axis of neighbours, so that few frames are read twice


@dataclass(frozen=True)
class MeasuredArray:
    """All that a block needs to know of the whole array."""

    layout: ArrayLayout
    groups: list[Measurement]
    depth: Depth

    @classmethod
    def of(cls, image: ImageArray, denoiser: Denoiser) -> "MeasuredArray":
        layout = image.layout.settled(image.array, denoiser.engine.channels)
        series = Series.of_layout(image.array, layout)
        return cls(layout, denoiser.measure(series), Depth.of(series, denoiser.dtype))


def denoise_into(out: Any, image: ImageArray, denoiser: Denoiser, advance: Advance = lambda values: None) -> None:
    """`out` has the array's shape. Each block covers whole chunks of it, or else of the array."""
    array = image.array
    if 0 in array.shape:
        return
    measured = MeasuredArray.of(image, denoiser)
    axes = str(measured.layout.axes)
    sample_bytes = max(array.dtype.itemsize, measured.depth.dtype.itemsize)
    chunks = chunk_shape(out, sample_bytes) or chunk_shape(array, sample_bytes) or (1,) * len(axes)
    shape = block_shape(array.shape, axes, chunks, sample_bytes, denoiser.frames)
    count = math.prod(math.ceil(length / step) for length, step in zip(array.shape, shape, strict=True))
    held = BLOCK_BYTES // (math.prod(shape) * sample_bytes)
    workers, each = denoiser.shared_out(min(count, held), *(array.shape[axes.index(letter)] for letter in "YX"))

    def read(block: Box) -> tuple[Box, Excerpt]:
        return block, Excerpt(array.shape, ((box, array[box]) for box in _needed(block, array.shape, axes, denoiser)))

    def work(item: tuple[Box, Excerpt]) -> tuple[Box, np.ndarray]:
        block, excerpt = item
        return block, denoise_block(excerpt, block, measured, each, advance if workers == 1 else lambda values: None)

    for block, result in map_ahead(work, map(read, _blocks(array.shape, shape)), workers):
        out[block] = result
        if workers > 1:
            advance(result.size)
        del result  # before the next is made


def denoise_block(
    array: Array, block: Box, measured: MeasuredArray, denoiser: Denoiser, advance: Advance = lambda values: None
) -> np.ndarray:
    """The result for a `block` with every channel. Only what lies within `margins` of it is read."""
    axes = str(measured.layout.axes)
    series = Series.of_layout(array, measured.layout)
    frames = denoiser.for_series(series, measured.groups, measured.depth)
    rows, columns = (block[axes.index(letter)] for letter in "YX")
    sequences = tuple(part for part, letter in zip(block, axes, strict=True) if letter not in "YXC")
    result = np.empty([part.stop - part.start for part in block], measured.depth.dtype)
    out = ArrayStore(result, axes)
    colours = slice(series.channels)
    for place, number in np.ndenumerate(series.frame_numbers[sequences]):
        out[*place, ALL, ALL, colours] = frames.region(int(number), rows, columns, advance)
    if measured.layout.alpha:
        last = tuple(slice(-1, None) if letter == "C" else ALL for letter in axes)
        result[last] = measured.depth.converted(array[block][last])
    return result


def margins(shape: tuple[int, ...], axes: str, denoiser: Denoiser) -> list[int]:
    """Along each axis. At an end of the neighbours' axis, a whole window of frames is read."""
    reach = farthest_read(denoiser.engine, denoiser.frames)
    found = [reach if letter in "YX" else 0 for letter in axes]
    neighbours = neighbour_axis(axes, shape)
    if neighbours is not None and denoiser.frames > 1:
        found[neighbours] = math.ceil(denoiser.frames / 2)
    return found


def chunk_shape(array: Any, sample_bytes: int) -> tuple[int, ...] | None:
    """The parts in which an array is best read or written, if it says."""
    shards = getattr(array, "shards", None)
    if shards and math.prod(shards) * sample_bytes <= BLOCK_BYTES:
        return shards
    return getattr(array, "chunksize", None) or getattr(array, "chunks", None)


def block_shape(
    shape: tuple[int, ...], axes: str, chunks: tuple[int, ...], sample_bytes: int, frames: int
) -> list[int]:
    """Whole `chunks` and every channel: whole frames if they fit, since what lies around a block is work done twice."""
    block = [
        length if letter == "C" else min(chunk, length)
        for length, letter, chunk in zip(shape, axes, chunks, strict=True)
    ]

    def grow(axis: int, wanted: float) -> None:
        room = BLOCK_BYTES / (math.prod(block) * sample_bytes) * block[axis]
        length = min(wanted, room)
        block[axis] = shape[axis] if length >= shape[axis] else max(1, int(length / block[axis])) * block[axis]

    down, across = axes.index("Y"), axes.index("X")
    pixels = BLOCK_BYTES * block[down] * block[across] / (math.prod(block) * sample_bytes)
    grow(across, max(math.sqrt(pixels), pixels / shape[down]))
    grow(down, shape[down])
    neighbours = neighbour_axis(axes, shape)
    if neighbours is not None and frames > 1:
        grow(neighbours, _WINDOWS_IN_A_BLOCK * frames)
    return block


def _blocks(shape: tuple[int, ...], block: list[int]) -> Iterator[Box]:
    def parts(length: int, step: int) -> list[slice]:
        return [slice(start, min(start + step, length)) for start in range(0, length, step)]

    return product(*map(parts, shape, block))


def _needed(block: Box, shape: tuple[int, ...], axes: str, denoiser: Denoiser) -> list[Box]:
    """A block with its margins, and for a part of the frames, the centres by which they are aligned."""
    reaches = margins(shape, axes, denoiser)
    around = [slice(max(0, part.start - reach), part.stop + reach) for part, reach in zip(block, reaches, strict=True)]
    neighbours = neighbour_axis(axes, shape)
    if neighbours is None or denoiser.frames == 1:
        return [tuple(around)]
    ends = block[neighbours].start, block[neighbours].stop - 1
    first, last = (merging.window(index, shape[neighbours], denoiser.frames) for index in ends)
    around[neighbours] = slice(first.start, last.stop)
    centres = list(around)
    for axis in map(axes.index, "YX"):
        if block[axis] != slice(0, shape[axis]):
            centres[axis] = alignment.centre(shape[axis])
    return [tuple(around)] if centres == around else [tuple(around), tuple(centres)]
