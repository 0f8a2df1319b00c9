"""Cut a padded image into equal, overlapping tiles whose results join without a seam."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from tmbsn.models.model import BORDER


@dataclass(frozen=True)
class Span:
    """A tile's extent along one axis, in image coordinates. `fed` may reach into the reflected border."""

    fed: range
    kept: range

    def within_fed(self, margin: int = 0) -> slice:
        """The kept pixels, and `margin` more on each side, as an index into the fed ones."""
        return slice(self.kept.start - self.fed.start - margin, self.kept.stop - self.fed.start + margin)

    @property
    def within_image(self) -> slice:
        return slice(self.kept.start, self.kept.stop)


def plan_tiles(height: int, width: int, alignment: int, overlap: int, max_pixels: int) -> list[tuple[Span, Span]]:
    """The (rows, columns) of each tile, in the grid that feeds the fewest pixels with at most `max_pixels` a tile.

    A kept pixel is at least `overlap` from any cut. Where that leaves too little of a tile, tiles exceed the budget.
    """
    shortest = _round_up(3 * overlap + 2 * (BORDER + alignment), alignment)
    max_pixels = max(max_pixels, shortest**2)
    (tile_height, rows), (tile_width, columns) = min(
        (
            (down, across)
            for down, across in product(*(_splits(n, alignment, overlap, shortest) for n in (height, width)))
            if down[0] * across[0] <= max_pixels
        ),
        key=lambda grid: grid[0][0] * grid[0][1] * grid[1][0] * grid[1][1],
    )
    return list(
        product(
            _spans(height, tile_height, rows, alignment, overlap),
            _spans(width, tile_width, columns, alignment, overlap),
        )
    )


def cut_tile(pixels: np.ndarray, rows: Span, columns: Span) -> np.ndarray:
    """A CxHxW copy of the fed part of HxWxC pixels, reflected beyond the image's edges."""
    inside = pixels[max(rows.fed.start, 0) : rows.fed.stop, max(columns.fed.start, 0) : columns.fed.stop]
    beyond = [
        (max(-span.fed.start, 0), max(span.fed.stop - length, 0))
        for span, length in zip((rows, columns), pixels.shape, strict=False)
    ]
    return np.pad(np.ascontiguousarray(inside.transpose(2, 0, 1)), [(0, 0), *beyond], mode="reflect")


def _round_up(value: int, multiple: int) -> int:
    return -(-value // multiple) * multiple


def _splits(length: int, alignment: int, overlap: int, shortest: int) -> list[tuple[int, int]]:
    """Every useful (tile size, tile count) for one axis."""
    padded, shared = _round_up(length + 2 * BORDER, alignment), _round_up(2 * overlap, alignment)
    counts = {padded: 1}
    size, count = padded, 1
    while size > shortest:
        count += 1
        size = max(shortest, _round_up(-(-(padded - shared) // count), alignment) + shared)
        counts.setdefault(size, count)
    return list(counts.items())


def _spans(length: int, size: int, count: int, alignment: int, overlap: int) -> list[Span]:
    # Tiles share one shape, so that an engine plans its memory once: the last steps back to end at the edge.
    last = _round_up(length + 2 * BORDER, alignment) - size
    step = size - _round_up(2 * overlap, alignment)
    starts = [min(index * step, last) - BORDER for index in range(count)]
    cuts = [0, *(min(max(start + overlap, 0), length) for start in starts[1:]), length]
    spans = [Span(range(start, start + size), range(*cuts[i : i + 2])) for i, start in enumerate(starts)]
    return [span for span in spans if span.kept]
