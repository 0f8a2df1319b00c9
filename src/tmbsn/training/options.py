"""What may differ between runs of one recipe."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tmbsn.images.find import StrPath
from tmbsn.models import ModelSource
from tmbsn.training.loop import Status


@dataclass(frozen=True)
class RunOptions:
    """docs/training.md describes each under its command-line name. `report` is told the status after every step."""

    seed: int = 0
    device: str = "auto"
    threads: int | None = None
    compile: bool = False
    start_from: ModelSource | None = None
    description: str = ""
    overwrite: bool = False
    cache: Path | None = None
    validation: tuple[StrPath, StrPath] | None = None
    validate_steps: int = 1000
    tensorboard: Path | None = None
    report: Callable[[Status], None] = lambda status: None
