"""Finding a model by name or path."""

from dataclasses import replace
from functools import lru_cache
from os import PathLike
from pathlib import Path

from tmbsn.errors import TmbsnError
from tmbsn.models.model import Model, read_model

ModelSource = str | PathLike[str] | Model
_BUNDLED = Path(__file__).with_name("bundled")


def bundled_names() -> list[str]:
    """The names of the models that come with the package."""
    return sorted(path.stem for path in _BUNDLED.glob("*.tmbsn"))


def load_model(model: ModelSource = "default") -> Model:
    """A bundled model by name, a `.tmbsn` file, or a `.pth` checkpoint of the paper's authors.

    The last few are kept in memory until their files change.
    """
    if isinstance(model, Model):
        return model
    path = _BUNDLED / f"{model}.tmbsn" if model in bundled_names() else Path(model)
    if not path.is_file():
        raise TmbsnError(f"{model}: no such model file; the bundled models are {', '.join(bundled_names())}")
    status = path.stat()
    return _read(path, (status.st_ino, status.st_mtime_ns, status.st_size))


@lru_cache(maxsize=4)  # engines are kept for each `Model` object
def in_precision(model: Model, precision: str) -> Model:
    """The model, to run in that number type alone. `auto` leaves the choice to the engine."""
    if precision == "auto":
        return model
    if precision not in model.card.precisions:
        choices = ", ".join(["auto", *model.card.precisions])
        raise TmbsnError(f"this model has no precision {precision!r}: choose from {choices}")
    return replace(model, card=replace(model.card, precisions=[precision]))


@lru_cache(maxsize=4)
def _read(path: Path, _file_version: tuple[int, int, int]) -> Model:
    if path.suffix.lower() in (".pth", ".pt"):
        from tmbsn.models.authors import import_checkpoint

        return import_checkpoint(path)
    return read_model(path)
