"""The settings of a fit: one plan tunes the bundled models, and one starts from random weights."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tmbsn.fitting.sure import Estimator, equal_weights, sure_weights


@dataclass(frozen=True, kw_only=True)
class FitPlan:
    """docs/fitting-design.md explains the stages."""

    name: str  # of the folder for its checkpoints

    # The bundled models to start from, or None for random weights. A bundled student also gives targets, and is the
    # baseline that the result must beat on blocks that are held out of training.
    bundled_teacher: str | None
    bundled_student: str | None
    # Changes to the `cpu` recipes.
    teacher_settings: dict[str, Any]
    student_settings: dict[str, Any]

    # Each stage's share of the time that is left when it starts.
    teacher_time: float
    target_time: float = 0.18
    synthetic_student_time: float = 0.45
    student_time: float = 0.94  # the rest is for choosing the model

    max_noise_leakage: float = 0.4  # a teacher that passes on more has too small a blind spot
    shift_increase: int = 3  # for that teacher's replacement

    weigh: Callable[[Sequence[Estimator]], np.ndarray]  # each estimator's weight in the targets
    min_teacher_weight: float = 0.1  # a teacher is slow, so with less it is dropped

    # The share of synthetic noise in the last student's batch. It is the second if the synthetic-noise student earned
    # more than `proving_weight` in the targets, which shows that such noise teaches well.
    synthetic_fraction: float = 1 / 4
    proven_synthetic_fraction: float
    proving_weight: float = 1 / 3


TUNING = FitPlan(
    name="tuned",
    bundled_teacher="default-teacher",
    bundled_student="default",
    # Trained weights need smaller steps and hardly any warm-up, and small batches make more steps in a short time.
    teacher_settings={"batch": 4, "rate": 1e-3, "warmup_steps": 5},
    student_settings={"batch": 8, "rate": 1.5e-3, "warmup_steps": 10},
    teacher_time=0.15,
    weigh=sure_weights,
    proven_synthetic_fraction=7 / 8,
)

SCRATCH = FitPlan(
    name="scratch",
    bundled_teacher=None,
    bundled_student=None,
    teacher_settings={},
    student_settings={},
    teacher_time=0.46,  # all that the students learn comes from it
    weigh=equal_weights,
    proven_synthetic_fraction=1 / 4,  # equal weights prove nothing
)
