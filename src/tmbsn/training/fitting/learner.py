"""The steps of a fit, from a teacher to the student that is saved. docs/fitting.md explains them."""

import time
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from tmbsn.models import Model, load_model
from tmbsn.models.model import BORDER
from tmbsn.models.networks import Network, build_network, on_device, to_model, to_network
from tmbsn.noise.correlation import target_shifts
from tmbsn.training.fitting.material import Material
from tmbsn.training.fitting.referee import DOUBT, Opinion, Referee
from tmbsn.training.fitting.stages import Clock, Stages
from tmbsn.training.objectives import student_objective, teacher_objective
from tmbsn.training.recipe import NAMED_RECIPES, Recipe
from tmbsn.training.simulated import renoised_crops
from tmbsn.training.targets import INSIDE_BORDER, Predictor, TargetBlocks, predictor

# Each step's share of the time that is left when it starts.
_TEACHER, _TEACHER_FROM_SCRATCH, _TARGETS, _APPRENTICE, _STUDENT = 0.27, 0.46, 0.18, 0.55, 0.9
_MOST_COPIED = 0.4
_LEAST_WEIGHT = 0.3

KEPT_BUNDLED = "so this is the bundled default model, unchanged."


class Learner:
    """`learn` does the work. `best` gives a model at any point, also after an interruption."""

    def __init__(self, material: Material, stages: Stages, clock: Clock, device: torch.device, afresh: bool) -> None:
        self._material, self._stages, self._clock, self._device, self._afresh = material, stages, clock, device, afresh
        self._referee = Referee(material)
        self._bundled = load_model("default")
        analysis, recipes, largest_crop = material.analysis, NAMED_RECIPES["cpu"], material.smallest_side // 16 * 16
        self._teaching = replace(recipes["teacher"], loss=analysis.loss, shift=analysis.shift)
        self._teaching = replace(self._teaching, target_shifts=analysis.target_shifts)
        self._studying = replace(recipes["student"], crop=min(recipes["student"].crop, largest_crop))
        if not afresh:
            self._teaching = replace(self._teaching, batch=4, rate=1e-3, warmup_steps=5)
            self._studying = replace(self._studying, batch=8, rate=1e-3, warmup_steps=10)
        self._teacher: Network | None = None
        self._student: Network | None = None
        self.notes: list[str] = []

    def learn(self) -> None:
        # A teacher learns the noise. One that copies it gets a second try, with a wider blind spot.
        teacher = self._train_teacher("teacher", _TEACHER_FROM_SCRATCH if self._afresh else _TEACHER)
        at_own_shift = predictor(teacher, replace(self._teaching, target_shifts=[self._teaching.shift]))
        if self._referee.hear(at_own_shift).copies.max() > _MOST_COPIED:
            wider = self._teaching.shift + 3
            self.notes.append(f"the teacher copied noise at shift {self._teaching.shift}, so it was trained at {wider}")
            self._teaching = replace(self._teaching, shift=wider, target_shifts=target_shifts(wider))
            teacher = self._train_teacher("second teacher", _TEACHER)

        # It and the bundled model estimate as many blocks as time allows.
        advisers = [predictor(teacher, self._teaching)]
        if not self._afresh:
            advisers.insert(0, predictor(self._network(self._bundled), self._studying))
        blocks = self._estimate(advisers)

        # An apprentice learns from imitated noise over those estimates. It has no blind spot, so it keeps detail.
        student = self._student = self._first("default", self._studying)
        opinions = [] if self._afresh else [self._referee.hear(adviser) for adviser in advisers]
        self._train_student("apprentice", student, blocks, self._blend(opinions, 1), 1, _APPRENTICE)

        # It becomes an adviser too, and goes on as the student of them all.
        apprentice = predictor(student, self._studying)
        blocks = [torch.cat([block, apprentice(self._bordered(at))[0].half()]) for at, block in enumerate(blocks)]
        opinions += [] if self._afresh else [self._referee.hear(apprentice)]
        self._train_student("student", student, blocks, self._blend(opinions, 2), 1 / 4, _STUDENT)

    def best(self) -> Model:
        """The best model so far. Its description says what it is."""
        history, source = self._stages.history, f"{self._material.analysis.images_read} noisy image(s)"
        if self._afresh and (network := self._student or self._teacher):
            recipe = self._studying if self._student else self._teaching
            shifts = [] if self._student else recipe.target_shifts
            text = f"Fitted from scratch on {source}."
            return to_model(network, 3, recipe.options, shifts=shifts, description=text, training=history)
        if self._student is None:
            return kept_bundled("No student has been trained")

        # Tuned weights are near the bundled ones, so a mix of weights acts as that mix of results.
        bundled = self._bundled
        old, new = (
            self._referee.hear(predictor(each, self._studying, views=[0]))
            for each in (self._network(bundled), self._student)
        )
        weight = float(self._referee.weights(old, [new], DOUBT)[0])
        if weight < _LEAST_WEIGHT:
            return kept_bundled("Fitting brought no clear gain on these images")
        text = (
            f"Fitted on {source}, and {weight:.0%} of the way from the bundled model: it is better on held-out parts."
        )
        history = [*bundled.card.training, *history]
        fitted = to_model(self._student, 3, bundled.card.options, bundled.graph, description=text, training=history)
        mixed = {name: first + weight * (fitted.weights[name] - first) for name, first in bundled.weights.items()}
        return replace(fitted, weights=mixed)

    def _train_teacher(self, name: str, share: float) -> Network:
        teacher = self._teacher = self._first("default-teacher", self._teaching)
        objective = teacher_objective(self._material.pictures, self._teaching, self._device)
        self._stages.train(name, teacher, objective, self._teaching, share)
        return teacher

    def _estimate(self, advisers: list[Predictor]) -> list[Tensor]:
        """For each block, its noisy pixels and then each adviser's estimate."""
        end, blocks = time.monotonic() + _TARGETS * self._clock.left, []
        for index in range(len(self._material.pictures.items)):
            bordered = self._bordered(index)
            blocks.append(torch.cat([bordered[INSIDE_BORDER], *(advise(bordered)[0] for advise in advisers)]).half())
            self._clock.announce("making targets")
            if time.monotonic() > end:
                break
        return blocks

    def _blend(self, opinions: list[Opinion], learned: int) -> np.ndarray:
        """Each adviser's weight. From scratch they count alike; else the `learned` ones must earn their place."""
        if self._afresh:
            return np.full(learned, 1 / learned)
        weights = self._referee.weights(opinions[0], opinions[1:])
        return np.array([1 - weights.sum(), *weights])

    def _train_student(
        self, name: str, student: Network, blocks: list[Tensor], weights: np.ndarray, renoised: float, share: float
    ) -> None:
        blend = torch.tensor(weights, dtype=torch.float32, device=self._device).view(-1, 1, 1, 1)
        pairs = [torch.stack([block[0], (blend * block[1:]).sum(0).half()]) for block in blocks]
        targets, recipe = (
            TargetBlocks(pairs.__getitem__, lambda step: len(pairs)),
            replace(self._studying, renoised=renoised),
        )
        count = round(recipe.batch * renoised)
        sources = [
            (targets.crops(recipe.crop), recipe.batch - count),
            (renoised_crops(targets, self._material.renoise, recipe.crop, count, 0), count),
        ]
        self._stages.train(name, student, student_objective(sources, recipe, self._device), recipe, share)

    def _bordered(self, index: int) -> Tensor:
        picture = self._material.pictures.items[index]
        return picture.cut(0, 0, picture.shape[0], picture.shape[1], BORDER)[None]

    def _first(self, bundled: str, recipe: Recipe) -> Network:
        if self._afresh:
            return on_device(build_network(recipe.architecture, 3, recipe.options), self._device)
        return self._network(load_model(bundled))

    def _network(self, model: Model) -> Network:
        return on_device(to_network(model), self._device)


def kept_bundled(reason: str) -> Model:
    bundled = load_model("default")
    return replace(bundled, card=replace(bundled.card, description=f"{reason}, {KEPT_BUNDLED}"))
