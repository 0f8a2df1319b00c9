"""The state from which a stopped run goes on."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError
from tmbsn.training import workers

FORMAT_VERSION = 1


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
        parts = {"network": self.network.state_dict(), "optimiser": self.optimiser.state_dict()}
        position = {"step": self.step, "seconds": self.seconds}
        with atomic_write(self.path) as file:
            torch.save({"format": FORMAT_VERSION, "settings": self.settings} | parts | position, file)

    def restore(self) -> None:
        """Go on from the file at `path`, if there is one."""
        try:
            if (saved := workers.from_leader(self._read)) is None:
                return
            if saved["format"] > FORMAT_VERSION:
                raise TmbsnError(f"{self.path}: saved by a newer tmbsn; upgrade tmbsn to resume it")
            if changed := [name for name, value in saved["settings"].items() if self.settings.get(name) != value]:
                raise TmbsnError(
                    f"{self.path} is from a run with other settings ({', '.join(changed)}): "
                    "repeat those to resume it, or delete it to start afresh"
                )
            self.network.load_state_dict(saved["network"])
            self.optimiser.load_state_dict(saved["optimiser"])
            self.step, self.seconds = saved["step"], saved["seconds"]
        except TmbsnError:
            raise
        except Exception as error:  # the restricted unpickler reports damage with many exception types
            raise TmbsnError(f"{self.path}: damaged checkpoint; delete it to start afresh") from error

    def _read(self) -> dict[str, Any] | None:
        return torch.load(self.path, map_location="cpu", weights_only=True) if self.path.exists() else None
