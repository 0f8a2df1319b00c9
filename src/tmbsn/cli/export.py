"""`tmbsn export`."""

from pathlib import Path
from typing import Annotated

import typer

from tmbsn.cli.options import ModelName, Overwrite
from tmbsn.cli.terminal import printable


def export(
    output: Annotated[Path, typer.Option("--output", "-o", metavar="FILE", help="A .onnx or .dtmodel file.")],
    model: ModelName = "default",
    overwrite: Overwrite = False,
) -> None:
    """Write a model for another program: ONNX for any size of image, or a darktable package."""
    import tmbsn

    tmbsn.export(output, model, overwrite)
    typer.echo(printable(f"Saved {output}"))
