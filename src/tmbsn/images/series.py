"""Pixels with named axes, read a region at a time. Every command reaches pixels through here.

>>> [series] = read_series(np.full((5, 8, 6, 3), 51, np.uint8))
>>> series.axes, series.frame_count, series.rgb
('IYXC', 5, True)
>>> unit = series.read_unit(frame=4, rows=slice(0, 2))
>>> unit.shape, round(float(unit.max()), 3)
((2, 6, 3), 0.2)
"""

import math
import os
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from tmbsn.images.array_file import ArrayFile
from tmbsn.images.axes import neighbour_axis
from tmbsn.images.base import Page
from tmbsn.images.files import naming, open_image
from tmbsn.images.layout import ALL, Array, ArrayLayout, ArrayStore
from tmbsn.images.stacks import PageStack, stack_pages
from tmbsn.images.transform import HEADROOM, ValueTransform
from tmbsn.images.transform_choice import choose_transform
from tmbsn.images.transparency import first_alpha_rows

# The bounds of the sample that stands for a whole series.
SAMPLE_VALUES = 1 << 19
SAMPLE_FRAMES = 64


class Store(Protocol):
    """An array of ...xHxWxC, which need not be in memory. An index is an integer a leading axis, then three slices."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, index: Any, /) -> np.ndarray: ...
    def __setitem__(self, index: Any, values: np.ndarray, /) -> None: ...


@dataclass(frozen=True, eq=False)
class Series:
    """A photo, a movie or a stack, without its alpha. A frame is one YxXxC picture of it; frames count in C order.

    `axes` has a letter for each axis of `store`: T, Z, or I for any other sequence, and then always YXC.
    `rgb` says that the first three channels are red, green and blue. `bits` is the depth of integers that do not fill
    their dtype. Values equal to `no_data` are missing. `known_transform` is for values whose units are not in doubt.
    `alpha` has the shape of `store` with one channel, and pixels are missing where it is 0.
    """

    store: Store
    axes: str
    rgb: bool = False
    bits: int | None = None
    no_data: float | None = None
    known_transform: ValueTransform | None = None
    alpha: Store | None = None
    _groups: dict[range, "ChannelGroup"] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of_array(cls, array: np.ndarray, alpha: bool | None = None, axes: str | None = None) -> "Series":
        """A view of an array with these `axes`, by default ...xHxWxC. A last channel is alpha if it looks it."""
        return cls.of_layout(array, ArrayLayout(axes or "I" * (array.ndim - 3) + "YXC"[: array.ndim], alpha=alpha))

    @classmethod
    def of_layout(cls, array: Array, layout: ArrayLayout) -> "Series":
        layout = layout.settled(array)
        axes = str(layout.axes)
        colours = ArrayStore(array, axes, slice(-1) if layout.alpha else ALL)
        alpha = ArrayStore(array, axes, slice(-1, None)) if layout.is_transparent else None
        return cls(colours, colours.axes, bool(layout.rgb), layout.bits, layout.no_data, alpha=alpha)

    @classmethod
    def of_pages(cls, pages: Sequence[Page]) -> list["Series"]:
        """A view of each stack among a file's pages, and of each page that stands alone."""
        return [cls.of_stack(stack) for stack in stack_pages(pages)]

    @classmethod
    def of_stack(cls, stack: PageStack) -> "Series":
        page = stack.pages[0]
        alpha = stack.alpha()
        is_transparent = alpha is not None and first_alpha_rows(alpha).any()
        return cls(stack, stack.axes, page.is_rgb, page.bits, page.no_data, alpha=alpha if is_transparent else None)

    @property
    def dtype(self) -> np.dtype:
        return self.store.dtype

    @property
    def frame_count(self) -> int:
        return math.prod(self.store.shape[:-3])

    @property
    def height(self) -> int:
        return self.store.shape[-3]

    @property
    def width(self) -> int:
        return self.store.shape[-2]

    @property
    def channels(self) -> int:
        return self.store.shape[-1]

    @property
    def interleaved_channels(self) -> int:
        """How many channels are stored together: 1 if each is a plane of its own."""
        return getattr(self.store, "interleaved_channels", self.channels)

    @cached_property
    def frame_numbers(self) -> np.ndarray:
        return np.arange(self.frame_count).reshape(self.store.shape[:-3])

    @cached_property
    def lines(self) -> np.ndarray:
        """The frames' numbers, with a row for each run of neighbours."""
        numbers = self.frame_numbers
        axis = neighbour_axis(self.axes, self.store.shape)
        if axis is None:
            return numbers.reshape(-1, 1)
        return np.moveaxis(numbers, axis, -1).reshape(-1, numbers.shape[axis])

    def place_in_lines(self, frame: int) -> tuple[int, int]:
        line, index = np.argwhere(self.lines == frame)[0]
        return int(line), int(index)

    def with_rgb(self, rgb: bool) -> "Series":
        """The same pixels, with the first three channels taken for colours or not."""
        return self if rgb == self.rgb else self._with_other_rgb

    @cached_property
    def _with_other_rgb(self) -> "Series":
        return replace(self, rgb=not self.rgb)

    def read(self, frame: int = 0, rows: slice = ALL, columns: slice = ALL, channels: slice = ALL) -> np.ndarray:
        """An HxWxC region as it is stored. It may be a view, so do not change it."""
        return self.store[*self.position(frame), rows, columns, channels]

    def read_unit(self, frame: int = 0, rows: slice = ALL, columns: slice = ALL) -> np.ndarray:
        """An HxWxC region as float32 in network units, to measure or to train on.

        Missing values are 0, and the hot pixels that would swamp a loss or a variance are clipped.
        """
        parts = [group.transform.to_unit(group.read_data(frame, rows, columns)) for group in self.groups()]
        unit = np.ascontiguousarray(parts[0]) if len(parts) == 1 else np.dstack(parts)
        np.nan_to_num(unit, copy=False)
        return unit.clip(-HEADROOM, 1 + HEADROOM, out=unit)

    def write(self, frame: int, values: np.ndarray, channels: slice = ALL) -> None:
        """Replace some channels of a frame with HxWxC `values`."""
        self.store[*self.position(frame), ALL, ALL, channels] = values

    def is_no_data(self, values: np.ndarray) -> np.ndarray:
        """Which of this series' `values` are marked as missing."""
        if self.no_data is None:
            return np.zeros(values.shape, bool)
        if math.isnan(self.no_data):
            return np.isnan(values)
        with np.errstate(over="ignore"):  # a marker beyond the type's range
            return values == float(self.no_data)

    def is_transparent(self, frame: int, rows: slice, columns: slice) -> np.ndarray | None:
        """HxWx1, or None if no pixel can be."""
        return None if self.alpha is None else self.alpha[*self.position(frame), rows, columns, ALL] == 0

    def sampled_rows(self, channel_count: int) -> list[tuple[int, slice]]:
        """(frame, rows) spread evenly over the series, few enough for a sample of so many channels."""
        count = min(self.frame_count, SAMPLE_FRAMES)
        frames = np.linspace(0, self.frame_count - 1, count).round().astype(int).tolist()
        step = max(1, count * self.height * self.width * channel_count // SAMPLE_VALUES)
        # Each frame starts on another row, so that together they cover the height.
        first_rows = [number * min(step, self.height) // count for number in range(count)]
        return [(frame, slice(first, None, step)) for frame, first in zip(frames, first_rows, strict=True)]

    def groups(self, network_channels: int = 3) -> list["ChannelGroup"]:
        """The channels that go through a network together. A three-channel network knows only RGB."""
        matches = self.rgb if network_channels == 3 else self.channels == network_channels
        together = network_channels if matches else 1
        members = [range(together), *(range(channel, channel + 1) for channel in range(together, self.channels))]
        for each in members:
            if each not in self._groups:
                # A group refers to a copy, since a reference cycle would keep the pixels until a garbage collection.
                self._groups[each] = ChannelGroup(replace(self), slice(each.start, each.stop))
        return [self._groups[each] for each in members]

    def position(self, frame: int) -> tuple[int, ...]:
        """A frame's index along each axis before Y."""
        return tuple(map(int, np.unravel_index(frame, self.store.shape[:-3])))


@dataclass(frozen=True, eq=False)
class ChannelGroup:
    """One channel of a series, or its RGB, with what is measured once for all its frames."""

    series: Series
    channels: slice

    @property
    def channel_count(self) -> int:
        return self.channels.stop - self.channels.start

    @cached_property
    def transform(self) -> ValueTransform:
        series = self.series
        return series.known_transform or choose_transform(
            series.dtype, series.bits, self.channel_count, self.sample_rows
        )

    def read(self, frame: int = 0, rows: slice = ALL, columns: slice = ALL) -> np.ndarray:
        """An HxWxC region as it is stored."""
        return self.series.read(frame, rows, columns, self.channels)

    def read_data(self, frame: int = 0, rows: slice = ALL, columns: slice = ALL) -> np.ndarray:
        """An HxWxC region in stored units. If it has no-data or transparent pixels, it is floats with NaN for them."""
        series = self.series
        stored = self.read(frame, rows, columns)
        is_missing = series.is_transparent(frame, rows, columns)
        if series.no_data is not None:
            is_missing = series.is_no_data(stored) | (False if is_missing is None else is_missing)
        if is_missing is None or not is_missing.any():
            return stored
        return np.where(is_missing, np.nan, stored.astype(np.result_type(stored.dtype, np.float32)))

    def to_unit(self, values: np.ndarray) -> np.ndarray:
        """A float32 copy of stored `values` in network units, not clipped, with NaN for no data."""
        unit = self.transform.to_unit(values)
        if self.series.no_data is not None:
            unit[self.series.is_no_data(values)] = np.nan
        return unit

    def sample_rows(self) -> np.ndarray:
        """NxWxC rows spread evenly over the series, as float64 in stored units, with NaN for missing values."""
        places = self.series.sampled_rows(self.channel_count)
        return np.concatenate([self.read_data(frame, rows) for frame, rows in places], dtype=float)


def read_series(source: str | os.PathLike[str] | np.ndarray) -> list[Series]:
    """The series of a file, without thumbnails and pyramid levels, or the one series of an array."""
    if isinstance(source, np.ndarray):
        return [Series.of_array(source)]
    image = open_image(Path(source))
    if not isinstance(image, ArrayFile):
        return Series.of_pages(image.full_pages)
    with naming(Path(source), "read"):
        return [Series.of_layout(*each) for each in image.full_arrays]
