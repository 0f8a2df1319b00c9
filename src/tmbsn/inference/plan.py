"""Decide where each input's result goes, before anything is written."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path

from tmbsn.errors import TmbsnError
from tmbsn.images.files import can_save, identify, naming
from tmbsn.images.find import PassedOver, StrPath, earlier_results, existing_paths, images_in, is_folder
from tmbsn.images.formats.raw import DNG_SUFFIX, NOT_A_RAW, is_dng
from tmbsn.images.signatures import ARRAY_FORMATS, SUFFIXES, format_of_suffix
from tmbsn.outputs import among_inputs, refuse_inputs, refuse_unreachable
from tmbsn.record import Records

FALLBACK = "tiff"  # lossless, and holds whatever any other format does
_FALLBACK_SUFFIX = SUFFIXES[FALLBACK][0]
_NOT_DNG = f"kept in its own format, since {NOT_A_RAW}"


@dataclass(frozen=True)
class Job:
    """`format` is None where the result is in the input's own.

    `fallback` is where a TIFF goes if that format turns out not to hold the picture, unless the user chose the format.
    """

    source: Path
    target: Path
    format: str | None = None
    notes: tuple[str, ...] = ()
    fallback: Path | None = None


def plan_jobs(
    inputs: StrPath | Iterable[StrPath],
    output: Path,
    suffix: str | None = None,
    on_passed_over: Callable[[PassedOver], None] = lambda entry: None,
) -> list[Job]:
    """One job for each image, no two with one target and none with an input as its target.

    `output` is a folder, or a file if it has an extension and the input is one file. `suffix` asks for a format.
    """
    paths = existing_paths(inputs)
    refuse_unreachable(output)
    if suffix is not None:
        _writable_format(suffix)
    records = Records()
    is_one_file = len(paths) == 1 and not is_folder(paths[0])
    looks_like_file = format_of_suffix(output.suffix) or (is_one_file and re.fullmatch(r"\.[A-Za-z]{3}", output.suffix))
    if is_folder(output) or not (output.exists() or looks_like_file):
        jobs = _jobs_into_folder(paths, output, suffix, records, on_passed_over)
    elif not is_one_file:
        raise TmbsnError(f"{output}: the output for a folder or for several files must be a folder")
    elif suffix is not None and _writable_format(suffix) != _writable_format(output.suffix):
        raise TmbsnError(f"{output}: its extension is not of the format '{suffix}'")
    else:
        jobs = [_job_into_file(paths[0], output)]

    refuse_inputs((job.target for job in jobs), (job.source for job in jobs))
    twice = "its input was itself a result, so it is denoised twice"
    return [replace(job, notes=(*job.notes, twice)) if records.is_result(job.source) else job for job in jobs]


def _job_into_file(source: Path, output: Path) -> Job:
    job = _job(source, output, output.suffix)
    if _NOT_DNG in job.notes:
        raise TmbsnError(f"{source}: {NOT_A_RAW}")
    return replace(job, target=output)


def _jobs_into_folder(
    paths: list[Path], output: Path, suffix: str | None, records: Records, on_passed_over: Callable[[PassedOver], None]
) -> list[Job]:
    names = _mirrored(paths, output, on_passed_over)
    results = earlier_results(list(names), paths, records)
    for result in sorted(results):
        on_passed_over(PassedOver(result, "result"))
    jobs = _apart([_job(source, output / name, suffix) for source, name in names.items() if source not in results])
    return jobs if suffix else _with_fallbacks(jobs, records)


def _writable_format(suffix: str) -> str:
    name = format_of_suffix(suffix)
    if name is None or (name == "raw" and _dotted(suffix) != DNG_SUFFIX):
        targets = [name for name in SUFFIXES if name not in ARRAY_FORMATS]
        choices = ", ".join((DNG_SUFFIX if name == "raw" else SUFFIXES[name][0])[1:] for name in targets)
        raise TmbsnError(f"cannot write the format '{suffix}'; choose from {choices}")
    return name


def _mirrored(paths: list[Path], output: Path, on_passed_over: Callable[[PassedOver], None]) -> dict[Path, Path]:
    """Each image, with its name under the output folder."""
    # A repeated `tmbsn denoise * -o out` names its own results as an input.
    real_output = os.path.realpath(output)
    roots = {_absolute(path): path for path in paths if os.path.realpath(path) != real_output}
    if not roots:
        raise TmbsnError(f"{output}: the output folder is the input folder; choose another")
    seen: set[Path] = set()
    names = {}
    for root, name in _root_names(roots).items():
        path = roots[root]
        if len(roots) == 1 and is_folder(path):
            name = Path()
        for source in images_in(path, [output], on_passed_over):
            if _absolute(source) not in seen:
                seen.add(_absolute(source))
                names[source] = name / source.relative_to(path)
    return names


def _root_names(roots: Collection[Path]) -> dict[Path, Path]:
    """Each input's name, with as much of its path as tells it from others of that name."""
    parents = defaultdict(list)
    for root in roots:
        parents[root.anchor, root.name].append(root.parent)
    common = {namesakes: os.path.commonpath(folders) for namesakes, folders in parents.items()}
    return {root: root.relative_to(common[root.anchor, root.name]) for root in roots}


