"""The models to choose from: bundled, added and fitted."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import tmbsn
from tmbsn.errors import TmbsnError
from tmbsn.models import Card
from tmbsn.ui.controls import Controls

MODEL_SUFFIXES = (".tmbsn", ".pth")


@dataclass(frozen=True)
class Choice:
    """`name` is what `--model` would be given. A fitted model has an `outcome` and a `report`."""

    name: str
    takes_noise: bool
    path: Path | None = None
    outcome: str | None = None
    report: Path | None = None

    @property
    def source(self) -> str | Path:
        return self.path or self.name


class Models:
    """By name. The page can ask for these only, and never for a path."""

    def __init__(self) -> None:
        cards = {name: tmbsn.load_model(name).card for name in tmbsn.bundled_names()}
        self._choices = {
            name: Choice(name, _takes_noise(card))
            for name, card in cards.items()
            if card.role == "student" and not card.mosaic  # a raw gets that one in the default's place
        }

    def __getitem__(self, name: str) -> Choice:
        if name not in self._choices:
            raise TmbsnError(f"there is no model named {name}")
        return self._choices[name]

    def add(self, path: Path) -> Choice:
        """A model file whose name no other has."""
        self._choices[path.name] = Choice(path.name, _takes_noise(tmbsn.load_model(path).card), path)
        return self._choices[path.name]

    def add_fitted(self, path: Path, outcome: str, report: Path) -> None:
        self._choices[path.name] = replace(self.add(path), outcome=outcome, report=report)

    def applied(self, controls: Controls) -> Controls:
        """Without a Noise setting that the model cannot take."""
        return controls if self[controls.model].takes_noise else replace(controls, noise=1.0)

    def describe(self) -> list[dict[str, Any]]:
        return [
            {"name": each.name, "takesNoise": each.takes_noise, "outcome": each.outcome}
            for each in list(self._choices.values())
        ]


def _takes_noise(card: Card) -> bool:
    return "profile" in card.inputs or card.mosaic
