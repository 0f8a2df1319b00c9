"""The stages of a fit, from a teacher to the student that is saved. docs/fitting-design.md explains them."""

import time
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from tmbsn.fitting.clock import Clock
from tmbsn.fitting.data import FitSample
from tmbsn.fitting.migration import migrate_stages
from tmbsn.fitting.plans import FitPlan
from tmbsn.fitting.selection import best_safe_mix
from tmbsn.fitting.sure import Estimator, SureEstimator
from tmbsn.models import Model, load_model
from tmbsn.models.model import BORDER
from tmbsn.noise.correlation import target_shifts
from tmbsn.training.checkpoint import read_checkpoint
from tmbsn.training.crops import Crop
from tmbsn.training.objectives import Objective, student_objective, teacher_objective
from tmbsn.training.predictors import Predictor, predictor
from tmbsn.training.recipe import NAMED_RECIPES, Recipe
from tmbsn.training.runner import Stage, StageRunner, Trainee
from tmbsn.training.targets import TargetBlocks, estimate, make_targets

_CHANNELS = 3
_CROP_MULTIPLE = 16  # the students' alignment
_SHORTEST_STAGE_SECONDS = 0.01  # a stage makes one step even when the time is up
# The folder's name vouches for the images. What is measured on them may come out otherwise when a fit is resumed.
_MEASURED_SETTINGS = ("loss", "shift", "target_shifts", "renoised")


