"""Which format a file is in."""

import os
import re
from pathlib import Path

RAW_SUFFIXES = (
    *(".3fr", ".arw", ".cr2", ".cr3", ".crw", ".dcr", ".dng", ".erf", ".fff", ".iiq", ".kdc", ".mef", ".mos", ".mrw"),
    *(".nef", ".nrw", ".orf", ".pef", ".raf", ".rw2", ".rwl", ".sr2", ".srf", ".srw"),
)
# The first suffix is the one that new files get.
SUFFIXES = {
    "jpeg": (".jpg", ".jpeg", ".jpe", ".jfif", ".mpo"),
    "png": (".png",),
    "tiff": (".tif", ".tiff", ".btf"),
    "webp": (".webp",),
    "bmp": (".bmp",),
    "avif": (".avif",),
    "heic": (".heic", ".heif", ".hif"),
    "jxl": (".jxl",),
    "raw": RAW_SUFFIXES,
    "fits": (".fits", ".fit", ".fts", ".fz"),
    "mrc": (".mrc", ".mrcs"),
    "zarr": (".zarr",),
}
ARRAY_FORMATS = ("fits", "mrc", "zarr")  # no other format is converted to these
# The first match wins: raws hide in other formats' containers, and AVIF in HEIF's.
SIGNATURES = {
    "raw": rb"II\*\0.{4}CR\x02|IIR[OS]|MMOR|IIU\0|FUJIFILMCCD-RAW|\0MRM|II.{4}HEAPCCDR|.{4}ftypcrx ",
    "jpeg": rb"\xff\xd8\xff",
    "png": rb"\x89PNG\r\n\x1a\n",
    "tiff": rb"II[*+]\0|MM\0[*+]",
    "webp": rb"RIFF.{4}WEBP",
    "bmp": rb"BM.{12}[\x0c\x28\x34\x38\x40\x6c\x7c]\0\0\0",
    "avif": rb".{4}ftyp(.{4}){0,6}avi[fs]",
    "heic": rb".{4}ftyp(hei[cxms]|hev[cx]|m[is]f1)",
    "jxl": rb"\xff\x0a|\0\0\0\x0cJXL ",
    "fits": rb"SIMPLE  = +T",
    "mrc": rb".{208}MAP[ \0]",
}


def format_of_suffix(suffix: str) -> str | None:
    """The format that an extension names, with or without its dot."""
    suffix = "." + suffix.lower().removeprefix(".")
    return next((name for name, suffixes in SUFFIXES.items() if suffix in suffixes), None)


def format_of_signature(path: Path) -> str | None:
    """The container that a file's first bytes announce."""
    if is_zarr(path):
        return "zarr"
    with path.open("rb") as file:
        head = file.read(256)
    return next((name for name, pattern in SIGNATURES.items() if re.match(pattern, head, re.DOTALL)), None)


def is_zarr(path: Path) -> bool:
    return any(os.path.isfile(path / name) for name in ("zarr.json", ".zgroup", ".zarray"))  # noqa: PTH113 (never raises)


def is_image(path: Path) -> bool:
    """Whether a file is an image, or is named like one and so deserves an error if it is not."""
    try:
        return bool(format_of_suffix(path.suffix) or format_of_signature(path))
    except OSError:
        return False
