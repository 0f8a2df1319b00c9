"""Checks on where a result may go. Make them before the work, so that nobody waits for what may not be written."""

from collections.abc import Iterable
from pathlib import Path

from tmbsn.errors import TmbsnError


def refuse_existing(output: Path, overwrite: bool) -> None:
    if output.exists() and not overwrite:
        raise TmbsnError(f"{output} exists: choose another name, or pass --overwrite")


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """No output may be one of the input files or folders, under any name."""
    existing = {_identity(output): output for output in outputs if output.exists()}
    if not existing:
        return
    for path in inputs:
        if path.exists() and (output := existing.get(_identity(path))):
            raise TmbsnError(f"{output} is an input, and inputs are never overwritten; choose another output")


def _identity(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_dev, status.st_ino
