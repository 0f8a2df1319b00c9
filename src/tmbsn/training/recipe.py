"""The settings of a training run, and the named sets of them."""

import math
import tomllib
from dataclasses import MISSING, dataclass, field, fields, replace
from pathlib import Path
from typing import Any

from tmbsn.errors import TmbsnError
from tmbsn.models.card import Role

_BUDGET = {"steps", "minutes"}
_CHOICES = {
    "loss": ("auto", "l1", "l2", "linear-light", "recharged", "psnr"),
    "optimiser": ("adam", "soap"),
    "decay": ("cosine", "linear"),
    "precision": ("auto", "float32"),
}


@dataclass(frozen=True)
class Recipe:
    """How to train one network. docs/training.md describes each setting.

    A run that was stopped before a setting existed goes on with that setting's default here. So give a new one the
    default that trains as before, and turn it on in `NAMED_RECIPES`.
    """

    architecture: str
    loss: str
    batch: int
    crop: int
    options: dict[str, Any] = field(default_factory=dict)
    steps: int | None = None
    minutes: float | None = None
    optimiser: str = "soap"
    rate: float = 3e-3
    final_rate: float = 0.0
    warmup_steps: int = 50
    hold: float = 0.3
    decay: str = "linear"
    clip: float = 1.0
    precision: str = "auto"
    shift: int = 5
    target_shifts: list[int] = field(default_factory=lambda: [1, 2, 3, 4, 5])
    cached_blocks: int = 1000
    simulated: float = 0.75
    renoised: float = 0.0
    anchored: bool = False
    simulators: int = 0
    int8: bool = False

    def __post_init__(self) -> None:
        for name, choices in _CHOICES.items():
            self._check(name, getattr(self, name) in choices, f"one of {', '.join(choices)}")
        for name in ("batch", "crop", "shift", *(["steps"] if self.steps is not None else [])):
            self._check(name, _is_whole(getattr(self, name), 1), "a whole number from 1")
        for name in ("warmup_steps", "cached_blocks", "simulators"):
            self._check(name, _is_whole(getattr(self, name), 0), "a whole number from 0")
        for name in ("rate", "final_rate", "clip", *(["minutes"] if self.minutes is not None else [])):
            self._check(name, _is_within(getattr(self, name), 1e30), "a number from 0")
        for name in ("hold", "simulated", "renoised"):
            self._check(name, _is_within(getattr(self, name), 1), "a number from 0 to 1")
        shifts = self.target_shifts if isinstance(self.target_shifts, list) else []
        self._check("target_shifts", bool(shifts) and all(_is_whole(s, 0) for s in shifts), "a list of shifts from 0")
        self._check("cached_blocks", bool(self.cached_blocks or not self.renoised), "above 0 for renoised crops")
        for name in ("anchored", "int8"):
            self._check(name, isinstance(getattr(self, name), bool), "true or false")
            self._check(name, not getattr(self, name) or self.loss == "psnr", "false unless the loss is psnr")
        self._check("architecture", isinstance(self.architecture, str), "a name")
        self._check("options", isinstance(self.options, dict), "a table")
        self._check("minutes", bool(self.steps or self.minutes), "above 0 unless steps is given")

    def _check(self, name: str, holds: bool, expected: str) -> None:
        if not holds:
            raise TmbsnError(f"{name} must be {expected}, not {getattr(self, name)!r}")

    def updated(self, **settings: Any) -> "Recipe":
        """A copy with other settings. A new budget, in steps or minutes or both, replaces the old one whole."""
        unknown = settings.keys() - {setting.name for setting in fields(self)}
        if unknown:
            raise TmbsnError(f"unknown setting {min(unknown)!r}")
        budget: dict[str, Any] = dict.fromkeys(_BUDGET) if settings.keys() & _BUDGET else {}
        return replace(self, **budget | settings)

    def fixed_settings(self) -> dict[str, Any]:
        """All but the budget: what must stay the same when a run is resumed."""
        return {name: value for name, value in vars(self).items() if name not in _BUDGET}

    def resuming(self, saved: dict[str, Any]) -> "Recipe":
        """This recipe as it applies to a stopped run, whose `fixed_settings` were `saved`."""
        newer = self.fixed_settings().keys() - saved.keys()
        settings: dict[str, Any] = {}
        for setting in fields(self):
            if setting.name in newer and setting.default is not MISSING:
                settings[setting.name] = setting.default
            elif setting.name in newer and setting.default_factory is not MISSING:
                settings[setting.name] = setting.default_factory()
        if self.loss == "auto":
            settings["loss"] = saved["loss"]
        return replace(self, **settings)

    def progress(self, step: int, seconds: float) -> float:
        """How much of the budget is spent, from 0 to 1."""
        return min(1.0, max(step / (self.steps or math.inf), seconds / 60 / (self.minutes or math.inf)))

    def rate_at(self, step: int, progress: float) -> float:
        """The learning rate: warm up, hold, then decay to `final_rate`."""
        decayed = (progress - self.hold) / (1 - self.hold) if progress > self.hold else 0
        height = (1 + math.cos(math.pi * decayed)) / 2 if self.decay == "cosine" else 1 - decayed
        warmed = min(1, (step + 1) / (self.warmup_steps + 1))
        return (self.final_rate + (self.rate - self.final_rate) * height) * warmed


