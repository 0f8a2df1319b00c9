"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pytorch_optimizer import SOAP

from tmbsn.errors import TmbsnError
from tmbsn.nn.devices import fast_precision, has_fast_bfloat16
from tmbsn.training import workers
from tmbsn.training.checkpoint import RunState
from tmbsn.training.objectives import Objective
from tmbsn.training.recipe import Recipe

CHECKPOINT_SECONDS = 30


@dataclass(frozen=True)
class Status:
    """Where a run stands after a step. `progress` goes from 0 to 1."""

    step: int
    seconds: float
    progress: float
    rate: float
    loss: float

    @property
    def seconds_left(self) -> float:
        return self.seconds * (1 - self.progress) / self.progress


def open_run(network: torch.nn.Module, recipe: Recipe, inputs: Any, seed: int, checkpoint: Path) -> RunState:
    """A new run, or the one in `checkpoint`. That must have had the same `inputs` and recipe, but for the budget."""
    if recipe.optimiser == "adam":
        optimiser: torch.optim.Optimizer = torch.optim.Adam(network.parameters(), recipe.rate)
    else:
        optimiser = SOAP(network.parameters(), recipe.rate, weight_decay=0, precondition_frequency=40)
    fixed = {name: value for name, value in vars(recipe).items() if name not in ("steps", "minutes")}
    state = RunState(network, optimiser, fixed | {"inputs": inputs, "seed": seed}, checkpoint)
    state.restore()
    return state


def run_loop(
    state: RunState, objective: Objective, recipe: Recipe, report: Callable[[Status], None], compile: bool = False
) -> None:
    """Train until the recipe's budget is spent, saving a checkpoint now and then and at the end."""
    rank, count = workers.place()
    if recipe.batch % count:
        raise TmbsnError(f"a batch of {recipe.batch} cannot be shared equally among {count} workers")
    device = next(state.network.parameters()).device
    network: Callable[..., torch.Tensor] = workers.replicated(state.network)
    if compile:  # on CUDA this mode also captures the step as a graph
        network = torch.compile(network, mode="reduce-overhead", dynamic=False)
    precisions = (True, False) if recipe.precision == "auto" and has_fast_bfloat16(device) else (False,)
    started, saved_at = time.monotonic() - state.seconds, state.seconds

    while (progress := recipe.progress(state.step, state.seconds)) < 1:
        # Find the gradients, again in float32 if reduced precision overflowed.
        for reduced in precisions:
            # Each crop has its own random numbers, so none need saving and any worker can make it.
            seed, places = state.settings["seed"], range(rank, recipe.batch, count)
            draws = {place: np.random.default_rng([seed, state.step, place]) for place in places}
            state.optimiser.zero_grad()
            with fast_precision(device, reduced):
                own_loss = objective(network, state.step, draws)
            own_loss.backward()
            own_norm = torch.nn.utils.clip_grad_norm_(state.network.parameters(), recipe.clip or torch.inf)
            figures = [own_loss.detach(), own_norm, own_norm.new_tensor(time.monotonic() - started)]
            loss, norm, seconds = workers.averaged(torch.stack(figures)).tolist()
            if math.isfinite(loss + norm):
                break
        else:  # stop before a bad step can reach the weights or the checkpoint
            kept = f"; the last good checkpoint is {state.path}" if state.path.exists() else ""
            raise TmbsnError(f"the loss became NaN or infinite at step {state.step + 1}; try a lower rate{kept}")
        if state.seconds - saved_at >= CHECKPOINT_SECONDS:
            state.save()  # these weights have just given a finite loss
            saved_at = state.seconds

        # Update the weights.
        rate = recipe.rate_at(state.step, progress)
        for group in state.optimiser.param_groups:
            group["lr"] = rate
        state.optimiser.step()
        state.step, state.seconds = state.step + 1, seconds
        if rank == 0:
            report(Status(state.step, seconds, recipe.progress(state.step, seconds), rate, loss))
    state.save()
