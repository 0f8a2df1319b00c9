"""Write a DNG: a copy of the old one in which only the raw image is replaced, or a new one around a camera's EXIF."""

import hashlib
import io
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import BinaryIO

import imagecodecs
import numpy as np
import tifffile
from tifffile import COMPRESSION, PHOTOMETRIC, PREDICTOR

from tmbsn.images.base import Metadata
from tmbsn.images.colour_filters import MONOCHROME
from tmbsn.images.compare import require
from tmbsn.images.developing import overview
from tmbsn.images.formats import exif
from tmbsn.images.formats.dng_reading import DngSource, raw_pages
from tmbsn.images.formats.dng_tags import D65, Tag, Tags, levels, ratios
from tmbsn.images.formats.ifd import (
    ASCII,
    BYTE,
    LONG,
    SHORT,
    SIGNED_RATIONAL,
    Directories,
    Directory,
    without,
)
from tmbsn.images.formats.raw_decoding import CameraSource
from tmbsn.images.formats.tiff_segments import Layout, Slot, overlapping, place, require_samples
from tmbsn.images.sensor import Sensor
from tmbsn.resources import usable_cpus

_TILE = 256
_TILE_MULTIPLE = 16
_PREVIEW_SIDE = 1600
_PREVIEW_QUALITY = 85
_SRGB_PREVIEW = 2
_VERSION = (1, 4, 0, 0)
_OLDEST_READER = (1, 1, 0, 0)  # version 1.0 had a fault in 16-bit lossless JPEG
# What no longer holds once the raw image is replaced: how it was stored, its checksums and its noise.
_OLD_STORAGE = {
    *(Tag.STRIP_OFFSETS, Tag.ROWS_PER_STRIP, Tag.STRIP_BYTE_COUNTS, Tag.FILL_ORDER, Tag.PREDICTOR, Tag.JPEG_TABLES),
    *(Tag.LINEARIZATION_TABLE, Tag.ROW_INTERLEAVE_FACTOR, Tag.COLUMN_INTERLEAVE_FACTOR),
    *(Tag.JXL_DISTANCE, Tag.JXL_EFFORT, Tag.JXL_DECODE_SPEED),
}
_OLD_CONTENT = {Tag.RAW_IMAGE_DIGEST, Tag.NEW_RAW_IMAGE_DIGEST, Tag.NOISE_PROFILE}


def rewrite_dng(file: BinaryIO, path: Path, source: DngSource, reduction: float) -> None:
    """The DNG at `path` with the samples that `source` has now. `reduction` is the share of the noise that is gone.

    Every other byte keeps its offset, so maker notes, previews and private data survive without being understood.
    """
    with path.open("rb") as old:
        shutil.copyfileobj(old, file)
    target = Directories(file)
    contested = overlapping([*source.slots, *target.extents()])
    free = sorted(set(source.slots) - contested)
    raw, after_raw = target.read(source.directory)
    raw = without(raw, _OLD_STORAGE | _OLD_CONTENT) | _raw_image(target, source.samples, source.sensor, free)
    if reduction:
        raw[Tag.NOISE_REDUCTION_APPLIED] = ratios(target, reduction)

    if source.directory == target.first:
        first, following = raw, after_raw
    else:
        first, following = target.read(target.first)
        moved = target.append(target.pack(raw, after_raw))
        children = [moved if child == source.directory else child for child in target.numbers(first[Tag.SUB_IFDS])]
        first = without(first, _OLD_CONTENT) | {Tag.SUB_IFDS: target.store(first[Tag.SUB_IFDS].type, children)}
    if Tag.RAW_DATA_UNIQUE_ID in first:  # editors key their caches on it
        digest = hashlib.md5(source.samples.data, usedforsecurity=False).digest()
        first[Tag.RAW_DATA_UNIQUE_ID] = target.store(BYTE, digest)
    if tuple(target.numbers(first[Tag.DNG_VERSION])) < _OLDEST_READER:
        first[Tag.DNG_VERSION] = first[Tag.DNG_BACKWARD_VERSION] = target.store(BYTE, _OLDEST_READER)
    target.replace_first(first, following)


