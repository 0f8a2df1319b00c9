"""Decide where each input's result goes, before anything is written."""

import os
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from tmbsn.errors import TmbsnError
from tmbsn.images.files import can_save, identify, naming
from tmbsn.images.find import StrPath, existing_paths, images_in
from tmbsn.images.signatures import SUFFIXES, format_of_suffix
from tmbsn.outputs import refuse_inputs

FALLBACK = "tiff"  # lossless, and holds whatever any other format does


@dataclass(frozen=True)
class Job:
    """`format` is None where the result is in the input's own."""

    source: Path
    target: Path
    format: str | None = None
    notes: tuple[str, ...] = ()


def plan_jobs(inputs: StrPath | Iterable[StrPath], output: Path, suffix: str | None = None) -> list[Job]:
    """One job for each image, no two with one target and none with an input as its target.

    `output` is a folder, or a file if it has an extension and the input is one file. `suffix` asks for a format.
    """
    paths = existing_paths(inputs)
    if suffix is not None:
        _writable_format(suffix)
    is_one_file = len(paths) == 1 and not paths[0].is_dir()
    looks_like_file = format_of_suffix(output.suffix) or (is_one_file and re.fullmatch(r"\.[A-Za-z]{3}", output.suffix))
    if output.is_dir() or not (output.exists() or looks_like_file):
        jobs = _apart([_job(source, output / name, suffix) for source, name in _mirrored(paths, output)])
    elif not is_one_file:
        raise TmbsnError(f"{output}: the output for a folder or for several files must be a folder")
    elif suffix is not None and _writable_format(suffix) != _writable_format(output.suffix):
        raise TmbsnError(f"{output}: its extension is not of the format '{suffix}'")
    else:
        jobs = [replace(_job(paths[0], output, output.suffix), target=output)]

    refuse_inputs((job.target for job in jobs), (job.source for job in jobs))
    return jobs


def _writable_format(suffix: str) -> str:
    name = format_of_suffix(suffix)
    if name is None or name == "raw":
        choices = ", ".join(suffixes[0][1:] for name, suffixes in SUFFIXES.items() if name != "raw")
        raise TmbsnError(f"cannot write the format '{suffix}'; choose from {choices}")
    return name


def _mirrored(paths: list[Path], output: Path) -> list[tuple[Path, Path]]:
    """Each image with its name under the output folder."""
    # A repeated `tmbsn denoise * -o out` names its own results as an input.
    roots = {_absolute(path): path for path in paths if path.resolve() != output.resolve()}
    if not roots:
        raise TmbsnError(f"{output}: the output folder is the input folder; choose another")
    uses = Counter(_key(Path(root.name)) for root in roots)
    found: dict[Path, tuple[Path, Path]] = {}
    for root, path in roots.items():
        name = Path(root.name)
        if uses[_key(name)] > 1:  # keep as much of the path as tells these inputs apart
            namesakes = [other.parent for other in roots if other.name == root.name and other.anchor == root.anchor]
            name = root.relative_to(os.path.commonpath(namesakes))
        elif len(roots) == 1 and path.is_dir():
            name = Path()
        for source in images_in(path, skip=[output]):
            found.setdefault(_absolute(source), (source, name / source.relative_to(path)))
    return list(found.values())


def _job(source: Path, target: Path, suffix: str | None) -> Job:
    wanted = None if suffix is None else _writable_format(suffix)
    if suffix is not None and format_of_suffix(target.suffix) != wanted:
        target = target.with_suffix("." + suffix.lower().removeprefix("."))
    with suppress(TmbsnError), naming(source, "read"):  # a bad file is reported when its turn comes
        own = identify(source)
        if wanted in (None, own) and not can_save(source, own):
            if wanted:
                return Job(source, target, wanted)
            note = f"written as TIFF, since this {own} file cannot be written back without loss"
            return Job(source, target.with_suffix(SUFFIXES[FALLBACK][0]), FALLBACK, (note,))
        wanted = None if wanted == own else wanted
    return Job(source, target, wanted)


def _apart(jobs: list[Job]) -> list[Job]:
    """Rename targets that would collide: a.jpg and a.png become a.jpg.tif and a.png.tif, and then a number is added."""
    uses = Counter(_key(job.target) for job in jobs)
    taken, renamed = {_key(job.target) for job in jobs if uses[_key(job.target)] == 1}, []
    for job in jobs:
        target, number = job.target, 1
        if uses[_key(target)] > 1:
            stem = target.stem if job.source.name == target.name else job.source.name
            target = target.with_name(stem + job.target.suffix)
            while _key(target) in taken:
                number += 1
                target = target.with_name(f"{stem}-{number}{job.target.suffix}")
            taken.add(_key(target))
        renamed.append(replace(job, target=target))
    return renamed


def _absolute(path: Path) -> Path:
    """Without `..`, but with its own name even if that is a link's."""
    return Path(os.path.normpath(path.absolute()))


def _key(path: Path) -> str:
    """Memory cards, macOS and Windows do not tell names apart by case."""
    return unicodedata.normalize("NFC", str(path)).casefold()
