"""Open and write any supported file. Whatever goes wrong becomes one line that names the file."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import BinaryIO

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError
from tmbsn.images.base import ImageFile
from tmbsn.images.compare import UnfaithfulResult
from tmbsn.images.convert import convert
from tmbsn.images.formats import bmp, fits, heif, jpeg, jxl, mrc, png, raw, tiff, tiff_arrays, webp, zarr
from tmbsn.images.signatures import format_of_signature, format_of_suffix

FORMATS: dict[str, type[ImageFile]] = {
    "jpeg": jpeg.Jpeg,
    "png": png.Png,
    "tiff": tiff.Tiff,
    "webp": webp.Webp,
    "bmp": bmp.Bmp,
    "avif": heif.Avif,
    "heic": heif.Heic,
    "jxl": jxl.Jxl,
    "raw": raw.Raw,
    "fits": fits.Fits,
    "mrc": mrc.Mrc,
    "zarr": zarr.Zarr,
}
STREAMED_BYTES = 200 << 20  # a TIFF whose pages take more is not held in memory

# These libraries remark on every oddity in a file. Programs that set up logging still hear them.
for library in ("tifffile", "imagecodecs"):
    logging.getLogger(library).addHandler(logging.NullHandler())


@contextmanager
def naming(path: Path, action: str) -> Iterator[None]:
    """Turn any failure into a TmbsnError. Codecs raise all kinds of exceptions on damaged input."""
    try:
        yield
    except Exception as error:
        if isinstance(error, TmbsnError):
            reason = str(error)
        elif isinstance(error, MemoryError):
            reason = "not enough memory"
        elif isinstance(error, OSError) and error.strerror:
            reason = error.strerror
        else:
            reason = f"damaged or unsupported data ({' '.join(str(error).split()) or type(error).__name__})"
        kind = UnfaithfulResult if isinstance(error, UnfaithfulResult) else TmbsnError
        raise kind(f"{path}: cannot {action}: {reason}") from error


def identify(path: Path) -> str:
    """A file's format, by its content."""
    name = format_of_signature(path)
    if (name == "tiff" and raw.is_raw_tiff(path)) or (name is None and format_of_suffix(path.suffix) == "raw"):
        return "raw"
    if name is None and format_of_suffix(path.suffix) == "mrc":  # older ones have no signature
        return "mrc"
    if name is None:
        raise TmbsnError("it is not an image in a supported format")
    return name


def can_save(path: Path, name: str) -> bool:
    """Whether a file of format `name` can be written in that format again, with nothing lost."""
    if name == "jxl":
        return jxl.can_save(path)
    if name == "bmp":
        return bmp.can_save(path)
    return True


def read_image(path: str | os.PathLike[str]) -> ImageFile:
    """Decode every page of a file."""
    with naming(Path(path), "read"):
        return FORMATS[identify(Path(path))](Path(path))


def open_image(path: Path, as_arrays: bool = False, as_stored: bool = False) -> ImageFile:
    """Like `read_image`, but a large TIFF is an `ArrayFile` if it can be. With `as_arrays`, so is a small one.

    With `as_stored`, integers that only code other values are not turned into those.
    """
    with naming(path, "read"):
        name = identify(path)
        if name == "fits":
            return fits.Fits(path, as_stored)
        if name == "tiff" and (as_arrays or _is_large_tiff(path)):
            image = tiff_arrays.TiffArrays(path)
            if image.arrays:
                return image
        return FORMATS[name](path)


def _is_large_tiff(path: Path) -> bool:
    try:
        return tiff_arrays.decoded_bytes(path) > STREAMED_BYTES
    except Exception:  # reading it will say what is wrong
        return False


def write_image(image: ImageFile, path: Path, name: str | None = None) -> list[str]:
    """Write atomically, in the image's own format or the one named. Returns notes on what that could not hold.

    Raises UnfaithfulResult, and leaves `path` as it was, if the file would not show the picture.
    """
    # A source that was moved since it was read has no mode left to follow.
    like = image.path if image.path.exists() else None
    with naming(path, "write"), atomic_write(path, like=like) as file:
        target = type(image) if name is None else FORMATS[name]
        if isinstance(image, target) and image.can_save:
            image.save(file)
            _read_back(file, image.verify_saved)
            return []
        page, metadata, notes = convert(image, target)
        target.create(file, page, metadata)
        _read_back(file, partial(target.verify, pages=[page]))
        return notes


def _read_back(file: BinaryIO, verify: Callable[[Path], None]) -> None:
    file.flush()
    try:
        verify(Path(file.name))
    except (UnfaithfulResult, MemoryError):
        raise
    except Exception as error:
        raise UnfaithfulResult("the new file did not open again") from error
