"""Small copies of pictures, as HxWxC floats from 0 for black to 1 for white."""

import io
import math
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, JpegImagePlugin

from tmbsn.images.base import upright
from tmbsn.images.files import identify
from tmbsn.images.formats.raw_decoding import ORIENTATION_OF_FLIP

_ORIENTATION = 0x112


def reduced(picture: np.ndarray, factor: int) -> np.ndarray:
    """The mean of each square of `factor` pixels a side, and of what is left at the edges."""
    if factor == 1:
        return picture
    planes = (Image.fromarray(np.ascontiguousarray(plane)) for plane in np.moveaxis(picture, 2, 0))
    return np.dstack([np.asarray(plane.reduce(factor)) for plane in planes])


def quick_thumbnail(path: Path, side: int) -> np.ndarray | None:
    """An upright picture of at most `side` pixels, if there is a quicker way to one than decoding the whole file."""
    with suppress(Exception):  # decoding it whole will tell what is wrong
        name = identify(path)
        if name == "jpeg":
            with path.open("rb") as file:
                return _of_jpeg(file, side)
        if name == "raw":
            return _of_raw(path, side)
    return None


def _of_jpeg(file: BinaryIO, side: int, orientation: int | None = None) -> np.ndarray:
    image = JpegImagePlugin.JpegImageFile(file)
    orientation = orientation or image.getexif().get(_ORIENTATION, 1)
    image.draft("RGB", (side, side))  # decodes at down to an eighth of the size
    picture = np.asarray(image.convert("RGB"), np.float32) / 255
    return upright(reduced(picture, math.ceil(max(image.size) / side)), orientation)


def _of_raw(path: Path, side: int) -> np.ndarray | None:
    """From the JPEG that the camera put in it."""
    import rawpy

    with rawpy.RawPy() as raw:
        raw.open_file(str(path))
        orientation = ORIENTATION_OF_FLIP[raw.sizes.flip & 7]
        embedded = raw.extract_thumb()
    is_jpeg = embedded.format == rawpy.ThumbFormat.JPEG
    return _of_jpeg(io.BytesIO(bytes(embedded.data)), side, orientation) if is_jpeg else None
