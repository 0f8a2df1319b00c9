"""A Dask array, denoised lazily: one task measures a sample of it, and then one task denoises each block."""

from dataclasses import fields
from functools import partial
from typing import Any

import dask
import dask.array as da
import numpy as np

from tmbsn.images.excerpt import Excerpt
from tmbsn.images.layout import ALL, ArrayLayout, ArrayStore, Box, ImageArray
from tmbsn.images.series import Series
from tmbsn.images.transparency import alpha_rows
from tmbsn.inference import blocks
from tmbsn.inference.blocks import MeasuredArray
from tmbsn.inference.engine import open_engine
from tmbsn.inference.pages import Denoiser
from tmbsn.noise.cells import sampled_strips


def denoise_lazily(array: da.Array, layout: ArrayLayout, denoiser: Denoiser) -> da.Array:
    """In the same chunks. `layout` has its axes."""
    dtype = denoiser.dtype or array.dtype
    if not array.size:
        return array.astype(dtype)
    axes = str(layout.axes)
    # An engine cannot be sent to another process, so each opens its own.
    portable = {field.name: getattr(denoiser, field.name) for field in fields(denoiser) if field.name != "engine"}
    settings = dask.delayed(partial(_reopened, **portable), traverse=False)
    boxes = _sampled_boxes(array, axes, denoiser.engine.channels)
    measured = dask.delayed(partial(_measure, array.shape, layout, boxes))(settings, [array[box] for box in boxes])

    margins = blocks.margins(array.shape, axes, denoiser)
    wanted = _block_shape(array, axes, max(dtype.itemsize, array.itemsize), denoiser.frames)
    whole = [
        size >= length or 2 * margin >= length
        for size, margin, length in zip(wanted, margins, array.shape, strict=True)
    ]
    margins = [0 if is_whole else margin for margin, is_whole in zip(margins, whole, strict=True)]
    cut = array.rechunk([-1 if is_whole else size for size, is_whole in zip(wanted, whole, strict=True)])
    windows = da.overlap.overlap(cut, dict(enumerate(margins)), "none")  # which joins chunks that are thinner
    chunks = tuple(map(_without_margins, windows.chunks, margins))
    task = partial(_denoise_window, array.shape, margins)
    meta = np.empty((0,) * array.ndim, dtype)
    result = da.map_blocks(task, windows, measured, settings, chunks=chunks, meta=meta, token="tmbsn-denoise")
    return result.rechunk(array.chunks)


def _sampled_boxes(array: da.Array, axes: str, network_channels: int) -> list[Box]:
    """All that measuring may read. It depends on the shape alone."""
    store = ArrayStore(array, axes)
    series = Series(store, store.axes)
    counts = {count for count in (1, 3, network_channels) if count <= series.channels}
    places = [place for count in sorted(counts) for place in series.sampled_rows(count)]
    places += [*sampled_strips(series), (0, alpha_rows(series.height))]
    return [store.box((*series.position(frame), rows, ALL, ALL)) for frame, rows in places]


def _block_shape(array: da.Array, axes: str, sample_bytes: int, frames: int) -> list[int]:
    chunks = tuple(map(int, array.chunksize))
    if frames > 1:  # frames are aligned by their centres, so a block holds whole ones
        chunks = tuple(length if letter in "YX" else 1 for length, letter in zip(array.shape, axes, strict=True))
    return blocks.block_shape(array.shape, axes, chunks, sample_bytes, frames)


def _without_margins(sizes: tuple[int, ...], margin: int) -> tuple[int, ...]:
    return tuple(size - margin * ((index > 0) + (index < len(sizes) - 1)) for index, size in enumerate(sizes))


def _reopened(**settings: Any) -> Denoiser:
    # Dask runs a task on each core.
    return Denoiser(open_engine(settings["source"], settings["device"], settings["threads"] or 1), **settings)


def _measure(
    shape: tuple[int, ...], layout: ArrayLayout, boxes: list[Box], reopen: Any, parts: list[np.ndarray]
) -> MeasuredArray:
    return MeasuredArray.of(ImageArray(Excerpt(shape, zip(boxes, parts, strict=True)), layout), reopen())


def _denoise_window(
    shape: tuple[int, ...],
    margins: list[int],
    window: np.ndarray,
    measured: MeasuredArray,
    reopen: Any,
    block_info: Any = None,
) -> np.ndarray:
    block = tuple(slice(*ends) for ends in block_info[None]["array-location"])
    held = tuple(
        slice(max(0, part.start - margin), part.stop + margin) for part, margin in zip(block, margins, strict=True)
    )
    return blocks.denoise_block(Excerpt(shape, [(held, window)]), block, measured, reopen())
