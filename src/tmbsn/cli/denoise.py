"""`tmbsn denoise`."""

import time
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from tmbsn import Result


def denoise(
    inputs: Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images, or folders of them.")],
    output: Annotated[
        Path, typer.Option("--output", "-o", metavar="OUT", help="A folder, or a file name for one image.")
    ],
    model: Annotated[str, typer.Option(metavar="NAME|FILE", help="A bundled model or a model file.")] = "default",
    strength: Annotated[float, typer.Option(metavar="X", help="From 0 (unchanged) to 1.")] = 1.0,
    luma: Annotated[float | None, typer.Option(metavar="X", help="The strength for brightness noise alone.")] = None,
    chroma: Annotated[float | None, typer.Option(metavar="X", help="The strength for colour noise alone.")] = None,
    format: Annotated[
        str | None, typer.Option(metavar="EXT", help="jpg, png, tif, webp, bmp, avif, heic or jxl, not the input's.")
    ] = None,
    device: Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")] = "auto",
    threads: Annotated[int | None, typer.Option(min=1, help="CPU threads for the network.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace existing results.")] = False,
) -> None:
    """Denoise images, keeping their format, bit depth and metadata."""
    from rich.console import Console
    from rich.progress import Progress

    from tmbsn import denoise_files

    started = time.monotonic()
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Denoising", total=None)

        def report(result: "Result") -> None:
            errors = [f"error: {result.error}"] if result.error else []
            for line in errors + [f"note: {result.target}: {note}" for note in result.notes]:
                console.out(printable(line), highlight=False)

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
            on_result=report,
            on_progress=lambda done, total: bar.update(task, completed=done, total=total),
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


def printable(text: str) -> str:
    """One line with control characters and undecodable bytes spelled out, so that a name cannot act on a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)
