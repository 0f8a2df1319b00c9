"""Denoising whole photos, each with its own settings, into a folder or for a download."""

import shutil
import zipfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tmbsn.errors import TmbsnError
from tmbsn.inference.batch import Result, run_jobs
from tmbsn.inference.noise_setting import NoiseSetting
from tmbsn.inference.pages import Denoiser
from tmbsn.inference.plan import Job, plan_jobs
from tmbsn.inference.settings import Settings
from tmbsn.models import load_model
from tmbsn.outputs import refuse_inputs
from tmbsn.record import Records, fingerprint
from tmbsn.ui.controls import Controls
from tmbsn.ui.models import Models
from tmbsn.ui.names import safe_name
from tmbsn.ui.photos import Photo, is_within
from tmbsn.ui.tasks import Task

ARCHIVE = "denoised.zip"
RESULTS = "results"  # the folder in which a download is put together


class _Cancelled(KeyboardInterrupt):
    """The Cancel button is the page's Ctrl-C, after which a batch leaves whole files only."""


@dataclass(frozen=True)
class Order:
    """The `controls` of each photo to save, by its path. `photos` are all that the page has had, saved or not."""

    controls: dict[Path, Controls]
    photos: list[Photo]
    models: Models
    format: str | None = None


def save_into(task: Task, order: Order, folder: Path) -> str:
    """A file there is replaced only if it is an earlier result of the same photo, untouched since."""
    saved, is_cancelled = _denoise(task, order, folder)
    where = f"as {saved[0]}" if len(saved) == len(order.controls) == 1 else f"in {folder}"
    return f"{_counted(len(saved), order, is_cancelled)} {where}." if saved else _nothing(is_cancelled)


def save_for_download(task: Task, order: Order, scratch: Path) -> str:
    """Leaves the task's download, a zip unless one photo was asked for, in the folder `scratch`."""
    folder = scratch / RESULTS
    shutil.rmtree(scratch, ignore_errors=True)  # a browser may still be fetching the last one
    saved, is_cancelled = _denoise(task, order, folder)
    if not saved:
        return _nothing(is_cancelled)
    if len(order.controls) == 1:
        task.download = saved[0]
    else:
        with zipfile.ZipFile(scratch / ARCHIVE, "w") as archive:
            for path in saved:
                archive.write(path, safe_name(path.relative_to(folder).as_posix()).as_posix())
                path.unlink()
        task.download = scratch / ARCHIVE
    return f"{_counted(len(saved), order, is_cancelled)} as {task.download.name}."


def _counted(count: int, order: Order, is_cancelled: bool) -> str:
    total = len(order.controls)
    words = f"Saved {count} of {total} photos" if total > 1 else "Saved"
    return f"Cancelled. {words}" if is_cancelled else words


def _nothing(is_cancelled: bool) -> str:
    return "Cancelled. Nothing was saved." if is_cancelled else "Nothing was saved."


def _denoise(task: Task, order: Order, folder: Path) -> tuple[list[Path], bool]:
    """The results that are now as ordered, and whether the user cancelled the rest."""
    by_controls: dict[Controls, list[Job]] = defaultdict(list)
    for job in _plan(task, order, folder):
        by_controls[order.controls[job.source]].append(job)
    saved: list[Path] = []
    total = len(order.controls)
    later = sum(map(len, by_controls.values()))  # the photos whose controls have not had their turn

    def show(done: float, count: int) -> None:
        if task.is_cancelled:
            raise _Cancelled
        progress = total - later - count + done
        task.advance(progress / total, f"Saving {min(int(progress) + 1, total)} of {total}")

    def hear(result: Result) -> None:
        if result.error:
            task.problems.append(result.error)
        elif result.status == "written":
            task.notes.extend(f"{result.target.name}: {note}" for note in result.notes)

    for controls, group in by_controls.items():
        model = load_model(order.models[controls.model].source)
        denoiser = Denoiser.open(model, controls.amounts, NoiseSetting.of(controls.noise), "auto", None)
        settings = Settings.of(model, denoiser)
        later -= len(group)
        try:
            run_jobs(list(_to_write(task, group, settings)), denoiser, settings, True, hear, show)
        except _Cancelled:
            return [*saved, *_up_to_date(group, settings)], True
        saved += _up_to_date(group, settings)
    return saved, False


def _plan(task: Task, order: Order, folder: Path) -> list[Job]:
    """Each subfolder is planned whole, so that a result's name does not depend on which photos are saved with it."""
    subfolders: dict[PurePosixPath, list[Path]] = defaultdict(list)
    for photo in order.photos:
        if photo.path.exists():
            subfolders[photo.name.parent].append(photo.path)
        elif photo.path in order.controls:
            task.problems.append(f"{photo.path}: it is no longer there")

    jobs: list[Job] = []
    for subfolder, paths in subfolders.items():
        if order.controls.keys().isdisjoint(paths):
            continue
        if not is_within(folder / subfolder, [folder]):
            raise TmbsnError(f"{folder / subfolder} is a link that leads out of {folder}, so nothing was saved.")
        try:
            (folder / subfolder).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise TmbsnError(f"{folder / subfolder}: cannot write: {error.strerror}") from error
        jobs += [job for job in plan_jobs(paths, folder / subfolder, order.format) if job.source in order.controls]
    refuse_inputs((job.target for job in jobs), (photo.path for photo in order.photos))
    return jobs


def _to_write(task: Task, jobs: list[Job], settings: Settings) -> Iterator[Job]:
    records = Records()
    for job in jobs:
        existing = _existing(job)
        if existing is None:
            yield job
        elif (recorded := _recorded_settings(existing, job, records)) is None:
            task.problems.append(f"{existing} is there already and is not a result of this photo, so it was kept")
        elif settings.differences(recorded):
            yield job


def _up_to_date(jobs: list[Job], settings: Settings) -> Iterator[Path]:
    records = Records()
    for job in jobs:
        existing = _existing(job)
        recorded = existing and _recorded_settings(existing, job, records)
        if existing and recorded and not settings.differences(recorded):
            yield existing


def _existing(job: Job) -> Path | None:
    return next((path for path in (job.target, job.fallback) if path and (path.exists() or path.is_symlink())), None)


def _recorded_settings(path: Path, job: Job, records: Records) -> dict[str, object] | None:
    """None unless the file is a result of the job's photo, as it was written."""
    entry = records.entry(path)
    is_ours = entry is not None and records.is_result(path) and entry.source == fingerprint(job.source)
    return entry.settings if entry and is_ours else None
