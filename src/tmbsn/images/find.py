"""List the image files that paths stand for."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from tmbsn.errors import TmbsnError
from tmbsn.images.signatures import is_image

StrPath = str | os.PathLike[str]


def find_images(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    """Each named file, and the images under each named folder in sorted order, once each."""
    found: dict[Path, Path] = {}
    for path in existing_paths(paths):
        for file in images_in(path):
            found.setdefault(file.resolve(), file)
    return list(found.values())


def find_noisy_images(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    """Like `find_images`, without the ground truth that SIDD keeps beside its noisy images."""
    files = find_images(paths)
    sidd_scenes = {file.parent for file in files if "NOISY" in file.name}
    noisy = [file for file in files if not re.search("GT" if file.parent in sidd_scenes else "GT_SRGB", file.name)]
    if not noisy:
        raise TmbsnError(f"{files[0]} is ground truth, which is never learned from; give the NOISY images")
    return noisy


def existing_paths(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    """One path or many, as a list."""
    listed = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not listed:
        raise TmbsnError("no file or folder was given")
    for path in listed:
        if not path.exists():
            raise TmbsnError(f"{path}: no such file or folder")
    return listed


def images_in(path: Path, skip: Iterable[Path] = ()) -> list[Path]:
    """A file itself, or the images under a folder, without hidden entries and the folders in `skip`."""
    files = list(_walk(path, skip)) if path.is_dir() else [path]
    if not files:
        raise TmbsnError(f"{path}: no images in this folder")
    return files


def _walk(folder: Path, skip: Iterable[Path]) -> Iterator[Path]:
    skip = {folder.resolve(), *(path.resolve() for path in skip)}  # a link may lead back to any folder above
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.is_dir():
            # A card's or drive's root often holds a system folder that nobody may list.
            if entry.resolve() not in skip and os.access(entry, os.R_OK | os.X_OK):
                yield from _walk(entry, skip)
        elif entry.is_file() and is_image(entry):
            yield entry
