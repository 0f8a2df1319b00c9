"""Arrays as their owners hold them: with axes in any order, and not always in memory."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.axes import check_samples, name_axes
from tmbsn.images.transparency import first_alpha_rows, looks_like_alpha

ALL = slice(None)

Box = tuple[slice, ...]  # a part of an array, with a slice for each axis


class Array(Protocol):
    """Such as a NumPy, Zarr, HDF5 or Dask array. It is only ever indexed with a `Box`."""

    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def dtype(self) -> np.dtype: ...
    def __getitem__(self, box: Any, /) -> Any: ...


@dataclass(frozen=True)
class ArrayLayout:
    """What is known of an array's meaning; None is for what is not. The rest is as for a `Series`.

    `alpha` says that the last channel is an opacity, and `is_transparent` that this is in use.
    """

    axes: str | None = None
    rgb: bool | None = None
    alpha: bool | None = None
    is_transparent: bool | None = None
    bits: int | None = None
    no_data: float | None = None
    is_reduced: bool = False  # a thumbnail or a pyramid level of another

    def with_axes(self, array: Array, network_channels: int = 3) -> "ArrayLayout":
        """With `axes` checked, or found from the shape. No value is read."""
        check_samples(array)
        axes = name_axes(array.shape, self.axes, network_channels)
        channels = array.shape[axes.index("C")] if "C" in axes else 1
        if self.alpha and channels < 2:
            raise TmbsnError(f"an array of shape {array.shape} has no channel for alpha")
        may_have_alpha = axes.endswith("C") and channels in (2, 4) and channels != network_channels
        return replace(self, axes=axes, alpha=self.alpha if may_have_alpha else bool(self.alpha))

    def settled(self, array: Array, network_channels: int = 3) -> "ArrayLayout":
        """With nothing left unknown."""
        layout = self.with_axes(array, network_channels)
        store = ArrayStore(array, str(layout.axes))
        alpha, is_transparent = layout.alpha, layout.is_transparent
        if alpha is not False and is_transparent is None:
            rows = first_alpha_rows(store)
            alpha = alpha or looks_like_alpha(rows, store.shape[-1])
            is_transparent = alpha and bool(rows.any())
        is_rgb_shaped = str(layout.axes).endswith("C") and store.shape[-1] - bool(alpha) == 3
        rgb = is_rgb_shaped if layout.rgb is None else layout.rgb
        return replace(layout, rgb=rgb, alpha=alpha, is_transparent=bool(is_transparent))


class ImageArray(NamedTuple):
    array: Array
    layout: ArrayLayout


class ArrayStore:
    """An array with a letter of `axes` for each axis, or some `channels` of it, seen as ...xHxWxC."""

    def __init__(self, array: Any, axes: str, channels: slice = ALL) -> None:
        self._array = array
        self._has_channels = "C" in axes
        self._order = sorted(range(len(axes)), key=lambda number: "YXC".find(axes[number]))
        lengths = [array.shape[number] for number in self._order] + [1] * (not self._has_channels)
        self._channels = range(lengths[-1])[channels]
        self.axes = "".join(letter for letter in axes if letter not in "YXC") + "YXC"
        self.shape = (*lengths[:-1], len(self._channels))
        self.interleaved_channels = len(self._channels) if axes.endswith("C") else 1
        self.dtype = np.dtype(array.dtype)

    def __getitem__(self, index: Any) -> np.ndarray:
        return self._as_frame(np.asarray(self._array[self.box(index)]))

    def __setitem__(self, index: Any, values: np.ndarray) -> None:
        """Only for an array that gives views of itself."""
        self._as_frame(self._array[self.box(index)])[...] = values

    def box(self, index: Any) -> Box:
        """The part of the array that an index into this stands for."""
        *position, rows, columns, channels = index
        chosen = self._channels[channels]
        parts = [*(slice(at, at + 1) for at in position), rows, columns, slice(chosen.start, chosen.stop)]
        return tuple(parts[self._order.index(number)] for number in range(len(self._order)))

    def _as_frame(self, values: np.ndarray) -> np.ndarray:
        frame = values.transpose(self._order)[(0,) * (len(self.shape) - 3)]
        return frame if self._has_channels else frame[..., None]