def _job(source: Path, target: Path, suffix: str | None) -> Job:
    wanted = None if suffix is None else _writable_format(suffix)
    renamed = target
    if suffix is not None and format_of_suffix(target.suffix) != wanted:
        renamed = target.with_suffix(_dotted(suffix))
    with suppress(TmbsnError), naming(source, "read"):  # a bad file is reported when its turn comes
        own = identify(source)
        if own == "raw" and wanted in (None, own):
            dng = target if target.suffix.lower() == DNG_SUFFIX else target.with_suffix(DNG_SUFFIX)
            return Job(source, dng, None if is_dng(source) else own)
        if wanted == "raw":
            job = _job(source, target, None)
            return replace(job, notes=(*job.notes, _NOT_DNG))
        if wanted in (None, own) and not can_save(source, own):
            if wanted:
                return Job(source, renamed, wanted)
            note = f"written as TIFF, since this {own} file cannot be written back without loss"
            return Job(source, target.with_suffix(_FALLBACK_SUFFIX), FALLBACK, (note,))
        wanted = None if wanted == own else wanted
    return Job(source, renamed, wanted)


def _dotted(suffix: str) -> str:
    return "." + suffix.lower().removeprefix(".")


def _apart(jobs: list[Job]) -> list[Job]:
    """Rename targets that would collide: a.jpg and a.png become a.jpg.tif and a.png.tif, and then a number is added."""
    uses = Counter(_key(job.target) for job in jobs)
    taken = {key for key in uses if uses[key] == 1}
    numbers: Counter[str] = Counter()  # the last that each name was given, so that no search starts over
    renamed = []
    for job in jobs:
        target = job.target
        if uses[_key(target)] > 1:
            stem = target.stem if job.source.name == target.name else job.source.name
            target = target.with_name(stem + target.suffix)
            plain = _key(target)
            while _key(target) in taken:
                numbers[plain] += 1
                target = target.with_name(f"{stem}-{numbers[plain] + 1}{job.target.suffix}")
            taken.add(_key(target))
        renamed.append(replace(job, target=target))
    return renamed


def _with_fallbacks(jobs: list[Job], records: Records) -> list[Job]:
    """Reserve a TIFF's name for each job. No file has it yet, unless an earlier run fell back to it for this job."""
    taken = {_key(job.target) for job in jobs}
    stem_uses = Counter(_key(job.target.with_suffix("")) for job in jobs)

    def is_free(path: Path, job: Job) -> bool:
        if _key(path) in taken:
            return False
        entry = records.entry(path)
        return not os.path.lexists(path) or (entry is not None and entry.instead_of == job.target.name)

    def reserve(job: Job) -> Path | None:
        if format_of_suffix(job.target.suffix) == FALLBACK:
            return None
        stems = chain([job.target.name], (f"{job.target.name}-{number}" for number in count(2)))
        if stem_uses[_key(job.target.with_suffix(""))] == 1:
            stems = chain([job.target.stem], stems)
        candidates = (job.target.with_name(stem + _FALLBACK_SUFFIX) for stem in stems)
        fallback = next(path for path in candidates if is_free(path, job))
        taken.add(_key(fallback))
        return fallback

    fallbacks = [reserve(job) for job in jobs]
    inputs = set(among_inputs(filter(None, fallbacks), (job.source for job in jobs)))
    return [job if path in inputs else replace(job, fallback=path) for job, path in zip(jobs, fallbacks, strict=True)]


def _absolute(path: Path) -> Path:
    """Without `..`, but with its own name even if that is a link's."""
    return Path(os.path.normpath(path.absolute()))


def _key(path: Path) -> str:
    """Memory cards, macOS and Windows do not tell names apart by case."""
    return unicodedata.normalize("NFC", str(path)).casefold()
