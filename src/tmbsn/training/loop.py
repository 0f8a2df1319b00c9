"""The one training loop."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from pytorch_optimizer import SOAP

from tmbsn.errors import TmbsnError
from tmbsn.models.networks import Network
from tmbsn.nn.devices import has_fast_bfloat16
from tmbsn.training.checkpoint import RunState
from tmbsn.training.objectives import Objective
from tmbsn.training.recipe import Recipe

CHECKPOINT_SECONDS = 30
LOG_STEPS = 20


@dataclass(frozen=True)
class Status:
    """Where a run stands after a step. `progress` goes from 0 to 1."""

    step: int
    seconds: float
    progress: float
    loss: float

    @property
    def seconds_left(self) -> float:
        return self.seconds * (1 - self.progress) / self.progress


def checkpoint_path(output: Path) -> Path:
    return output.with_name(f"{output.name}.checkpoint")


def run_loop(
    network: Network,
    objective: Objective,
    recipe: Recipe,
    settings: dict[str, Any],
    output: Path,
    report: Callable[[Status], None],
) -> RunState:
    """Train until the budget is spent, keeping a checkpoint and a log of the loss beside `output`."""
    device = next(network.parameters()).device
    reduced_precision = recipe.precision == "auto" and has_fast_bfloat16(device)

    # Go on from the checkpoint, if there is one.
    state = RunState(network, _optimiser(network, recipe), settings)
    checkpoint = checkpoint_path(output)
    if checkpoint.exists():
        state.restore(checkpoint)
    log = _start_log(output.with_name(f"{output.name}.log.csv"), state.step)
    started, saved_at, losses = time.monotonic() - state.seconds, state.seconds, []

    while (progress := recipe.progress(state.step, state.seconds)) < 1:
        # Each step has its own random numbers, so none need saving.
        rng = np.random.default_rng([settings["seed"], state.step])
        with torch.autocast(device.type, torch.bfloat16, enabled=reduced_precision):
            loss = objective(network, state.step, rng)
        state.optimiser.zero_grad()
        loss.backward()

        # Stop before a bad step can reach the weights or the checkpoint.
        norm = torch.nn.utils.clip_grad_norm_(network.parameters(), recipe.clip or torch.inf)
        if not (loss + norm).isfinite():
            kept = f"; the last good checkpoint is {checkpoint}" if checkpoint.exists() else ""
            raise TmbsnError(f"the loss became NaN or infinite at step {state.step + 1}; try a lower rate{kept}")
        if state.seconds - saved_at >= CHECKPOINT_SECONDS:
            state.save(checkpoint)  # these weights have just given a finite loss
            saved_at = state.seconds

        # Update the weights.
        rate = recipe.rate_at(state.step, progress)
        for group in state.optimiser.param_groups:
            group["lr"] = rate
        state.optimiser.step()
        state.step, state.seconds = state.step + 1, time.monotonic() - started

        # Record and report.
        losses.append(loss.item())
        status = Status(state.step, state.seconds, recipe.progress(state.step, state.seconds), fmean(losses))
        if state.step % LOG_STEPS == 0 or status.progress == 1:
            with log.open("a") as file:
                print(f"{status.step},{status.seconds:.1f},{rate:.3g},{status.loss:.6g}", file=file)
            losses.clear()
        report(status)
    return state


def _optimiser(network: Network, recipe: Recipe) -> torch.optim.Optimizer:
    if recipe.optimiser == "adam":
        return torch.optim.Adam(network.parameters(), recipe.rate)
    return SOAP(network.parameters(), recipe.rate, weight_decay=0, precondition_frequency=40)


def _start_log(path: Path, step: int) -> Path:
    """Keep the rows up to `step`: later ones came after the last checkpoint, and will be trained again."""
    rows = path.read_text().splitlines(keepends=True)[1 : 1 + step // LOG_STEPS] if step and path.exists() else []
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(["step,seconds,rate,loss\n", *rows]))
    return path
