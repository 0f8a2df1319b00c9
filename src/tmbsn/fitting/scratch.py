"""A fit from random weights: a teacher, and then a student. docs/fitting-design.md explains the stages."""

import time
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from tmbsn.fitting.camera import CameraNoise
from tmbsn.fitting.clock import Clock
from tmbsn.fitting.data import FitSample
from tmbsn.fitting.denoisers import denoiser
from tmbsn.fitting.held_out import HeldOut
from tmbsn.fitting.interface import CHANNELS
from tmbsn.fitting.migration import migrate_stages
from tmbsn.fitting.outcome import Outcome
from tmbsn.fitting.stages import Stages, student_recipe, teacher_recipe
from tmbsn.models import Model, load_model
from tmbsn.models.model import BORDER
from tmbsn.noise.correlation import target_shifts
from tmbsn.training.crops import Crop
from tmbsn.training.objectives import student_objective, teacher_objective
from tmbsn.training.predictors import Predictor, predictor
from tmbsn.training.runner import StageRunner, Trainee
from tmbsn.training.targets import TargetBlocks, estimate, make_targets

# Each stage's share of the time that is left when it starts.
_TEACHER_TIME = 0.46  # all that the student learns comes from it
_TARGET_TIME = 0.18
_SYNTHETIC_NOISE_TIME = 0.45
_STUDENT_TIME = 0.94  # the rest is for saving the model

_MOST_NOISE_LEAKAGE = 0.4  # a teacher that passes on more has too small a blind spot
_SHIFT_INCREASE = 3  # for that teacher's replacement
_SYNTHETIC_SHARE = 1 / 4  # of the last stage's batch


class ScratchFit:
    """`train` does the work. `best_model` gives a model at any point, also after an interruption."""

    def __init__(self, sample: FitSample, runner: StageRunner, clock: Clock, folder: Path) -> None:
        self._sample = sample
        self._runner = runner
        self._clock = clock
        self._dataset = sample.dataset(runner.device)
        self._teacher_recipe = teacher_recipe(sample.analysis)
        self._student_recipe = student_recipe(self._dataset)
        self._teacher: Trainee | None = None
        self._student: Trainee | None = None

        folder /= f"scratch-{self._dataset.checksum:08x}"  # other images start afresh
        migrate_stages(folder, sample.is_8_bit and sample.rgb)
        self._stages = Stages(runner, clock, folder)
        runner.data["noisy"] = self._dataset.summary() | {"images": sample.images_read}

    def train(self) -> None:
        teacher = self._train_teacher("teacher", "studying the noise")
        if self._copies_noise(teacher):
            wider = self._teacher_recipe.shift + _SHIFT_INCREASE
            self._teacher_recipe = replace(self._teacher_recipe, shift=wider, target_shifts=target_shifts(wider))
            teacher = self._train_teacher("second teacher", "studying the noise again, since it is coarser")
        blocks = self._estimate_blocks(predictor(teacher.network, self._teacher_recipe))

        # A student learns from synthetic noise over those estimates. It has no blind spot, so it keeps detail.
        student = self._runner.trainee(None, self._student_recipe, CHANNELS)
        self._student = student
        self._train_student("synthetic-noise student", student, blocks, 1, _SYNTHETIC_NOISE_TIME)

        # It goes on toward the mean of its own estimates and the teacher's.
        predict = predictor(student.network, self._student_recipe)
        for index, block in enumerate(blocks):
            blocks[index] = replace(block, targets=torch.cat([block.targets, self._estimate(index, predict).targets]))
        self._train_student("student", student, blocks, _SYNTHETIC_SHARE, _STUDENT_TIME)

    def best_model(self) -> Model:
        images = self._sample.images_read
        if self._student:
            return Outcome("untested", images).recorded_in(self._runner.model(self._student, self._student_recipe))
        if self._teacher:
            return Outcome("untested", images).recorded_in(self._runner.model(self._teacher, self._teacher_recipe))
        return Outcome("no clear gain", images, was_cut_short=True).recorded_in(load_model("default"))

    def _train_teacher(self, name: str, activity: str) -> Trainee:
        recipe = self._teacher_recipe
        self._teacher = self._runner.trainee(None, recipe, CHANNELS)
        objective = teacher_objective(self._dataset, recipe, self._runner.device)
        self._stages.train(name, self._teacher, objective, recipe, _TEACHER_TIME * self._clock.seconds_left, activity)
        return self._teacher

    def _copies_noise(self, teacher: Trainee) -> bool:
        held_out = HeldOut(self._sample.examples, CameraNoise(self._sample), self._runner.seed)
        response = held_out.respond(denoiser(teacher.network, self._teacher_recipe))
        return held_out.noise_leakage(response) > _MOST_NOISE_LEAKAGE

    def _estimate_blocks(self, predict: Predictor) -> list[Crop]:
        """As many of the data set's blocks as time allows."""
        end = time.monotonic() + _TARGET_TIME * self._clock.seconds_left
        blocks = []
        for index in range(len(self._dataset.images)):
            blocks.append(self._estimate(index, predict))
            self._clock.announce("making first estimates of your images")
            if time.monotonic() > end:
                break
        return blocks

    def _estimate(self, index: int, predict: Predictor) -> Crop:
        (block,) = estimate(self._dataset.images[index].whole(BORDER)[None], [predict])
        return block.map(Tensor.half)

    def _train_student(
        self, name: str, student: Trainee, blocks: list[Crop], synthetic_share: float, time_share: float
    ) -> None:
        recipe = replace(self._student_recipe, renoised=synthetic_share)
        with_targets = [make_targets(block, recipe).map(Tensor.half) for block in blocks]
        source = TargetBlocks(with_targets.__getitem__, lambda step: len(with_targets))
        mix = source.mix(recipe, recipe.batch, self._sample.noise, self._runner.seed)
        objective = student_objective(mix, recipe, self._runner.device)
        activity = "practising on noise like yours" if synthetic_share == 1 else "learning from your images"
        self._stages.train(name, student, objective, recipe, time_share * self._clock.seconds_left, activity)
