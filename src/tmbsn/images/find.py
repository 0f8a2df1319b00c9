"""List the image files that paths stand for."""

import os
import re
import stat
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tmbsn.errors import TmbsnError
from tmbsn.images.signatures import is_image, is_zarr
from tmbsn.record import Records

StrPath = str | os.PathLike[str]
# Deleted files, indexes and thumbnails of Windows, Linux and network disks. They keep these names on any system.
_SYSTEM_FOLDERS = {"$recycle.bin", "recycler", "system volume information", "lost+found", "@eadir", "#recycle"}


@dataclass(frozen=True)
class PassedOver:
    """Something in a folder that is not taken as an input. `format` is for a file that is no image of a known kind."""

    path: Path
    reason: Literal["format", "result", "system", "unreadable"]


def find_images(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    """Each named file, and the images under each named folder in sorted order, once each."""
    found: dict[Path, Path] = {}
    for path in existing_paths(paths):
        for file in images_in(path):
            found.setdefault(file.resolve(), file)
    return list(found.values())


def find_noisy_images(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    """Like `find_images`, without the ground truth that SIDD keeps beside its noisy images, or earlier results."""
    named = existing_paths(paths)
    files = find_images(named)
    results = earlier_results(files, named, Records())
    files = [file for file in files if file not in results]
    sidd_scenes = {file.parent for file in files if "NOISY" in file.name}
    noisy = [file for file in files if not re.search("GT" if file.parent in sidd_scenes else "GT_SRGB", file.name)]
    if not noisy:
        raise TmbsnError(f"{files[0]} is ground truth, which is never learned from; give the NOISY images")
    return noisy


def earlier_results(files: list[Path], named: list[Path], records: Records) -> set[Path]:
    """The results to leave out of `files`. Those that were `named` are meant, and so are all if there is no other."""
    results = {file for file in files if records.is_result(file)}
    return set() if results.issuperset(files) else results.difference(named)


def existing_paths(paths: StrPath | Iterable[StrPath]) -> list[Path]:
    """One path or many, as a list."""
    listed = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    if not listed:
        raise TmbsnError("no file or folder was given")
    for path in listed:
        if not path.exists():
            raise TmbsnError(f"{path}: no such file or folder")
    return listed


def images_in(
    path: Path, skip: Iterable[Path] = (), on_passed_over: Callable[[PassedOver], None] = lambda entry: None
) -> list[Path]:
    """A file itself, or the images under a folder, without hidden entries and the folders in `skip`."""
    if not is_folder(path):
        return [path]
    try:
        found = list(_walk(path, {os.path.realpath(folder) for folder in skip}))
    except OSError as error:
        raise TmbsnError(f"{path}: cannot list this folder: {error.strerror}") from error
    files = [entry for entry in found if isinstance(entry, Path)]
    others = [entry for entry in found if isinstance(entry, PassedOver)]
    if not files:
        counts = count_by_extension(others)
        raise TmbsnError(
            f"{path}: no images in this folder" + (f" in a format that is read ({counts})" if counts else "")
        )
    for entry in others:
        on_passed_over(entry)
    return files


def count_by_extension(passed_over: Iterable[PassedOver]) -> str:
    """The files of unknown formats, as "3 .gif, 1 .psd"."""
    extensions = [entry.path.suffix.lower() for entry in passed_over if entry.reason == "format"]
    counts = Counter(extensions).most_common()
    return ", ".join(f"{count} {extension or 'with no extension'}" for extension, count in counts)


def _walk(folder: Path, skip: set[str]) -> Iterator[Path | PassedOver]:
    skip = skip | {os.path.realpath(folder)}  # a link may lead back to any folder above
    for entry in sorted(folder.iterdir()):
        if entry.name.startswith("."):
            continue
        if entry.name.lower() in _SYSTEM_FOLDERS:
            yield PassedOver(entry, "system")
            continue
        try:
            mode = entry.stat().st_mode
            if not stat.S_ISDIR(mode):
                yield entry if stat.S_ISREG(mode) and is_image(entry) else PassedOver(entry, "format")
            elif os.path.realpath(entry) not in skip:
                yield from [entry] if is_zarr(entry) else _walk(entry, skip)
        except OSError:  # only trying tells: on Windows, `os.access` allows every folder
            yield PassedOver(entry, "unreadable")


def is_folder(path: Path) -> bool:
    """Whether a path holds images, and is not one itself."""
    return path.is_dir() and not is_zarr(path)
