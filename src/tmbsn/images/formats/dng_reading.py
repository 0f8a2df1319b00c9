"""Read a DNG's sensor data, and what it says of how to show it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC

from tmbsn.errors import TmbsnError
from tmbsn.images.base import TRUNCATED, check_length, check_size
from tmbsn.images.colour_filters import MONOCHROME, ColourFilter
from tmbsn.images.developing import XYZ_OF_SRGB, Rendering
from tmbsn.images.formats import dng_opcodes
from tmbsn.images.formats.dng_tags import D65, Tag, Tags
from tmbsn.images.formats.ifd import Directories
from tmbsn.images.formats.tiff_segments import Slot, slots_of
from tmbsn.images.sensor import Sensor, widen

RAW_PHOTOMETRICS = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_DAYLIGHTS = (D65, 1, 4, 9, 10, 11, 20, 22, 23)  # calibration illuminants, the nearest to sRGB's first
_LONGEST_PERIOD = 8  # of a black level, by the specification
_MOST_PIXELS_PER_BYTE = 10_000  # of any codec; lossless JPEG's is 8
_LARGEST_FREE_TILE = 4096 * 4096
_MOST_STOPS = 16


@dataclass(frozen=True, eq=False)
class DngSource:
    """A DNG's raw image. `samples` has the masked border too, and `sensor` a view of the rest.

    `directory` is the offset of its tags, and `slots` are where its pixels lie.
    """

    samples: np.ndarray
    sensor: Sensor
    rendering: Rendering
    directory: int
    slots: list[Slot]


def raw_pages(tiff: tifffile.TiffFile) -> list[tifffile.TiffPage]:
    """The raw images in the first directory and under it, without previews."""
    first = tiff.pages.first
    pages = [first, *(page.aspage() for page in first.pages or ())]
    return [page for page in pages if page.photometric in RAW_PHOTOMETRICS and not page.subfiletype]


def read_dng(path: Path) -> DngSource | None:
    """None if its sensor or its layout is of a rare kind that only LibRaw reads."""
    with tifffile.TiffFile(path) as tiff, path.open("rb") as file:
        pages = raw_pages(tiff)
        if len(pages) != 1:
            return None
        page = pages[0]
        directories = Directories(file)
        tags = Tags(directories, directories.read(directories.first)[0] | directories.read(page.offset)[0])
        if not _is_ordinary(page, tags):
            return None
        slots = slots_of(page)
        _check_extent(page, slots, tiff.filehandle.size)
        samples = _samples(page, tags)
        sensor = _sensor(samples, page, tags)
        return DngSource(samples, sensor, _rendering(sensor, tags), page.offset, slots)


def _colour_filter(page: tifffile.TiffPage, tags: Tags) -> ColourFilter | None:
    if page.photometric == PHOTOMETRIC.LINEAR_RAW:
        return MONOCHROME if page.samplesperpixel == 1 else None
    colours = np.array(tags.integers(Tag.CFA_PLANE_COLOR, [0, 1, 2]))[tags.integers(Tag.CFA_PATTERN)]
    return ColourFilter.of(colours.reshape(tags.integers(Tag.CFA_REPEAT_PATTERN_DIM)))


def _is_ordinary(page: tifffile.TiffPage, tags: Tags) -> bool:
    colour_filter = _colour_filter(page, tags)
    has_known_colours = page.samplesperpixel == (1 if colour_filter else 3) and (
        colour_filter is None or colour_filter.is_known
    )
    is_plain_grid = tags.integers(Tag.CFA_LAYOUT, 1) == [1] and max(tags.integers(Tag.SUB_TILE_BLOCK_SIZE, 1)) == 1
    # Such opcodes come before the table, which a result no longer has.
    needs_table = Tag.LINEARIZATION_TABLE in tags and dng_opcodes.depend_on_scale(tags.data(Tag.OPCODE_LIST_1))
    has_known_type = page.dtype is not None and (page.dtype.kind == "f" or page.dtype in (np.uint8, np.uint16))
    return has_known_colours and is_plain_grid and has_known_type and not needs_table


def _check_extent(page: tifffile.TiffPage, slots: list[Slot], file_size: int) -> None:
    """Decoders fill in whatever is missing, without a word."""
    height, width = page.imagelength, page.imagewidth
    check_size(height, width)
    if len(slots) < np.prod(page.chunked) or any(size == 0 or offset + size > file_size for offset, size in slots):
        raise TmbsnError(TRUNCATED)
    if page.tilelength * page.tilewidth > max(_LARGEST_FREE_TILE, 4 * height * width):
        raise TmbsnError("its tiles are far larger than its picture")
    is_plain = page.compression in (COMPRESSION.NONE, COMPRESSION.JPEG)
    check_length(height, width, file_size, 8 if is_plain else _MOST_PIXELS_PER_BYTE)


def _samples(page: tifffile.TiffPage, tags: Tags) -> np.ndarray:
    """HxWxC, linear, in uint16 or float32."""
    planes = page.asarray(squeeze=False)[:, 0]
    samples = planes[0] if len(planes) == 1 else np.moveaxis(planes[..., 0], 0, -1)
    samples = np.ascontiguousarray(samples, np.float32 if samples.dtype.kind == "f" else np.uint16)
    for axis, tag in enumerate((Tag.ROW_INTERLEAVE_FACTOR, Tag.COLUMN_INTERLEAVE_FACTOR)):
        [fields] = tags.integers(tag, 1)
        if fields > 1:
            stored_order = np.argsort(np.arange(samples.shape[axis]) % fields, kind="stable")
            samples = samples.take(np.argsort(stored_order), axis)
    table = tags.numbers(Tag.LINEARIZATION_TABLE).astype(np.uint16)
    if table.size and samples.dtype.kind == "u":
        for row in samples:
            row[...] = table.take(row, mode="clip")
    return samples


def _sensor(samples: np.ndarray, page: tifffile.TiffPage, tags: Tags) -> Sensor:
    """Integer `samples` are widened in place."""
    height, width, channels = samples.shape
    top, left, bottom, right = tags.integers(Tag.ACTIVE_AREA, [0, 0, height, width])
    active = samples[top:bottom, left:right]
    period = tags.integers(Tag.BLACK_LEVEL_REPEAT_DIM, [1, 1])
    if min(active.shape[:2]) < _LONGEST_PERIOD or not all(1 <= side <= _LONGEST_PERIOD for side in period):
        raise TmbsnError("its active area or its black level is damaged")
    is_integer = samples.dtype.kind == "u"
    white = tags.shaped(Tag.WHITE_LEVEL, (channels,), 2**page.bitspersample - 1 if is_integer else 1)
    black = tags.shaped(Tag.BLACK_LEVEL, (*period, channels), 0)
    if not 0 <= black.min() <= black.max() < white.min():
        raise TmbsnError("its white level is not above its black level")

    may_widen = is_integer and not dng_opcodes.depend_on_scale(tags.data(Tag.OPCODE_LIST_1))
    factor = widen(samples, white.max()) if may_widen else 1
    row_black, column_black = (
        tags.shaped(tag, (length,), 0) * factor if tag in tags else None
        for tag, length in ((Tag.BLACK_LEVEL_DELTA_V, active.shape[0]), (Tag.BLACK_LEVEL_DELTA_H, active.shape[1]))
    )
    return Sensor(active, _colour_filter(page, tags), black * factor, white * factor, row_black, column_black)


def _rendering(sensor: Sensor, tags: Tags) -> Rendering:
    left, top = tags.integers(Tag.DEFAULT_CROP_ORIGIN, [0, 0])
    width, height = tags.integers(Tag.DEFAULT_CROP_SIZE, [len(sensor.columns), len(sensor.rows)])
    rows = sensor.rows[top : top + height]
    columns = sensor.columns[left : left + width]
    if min(len(rows), len(columns)) < _LONGEST_PERIOD:
        rows, columns = sensor.rows, sensor.columns

    camera_of_xyz = _camera_of_xyz(tags)
    neutral = tags.numbers(Tag.AS_SHOT_NEUTRAL)
    if neutral.size != 3 or neutral.min() <= 0:
        x, y = tags.numbers(Tag.AS_SHOT_WHITE_XY, [0.3127, 0.3290])  # D65
        neutral = camera_of_xyz @ [x, y, 1 - x - y]
    exposure = float(tags.numbers(Tag.BASELINE_EXPOSURE, 0)[0].clip(-_MOST_STOPS, _MOST_STOPS))
    corrections = [
        *dng_opcodes.corrections(tags.data(Tag.OPCODE_LIST_2), on_colours=False),
        *dng_opcodes.corrections(tags.data(Tag.OPCODE_LIST_3), on_colours=True),
    ]
    return Rendering(rows, columns, neutral, camera_of_xyz, exposure, corrections)


def _camera_of_xyz(tags: Tags) -> np.ndarray:
    """By the calibration whose illuminant is nearest to daylight. With none, the camera's colours are sRGB's."""
    calibrations = [
        (Tag.CALIBRATION_ILLUMINANT_1, Tag.COLOR_MATRIX_1, Tag.CAMERA_CALIBRATION_1),
        (Tag.CALIBRATION_ILLUMINANT_2, Tag.COLOR_MATRIX_2, Tag.CAMERA_CALIBRATION_2),
    ]
    by_illuminant = {}
    for illuminant, colours, calibration in calibrations:
        matrix = tags.numbers(colours)
        if matrix.size == 9 and np.linalg.det(matrix.reshape(3, 3)):
            correction = tags.shaped(calibration, (3, 3), np.eye(3))
            balance = np.diag(tags.shaped(Tag.ANALOG_BALANCE, (3,), 1))
            by_illuminant[tags.integers(illuminant, 0)[0]] = balance @ correction @ matrix.reshape(3, 3)
    preferred = (by_illuminant[each] for each in (*_DAYLIGHTS, *by_illuminant) if each in by_illuminant)
    return next(preferred, np.linalg.inv(XYZ_OF_SRGB))
