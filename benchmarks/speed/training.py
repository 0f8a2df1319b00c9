"""Training steps, against the paper's teacher written plainly in eager float32 PyTorch."""

import statistics
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from torch.nn import functional as F

from benchmarks.common import header, row, seconds_of, timed
from tmbsn.models.networks import build_network, on_device
from tmbsn.nn import PaperTeacher, TriangularConv2d, shift
from tmbsn.nn.devices import pick_device, recycled_memory, use_threads
from tmbsn.training import Recipe, RunOptions, Status, load_recipe
from tmbsn.training.crops import Crop
from tmbsn.training.dataset import Dataset, TrainingImage
from tmbsn.training.objectives import student_objective, teacher_objective
from tmbsn.training.predictors import predictor
from tmbsn.training.runner import Stage, StageRunner


def plain_step_seconds(device: torch.device, steps: int) -> float:
    teacher = PaperTeacher().to(device)
    for layer in teacher.modules():
        if isinstance(layer, TriangularConv2d):
            layer.forward = lambda x, layer=layer: F.conv2d(x, layer.weight * layer.mask, layer.bias, padding=1)
    optimiser, noisy = torch.optim.Adam(teacher.parameters()), torch.rand(4, 3, 128, 128, device=device)

    def step() -> None:
        features = teacher.backbone(torch.cat([noisy.rot90(-turns, (2, 3)) for turns in range(4)]))
        shifted = torch.cat([shift(features, up=5), shift(features, right=5)], 1).chunk(4)
        merged = torch.cat([branch.rot90(turns, (2, 3)) for turns, branch in enumerate(shifted)], 1)
        loss = F.l1_loss(teacher.head(merged.movedim(1, -1)).movedim(-1, 1), noisy)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()

    return statistics.median([seconds_of(step) for _ in range(steps)][1:])


def step_seconds(recipe: Recipe, device: torch.device, steps: int, compile: bool = False) -> float:
    """In the product's own loop, crops included."""
    runner = StageRunner(RunOptions(device=device.type, compile=compile))
    dataset = Dataset([TrainingImage.of(np.random.default_rng(0).random((512, 512, 3), np.float32), device)])
    recipe = recipe.updated(steps=steps, loss="linear-light" if recipe.loss == "auto" else recipe.loss)
    trainee = runner.trainee(None, recipe, dataset.channels)
    if trainee.role == "teacher":
        objective = teacher_objective(dataset, recipe, device)
    else:
        square = dataset.square(recipe.crop, np.random.default_rng(0))
        crop = Crop(square, square[None])
        objective = student_objective([(lambda step, rngs: [crop] * len(rngs), recipe.batch)], recipe, device)
    statuses: list[Status] = []
    with TemporaryDirectory() as folder, recycled_memory():
        runner.train(
            Stage(trainee, objective, recipe, Path(folder, "checkpoint"), Path(folder, "log")), statuses.append
        )
    return float(np.median(np.diff([status.seconds for status in statuses])))


def report(name: str) -> None:
    device, paper = pick_device(name), load_recipe("paper", "teacher")
    use_threads(None)
    steps = 2 if device.type == "cpu" else 30
    header("step", "seconds", "times faster than plain")
    plain = plain_step_seconds(device, steps)
    row("paper teacher, plain", plain, "1.0")
    ours = step_seconds(paper, device, steps)
    row("paper teacher, `tmbsn train`", ours, f"{plain / ours:.1f}")
    if device.type != "cpu":
        fastest = step_seconds(paper.updated(precision="auto"), device, steps, compile=True)
        row("the same in mixed precision with `--compile`", f"{fastest:.4f}", f"{plain / fastest:.1f}")
    for role in ("teacher", "student"):
        row(f"`cpu` recipe, {role}", f"{step_seconds(load_recipe('cpu', role), device, 12):.3f}", "")
    predict = predictor(on_device(build_network("CompactTeacher", 3, {}), device), load_recipe("cpu", "student"))
    with recycled_memory():
        row(
            "`cpu` recipe, targets for a 256x256 block", f"{timed(lambda: predict(torch.rand(1, 3, 288, 288))):.3f}", ""
        )
