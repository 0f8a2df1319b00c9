"""A file's pages, seen as one array for each stack of them."""

import math
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tmbsn.images.base import Page


class PageStack:
    """Like pages in C order, as a ...xHxWxC array with a letter of `axes` for each axis.

    `lengths` gives the axes that the pages run along. If C is one, it is the last, and each page is one channel.
    """

    def __init__(self, pages: Sequence[Page], lengths: dict[str, int]) -> None:
        leading = {axis: length for axis, length in lengths.items() if axis != "C"}
        height, width, channels = pages[0].pixels.shape
        self.pages = pages
        self.lengths = lengths
        self.axes = "".join(leading) + "YXC"
        self.dtype = pages[0].pixels.dtype
        self._pages_per_frame = lengths.get("C", 1)
        self.interleaved_channels = channels
        self.shape = (*leading.values(), height, width, channels * self._pages_per_frame)
        self._numbers = np.arange(len(pages)).reshape(*leading.values(), self._pages_per_frame)

    def __getitem__(self, index: Any) -> np.ndarray:
        *position, rows, columns, channels = index
        pages, within = self._holding(position, channels)
        parts = [page.pixels[rows, columns, within] for page in pages]
        return parts[0] if len(parts) == 1 else np.dstack(parts)

    def __setitem__(self, index: Any, values: np.ndarray) -> None:
        *position, rows, columns, channels = index
        pages, within = self._holding(position, channels)
        for page, part in zip(pages, np.split(values, len(pages), axis=2), strict=True):
            region = page.pixels[rows, columns, within]
            if page.premultiplied and page.alpha is not None:  # colour must not rise above its alpha
                for old, new, alpha in zip(region, part, page.alpha[rows, columns], strict=True):
                    old[...] = np.minimum(new, np.maximum(old, alpha[:, None]))
            else:
                region[...] = part

    def snapshot(self) -> "PageStack":
        """A stack that keeps the pages' present arrays, if they are given new ones."""
        return PageStack([replace(page) for page in self.pages], self.lengths)

    def alpha(self) -> "PageStack | None":
        """The alpha of each frame, if every frame is one page that has some."""
        planes = [Page(page.alpha[..., None], "grey") for page in self.pages if page.alpha is not None]
        return (
            PageStack(planes, self.lengths) if len(planes) == len(self.pages) and self._pages_per_frame == 1 else None
        )

    def _holding(self, position: Sequence[int], channels: slice) -> tuple[list[Page], slice]:
        """The pages that hold some channels of a frame, and where those are within each page."""
        pages = [self.pages[number] for number in self._numbers[tuple(position)]]
        if self._pages_per_frame == 1:
            return pages, channels
        return pages[channels], slice(None)


def stack_pages(pages: Sequence[Page]) -> list[PageStack]:
    """Every page in one stack, in the order of the stacks' first pages."""
    alike: dict[Hashable, list[Page]] = defaultdict(list)
    for number, page in enumerate(pages):
        series = ("alone", number) if page.series is None else page.series
        layout = page.pixels.shape, page.pixels.dtype, page.space, page.bits, str(page.no_data), page.reduced
        alike[series, layout].append(page)
    return [stack for members in alike.values() for stack in _stacks(members)]


def _stacks(pages: list[Page]) -> list[PageStack]:
    """One stack if the pages fill their axes. Else, and for a C axis of colour pages, one for each C."""
    names = dict.fromkeys(axis for page in pages for axis in page.position)
    axes = sorted(names, key=lambda axis: axis == "C")
    places = {tuple(page.position.get(axis, 0) for axis in axes): page for page in pages}
    lengths = {axis: len({place[number] for place in places}) for number, axis in enumerate(axes)}
    is_full = len(pages) == len(places) == math.prod(lengths.values())
    has_channel_pages = lengths.get("C", 1) > 1
    if is_full and not (has_channel_pages and pages[0].pixels.shape[2] > 1):
        return [PageStack([places[place] for place in sorted(places)], lengths)]
    if not has_channel_pages:
        return [PageStack(pages, {"I": len(pages)})]
    by_channel = defaultdict(list)
    for page in pages:
        by_channel[page.position.get("C", 0)].append(page)
    return [stack for members in by_channel.values() for stack in _stacks(members)]
