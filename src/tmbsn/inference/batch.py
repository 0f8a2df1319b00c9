"""Run jobs, reading the next file and writing the last while the network works on this one."""

import os
import shutil
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

from numpy.typing import DTypeLike

from tmbsn.atomic import atomic_write, remove_abandoned
from tmbsn.errors import TmbsnError
from tmbsn.images import ImageFile, read_image, write_image
from tmbsn.images.array_file import ArrayFile
from tmbsn.images.files import UnfaithfulResult, naming, open_image
from tmbsn.images.find import PassedOver, StrPath
from tmbsn.images.formats.raw import Raw
from tmbsn.images.formats.tiff_arrays import TiffArrays
from tmbsn.images.signatures import ARRAY_FORMATS, is_zarr
from tmbsn.inference.array_files import NO_NEIGHBOURS, check_picture_axes, count_values, rewrite
from tmbsn.inference.arrays import Advance
from tmbsn.inference.images import clean_image
from tmbsn.inference.measuring import Channels
from tmbsn.inference.noise_setting import NoiseSetting, ProfileSource
from tmbsn.inference.pages import Denoiser
from tmbsn.inference.plan import FALLBACK, Job, plan_jobs
from tmbsn.inference.settings import Settings
from tmbsn.inference.strength import Strength
from tmbsn.models import ModelSource, in_precision, load_model
from tmbsn.record import Records, fingerprint, record_result
from tmbsn.resources import worker

OVERLAP_BYTES = 200 << 20  # a decoded image larger than this does not share memory with the next


@dataclass(frozen=True)
class Result:
    """What became of one input.

    `notes` tell of a change of format, or that a skipped file is not what this run would have written. `error` is one
    line that names the file.
    """

    source: Path
    target: Path
    status: Literal["written", "skipped", "failed"]
    notes: tuple[str, ...] = ()
    error: str | None = None


def denoise_files(
    inputs: StrPath | Iterable[StrPath],
    output: StrPath,
    model: ModelSource = "default",
    strength: float = 1.0,
    *,
    luma: float | None = None,
    chroma: float | None = None,
    noise: float = 1.0,
    profile: ProfileSource = None,
    channels: Channels = "auto",
    frames: int = 1,
    axes: str | None = None,
    dtype: DTypeLike | None = None,
    format: str | None = None,
    overwrite: bool = False,
    precision: str = "auto",
    device: str = "auto",
    threads: int | None = None,
    on_result: Callable[[Result], None] = lambda result: None,
    on_progress: Callable[[float, int], None] = lambda done, total: None,
    on_passed_over: Callable[[PassedOver], None] = lambda entry: None,
) -> list[Result]:
    """Denoise files and folders into the folder `output`, or one file into the file `output`, as `tmbsn denoise` does.

    A file that fails does not stop the rest: look at each result's `status`. `format` is an extension such as "tif".
    `on_result` hears of each file as it ends, and `on_progress` of how many are done, in fractions of a file.
    `on_passed_over` hears of whatever else the folders hold. Under `torchrun`, each worker takes a share of the files.
    """
    jobs = plan_jobs(inputs, Path(output), format, on_passed_over)[worker().rank :: worker().total]
    amounts = Strength.of(strength, luma, chroma)
    loaded = in_precision(load_model(model), precision)
    denoiser = Denoiser.open(loaded, amounts, NoiseSetting.of(noise, profile), device, threads)
    denoiser = denoiser.with_options(channels, dtype, frames, axes)
    return run_jobs(jobs, denoiser, Settings.of(loaded, denoiser), overwrite, on_result, on_progress)


def run_jobs(
    jobs: list[Job],
    denoiser: Denoiser,
    settings: Settings = Settings(),  # noqa: B008 (it is frozen)
    overwrite: bool = False,
    on_result: Callable[[Result], None] = lambda result: None,
    on_progress: Callable[[float, int], None] = lambda done, total: None,
) -> list[Result]:
    """A result for each job, in their order. `settings` describe `denoiser`. Callbacks run on the calling thread."""
    results: dict[Path, Result] = {}
    unfinished: deque[Future[Result]] = deque()

    def report(result: Result) -> None:
        results[result.source] = result
        on_result(result)

    def finish(but: int = 0) -> None:
        while len(unfinished) > but:
            report(unfinished.popleft().result())

    for folder in {job.target.parent for job in jobs}:
        remove_abandoned(folder)
    if not overwrite:
        for result in _already_there(jobs, settings):
            report(result)
    todo = [job for job in jobs if job.source not in results]

    # Leaving this block waits for the writes in progress, so Ctrl-C too leaves whole files only.
    with ThreadPoolExecutor(denoiser.most_workers + 1, "tmbsn-files") as pool:
        reading: list[Future[ImageFile]] = []

        def process(index: int, job: Job) -> None:
            image = reading.pop().result() if reading else _open(job, denoiser)
            streamed = image if isinstance(image, ArrayFile) and job.format is None else None
            with naming(job.source, "read"):
                is_small = not streamed and sum(page.pixels.nbytes for page in image.pages) <= OVERLAP_BYTES
                total = count_values(streamed) if streamed else sum(page.pixels.size for page in image.pages)
            if isinstance(image, Raw) and job.format not in (None, "raw"):  # developing takes several times as much
                is_small = False
            if is_small and index + 1 < len(todo):
                reading.append(pool.submit(_open, todo[index + 1], denoiser))
            done = 0

            def advance(samples: int) -> None:
                nonlocal done
                done += samples
                on_progress(index + done / total, len(todo))

            if streamed:
                finish()
                with naming(job.source, "denoise"):
                    notes = rewrite(streamed, job.target, denoiser, settings.history(), advance)
                report(_recorded(job, job.target, settings, notes))
                return
            workers, each = _shared_out(denoiser, image, len(todo))
            if workers > 1:
                finish(but=workers - 1)
                unfinished.append(pool.submit(_clean_and_write, job, image, each, settings))
                return
            finish(but=1)
            _clean(job, image, denoiser, advance)
            finish()
            unfinished.append(pool.submit(_write, job, image, denoiser, settings))
            if not is_small:
                finish()

        for index, job in enumerate(todo):
            on_progress(index, len(todo))
            try:
                process(index, job)
            except TmbsnError as error:
                report(Result(job.source, job.target, "failed", error=str(error)))
        finish()
    on_progress(len(todo), len(todo))
    return [results[job.source] for job in jobs]


