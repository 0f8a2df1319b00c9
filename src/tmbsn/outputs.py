"""Checks on where a result may go. Make them before the work, so that nobody waits for what may not be written."""

from collections.abc import Iterable
from pathlib import Path

from tmbsn.errors import TmbsnError


def refuse_unreachable(output: Path) -> None:
    """Such as a link that leads to itself, a name that is too long, or a path through a file."""
    try:
        output.stat()
    except FileNotFoundError:
        pass
    except OSError as error:
        raise TmbsnError(f"{output}: cannot write: {error.strerror}") from error


def refuse_existing(output: Path, overwrite: bool) -> None:
    refuse_unreachable(output)
    if output.exists() and not overwrite:
        raise TmbsnError(f"{output} exists: choose another name, or pass --overwrite")


def refuse_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> None:
    """No output may be one of the input files or folders, under any name."""
    clashes = among_inputs(outputs, inputs)
    if clashes:
        raise TmbsnError(f"{clashes[0]} is an input, and inputs are never overwritten; choose another output")


def among_inputs(outputs: Iterable[Path], inputs: Iterable[Path]) -> list[Path]:
    """The outputs that are one of the input files or folders, under any name."""
    existing = [output for output in outputs if _identity(output)]
    if not existing:
        return []
    protected = {_identity(path) for path in inputs}
    return [output for output in existing if _identity(output) in protected]


def _identity(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_dev, status.st_ino
