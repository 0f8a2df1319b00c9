"""The state from which a stopped run goes on."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError
from tmbsn.training import workers

# Format 2 differs in the checksums of its images: format 1 read a file's first page alone, and scaled it otherwise.
FORMAT_VERSION = 2


@dataclass
class RunState:
    """A run's network and optimiser, how far it has come, and the `settings` that must not change on the way."""

    network: torch.nn.Module
    optimiser: torch.optim.Optimizer
    settings: dict[str, Any]
    path: Path
    step: int = 0
    seconds: float = 0.0

    def save(self) -> None:
        if not workers.is_leader():
            return
        contents = {
            "format": FORMAT_VERSION,
            "settings": self.settings,
            "network": self.network.state_dict(),
            "optimiser": self.optimiser.state_dict(),
            "step": self.step,
            "seconds": self.seconds,
        }
        with atomic_write(self.path) as file:
            torch.save(contents, file)

    def restore(self, checkpoint: "Checkpoint") -> None:
        """Go on from a checkpoint. A setting that only one side has is no obstacle, so recipes can gain settings."""
        saved = checkpoint.settings
        changed = [name for name, value in self.settings.items() if saved.get(name, value) != value]
        if changed:
            raise TmbsnError(
                f"{checkpoint.path} is from a run with other settings ({', '.join(changed)}): "
                "repeat those to resume it, or delete it to start afresh"
            )
        with _naming_damage(checkpoint.path):
            self.network.load_state_dict(checkpoint.network)
            self.optimiser.load_state_dict(checkpoint.optimiser)
        self.step = checkpoint.step
        self.seconds = checkpoint.seconds


@dataclass(frozen=True)
class Checkpoint:
    """What `RunState.save` wrote to `path`."""

    path: Path
    format: int
    settings: dict[str, Any]
    network: dict[str, Any]
    optimiser: dict[str, Any]
    step: int
    seconds: float


def read_checkpoint(path: Path) -> Checkpoint | None:
    """The leader's file at `path`, if it has one."""

    def read() -> dict[str, Any] | None:
        return torch.load(path, map_location="cpu", weights_only=True) if path.exists() else None

    with _naming_damage(path):
        contents = workers.from_leader(read)
        if contents is None:
            return None
        if contents["format"] > FORMAT_VERSION:
            raise TmbsnError(f"{path}: saved by a newer tmbsn; upgrade tmbsn to resume it")
        return Checkpoint(path, **contents)


@contextmanager
def _naming_damage(path: Path) -> Iterator[None]:
    try:
        yield
    except TmbsnError:
        raise
    except Exception as error:  # the restricted unpickler reports damage with many exception types
        raise TmbsnError(f"{path}: damaged checkpoint; delete it to start afresh") from error
