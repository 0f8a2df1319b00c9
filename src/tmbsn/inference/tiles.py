"""Cut a padded image into equal, overlapping tiles whose results join without a seam."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product

import numpy as np

from tmbsn.models.model import BORDER


@dataclass(frozen=True)
class Span:
    """A tile's extent along one axis, in image coordinates. `fed` may reach into the reflected border."""

    fed: range
    kept: range

    def within_fed(self, offset: int = 0) -> slice:
        """The kept pixels, as an index into the fed ones that is moved by `offset`."""
        return slice(self.kept.start - self.fed.start + offset, self.kept.stop - self.fed.start + offset)

    def widened(self, margin: int, grid: int, length: int) -> "Span":
        """This span keeping whole steps of a `grid`, and `margin` more on each side, as far as the image goes."""
        start = self.kept.start // grid * grid - margin
        stop = _round_up(self.kept.stop, grid) + margin
        return Span(self.fed, range(max(start, 0), min(stop, length)))

    def strips(self, length: int) -> list["Span"]:
        """This span, cut at every multiple of `length`."""
        cuts = range(_round_up(self.kept.start + 1, length), self.kept.stop, length)
        return [Span(self.fed, range(*ends)) for ends in pairwise([self.kept.start, *cuts, self.kept.stop])]

    def within(self, region: range) -> slice:
        """The kept pixels, as an index into a `region` of the image."""
        return slice(self.kept.start - region.start, self.kept.stop - region.start)


def plan_tiles(
    height: int, width: int, alignment: int, overlap: int, max_pixels: int, region: tuple[range, range] | None = None
) -> list[tuple[Span, Span]]:
    """The (rows, columns) of each tile, in the grid that feeds the fewest pixels with at most `max_pixels` a tile.

    The tiles keep the rows and columns of `region`, by default the whole image. A kept pixel is at least `overlap`
    from any cut. Where that leaves too little of a tile, tiles exceed the budget.
    """
    kept_rows, kept_columns = region or (range(height), range(width))
    rows = _surroundings(kept_rows, height, alignment, overlap)
    columns = _surroundings(kept_columns, width, alignment, overlap)
    shortest = _round_up(3 * overlap + 2 * (BORDER + alignment), alignment)
    max_pixels = max(max_pixels, shortest**2)
    row_splits = _splits(len(rows), alignment, overlap, shortest)
    column_splits = _splits(len(columns), alignment, overlap, shortest)
    grids = [
        (down, across) for down, across in product(row_splits, column_splits) if down.size * across.size <= max_pixels
    ]
    down, across = min(grids, key=lambda grid: grid[0].total * grid[1].total)
    row_spans = _spans(rows, kept_rows, down, alignment, overlap)
    column_spans = _spans(columns, kept_columns, across, alignment, overlap)
    return list(product(row_spans, column_spans))


def cut_tile(
    read: Callable[[slice, slice], np.ndarray], size: tuple[int, int], rows: Span, columns: Span
) -> np.ndarray:
    """A CxHxW copy of a tile's fed pixels, reflected beyond the edges of an image of `size`. `read` gives HxWxC."""
    inside_rows, beyond_rows = _clip(rows.fed, size[0])
    inside_columns, beyond_columns = _clip(columns.fed, size[1])
    planes = np.ascontiguousarray(read(inside_rows, inside_columns).transpose(2, 0, 1))
    return np.pad(planes, [(0, 0), beyond_rows, beyond_columns], mode="reflect")


@dataclass(frozen=True)
class _Split:
    """One axis cut into `tiles` of one `size`."""

    size: int
    tiles: int

    @property
    def total(self) -> int:
        return self.size * self.tiles


def _clip(fed: range, length: int) -> tuple[slice, tuple[int, int]]:
    """The part inside the image, and how much lies before and after it."""
    return slice(max(fed.start, 0), min(fed.stop, length)), (max(-fed.start, 0), max(fed.stop - length, 0))


def _surroundings(kept: range, length: int, alignment: int, overlap: int) -> range:
    """All that the `kept` pixels depend on, starting on the whole image's grid."""
    return range(max(0, kept.start - overlap) // alignment * alignment, min(length, kept.stop + overlap))


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _splits(length: int, alignment: int, overlap: int, shortest: int) -> list[_Split]:
    """Every useful way to cut one axis."""
    padded = _round_up(length + 2 * BORDER, alignment)
    shared = _round_up(2 * overlap, alignment)
    splits = [_Split(padded, 1)]
    tiles = 1
    while splits[-1].size > shortest:
        tiles += 1
        step = _round_up(math.ceil((padded - shared) / tiles), alignment)
        size = max(shortest, step + shared)
        if size < splits[-1].size:
            splits.append(_Split(size, tiles))
    return splits


def _spans(extent: range, kept: range, split: _Split, alignment: int, overlap: int) -> list[Span]:
    # Tiles share one shape, so that an engine plans its memory once: the last steps back to end at the edge.
    last = _round_up(len(extent) + 2 * BORDER, alignment) - split.size
    step = split.size - _round_up(2 * overlap, alignment)
    starts = [extent.start + min(index * step, last) - BORDER for index in range(split.tiles)]
    inner_cuts = [min(max(start + overlap, kept.start), kept.stop) for start in starts[1:]]
    cuts = pairwise([kept.start, *inner_cuts, kept.stop])
    spans = [Span(range(start, start + split.size), range(*ends)) for start, ends in zip(starts, cuts, strict=True)]
    return [span for span in spans if span.kept]