def _open(job: Job, denoiser: Denoiser) -> ImageFile:
    if job.format in ARRAY_FORMATS:
        raise TmbsnError(f"{job.source}: no other format is converted to {job.format}")
    if job.format is not None:
        return read_image(job.source)
    is_retyped = denoiser.dtype is not None
    image = open_image(job.source, as_arrays=is_retyped or denoiser.axes is not None, as_stored=not is_retyped)
    # A photo is converted like any other, which keeps its EXIF and compresses it.
    return (
        read_image(job.source) if isinstance(image, TiffArrays) and image.is_one_photo and not denoiser.axes else image
    )


def _already_there(jobs: list[Job], settings: Settings) -> Iterator[Result]:
    records = Records()
    for job in jobs:
        for path in filter(None, (job.target, job.fallback)):
            if os.path.isfile(path) or is_zarr(path):  # noqa: PTH113 (`Path.is_file` raises in a folder that may not be entered)
                yield Result(job.source, path, "skipped", _doubts(path, job.source, settings, records))
                break


def _doubts(existing: Path, source: Path, settings: Settings, records: Records) -> tuple[str, ...]:
    """Why an existing file may not be what these settings make of `source`."""
    entry = records.entry(existing)
    if entry is None:
        return ("made with unknown settings",)
    if not records.is_result(existing):
        return ("changed since being written",)
    if entry.source != fingerprint(source):
        return ("made from another input, or from one that has changed",)
    differences = settings.differences(entry.settings)
    return (f"made with other settings: {', '.join(differences)}",) if differences else ()


def _shared_out(denoiser: Denoiser, image: ImageFile, count: int) -> tuple[int, Denoiser]:
    """A stack shares out its own frames, and a raw has a network of its own."""
    if isinstance(image, Raw) or len(image.pages) != 1:
        return 1, denoiser
    return denoiser.shared_out(count, *image.pages[0].pixels.shape[:2])


def _clean(job: Job, image: ImageFile, denoiser: Denoiser, advance: Advance = lambda values: None) -> None:
    with naming(job.source, "denoise"):
        check_picture_axes(denoiser)
        clean_image(image, denoiser, advance)


def _clean_and_write(job: Job, image: ImageFile, denoiser: Denoiser, settings: Settings) -> Result:
    try:
        _clean(job, image, denoiser)
    except TmbsnError as error:
        return Result(job.source, job.target, "failed", error=str(error))
    return _write(job, image, denoiser, settings)


def _write(job: Job, image: ImageFile, denoiser: Denoiser, settings: Settings) -> Result:
    if denoiser.frames > 1 and len(image.pages) == 1:
        job = replace(job, notes=(*job.notes, NO_NEIGHBOURS))
    is_changed = bool(denoiser.strength) or not image.can_save
    try:
        target, notes = _write_pixels(job, image) if is_changed or job.format else _copy(job)
    except TmbsnError as error:
        return Result(job.source, job.target, "failed", error=str(error))
    return _recorded(job, target, settings, notes)


def _recorded(job: Job, target: Path, settings: Settings, notes: list[str]) -> Result:
    try:
        record_result(target, job.source, asdict(settings), None if target == job.target else job.target.name)
    except OSError as error:
        notes.append(f"its settings could not be recorded: {error.strerror}")
    return Result(job.source, target, "written", (*job.notes, *notes))


def _write_pixels(job: Job, image: ImageFile) -> tuple[Path, list[str]]:
    """Where the result went, and notes on it."""
    try:
        return job.target, write_image(image, job.target, job.format)
    except UnfaithfulResult:
        if job.fallback is None:
            raise
    notes = write_image(image, job.fallback, FALLBACK)
    return job.fallback, ["written as TIFF, since its own format did not hold the picture", *notes]


def _copy(job: Job) -> tuple[Path, list[str]]:
    """Only a copy has a lossy file's pixels exactly."""
    with (
        naming(job.target, "write"),
        job.source.open("rb") as source,
        atomic_write(job.target, like=job.source) as file,
    ):
        shutil.copyfileobj(source, file)
    return job.target, []
