"""`tmbsn denoise`."""

import sys
import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tmbsn.cli.options import Device, Inputs, ModelName, Overwrite, Threads
from tmbsn.cli.terminal import printable, progress_bar

if TYPE_CHECKING:
    from tmbsn import Result


def denoise(
    inputs: Inputs,
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A folder, or a file name for one image.")
    ],
    model: ModelName = "default",
    strength: Annotated[float, typer.Option(metavar="X", help="From 0 (unchanged) to 1.")] = 1.0,
    luma: Annotated[float | None, typer.Option(metavar="X", help="The strength for brightness noise alone.")] = None,
    chroma: Annotated[float | None, typer.Option(metavar="X", help="The strength for colour noise alone.")] = None,
    format: Annotated[
        str | None, typer.Option(metavar="EXT", help="jpg, png, tif, webp, bmp, avif, heic or jxl, not the input's.")
    ] = None,
    device: Device = "auto",
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Denoise images, keeping their format, bit depth and metadata."""
    from tmbsn import denoise_files

    started = time.monotonic()
    with progress_bar("Denoising") as show:
        results = denoise_files(
            inputs,
            output,
            model,
            strength,
            luma=luma,
            chroma=chroma,
            format=format,
            overwrite=overwrite,
            device=device,
            threads=threads,
            on_result=_report,
            on_progress=show,
        )

    counts = Counter(result.status for result in results)
    summary = f"{counts['written']} denoised in {time.monotonic() - started:.1f} s"
    if counts["skipped"]:
        summary += f", {counts['skipped']} skipped (already there; --overwrite replaces them)"
    if counts["failed"]:
        summary += f", {counts['failed']} failed"
    if len(results) > 1 or not counts["failed"]:  # one file's error says it all
        typer.echo(summary)
    raise typer.Exit(1 if counts["failed"] else 0)


def _report(result: "Result") -> None:
    errors = [f"error: {result.error}"] if result.error else []
    for line in errors + [f"note: {result.target}: {note}" for note in result.notes]:
        print(printable(line), file=sys.stderr)  # which the bar redirects, so that lines go above it
