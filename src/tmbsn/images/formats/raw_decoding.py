"""Read a camera's own raw format, through LibRaw."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from tmbsn.errors import TmbsnError, needs_extra
from tmbsn.images.base import check_size
from tmbsn.images.colour_filters import MONOCHROME, ColourFilter
from tmbsn.images.developing import XYZ_OF_SRGB, Rendering
from tmbsn.images.sensor import Sensor, widen

if TYPE_CHECKING:
    from rawpy import RawPy

ORIENTATION_OF_FLIP = (1, 2, 4, 3, 5, 8, 6, 7)
_SRGB_GAMMA = (2.4, 12.92)
_MIN_RECORDED_WHITE = 0.75  # of the nominal level, as in LibRaw: a lower one is on another scale
_GUESSED_HEADROOM = 1.07  # Nikon records no level, so LibRaw makes one up that is lower by this factor


@dataclass(frozen=True, eq=False)
class CameraSource:
    """A camera's raw image. `samples` has the masked border too, and `sensor` a view that starts at `top`, `left`."""

    samples: np.ndarray
    top: int
    left: int
    sensor: Sensor
    rendering: Rendering


class Decoded(NamedTuple):
    """A kind of sensor that is not understood here has a developed `picture` in place of a `source`."""

    orientation: int
    source: CameraSource | None = None
    picture: np.ndarray | None = None


def decode(path: Path, only_develop: bool = False) -> Decoded:
    with needs_extra("raw", "reading camera raw files"):
        import rawpy
    try:
        with rawpy.imread(str(path)) as raw:
            check_size(raw.sizes.raw_height, raw.sizes.raw_width)
            orientation = ORIENTATION_OF_FLIP[raw.sizes.flip & 7]
            colour_filter = None if only_develop else _colour_filter(raw)
            if colour_filter is None:
                return Decoded(orientation, picture=_developed(raw))
            return Decoded(orientation, _source(raw, colour_filter))
    except rawpy.LibRawError as error:
        known_to = ".".join(map(str, rawpy.libraw_version))
        raise TmbsnError(f"it is damaged, or is a kind of raw that LibRaw {known_to} does not know") from error


def white_level(nominal: int, recorded: Sequence[int] | None) -> int:
    """Where the sensor saturates. Highlights turn pink unless a lower level that the camera records is used."""
    lowest = min(recorded or [nominal])
    is_guess = lowest == int(nominal / _GUESSED_HEADROOM)
    return lowest if _MIN_RECORDED_WHITE * nominal <= lowest < nominal and not is_guess else nominal


def _colour_indices(raw: "RawPy") -> np.ndarray | None:
    """One period of LibRaw's indices of colours, from the first visible pixel."""
    pattern = raw.raw_pattern
    return None if pattern is None else np.roll(pattern, (-raw.sizes.top_margin, -raw.sizes.left_margin), (0, 1))


def _colour_filter(raw: "RawPy") -> ColourFilter | None:
    """None unless the sensor is a known mosaic of square pixels in rows."""
    indices = _colour_indices(raw)
    sizes = raw.sizes
    is_diagonal = sizes.width == sizes.height + 1  # as LibRaw turns a Super CCD
    if indices is None or is_diagonal or sizes.pixel_aspect != 1:
        return None
    if raw.num_colors == 1:
        return MONOCHROME
    colours = np.array([b"RGB".find(letter) for letter in raw.color_desc])
    colour_filter = ColourFilter.of(colours[indices])
    return colour_filter if colour_filter.is_known else None


def _source(raw: "RawPy", colour_filter: ColourFilter) -> CameraSource:
    sizes = raw.sizes
    # RawTherapee measures black where it knows a camera's border to be, even in a DNG. Programs disagree on where
    # a pattern starts, so the border is kept only where that does not matter.
    top, left = sizes.top_margin, sizes.left_margin
    if colour_filter.starting_at(top, left) == colour_filter:
        samples = raw.raw_image[..., None].copy()
    else:
        samples, top, left = raw.raw_image_visible[..., None].copy(), 0, 0
    white = white_level(raw.white_level, raw.camera_white_level_per_channel)
    by_colour = np.array(raw.black_level_per_channel, float)
    black = by_colour[:1, None] if colour_filter == MONOCHROME else by_colour[_colour_indices(raw)]
    if black.max() >= white:
        raise TmbsnError("its white level is not above its black level")
    if black.min() == black.max():
        black = black[:1, :1]
    factor = widen(samples, white)
    visible = samples[top : top + sizes.height, left : left + sizes.width]
    sensor = Sensor(visible, colour_filter, black[..., None] * factor, np.array([white * factor], float))
    return CameraSource(samples, top, left, sensor, _rendering(raw, sensor))


def _rendering(raw: "RawPy", sensor: Sensor) -> Rendering:
    sizes = raw.sizes
    rows = _crop(sensor.rows, sizes.crop_top_margin - sizes.top_margin, sizes.crop_height)
    columns = _crop(sensor.columns, sizes.crop_left_margin - sizes.left_margin, sizes.crop_width)
    daylight = _neutral(raw.daylight_whitebalance, np.ones(3))
    camera_of_xyz = raw.rgb_xyz_matrix[:3].astype(float)
    if not np.linalg.det(camera_of_xyz):  # LibRaw has no matrix for this camera, but the file may
        srgb_of_balanced = raw.color_matrix[:, :3] if np.linalg.det(raw.color_matrix[:, :3]) else np.eye(3)
        camera_of_xyz = np.diag(daylight) @ np.linalg.inv(XYZ_OF_SRGB @ srgb_of_balanced)
    return Rendering(rows, columns, _neutral(raw.camera_whitebalance, daylight), camera_of_xyz)


def _crop(whole: range, start: int, length: int) -> range:
    """The camera's crop, where it has one that fits."""
    return whole[start : start + length] if start >= 0 and 0 < length <= len(whole) - start else whole


def _neutral(multipliers: Sequence[float], default: np.ndarray) -> np.ndarray:
    gains = np.array(multipliers[:3])
    return gains[1] / gains if gains.min() > 0 else default


def _developed(raw: "RawPy") -> np.ndarray:
    """At the camera's own exposure and white balance, so that a series of shots stays alike."""
    return raw.postprocess(
        use_camera_wb=True,
        no_auto_bright=True,
        adjust_maximum_thr=0,  # or the brightest pixel would set the exposure
        user_sat=white_level(raw.white_level, raw.camera_white_level_per_channel),
        gamma=_SRGB_GAMMA,
        output_bps=16,
        user_flip=0,
    )