def _is_whole(value: object, least: int) -> bool:
    return type(value) is int and value >= least


def _is_within(value: object, most: float) -> bool:
    return isinstance(value, int | float) and 0 <= value <= most


_PAPER: dict[str, Any] = {
    "crop": 128,
    "optimiser": "adam",
    "rate": 1e-4,
    "final_rate": 1e-6,
    "warmup_steps": 0,
    "decay": "cosine",
    "clip": 0,
    "precision": "float32",
    "target_shifts": [2, 3, 4, 5, 6],
    "cached_blocks": 0,
}
NAMED_RECIPES: dict[str, dict[Role, Recipe]] = {
    "paper": {
        "teacher": Recipe("PaperTeacher", "l1", batch=4, steps=500_000, hold=0.4, **_PAPER),
        "student": Recipe("PaperStudent", "recharged", batch=8, steps=200_000, hold=0.5, **_PAPER),
    },
    "cpu": {
        "teacher": Recipe("CompactTeacher", "auto", batch=6, crop=64, rate=2e-3, minutes=10),
        "student": Recipe("CompactStudent", "psnr", batch=12, crop=96, minutes=10),
    },
}


def load_recipe(source: str | Path, role: Role) -> Recipe:
    """A named recipe, or a TOML file whose `[teacher]` and `[student]` tables change the recipe named by `base`."""
    if isinstance(source, str) and source in NAMED_RECIPES:
        return NAMED_RECIPES[source][role]
    if not Path(source).is_file():
        raise TmbsnError(f"{source}: no such recipe file; the named recipes are {', '.join(NAMED_RECIPES)}")
    try:
        tables = tomllib.loads(Path(source).read_text(encoding="utf-8-sig"))
        unknown = tables.keys() - {"base", "teacher", "student"}
        if unknown:
            raise TmbsnError(f"{min(unknown)!r} is outside a [teacher] or [student] table")
        base = str(tables.get("base", "cpu"))
        if base not in NAMED_RECIPES:
            raise TmbsnError(f"base must be one of {', '.join(NAMED_RECIPES)}, not {base!r}")
        if not isinstance(tables.get(role), dict):
            raise TmbsnError(f"there is no [{role}] table")
        return NAMED_RECIPES[base][role].updated(**tables[role])
    except (TmbsnError, tomllib.TOMLDecodeError) as error:
        raise TmbsnError(f"{source}: {error}") from error
    except UnicodeDecodeError as error:
        raise TmbsnError(f"{source}: a recipe must be saved as UTF-8 text") from error