class Fitter:
    """`train` does the work. `best_model` gives a model at any point, also after an interruption.

    `logs` gathers each stage's CSV file, and `notes` what the report should say.
    """

    def __init__(self, sample: FitSample, plan: FitPlan, runner: StageRunner, clock: Clock, folder: Path) -> None:
        self.logs: dict[str, Path] = {}
        self.notes: list[str] = []
        self._sample = sample
        self._plan = plan
        self._runner = runner
        self._clock = clock
        self._sure = SureEstimator(sample)
        self._baseline = self._load(plan.bundled_student)
        self._first_teacher = self._load(plan.bundled_teacher)
        self._teacher: Trainee | None = None
        self._student: Trainee | None = None

        analysis = sample.analysis
        self._dataset = sample.dataset(runner.device, hold_out=self._baseline is not None)
        self._folder = folder / f"{plan.name}-{self._dataset.checksum:08x}"  # other images start afresh
        migrate_stages(self._folder, sample.is_8_bit and sample.rgb)
        runner.data["noisy"] = self._dataset.summary() | {"images": analysis.images_read}

        recipes = NAMED_RECIPES["cpu"]
        self._teacher_recipe = recipes["teacher"].updated(
            loss=analysis.loss, shift=analysis.shift, target_shifts=analysis.target_shifts, **plan.teacher_settings
        )
        largest_crop = self._dataset.smallest_side // _CROP_MULTIPLE * _CROP_MULTIPLE
        crop = min(recipes["student"].crop, largest_crop)
        self._student_recipe = recipes["student"].updated(crop=crop, **plan.student_settings)
        if self._baseline:
            self._student_recipe = replace(self._student_recipe, architecture=self._baseline.card.architecture)

    def train(self) -> None:
        plan = self._plan

        # A teacher learns the noise. One that copies it gets a second try, with a wider blind spot.
        teacher = self._train_teacher("teacher")
        if teacher.response.noise_leakage.max() > plan.max_noise_leakage:
            self._widen_blind_spot()
            teacher = self._train_teacher("second teacher")

        # It and the baseline estimate as many blocks as time allows.
        estimators = [*self._baseline_estimators(), teacher]
        if plan.weigh(estimators)[-1] < plan.min_teacher_weight:
            estimators.remove(teacher)
        blocks = self._estimate_blocks(estimators)

        # A student learns from synthetic noise over those estimates. It has no blind spot, so it keeps detail.
        student = self._runner.trainee(self._baseline, self._student_recipe, _CHANNELS)
        self._student = student
        weights = plan.weigh(estimators)
        self._train_student("synthetic-noise student", student, blocks, weights, 1, plan.synthetic_student_time)

        # It becomes an estimator too, and goes on as the student of them all.
        newest = Estimator(predictor(student.network, self._student_recipe), self._sure)
        blocks = [self._with_estimate(block, index, newest) for index, block in enumerate(blocks)]
        weights = plan.weigh([*estimators, newest])
        is_proven = weights[-1] > plan.proving_weight
        fraction = plan.proven_synthetic_fraction if is_proven else plan.synthetic_fraction
        self._train_student("student", student, blocks, weights, fraction, plan.student_time)

    def best_model(self) -> Model:
        """The best model so far. Its description says what it is."""
        source = f"{self._sample.analysis.images_read} noisy image(s)"
        if self._baseline is None:
            description = f"Fitted from scratch on {source}."
            if self._student:
                return self._runner.model(self._student, self._student_recipe, description)
            if self._teacher:
                return self._runner.model(self._teacher, self._teacher_recipe, description)
        elif self._student:
            return self._better_than(self._baseline, self._runner.model(self._student, self._student_recipe), source)
        return unchanged_default("No student has been trained")

    def _better_than(self, baseline: Model, fitted: Model, source: str) -> Model:
        def as_users_run_it(model: Model) -> Predictor:
            return predictor(self._runner.place(model, _CHANNELS), self._student_recipe, views=[0])

        mix = best_safe_mix(self._sure, baseline, fitted, as_users_run_it)
        if mix is None:
            return unchanged_default("Fitting brought no clear gain on these images")
        kept = f", with {1 - mix.fitted_share:.0%} of the bundled model mixed in" if mix.fitted_share < 1 else ""
        return _described(
            mix.model, f"Fitted on {source}{kept}. It is better than the bundled model on held-out parts."
        )

    def _load(self, bundled: str | None) -> Model | None:
        return self._runner.load_parent(bundled) if bundled else None

    def _baseline_estimators(self) -> list[Estimator]:
        if self._baseline is None:
            return []
        network = self._runner.place(self._baseline, _CHANNELS)
        return [Estimator(predictor(network, self._student_recipe), self._sure)]

    def _widen_blind_spot(self) -> None:
        shift = self._teacher_recipe.shift
        wider = shift + self._plan.shift_increase
        self.notes.append(f"the teacher copied noise at shift {shift}, so it was trained at {wider}")
        self._teacher_recipe = replace(self._teacher_recipe, shift=wider, target_shifts=target_shifts(wider))

    def _train_teacher(self, name: str) -> Estimator:
        recipe = self._teacher_recipe
        teacher = self._runner.trainee(self._first_teacher, recipe, _CHANNELS)
        self._teacher = teacher
        objective = teacher_objective(self._dataset, recipe, self._runner.device)
        self._train_stage(name, teacher, objective, recipe, self._plan.teacher_time)
        return Estimator(predictor(teacher.network, recipe), self._sure)

    def _estimate_blocks(self, estimators: list[Estimator]) -> list[Crop]:
        """The data set's first blocks, each with every estimator's estimate."""
        end = time.monotonic() + self._plan.target_time * self._clock.seconds_left
        blocks = []
        for index in range(len(self._dataset.images)):
            blocks.append(self._estimate(index, estimators))
            self._clock.announce("making targets")
            if time.monotonic() > end:
                break
        return blocks

    def _estimate(self, index: int, estimators: list[Estimator]) -> Crop:
        bordered = self._dataset.images[index].whole(BORDER)[None]
        (block,) = estimate(bordered, [estimator.predict for estimator in estimators])
        return block.map(Tensor.half)

    def _with_estimate(self, block: Crop, index: int, estimator: Estimator) -> Crop:
        return replace(block, targets=torch.cat([block.targets, self._estimate(index, [estimator]).targets]))

    def _train_student(
        self,
        name: str,
        student: Trainee,
        blocks: list[Crop],
        weights: np.ndarray,
        synthetic_fraction: float,
        time_share: float,
    ) -> None:
        recipe = replace(self._student_recipe, renoised=synthetic_fraction)
        with_targets = [make_targets(block, recipe, weights).map(Tensor.half) for block in blocks]
        source = TargetBlocks(with_targets.__getitem__, lambda step: len(with_targets))
        mix = source.mix(recipe, recipe.batch, self._sample.noise, seed=0)
        self._train_stage(name, student, student_objective(mix, recipe, self._runner.device), recipe, time_share)

    def _train_stage(
        self, name: str, trainee: Trainee, objective: Objective, recipe: Recipe, time_share: float
    ) -> None:
        """Train for a share of the time that is left. A stage that an earlier attempt finished is only loaded."""
        stem = self._folder / name
        checkpoint = stem.with_suffix(".checkpoint")
        done = stem.with_suffix(".done")
        self.logs[name] = stem.with_suffix(".csv")

        finished = read_checkpoint(done)
        saved = finished or read_checkpoint(checkpoint)
        seconds = finished.seconds if finished else max(time_share * self._clock.seconds_left, _SHORTEST_STAGE_SECONDS)
        if saved:
            self._clock.deduct(saved.seconds)
        recipe = recipe.updated(minutes=seconds / 60)
        stage = Stage(trainee, objective, recipe, checkpoint, self.logs[name], saved, may_change=_MEASURED_SETTINGS)
        self._runner.train(stage, lambda status: self._clock.announce(f"training the {name}"))
        checkpoint.replace(done)


def unchanged_default(reason: str) -> Model:
    return _described(load_model("default"), f"{reason}, so this is the bundled default model, unchanged.")


def _described(model: Model, description: str) -> Model:
    return replace(model, card=replace(model.card, description=description))
