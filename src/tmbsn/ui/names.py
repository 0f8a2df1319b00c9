"""Names that come from a browser or go to one."""

import re
import sys
import unicodedata
from collections.abc import Callable
from pathlib import PurePosixPath

_MOST_BYTES = 230  # file systems allow 255, and a result's name may grow
_SUFFIX = re.compile(r"(\.ome)?\.[^.]{1,12}$", re.IGNORECASE)
_NOT_ON_WINDOWS = re.compile(r'[<>:"|?*]|[. ]$|^(?=(con|prn|aux|nul|com\d|lpt\d) *(\.|$))', re.IGNORECASE)


def is_control(character: str) -> bool:
    """Also true of what stands for a byte that could not be decoded."""
    return unicodedata.category(character) in ("Cc", "Cs")


def safe_name(name: str) -> PurePosixPath:
    """A relative path that stays in its folder, and is as near to `name` as a file system or a zip allows."""
    parts = [_safe_part(part) for part in name.split("/") if part.strip(".")]
    return PurePosixPath(*parts or ["unnamed"])


def free_name(name: PurePosixPath, is_taken: Callable[[PurePosixPath], bool]) -> PurePosixPath:
    """`name`, or else the first of `a-2.ome.tif`, `a-3.ome.tif` and so on that is not taken."""
    stem, suffix = _split(name.name)
    number = 1
    while is_taken(name):
        number += 1
        name = name.with_name(f"{stem}-{number}{suffix}")
    return name


def _safe_part(part: str) -> str:
    part = "".join("_" if is_control(character) or character == "\\" else character for character in part)
    if sys.platform == "win32":
        part = _NOT_ON_WINDOWS.sub("_", part)
    stem, suffix = _split(part)
    return stem.encode()[: _MOST_BYTES - len(suffix.encode())].decode(errors="ignore") + suffix


def _split(name: str) -> tuple[str, str]:
    stem = _SUFFIX.sub("", name)
    return stem, name[len(stem) :]
