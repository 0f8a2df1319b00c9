"""`tmbsn fit`."""

from datetime import timedelta
from pathlib import Path
from typing import Annotated

import typer

from tmbsn.cli.options import Device, Inputs, ModelOutput, Overwrite, Threads
from tmbsn.cli.terminal import printable, progress_bar


def fit(
    inputs: Inputs,
    output: ModelOutput,
    minutes: Annotated[float, typer.Option(metavar="N", help="How long to take, everything included.")] = 5,
    reference: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A second shot or a clean image for each input, by name.")
    ] = None,
    from_scratch: Annotated[bool, typer.Option("--from-scratch", help="Use no bundled weights.")] = False,
    device: Device = "auto",
    threads: Threads = None,
    overwrite: Overwrite = False,
) -> None:
    """Learn your camera's noise from its noisy images. Ctrl-C saves the best so far; the same command resumes."""
    from tmbsn import fitting

    with progress_bar("Reading images", lines=True) as show:

        def report(spent: float, activity: str) -> None:
            left = timedelta(seconds=round(60 * minutes * (1 - spent)))
            show(spent, text=f"{printable(activity)}; at most {left} left")

        try:
            model = fitting.fit(
                inputs,
                minutes,
                output=output,
                reference=reference,
                from_scratch=from_scratch,
                device=device,
                threads=threads,
                overwrite=overwrite,
                on_progress=report,
            )
        except KeyboardInterrupt:
            if output.exists():
                typer.echo(printable(f"{output} holds the best model so far. The same command resumes the fit."))
            raise
    typer.echo(model.card.description)
    typer.echo(model.card.outcome["advice"])
    typer.echo(printable(f"Saved {output} and {fitting.report_path(output)}"))
