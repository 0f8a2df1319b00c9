"""What the axes of a bare array stand for."""

from typing import Any

from tmbsn.errors import TmbsnError

_LETTERS = "TZCYXI"  # I is any other sequence, such as wells or positions, and may be repeated
_PICTURE_CHANNELS = 4
_MOST_CHANNELS = 16  # a longer last axis is more likely a width


def check_samples(array: Any) -> None:
    if len(array.shape) < 2 or array.dtype.kind not in "buif":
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
    advice = f'name its axes, as in axes="{example}" or --axes {example}'
    raise TmbsnError(f"an array of shape {shape} could be read in several ways; {advice}")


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
