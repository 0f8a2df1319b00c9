"""The steps of a fit, from a teacher to the student that is saved. docs/fitting.md explains them."""

import time
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from tmbsn.fitting.material import Material
from tmbsn.fitting.referee import Opinion, Referee
from tmbsn.fitting.stages import Clock, Stages
from tmbsn.fitting.verdict import best_safe_mix
from tmbsn.models import Model, load_model
from tmbsn.models.model import BORDER
from tmbsn.models.networks import Network, build_network, on_device, to_model, to_network
from tmbsn.noise.correlation import target_shifts
from tmbsn.training.objectives import student_objective, teacher_objective
from tmbsn.training.recipe import NAMED_RECIPES, Recipe
from tmbsn.training.simulated import renoised_crops
from tmbsn.training.targets import INSIDE_BORDER, Predictor, TargetBlocks, predictor

# Each step's share of the time that is left when it starts.
_TEACHER, _TEACHER_FROM_SCRATCH, _TARGETS, _APPRENTICE, _STUDENT = 0.15, 0.46, 0.18, 0.45, 0.94
_MOST_COPIED = 0.4
_LEAST_ADVICE = 0.1
# The share of a student's batch that is imitated noise, without and with proof that the imitation teaches well.
_RENOISED, _RENOISED_IF_PROVEN, _PROOF = 1 / 4, 7 / 8, 1 / 3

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
            self._studying = replace(self._studying, batch=8, rate=1.5e-3, warmup_steps=10)
        self._teacher: Network | None = None
        self._student: Network | None = None

    def learn(self) -> None:
        # A teacher learns the noise. One that copies it gets a second try, with a wider blind spot.
        teacher = self._train_teacher("teacher")
        if (opinion := self._referee.hear(teacher)).copies.max() > _MOST_COPIED:
            wider = self._teaching.shift + 3
            note = f"the teacher copied noise at shift {self._teaching.shift}, so it was trained at {wider}"
            self._stages.notes.append(note)
            self._teaching = replace(self._teaching, shift=wider, target_shifts=target_shifts(wider))
            teacher = self._train_teacher("second teacher")
            opinion = self._referee.hear(teacher)

        # It and the bundled model estimate as many blocks as time allows. The teacher is slow, so it must earn that.
        advisers, opinions = [teacher], [opinion]
        if not self._afresh:
            bundled = predictor(self._network(self._bundled), self._studying)
            advisers, opinions = [bundled, teacher], [self._referee.hear(bundled), opinion]
            if self._blend(opinions)[1] < _LEAST_ADVICE:
                advisers, opinions = advisers[:1], opinions[:1]
        blocks = self._estimate(advisers)

        # An apprentice learns from imitated noise over those estimates. It has no blind spot, so it keeps detail.
        student = self._student = self._first("default", self._studying)
        self._train_student("apprentice", student, blocks, self._blend(opinions), 1, _APPRENTICE)

        # It becomes an adviser too, and goes on as the student of them all.
        apprentice = predictor(student, self._studying)
        blocks = [torch.cat([block, apprentice(self._bordered(at))[0].half()]) for at, block in enumerate(blocks)]
        weights = self._blend([*opinions, self._referee.hear(apprentice)])
        renoised = _RENOISED_IF_PROVEN if weights[-1] > _PROOF and not self._afresh else _RENOISED
        self._train_student("student", student, blocks, weights, renoised, _STUDENT)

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

        bundled, history = self._bundled, [*self._bundled.card.training, *history]
        fitted = to_model(self._student, 3, bundled.card.options, bundled.graph, training=history)
        if (verdict := best_safe_mix(self._referee, bundled, fitted, self._adviser)) is None:
            return kept_bundled("Fitting brought no clear gain on these images")
        share, mixed = verdict
        kept = f", with {1 - share:.0%} of the bundled model mixed in" if share < 1 else ""
        text = f"Fitted on {source}{kept}. It is better than the bundled model on held-out parts."
        return replace(mixed, card=replace(mixed.card, description=text))

    def _train_teacher(self, name: str) -> Predictor:
        teacher = self._teacher = self._first("default-teacher", self._teaching)
        objective = teacher_objective(self._material.pictures, self._teaching, self._device)
        share = _TEACHER_FROM_SCRATCH if self._afresh else _TEACHER
        self._stages.train(name, teacher, objective, self._teaching, share)
        return predictor(teacher, self._teaching)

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

    def _blend(self, opinions: list[Opinion]) -> np.ndarray:
        """Each adviser's weight. From scratch they count alike; else all but the first must earn their place."""
        if self._afresh or len(opinions) == 1:
            return np.full(len(opinions), 1 / len(opinions))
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
        count, material = round(recipe.batch * renoised), self._material
        sources = [
            (targets.crops(recipe.crop), recipe.batch - count),
            (renoised_crops(targets, material.renoise, recipe.crop, count, 0, material.hidden_detail), count),
        ]
        self._stages.train(name, student, student_objective(sources, recipe, self._device), recipe, share)

    def _bordered(self, index: int) -> Tensor:
        picture = self._material.pictures.items[index]
        return picture.cut(0, 0, picture.shape[0], picture.shape[1], BORDER)[None]

    def _first(self, bundled: str, recipe: Recipe) -> Network:
        if self._afresh:
            return on_device(build_network(recipe.architecture, 3, recipe.options), self._device)
        return self._network(load_model(bundled))

    def _adviser(self, model: Model) -> Predictor:
        """A student as users run it, in one view."""
        return predictor(self._network(model), self._studying, views=[0])

    def _network(self, model: Model) -> Network:
        return on_device(to_network(model), self._device)


def kept_bundled(reason: str) -> Model:
    bundled = load_model("default")
    return replace(bundled, card=replace(bundled.card, description=f"{reason}, {KEPT_BUNDLED}"))
