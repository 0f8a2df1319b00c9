"""Simulating crops in other processes, ahead of their steps, since one core cannot keep a GPU busy."""

import itertools
import multiprocessing
from collections.abc import Callable, Iterator
from functools import cache, lru_cache

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from tmbsn.training import workers
from tmbsn.training.crops import Crop, CropSource

_SIMULATOR_DRAWS = 2  # keeps these random numbers apart from a step's and a pool's


def simulated_ahead(source: Callable[[int], CropSource], simulators: int, seed: int) -> CropSource:
    """Crops of so many `simulators`, which take turns by step. Each has a `source` of its own, made from a seed."""
    if not simulators:
        return source(seed)
    batches: Iterator[dict[str, Tensor]] = iter(())
    next_step = None

    @lru_cache(1)  # a step that overflows is repeated
    def crops(step: int, count: int) -> list[Crop]:
        nonlocal batches, next_step
        if step != next_step:
            batches = _Batches(source, simulators, count, seed).starting_at(step)
        next_step = step + 1
        batch = next(batches)
        return [Crop(**{name: stacked[place] for name, stacked in batch.items()}) for place in range(count)]

    return lambda step, rngs: crops(step, len(rngs))


class _Batches(Dataset):
    """For each step, the tensors of `count` stacked crops."""

    def __init__(self, source: Callable[[int], CropSource], simulators: int, count: int, seed: int) -> None:
        rank, _ = workers.place()
        self._seeds = np.random.SeedSequence([seed, rank]).generate_state(simulators).tolist()
        self._source = cache(source)
        self._count = count

    def __getitem__(self, step: int) -> dict[str, Tensor]:
        turn, simulator = divmod(step, len(self._seeds))
        seed = self._seeds[simulator]
        rngs: list[Generator] = np.random.default_rng([seed, turn, 0, _SIMULATOR_DRAWS]).spawn(self._count)
        return Crop.stack(self._source(seed)(turn, rngs)).tensors()

    def starting_at(self, step: int) -> Iterator[dict[str, Tensor]]:
        # Sources are closures, which only a fork can hand over. Windows gets the same crops from one process.
        can_fork = "fork" in multiprocessing.get_all_start_methods()
        loader = DataLoader(
            self,
            batch_size=None,
            sampler=itertools.count(step),
            num_workers=len(self._seeds) if can_fork else 0,
            multiprocessing_context="fork" if can_fork else None,
            pin_memory=torch.cuda.is_initialized(),
        )
        return iter(loader)