def create_dng(file: BinaryIO, source: CameraSource, metadata: Metadata, reduction: float) -> None:
    """A new DNG of a mosaic. It starts with the EXIF block, so that the offsets in a maker note stay true."""
    sensor, rendering = source.sensor, source.rendering
    file.write(exif.extract(io.BytesIO(metadata.exif or Directories.in_memory().getvalue())))
    target = Directories(file)
    first = target.read(target.first)[0]
    names = [Tags(target, first).data(tag).partition(b"\0")[0].strip() for tag in (Tag.MAKE, Tag.MODEL)]
    first |= {
        Tag.ORIENTATION: target.store(SHORT, [metadata.orientation]),
        Tag.DNG_VERSION: target.store(BYTE, _VERSION),
        Tag.DNG_BACKWARD_VERSION: target.store(BYTE, _OLDEST_READER),
        Tag.UNIQUE_CAMERA_MODEL: target.store(ASCII, _camera_name(*names) + b"\0"),
    }
    first.setdefault(Tag.MAKE, first[Tag.UNIQUE_CAMERA_MODEL])  # LibRaw opens no file without one
    if metadata.xmp:
        first[exif.XMP] = target.store(BYTE, metadata.xmp)
    if metadata.iptc:  # whose standard type is whole LONGs
        first[exif.IPTC] = target.store(LONG, metadata.iptc + bytes(-len(metadata.iptc) % 4))
    if sensor.colour_filter != MONOCHROME:
        first |= {
            Tag.COLOR_MATRIX_1: ratios(target, rendering.camera_of_xyz, SIGNED_RATIONAL),
            Tag.CALIBRATION_ILLUMINANT_1: target.store(SHORT, [D65]),
            Tag.AS_SHOT_NEUTRAL: ratios(target, rendering.neutral),
        }
    first |= _preview(target, overview(sensor, rendering, _PREVIEW_SIDE))

    raw = _geometry(target, source) | _raw_image(target, source.samples, sensor, [])
    if reduction:
        raw[Tag.NOISE_REDUCTION_APPLIED] = ratios(target, reduction)
    target.replace_first(first | exif.link(target, {Tag.SUB_IFDS: raw}))


def verify_dng(path: Path, samples: np.ndarray) -> None:
    """Raise UnfaithfulResult unless a DNG's raw image is exactly these HxWxC `samples`."""
    with tifffile.TiffFile(path) as tiff:
        pages = raw_pages(tiff)
        require(len(pages) == 1, "raw image")
        require_samples(pages[0], samples[None, None])


def _camera_name(make: bytes, model: bytes) -> bytes:
    """As editors know the camera: "Canon EOS R5", but "NIKON D850" from "NIKON CORPORATION"."""
    brand = make.partition(b" ")[0]
    name = model if model.lower().startswith(brand.lower()) else brand + b" " + model
    return name.strip() or b"Unknown"


def _shape(target: Directories, shape: tuple[int, ...], bits: int) -> Directory:
    height, width, channels = shape
    return {
        Tag.IMAGE_WIDTH: target.store(LONG, [width]),
        Tag.IMAGE_LENGTH: target.store(LONG, [height]),
        Tag.SAMPLES_PER_PIXEL: target.store(SHORT, [channels]),
        Tag.BITS_PER_SAMPLE: target.store(SHORT, [bits] * channels),
        Tag.PLANAR_CONFIGURATION: target.store(SHORT, [1]),
    }


def _preview(target: Directories, picture: np.ndarray) -> Directory:
    pixels = (picture >> 8).astype(np.uint8)
    is_colour = pixels.shape[2] == 3
    jpeg = bytes(imagecodecs.jpeg8_encode(pixels, _PREVIEW_QUALITY, subsampling="444" if is_colour else None))
    entries = _shape(target, pixels.shape, 8) | {
        Tag.NEW_SUBFILE_TYPE: target.store(LONG, [1]),
        Tag.COMPRESSION: target.store(SHORT, [COMPRESSION.JPEG]),
        Tag.PHOTOMETRIC: target.store(SHORT, [PHOTOMETRIC.YCBCR if is_colour else PHOTOMETRIC.MINISBLACK]),
        Tag.STRIP_OFFSETS: target.store(LONG, [target.append(jpeg)]),
        Tag.STRIP_BYTE_COUNTS: target.store(LONG, [len(jpeg)]),
        Tag.ROWS_PER_STRIP: target.store(LONG, [len(pixels)]),
    }
    if is_colour:
        entries[Tag.YCBCR_SUBSAMPLING] = target.store(SHORT, [1, 1])
        entries[Tag.PREVIEW_COLOR_SPACE] = target.store(LONG, [_SRGB_PREVIEW])
    return entries


