"""The model file of a run or a fit, and the files beside it."""

from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from tmbsn.errors import TmbsnError
from tmbsn.outputs import refuse_existing, refuse_inputs


def beside(output: Path, suffix: str) -> Path:
    return output.with_name(f"{output.name}.{suffix}")


def check_output(output: Path, inputs: Iterable[object], may_replace: bool) -> None:
    """Refuse a model file that may not be written. Of the `inputs`, those that are paths count."""
    if output.is_dir():
        raise TmbsnError(f"{output} is a folder: name the model file to write")
    refuse_inputs([output], [Path(each) for each in inputs if isinstance(each, str | PathLike)])
    refuse_existing(output, may_replace)
