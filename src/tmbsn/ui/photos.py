"""The photos on the page: those that the command opened where they lie, and copies of those added in the browser."""

import os
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tmbsn.errors import TmbsnError
from tmbsn.images.find import PassedOver, count_by_extension, existing_paths, is_folder
from tmbsn.inference.plan import plan_jobs
from tmbsn.ui.controls import Controls

DEFAULT_OUTPUT = "denoised"


@dataclass
class Photo:
    """`name` is its place among the results, but for a change of format. Without `controls`, it has the shared ones."""

    path: Path
    name: PurePosixPath
    is_copy: bool = False
    is_included: bool = True
    controls: Controls | None = None


@dataclass(frozen=True)
class Opened:
    """What the command was given, as absolute paths, and the `photos` in it. `notes` tell of what was left out."""

    inputs: Sequence[Path] = ()
    output: Path | None = None
    photos: Sequence[Photo] = ()
    notes: Sequence[str] = ()
    has_links_out: bool = False


def open_inputs(inputs: Sequence[Path], output: Path | None) -> Opened:
    """The photos that `tmbsn denoise` would take, but for those that a link in a folder would bring from outside."""
    paths = [path.absolute() for path in existing_paths(inputs)] if inputs else []
    if output is None and len(paths) == 1 and is_folder(paths[0]):
        output = paths[0] / DEFAULT_OUTPUT
        if not is_within(output, paths):
            raise TmbsnError(f"{output} is a link to another folder; give --output to say where results go")
    output = output and output.absolute()
    if output and output.exists() and not output.is_dir():
        raise TmbsnError(f"{output}: the output must be a folder")
    if not paths:
        return Opened(output=output)

    # Results that are downloaded have no folder, and are named as in one that does not exist.
    folder = output or Path(secrets.token_hex(16)).absolute()
    passed_over: list[PassedOver] = []
    jobs = plan_jobs(paths, folder, on_passed_over=passed_over.append)
    if jobs[0].target == folder:
        raise TmbsnError(f"{output}: the output must be a folder")
    real_paths = {path.resolve() for path in paths}
    photos = [
        Photo(job.source, PurePosixPath(job.target.relative_to(folder).with_name(job.source.name).as_posix()))
        for job in jobs
        if _is_really_within(job.source, real_paths)
    ]
    links_out = len(jobs) - len(photos)
    return Opened(paths, output, photos, _notes(passed_over, links_out), links_out > 0)


def is_within(path: Path, roots: Sequence[Path]) -> bool:
    """Whether a path is one of the `roots` or under one, wherever its links lead."""
    return _is_really_within(path, {root.resolve() for root in roots})


def _is_really_within(path: Path, real_roots: set[Path]) -> bool:
    real = Path(os.path.realpath(path))
    return not real_roots.isdisjoint([real, *real.parents])


def _notes(passed_over: list[PassedOver], links_out: int) -> list[str]:
    reasons = [entry.reason for entry in passed_over]
    counts = {
        "in formats that are not read": count_by_extension(passed_over),
        "results of an earlier run": reasons.count("result"),
        "that cannot be opened": reasons.count("unreadable"),
        "behind links that lead out of the folder": links_out,
    }
    parts = [f"{count} {what}" for what, count in counts.items() if count]
    return [f"Not shown: {'; '.join(parts)}."] if parts else []
