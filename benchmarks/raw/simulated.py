"""Raw files of known scenes, from a sensor with photon and read noise. The tests use them too."""

from pathlib import Path

import numpy as np
import tifffile
from tifffile import PHOTOMETRIC

from tmbsn.images import read_image
from tmbsn.images.colour_filters import MONOCHROME, RGGB, ColourFilter
from tmbsn.images.developing import XYZ_OF_SRGB
from tmbsn.images.formats.dng_tags import D65, Tag

BLACK, WHITE = 512, 16383
READ_NOISE = 1.5  # photons
_CAMERA_OF_XYZ = np.array([[0.70, -0.20, -0.06], [-0.50, 1.28, 0.24], [-0.09, 0.17, 0.66]])
_CAMERA_OF_SRGB = _CAMERA_OF_XYZ @ XYZ_OF_SRGB / (_CAMERA_OF_XYZ @ XYZ_OF_SRGB)[1].sum()


def linear(srgb: np.ndarray) -> np.ndarray:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def sensed(scene: np.ndarray, colour_filter: ColourFilter | None = RGGB) -> np.ndarray:
    """The light on each pixel, from an HxWx3 scene in linear sRGB. Without a filter, it stays HxWx3."""
    light = scene @ _CAMERA_OF_SRGB.T
    if colour_filter is None:
        return light
    return np.take_along_axis(light, colour_filter.over(scene.shape[:2])[..., None], 2)[..., 0]


def noisy(light: np.ndarray, photons: float, seed: int = 0) -> np.ndarray:
    """With so many `photons` at white. 900 is about ISO 6400 on a full-frame camera."""
    rng = np.random.default_rng(seed)
    return (rng.poisson(light.clip(0) * photons) + rng.normal(0, READ_NOISE, light.shape)) / photons


def stored(light: np.ndarray) -> np.ndarray:
    return np.rint(BLACK + light * (WHITE - BLACK)).clip(0, WHITE).astype(np.uint16)


def light_of(path: Path) -> np.ndarray:
    """Of a raw file, HxWxC."""
    sensor = read_image(path).sensor
    return sensor.light(sensor.rows, sensor.columns)


def write_dng(
    path: Path, samples: np.ndarray, colour_filter: ColourFilter | None = RGGB, tags: dict | None = None, **layout
) -> Path:
    """`tags` maps a tag to its type and its values. `layout` is for `tifffile.imwrite`."""
    entries = {
        Tag.MAKE: ("s", "Simulated"),
        Tag.MODEL: ("s", "Sensor"),
        Tag.DNG_VERSION: ("B", [1, 4, 0, 0]),
        Tag.UNIQUE_CAMERA_MODEL: ("s", "Simulated Sensor"),
        Tag.BLACK_LEVEL: ("H", [BLACK] * (1 if colour_filter else 3)),
        Tag.WHITE_LEVEL: ("H", [WHITE] * (1 if colour_filter else 3)),
    }
    if colour_filter != MONOCHROME:
        entries |= {
            Tag.COLOR_MATRIX_1: ("2i", ratios(_CAMERA_OF_XYZ)),
            Tag.CALIBRATION_ILLUMINANT_1: ("H", [D65]),
            Tag.AS_SHOT_NEUTRAL: ("2I", ratios(_CAMERA_OF_SRGB.sum(1))),
        }
    return _write(path, samples, colour_filter, entries | (tags or {}), **layout)


def write_nef(path: Path, samples: np.ndarray, tags: dict | None = None) -> Path:
    """As much of an uncompressed Nikon file as LibRaw needs. It knows this camera's colours, and its black is 0."""
    camera = {Tag.MAKE: ("s", "NIKON CORPORATION"), Tag.MODEL: ("s", "NIKON D5100")}
    return _write(path, samples, RGGB, camera | (tags or {}))


def ratios(values: object) -> list[int]:
    return [part for value in np.ravel(values) for part in (round(value * 10_000), 10_000)]


def _write(path: Path, samples: np.ndarray, colour_filter: ColourFilter | None, entries: dict, **layout) -> Path:
    is_mosaic = colour_filter not in (None, MONOCHROME)
    if is_mosaic:
        entries[Tag.CFA_REPEAT_PATTERN_DIM] = ("H", colour_filter.shape)
        entries[Tag.CFA_PATTERN] = ("B", np.ravel(colour_filter.rows).tolist())
    extra = [(int(tag), kind, len(values) // len(kind), values) for tag, (kind, values) in entries.items()]
    plain = "minisblack" if colour_filter else "rgb"
    tifffile.imwrite(path, samples, photometric=plain, subfiletype=1, metadata=None, extratags=extra, **layout)
    with tifffile.TiffFile(path, mode="r+") as tiff:  # for values that tifffile does not write itself
        tags = tiff.pages.first.tags
        tags[Tag.NEW_SUBFILE_TYPE].overwrite(0)
        tags[Tag.PHOTOMETRIC].overwrite(PHOTOMETRIC.CFA if is_mosaic else PHOTOMETRIC.LINEAR_RAW)
    return path
