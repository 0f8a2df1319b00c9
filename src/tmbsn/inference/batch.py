"""Run jobs, reading the next file and writing the last while the network works on this one."""

import shutil
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError
from tmbsn.images import ImageFile, read_image, write_image
from tmbsn.images.files import naming
from tmbsn.images.find import StrPath
from tmbsn.inference.correction import Strength
from tmbsn.inference.pages import Denoiser
from tmbsn.inference.plan import Job, plan_jobs
from tmbsn.models import ModelSource
from tmbsn.resources import worker

OVERLAP_BYTES = 200 << 20  # a decoded image larger than this does not share memory with the next


@dataclass(frozen=True)
class Result:
    """What became of one input. `notes` tell of a change of format, and `error` is one line that names the file."""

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
    format: str | None = None,
    overwrite: bool = False,
    device: str = "auto",
    threads: int | None = None,
    on_result: Callable[[Result], None] = lambda result: None,
    on_progress: Callable[[float, int], None] = lambda done, total: None,
) -> list[Result]:
    """Denoise files and folders into the folder `output`, or one file into the file `output`, as `tmbsn denoise` does.

    A file that fails does not stop the rest: look at each result's `status`. `format` is an extension such as "tif".
    `on_result` hears of each file as it ends, and `on_progress` of how many are done, in fractions of a file.
    Under `torchrun`, each worker takes its share of the files.
    """
    jobs = plan_jobs(inputs, Path(output), format)[worker().rank :: worker().total]
    denoiser = Denoiser.open(model, Strength.of(strength, luma, chroma), device, threads)
    return run_jobs(jobs, denoiser, overwrite, on_result, on_progress)


def run_jobs(
    jobs: list[Job],
    denoiser: Denoiser,
    overwrite: bool = False,
    on_result: Callable[[Result], None] = lambda result: None,
    on_progress: Callable[[float, int], None] = lambda done, total: None,
) -> list[Result]:
    """A result for each job, in their order. The callbacks run on the calling thread."""
    results: dict[Path, Result] = {}
    writing: list[Future[Result]] = []

    def report(result: Result) -> None:
        results[result.target] = result
        on_result(result)

    def finish_writing() -> None:
        while writing:
            report(writing.pop().result())

    for job in jobs:
        if job.target.is_file() and not overwrite:
            report(Result(job.source, job.target, "skipped"))
    todo = [job for job in jobs if job.target not in results]

    # Leaving this block waits for the write in progress, so Ctrl-C too leaves whole files only.
    with ThreadPoolExecutor(2, "tmbsn-files") as pool:
        reading: list[Future[ImageFile]] = []

        def process(index: int, job: Job) -> None:
            image = reading.pop().result() if reading else read_image(job.source)
            is_small = sum(page.pixels.nbytes for page in image.pages) <= OVERLAP_BYTES
            if is_small and index + 1 < len(todo):
                reading.append(pool.submit(read_image, todo[index + 1].source))
            done, total = 0, sum(page.pixels.size for page in image.pages)

            def advance(samples: int) -> None:
                nonlocal done
                done += samples
                on_progress(index + done / total, len(todo))

            with naming(job.source, "denoise"):
                denoiser.clean(image.pages, advance)
            finish_writing()
            writing.append(pool.submit(_write, job, image, bool(denoiser.strength)))
            if not is_small:
                finish_writing()

        for index, job in enumerate(todo):
            on_progress(index, len(todo))
            try:
                process(index, job)
            except TmbsnError as error:
                report(Result(job.source, job.target, "failed", error=str(error)))
        finish_writing()
    on_progress(len(todo), len(todo))
    return [results[job.target] for job in jobs]


def _write(job: Job, image: ImageFile, is_changed: bool) -> Result:
    notes = []
    try:
        if is_changed or job.format:
            notes = write_image(image, job.target, job.format)
        else:  # only a copy has a lossy file's pixels exactly
            with naming(job.target, "write"), job.source.open("rb") as source, atomic_write(job.target) as file:
                shutil.copyfileobj(source, file)
    except TmbsnError as error:
        return Result(job.source, job.target, "failed", error=str(error))
    return Result(job.source, job.target, "written", (*job.notes, *notes))
