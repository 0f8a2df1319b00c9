"""Parts of an array that stand in for the whole."""

from collections.abc import Iterable

import numpy as np

from tmbsn.images.layout import Box


class Excerpt:
    """An array of some `shape` of which only some `parts` are at hand. What is read must lie within one of them."""

    def __init__(self, shape: tuple[int, ...], parts: Iterable[tuple[Box, np.ndarray]]) -> None:
        self.shape = shape
        self._parts = [(self._ranges(box), np.asarray(values)) for box, values in parts]
        self.dtype = self._parts[0][1].dtype

    def __getitem__(self, box: Box) -> np.ndarray:
        wanted = self._ranges(box)
        for held, values in self._parts:
            if all(map(_is_within, wanted, held)):
                return values[tuple(map(_index_within, wanted, held))]
        raise IndexError(f"{box} is outside the excerpt")

    def _ranges(self, box: Box) -> list[range]:
        return [range(length)[part] for length, part in zip(self.shape, box, strict=True)]


def _is_within(wanted: range, held: range) -> bool:
    return all(place in held for place in (*wanted[:2], *wanted[-1:]))


def _index_within(wanted: range, held: range) -> slice:
    if not wanted:
        return slice(0)
    return slice(held.index(wanted[0]), held.index(wanted[-1]) + 1, max(1, wanted.step // held.step))
