"""Train the noise estimator: python recipes/estimator.py DATA MODEL WORK

It learns from simulated noise over the clean photos, and from real SIDD noise as `MODEL` separates it.
"""

import sys
from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

import tmbsn
from tmbsn.images import find_images, read_series
from tmbsn.models.graph import Input, simplified, trace
from tmbsn.nn.cell_statistics import FLOOR
from tmbsn.nn.estimator import NoiseEstimator
from tmbsn.noise.bands import CELL, KNOTS, by_knot, true_levels
from tmbsn.synthesis import Pair, any_noise
from tmbsn.synthesis.kinds import nearly_clean
from tmbsn.synthesis.ranges import Chance
from tmbsn.synthesis.synthesizers import as_saved
from tmbsn.training.dataset import Dataset, TrainingImage
from tmbsn.training.optimisers import build_optimiser
from tmbsn.training.recipe import Recipe
from tmbsn.training.views import to_array

SIDE = 256
SIMULATED = 26_000
COLLAGE = Chance(0.6)  # a whole photo has more variety than any one square of it
NEARLY_CLEAN = Chance(0.22)  # far more often than for a student, since telling detail from noise is the hard part
REAL_REPEATS = 3
RECIPE = Recipe("NoiseEstimator", "l1", batch=48, crop=SIDE, steps=10_000, rate=3e-3, hold=0.2)
FEWEST_CELLS = 24  # a step sees a random choice of each picture's cells
ABSENT_KNOT_WEIGHT = 0.01


def simulated_pairs(folder: Path) -> Iterator[Pair]:
    pixels = (np.array(read_series(path)[0].read()) for path in find_images([folder]))
    photos = Dataset(TrainingImage.of(each, torch.device("cpu")) for each in pixels)
    rng = np.random.default_rng(0)

    def one_photo(side: int) -> np.ndarray:
        return to_array(photos.square(side, rng))

    def collage(side: int) -> np.ndarray:
        pieces = [one_photo((side + 1) // 2) for _ in range(4)]
        return np.vstack([np.hstack(pieces[:2]), np.hstack(pieces[2:])])[:side, :side]

    for _ in range(SIMULATED):
        squares = collage if COLLAGE(rng) else one_photo
        yield as_saved(nearly_clean(squares, SIDE, rng), rng) if NEARLY_CLEAN(rng) else any_noise(squares, SIDE, rng)


def real_pairs(folder: Path, model: Path) -> Iterator[Pair]:
    loaded = tmbsn.load_model(model)
    for path in find_images([folder]):
        noisy = read_series(path)[0].read()
        yield Pair(noisy / np.float32(255), tmbsn.denoise(noisy, loaded) / np.float32(255))


@torch.no_grad()
def examples(pairs: Iterator[Pair], estimator: NoiseEstimator) -> list[Tensor]:
    """For each pair: its cells' statistics, the logarithms of its true levels, and how much each knot counts."""
    rows = []
    for noisy, clean in pairs:
        cells = torch.from_numpy(noisy.copy()).unfold(0, CELL, CELL).unfold(1, CELL, CELL).flatten(0, 1)
        brightness = clean[::4, ::4].mean(2)
        shares = by_knot(np.ones_like(brightness), brightness) / brightness.size
        weights = np.sqrt(shares) + ABSENT_KNOT_WEIGHT
        log_levels = np.log(true_levels(noisy, clean) + FLOOR)
        rows.append((estimator.statistics(cells).numpy().copy(), log_levels, weights / weights.sum()))
    return [torch.from_numpy(np.stack(column)).float() for column in zip(*rows, strict=True)]


def train(estimator: NoiseEstimator, statistics: Tensor, log_levels: Tensor, weights: Tensor) -> None:
    optimiser = build_optimiser(estimator, RECIPE)
    pictures, cells, _ = statistics.shape
    for step in range(RECIPE.steps):
        chosen = torch.randint(pictures, (RECIPE.batch,))
        shown = torch.randperm(cells)[: int(torch.randint(FEWEST_CELLS, cells + 1, ()))]
        errors = F.smooth_l1_loss(
            estimator.log_levels(statistics[chosen][:, shown]), log_levels[chosen], reduction="none", beta=0.1
        )
        loss = KNOTS * (errors.mean((1, 2)) * weights[chosen]).mean()
        optimiser.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(estimator.parameters(), RECIPE.clip)
        optimiser.param_groups[0]["lr"] = RECIPE.rate_at(step, RECIPE.progress(step, 0))
        optimiser.step()
        if step % 500 == 0:
            print(f"step {step}, loss {loss.item():.3f}", flush=True)


data, model, work = map(Path, sys.argv[1:4])
cv2.setNumThreads(torch.get_num_threads())
torch.manual_seed(0)
estimator = NoiseEstimator()
kept = work / "estimator-examples.pt"
if not kept.exists():
    torch.save(examples(simulated_pairs(data / "clean-photos"), estimator), kept)
real = examples(real_pairs(data / "sidd-train/noisy", model), estimator)
columns = zip(torch.load(kept), real, strict=True)
train(estimator, *(torch.cat([simulated, *[each] * REAL_REPEATS]) for simulated, each in columns))
cells = Input(torch.zeros(200, 3, CELL, CELL), {0: torch.export.Dim.DYNAMIC})
graph = simplified(trace(estimator, {"cells": cells}, optimise=False), estimator.state_dict())
(work / "estimator.onnx").write_bytes(graph.SerializeToString())
