"""`tmbsn denoise`."""

import sys
import time
from collections import Counter
from collections.abc import Iterator
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tmbsn.cli.options import Device, Inputs, ModelName, Overwrite, Precision, Threads
from tmbsn.cli.terminal import printable, progress_bar, quiet_decoders
from tmbsn.resources import worker

if TYPE_CHECKING:
    from tmbsn import Result
    from tmbsn.images.find import PassedOver


class Channels(Enum):
    AUTO = "auto"
    RGB = "rgb"
    SEPARATE = "separate"


class Depth(Enum):
    UINT8 = "8"
    UINT16 = "16"
    FLOAT32 = "float"


def denoise(
    inputs: Inputs,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A folder, or a file name for one image.")
    ],
    model: ModelName = "default",
    noise: Annotated[
        float, typer.Option(metavar="X", help="Treat the noise as X times the measured, from 0.25 to 4.")
    ] = 1.0,
    profile: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A noise profile from `analyze --save`, for every image.")
    ] = None,
    strength: Annotated[float, typer.Option(metavar="X", help="From 0 (unchanged) to 1.")] = 1.0,
    luma: Annotated[float | None, typer.Option(metavar="X", help="The strength for brightness noise alone.")] = None,
    chroma: Annotated[float | None, typer.Option(metavar="X", help="The strength for colour noise alone.")] = None,
    channels: Annotated[
        Channels, typer.Option(help="Whether three channels are a photo's colours, or are denoised apart.")
    ] = Channels.AUTO,
    frames: Annotated[
        int, typer.Option(metavar="N", help="Use N neighbouring frames or slices, where they agree with each one.")
    ] = 1,
    axes: Annotated[
        str | None, typer.Option(metavar="TZCYX", help="A stack's axes, where its file does not say, or is wrong.")
    ] = None,
    depth: Annotated[Depth | None, typer.Option(help="Bits a sample of the result, not the input's.")] = None,
    format: Annotated[
        str | None,
        typer.Option(
            metavar="EXT", help="jpg, png, tif, webp, bmp, avif, heic or jxl. By default the input's; DNG for a raw."
        ),
    ] = None,
    precision: Precision = "auto",
    device: Device = "auto",
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Denoise images, keeping their format, bit depth and metadata."""
    from tmbsn import denoise_files

    started = time.monotonic()
    passed_over: list[PassedOver] = []
    with quiet_decoders(), progress_bar("Denoising") as show:
        results = denoise_files(
            inputs,
            output,
            model,
            strength,
            luma=luma,
            chroma=chroma,
            noise=noise,
            profile=profile,
            channels=channels.value,
            frames=frames,
            axes=axes,
            dtype=depth and depth.name.lower(),
            format=format,
            overwrite=overwrite,
            precision=precision,
            device=device,
            threads=threads,
            on_result=_report,
            on_progress=show,
            on_passed_over=passed_over.append,
        )

    passed_over = list(dict.fromkeys(passed_over))  # inputs may overlap
    if worker().rank > 0:  # every worker walks the same folders, and one tells of them
        passed_over.clear()
    for line in _named(passed_over):
        typer.echo(printable(f"note: {line}"), err=True)
    has_failed = any(result.status == "failed" for result in results)
    if len(results) > 1 or passed_over or not has_failed:  # one file's error says it all
        parts = [*_counted_results(results, time.monotonic() - started), *_counted_others(passed_over)]
        typer.echo(printable(", ".join(parts)))
    raise typer.Exit(1 if has_failed else 0)


def _report(result: "Result") -> None:
    lines = [f"error: {result.error}"] if result.error else []
    if result.status != "skipped":  # the summary counts those by their notes
        lines += [f"note: {result.target}: {note}" for note in result.notes]
    for line in lines:
        print(printable(line), file=sys.stderr)  # which the bar redirects, so that lines go above it


def _named(passed_over: list["PassedOver"]) -> Iterator[str]:
    """What was passed over and may hold images."""
    for entry in passed_over:
        if entry.reason == "system":
            yield f"{entry.path}: passed over, since it is a system folder"
        elif entry.reason == "unreadable":
            yield f"{entry.path}: passed over, since it cannot be opened"
    results = Counter(entry.path.parent for entry in passed_over if entry.reason == "result")
    for folder, count in results.items():
        yield f"{folder}: passed over {count} already denoised by an earlier run"


def _counted_results(results: list["Result"], seconds: float) -> Iterator[str]:
    counts = Counter(result.status for result in results)
    yield f"{counts['written']} denoised in {seconds:.1f} s"
    skipped = Counter(result.notes for result in results if result.status == "skipped")
    for notes, count in skipped.items():
        yield f"{count} skipped ({', '.join(['already there', *notes])}; --overwrite replaces them)"
    if counts["failed"]:
        yield f"{counts['failed']} failed"


def _counted_others(passed_over: list["PassedOver"]) -> Iterator[str]:
    from tmbsn.images.find import count_by_extension

    counts = Counter(entry.reason for entry in passed_over)
    if counts["format"]:
        yield f"{counts['format']} passed over (not in a format that is read: {count_by_extension(passed_over)})"
    if counts["result"]:
        yield f"{counts['result']} passed over (earlier results)"
