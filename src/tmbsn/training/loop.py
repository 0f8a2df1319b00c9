"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch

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


def run_loop(
    state: RunState, objective: Objective, recipe: Recipe, report: Callable[[Status], None], compile: bool = False
) -> None:
    """Train until the recipe's budget is spent, saving a checkpoint now and then and at the end."""
    _, worker_count = workers.place()
    if recipe.batch % worker_count:
        raise TmbsnError(f"a batch of {recipe.batch} cannot be shared equally among {worker_count} workers")
    network: Callable[..., torch.Tensor] = workers.replicated(state.network)
    if compile:  # on CUDA this mode also captures the step as a graph
        network = torch.compile(network, mode="reduce-overhead", dynamic=False)
    started = time.monotonic() - state.seconds
    saved_at = state.seconds

    progress = recipe.progress(state.step, state.seconds)
    while progress < 1:
        loss, seconds = _find_gradients(state, network, objective, recipe, started)
        if state.seconds - saved_at >= CHECKPOINT_SECONDS:
            state.save()  # these weights have just given a finite loss
            saved_at = state.seconds

        rate = recipe.rate_at(state.step, progress)
        for group in state.optimiser.param_groups:
            group["lr"] = rate
        state.optimiser.step()
        state.step += 1
        state.seconds = seconds
        progress = recipe.progress(state.step, seconds)
        if workers.is_leader():
            report(Status(state.step, seconds, progress, rate, loss))
    state.save()


def _find_gradients(
    state: RunState, network: Callable[..., torch.Tensor], objective: Objective, recipe: Recipe, started: float
) -> tuple[float, float]:
    """Gives the step's loss and the seconds since `started`, on both of which all workers agree."""
    rank, worker_count = workers.place()
    places = range(rank, recipe.batch, worker_count)
    device = next(state.network.parameters()).device
    may_reduce = recipe.precision == "auto" and has_fast_bfloat16(device)

    for reduced in (True, False) if may_reduce else (False,):  # again in float32 if reduced precision overflowed
        # Each crop has its own random numbers, so none need saving and any worker can make it.
        draws = {place: np.random.default_rng([state.settings["seed"], state.step, place]) for place in places}
        state.optimiser.zero_grad()
        with fast_precision(device, reduced):
            own_loss = objective(network, state.step, draws)
        own_loss.backward()
        own_norm = torch.nn.utils.clip_grad_norm_(state.network.parameters(), recipe.clip or torch.inf)
        own_seconds = own_norm.new_tensor(time.monotonic() - started)
        loss, norm, seconds = workers.averaged(torch.stack([own_loss.detach(), own_norm, own_seconds])).tolist()
        if math.isfinite(loss + norm):
            return loss, seconds

    # Stop before a bad step can reach the weights or the checkpoint.
    kept = f"; the last good checkpoint is {state.path}" if state.path.exists() else ""
    raise TmbsnError(f"the loss became NaN or infinite at step {state.step + 1}; try a lower rate{kept}")