def _geometry(target: Directories, source: CameraSource) -> Directory:
    """The colour filter, the border and the crop."""
    sensor, rendering = source.sensor, source.rendering
    bottom, right = source.top + len(sensor.rows), source.left + len(sensor.columns)
    entries: Directory = {
        Tag.NEW_SUBFILE_TYPE: target.store(LONG, [0]),
        Tag.PHOTOMETRIC: target.store(SHORT, [PHOTOMETRIC.LINEAR_RAW]),
        Tag.ACTIVE_AREA: target.store(LONG, [source.top, source.left, bottom, right]),
        Tag.DEFAULT_CROP_ORIGIN: target.store(LONG, [rendering.columns.start, rendering.rows.start]),
        Tag.DEFAULT_CROP_SIZE: target.store(LONG, [len(rendering.columns), len(rendering.rows)]),
    }
    if sensor.colour_filter and sensor.colour_filter != MONOCHROME:
        entries |= {
            Tag.PHOTOMETRIC: target.store(SHORT, [PHOTOMETRIC.CFA]),
            Tag.CFA_REPEAT_PATTERN_DIM: target.store(SHORT, sensor.colour_filter.shape),
            Tag.CFA_PATTERN: target.store(BYTE, np.ravel(sensor.colour_filter.rows).tolist()),
        }
    return entries


def _raw_image(target: Directories, samples: np.ndarray, sensor: Sensor, free: list[Slot]) -> Directory:
    """Write the samples, and return the entries that describe them and their levels."""
    tile_width = _tile_width(samples.shape[1])
    is_float = samples.dtype.kind == "f"
    if is_float:
        layout = Layout(32, _TILE, tile_width, predictor=PREDICTOR.FLOATINGPOINT)
        tiles = layout.encode(samples[None, None], target.order)
    else:
        tiles = _lossless_jpegs(samples, tile_width, sensor.colour_filter not in (None, MONOCHROME))
    offsets, sizes = zip(*place(target, tiles, free), strict=True)
    entries = _shape(target, samples.shape, 8 * samples.itemsize) | {
        Tag.COMPRESSION: target.store(SHORT, [COMPRESSION.ADOBE_DEFLATE if is_float else COMPRESSION.JPEG]),
        Tag.TILE_WIDTH: target.store(LONG, [tile_width]),
        Tag.TILE_LENGTH: target.store(LONG, [_TILE]),
        Tag.TILE_OFFSETS: target.store(target.offset_type, offsets),
        Tag.TILE_BYTE_COUNTS: target.store(LONG, sizes),
    }
    if is_float:  # whose levels are as they were
        return entries | {Tag.PREDICTOR: target.store(SHORT, [PREDICTOR.FLOATINGPOINT])}

    entries[Tag.WHITE_LEVEL] = levels(target, sensor.white)
    entries[Tag.BLACK_LEVEL] = levels(target, sensor.black)
    entries[Tag.BLACK_LEVEL_REPEAT_DIM] = target.store(SHORT, sensor.black.shape[:2])
    for tag, deltas in ((Tag.BLACK_LEVEL_DELTA_V, sensor.row_black), (Tag.BLACK_LEVEL_DELTA_H, sensor.column_black)):
        if deltas is not None:
            entries[tag] = ratios(target, deltas, SIGNED_RATIONAL)
    return entries


def _tile_width(width: int) -> int:
    """LibRaw misreads a lone tile that is wider than the picture, and tiles that are exactly half as wide as it."""
    tile_width = min(_TILE, -(-width // (2 * _TILE_MULTIPLE)) * _TILE_MULTIPLE)
    return tile_width + _TILE_MULTIPLE if 2 * tile_width == width else tile_width


def _lossless_jpegs(samples: np.ndarray, tile_width: int, is_mosaic: bool) -> Iterator[bytes]:
    height, width, channels = samples.shape

    def encoded(corner: tuple[int, int]) -> bytes:
        top, left = corner
        tile = samples[top : top + _TILE, left : left + tile_width]
        tile = np.pad(tile, [(0, _TILE - tile.shape[0]), (0, tile_width - tile.shape[1]), (0, 0)])
        # As two components, a mosaic's pixels are each predicted from one of their own colour.
        components = tile.reshape(_TILE, -1, 2 if is_mosaic else channels)
        space = "RGB" if channels == 3 else None
        return bytes(
            imagecodecs.jpeg8_encode(
                components, lossless=True, predictor=1, bitspersample=16, colorspace=space, outcolorspace=space
            )
        )

    with ThreadPoolExecutor(usable_cpus(), "tmbsn-tiles") as pool:
        yield from pool.map(encoded, product(range(0, height, _TILE), range(0, width, tile_width)))
