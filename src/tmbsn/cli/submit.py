"""`tmbsn submit sidd` and `tmbsn submit dnd`."""

from pathlib import Path
from typing import Annotated

import typer

from tmbsn.cli.options import Device, ModelName, Overwrite
from tmbsn.cli.terminal import printable, progress_bar

app = typer.Typer(help="Write a submission for a benchmark. Nothing is uploaded.", no_args_is_help=True)


@app.command()
def sidd(
    blocks: Annotated[Path, typer.Argument(help="BenchmarkNoisyBlocksSrgb.mat, or its folder.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The CSV file.")] = Path("SubmitSrgb.csv"),
    model: ModelName = "sidd",
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Write the CSV file of the SIDD sRGB benchmark."""
    from tmbsn.evaluation import submit_sidd

    with progress_bar("Denoising") as show:
        saved = submit_sidd(blocks, output, model, device=device, overwrite=overwrite, on_progress=show)
    typer.echo(printable(f"Saved {saved}"))


@app.command()
def dnd(
    dataset: Annotated[Path, typer.Argument(help="The folder with info.mat and images_srgb.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder for the results.")],
    model: ModelName = "sidd",
    device: Device = "auto",
    overwrite: Overwrite = False,
) -> None:
    """Write the bundled .mat files of the DND sRGB benchmark."""
    from tmbsn.evaluation import submit_dnd

    with progress_bar("Denoising") as show:
        saved = submit_dnd(dataset, output, model, device=device, overwrite=overwrite, on_progress=show)
    typer.echo(printable(f"Saved {saved}"))
