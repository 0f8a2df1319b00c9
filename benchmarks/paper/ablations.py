"""The paper's claims, tested with equal steps from random weights on `sidd-train`, and scored on `sidd-test`.

python -m benchmarks.paper.ablations WORK [RUN...] [--train-only]

Models are kept in WORK, so the same command resumes, and several can train different runs at once.
"""

from contextlib import nullcontext
from pathlib import Path
from unittest.mock import patch

import torch
from torch import Tensor

import tmbsn
from benchmarks.common import arguments, header, row
from tmbsn.evaluation.pairs import read_pairs, score
from tmbsn.evaluation.shifts import shift_engines
from tmbsn.inference.engine import open_engine
from tmbsn.models.networks import ARCHITECTURES
from tmbsn.nn import CompactTeacher, TriangularConv2d
from tmbsn.training import RunOptions, load_recipe, train_student, train_teacher

TEACHER = load_recipe("cpu", "teacher").updated(loss="linear-light", rate=1.5e-3, steps=1600)
STUDENT = load_recipe("cpu", "student").updated(
    rate=2.5e-3, target_shifts=[2, 3, 4, 5, 6], cached_blocks=150, steps=1500
)
TEACHERS = {
    "diamond-5": TEACHER,
    "diamond-5-again": TEACHER,
    "square-5": TEACHER.updated(architecture="SquareTeacher"),
    "diamond-3": TEACHER.updated(shift=3),
    "diamond-7": TEACHER.updated(shift=7),
}
STUDENTS = {
    "plain": STUDENT.updated(loss="recharged"),
    "recharged": STUDENT.updated(loss="recharged"),
    "psnr": STUDENT,
}
SHIFTS = range(1, 8)


class SquareTeacher(CompactTeacher):
    """As many taps, but all in the upper rows, and features shifted only upward: a square of side `2s - 1` is blind."""

    directions = tuple((up, up) for up, _ in CompactTeacher.directions)

    def __init__(self, **options) -> None:
        super().__init__(**options)
        for layer in self.modules():
            if isinstance(layer, TriangularConv2d):
                layer.mask = torch.tensor([[1.0] * 3, [1.0] * 3, [0.0] * 3])


def plain_distillation_loss(prediction: Tensor, targets: Tensor, noisy: Tensor, owners: Tensor) -> Tensor:
    """The paper's Eq. 3 with no pixel recharged."""
    return (prediction - targets).abs().mean((1, 2, 3, 4)).sum()


def trained(name: str) -> tmbsn.Model:
    path = options.work / f"{name}.tmbsn"
    if path.exists():
        return tmbsn.load_model(path)
    noisy = options.data / "sidd-train/noisy"
    run = RunOptions(seed=int(name.endswith("again")), threads=options.threads, cache=options.work / "cache")
    if name in TEACHERS:
        return train_teacher(noisy, path, TEACHERS[name], run)
    without_recharging = patch("tmbsn.training.objectives.recharged_distillation_loss", plain_distillation_loss)
    with without_recharging if name == "plain" else nullcontext():
        return train_student(noisy, "default-teacher", path, STUDENTS[name], run)


def report(models: dict[str, tmbsn.Model]) -> None:
    pairs = read_pairs(options.data / "sidd-test/noisy", options.data / "sidd-test/clean")
    header("teacher", *(f"run at {shift}" for shift in SHIFTS))
    for name in filter(models.get, TEACHERS):
        row(name, *(each.psnr for each in score(pairs, shift_engines(models[name], SHIFTS, "auto", options.threads))))
    header("student", "PSNR")
    for name in filter(models.get, STUDENTS):
        row(name, score(pairs, [open_engine(models[name], "auto", options.threads)])[0].psnr)


parser = arguments(__doc__)
parser.add_argument("work", type=Path)
parser.add_argument("runs", nargs="*", default=[*TEACHERS, *STUDENTS], help=", ".join([*TEACHERS, *STUDENTS]))
parser.add_argument("--train-only", action="store_true")
parser.add_argument("--threads", type=int)
options = parser.parse_args()
ARCHITECTURES["SquareTeacher"] = SquareTeacher
all_models = {name: trained(name) for name in options.runs}
if not options.train_only:
    report(all_models)
