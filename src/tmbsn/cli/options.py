"""Arguments that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

Inputs = Annotated[list[Path], typer.Argument(metavar="INPUT...", help="Images, or folders of them.")]
ModelName = Annotated[str, typer.Option(metavar="NAME|FILE", help="A bundled model or a model file.")]
ModelOutput = Annotated[Path, typer.Option("--output", "-o", metavar="MODEL", help="The model file to write.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda or mps.")]
Precision = Annotated[str, typer.Option(help="auto, float32, int8 (on a CPU) or float16 (on a GPU).")]
Threads = Annotated[int | None, typer.Option(min=1, help="CPU threads. The default is every usable CPU.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace existing results.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]
