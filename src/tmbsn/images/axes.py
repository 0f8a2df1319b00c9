"""What the axes and the last channel of a bare array stand for."""

from typing import Any

import numpy as np

from tmbsn.errors import TmbsnError

_LETTERS = "TZCYXI"  # I is any other sequence, such as wells or positions, and may be repeated
_PICTURE_CHANNELS = 4
_MOST_CHANNELS = 16  # a longer last axis is more likely a width
_ALPHA_SAMPLE_ROWS = 64
_MOST_ALPHA_ROUGHNESS = 1  # level, or thousandth of a float; rounding makes a smooth ramp so rough


def check_samples(array: Any) -> None:
    if array.ndim < 2 or array.dtype.kind not in "buif":
        raise TmbsnError(f"expected an image of real numbers, not {array.dtype} of shape {array.shape}")


def name_axes(shape: tuple[int, ...], axes: str | None, known_channels: int = 0) -> str:
    """A letter for each axis: `axes`, checked, or else what the shape leaves no doubt of."""
    if axes is not None:
        return checked_axes(axes, shape)
    if len(shape) == 2:
        return "YX"
    height, width, last = shape[-3:]
    is_short = last <= _PICTURE_CHANNELS or (last <= _MOST_CHANNELS and last < min(height, width))
    if is_short or last == known_channels:
        return "I" * (len(shape) - 3) + "YXC"
    example = ("I" * len(shape) + "TZC")[-(len(shape) - 2) :] + "YX" if len(shape) > 3 else "TYX"
    raise TmbsnError(f'an array of shape {shape} could be read in several ways; name its axes, as in axes="{example}"')


def checked_axes(axes: str, shape: tuple[int, ...] | None = None) -> str:
    """In capitals, with tifffile's S for colour samples as C."""
    letters = str(axes).upper().replace("S", "C")
    named = letters.replace("I", "")
    if not set(letters) <= set(_LETTERS) or len(set(named)) < len(named) or not {"Y", "X"} <= set(letters):
        raise TmbsnError(f"axes must be Y, X and any of T, Z and C once each, with I for any other, not '{axes}'")
    if shape is not None and len(letters) != len(shape):
        raise TmbsnError(f"axes '{axes}' do not fit the shape {shape}")
    return letters


def neighbour_axis(axes: str, shape: tuple[int, ...]) -> int | None:
    """The axis along which frames show much the same: time, or else depth, or else the last other sequence."""
    longer = "".join(letter if length > 1 else " " for letter, length in zip(axes, shape, strict=True))
    return next((longer.rindex(letter) for letter in "TZI" if letter in longer), None)


def channels_last(array: Any, axes: str) -> tuple[Any, str]:
    """A view of an array whose axes end in YXC, and its axes."""
    if "C" not in axes:
        array, axes = array[..., None], axes + "C"
    order = sorted(range(len(axes)), key=lambda number: "YXC".find(axes[number]))
    return array.transpose(order), "".join(axes[number] for number in order)


def looks_like_alpha(samples: np.ndarray) -> bool:
    """Whether ...xHxWxC `samples` have two or four channels, of which the last is like an opacity: it has no noise."""
    if samples.shape[-1] not in (2, 4) or not samples.size:
        return False
    first_plane = samples[(0,) * (samples.ndim - 3)]
    rows = first_plane[:: max(1, len(first_plane) // _ALPHA_SAMPLE_ROWS), :, -1].astype(float)
    if rows.min() == rows.max():
        return bool(rows.max() > 0 or samples.shape[-1] == _PICTURE_CHANNELS)
    if not (rows.min() >= 0 and np.isfinite(rows.max())):
        return False
    level = 1e-3 * rows.max() if samples.dtype.kind == "f" else 1
    roughness = np.abs(np.diff(rows, 2))[rows[:, 1:-1] > 0]  # not the zeros, of which photon counts have many
    return bool(not roughness.size or np.median(roughness) <= _MOST_ALPHA_ROUGHNESS * level)
