"""The stages of a fit as runs of the one training loop, sharing a clock and a folder of checkpoints."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from tmbsn.fitting.material import Material
from tmbsn.models.card import Role
from tmbsn.models.networks import Network
from tmbsn.nn import Teacher
from tmbsn.training.log import TrainingLog
from tmbsn.training.loop import Status, open_run, run_loop
from tmbsn.training.objectives import Objective
from tmbsn.training.recipe import Recipe
from tmbsn.training.run import card_entry

# Hears how much of the time is spent, from 0 to 1, and what is being done.
Progress = Callable[[float, str], None]


class Clock:
    """A fit's time, counting what earlier attempts spent."""

    def __init__(self, minutes: float, on_progress: Progress) -> None:
        self._total, self._on_progress = 60 * minutes, on_progress
        self.end = time.monotonic() + self._total

    @property
    def left(self) -> float:
        return max(0.0, self.end - time.monotonic())

    def announce(self, activity: str) -> None:
        self._on_progress(1 - self.left / self._total, activity)


class Stages:
    """`history` gathers the card's entries, `logs` each stage's CSV file, and `notes` what the report should say."""

    def __init__(self, material: Material, clock: Clock, folder: Path, kind: str) -> None:
        self._material, self._clock = material, clock
        self._folder = folder / f"{kind}-{material.pictures.checksum:08x}"  # other images start afresh
        self.history: list[dict[str, Any]] = []
        self.logs: dict[str, Path] = {}
        self.notes: list[str] = []

    def train(self, name: str, network: Network, objective: Objective, recipe: Recipe, share: float) -> None:
        """Train for a `share` of the time that is left. A stage that an earlier attempt finished is only loaded."""
        done = self._folder / f"{name}.done"
        checkpoint = done if done.exists() else self._folder / f"{name}.checkpoint"
        # The share of renoised crops is measured, so a resumed fit may find another.
        state = open_run(network, replace(recipe, renoised=0), None, 0, checkpoint)
        seconds = max(share * self._clock.left, 0.01)
        self._clock.end -= state.seconds
        recipe = recipe.updated(minutes=(state.seconds if done.exists() else seconds) / 60)
        self.logs[name] = self._folder / f"{name}.csv"
        role: Role = "teacher" if isinstance(network, Teacher) else "student"

        def report(status: Status) -> None:
            log.record(status)
            self._clock.announce(f"training the {name}")

        try:
            if not done.exists():
                with closing(TrainingLog(self.logs[name], state.step)) as log:
                    run_loop(state, objective, recipe, report)
                state.path.replace(done)
        finally:
            self.history.append(card_entry(role, self._material.summary(), recipe, state))
