"""A fit that tunes the bundled models, in rounds. docs/fitting-design.md explains them."""

import zlib
from dataclasses import dataclass, replace
from pathlib import Path

from tmbsn.fitting.brightness import keeping_brightness
from tmbsn.fitting.clock import Clock
from tmbsn.fitting.denoisers import denoiser, model_denoiser
from tmbsn.fitting.gain import Gain, Judge
from tmbsn.fitting.held_out import HeldOut, split
from tmbsn.fitting.interface import CHANNELS, Camera, Sample
from tmbsn.fitting.outcome import Outcome
from tmbsn.fitting.stages import Stages, student_recipe, teacher_recipe, within
from tmbsn.fitting.targets import Estimator, estimated_crops, tuning_mix
from tmbsn.models import Model
from tmbsn.models.networks import Network
from tmbsn.training.dataset import Dataset, TrainingImage
from tmbsn.training.objectives import student_objective, teacher_objective
from tmbsn.training.runner import StageRunner, Trainee

# Shares of the time that is left when a stage starts.
_TEACHER_TIME = 0.1
_ROUND_TIMES = (0.1, 0.3, 1)
_SYNTHETIC_SHARE_BESIDE_REPEATS = 1 / 4
_CANDIDATES = 2  # of a round
_JUDGING_TIME = 0.03  # of the whole fit, for each denoiser that is judged
_SHORTEST_STAGE = 8  # seconds
_LEAST_PROGRESS = 0.03  # dB, for a round to be worth another
_LEAST_GAIN = 0.05  # dB
_MOST_LOSS = 0.03  # dB, in the worst case that is allowed for
_LEAST_WEIGHT = 0.1  # an estimator with less is not worth its time
# Trained weights need smaller steps and hardly any warm-up, and small batches make more steps in a short time.
_TEACHER_SETTINGS = {"batch": 4, "rate": 1e-3, "warmup_steps": 5}
_STUDENT_SETTINGS = {"batch": 8, "crop": 80, "rate": 1.5e-3, "warmup_steps": 10}


@dataclass(frozen=True)
class _Candidate:
    model: Model
    gain: Gain


class Tuning:
    """`train` does the work. `best_model` gives a model at any point, also after an interruption."""

    def __init__(self, sample: Sample, camera: Camera, runner: StageRunner, clock: Clock, folder: Path) -> None:
        self._sample = sample
        self._runner = runner
        self._clock = clock
        self._bundled = runner.load_parent(sample.bundled)
        self._camera = camera
        self._held_out = HeldOut(sample.examples, self._camera, runner.seed)
        parts = (example.block.pixels[split(example)[0]] for example in sample.examples)
        self._dataset = Dataset(TrainingImage.of(part, runner.device).as_rgb() for part in parts)
        runner.data["noisy"] = self._dataset.summary() | {"images": sample.images_read}
        # Other images, references or bundled weights start afresh.
        repeats = zlib.crc32(b"".join(each.repeat.pixels[0].tobytes() for each in sample.examples if each.repeat))
        name = f"tuned-{self._dataset.checksum:08x}-{repeats:08x}-{self._bundled.checksum:08x}"
        self._stages = Stages(runner, clock, folder / name)
        self._recipe = within(self._dataset, student_recipe(self._dataset).updated(**_STUDENT_SETTINGS))
        self._recipe = replace(self._recipe, architecture=self._bundled.card.architecture)

        self._judging_seconds = _JUDGING_TIME * clock.seconds_left
        self._baseline = Estimator(model_denoiser(self._bundled, runner.device))
        response = self._held_out.respond(self._baseline.denoise, self._judging_seconds)
        self._strip_count = len(response)
        self._judge = Judge(self._held_out.strips, response, self._camera.doubt)
        self._estimators = {self._baseline: response}
        self._best: _Candidate | None = None
        self._unjudged: Trainee | None = None
        self._has_stopped_gaining = False

    def train(self) -> None:
        self._clock.announce("learning your camera's noise")
        if self._camera.floor is not None:
            self._consider(self._with_floor(self._bundled))
        if self._camera.is_unfamiliar and not self._judge.is_measured:
            self._train_teacher(_TEACHER_TIME * self._clock.seconds_left)
        student = self._runner.trainee(self._bundled, self._recipe, CHANNELS)
        _freeze_widest_layers(student.network)
        highest = 0.0
        for number, share in enumerate(_ROUND_TIMES, 1):
            left = self._clock.seconds_left - _CANDIDATES * self._judging_seconds
            seconds = max(share * left, _SHORTEST_STAGE)
            is_last = left - seconds < _SHORTEST_STAGE
            self._train_student(f"student {number}", student, left if is_last else seconds)
            self._clock.announce("checking the result on parts that it has not seen")
            reached = self._judge_student()
            is_promising = self._best is None and reached >= _LEAST_GAIN  # it may yet come to keep brightness
            is_too_short_to_tell = is_last and number == 1
            has_gained = reached >= highest + _LEAST_PROGRESS
            self._has_stopped_gaining = not (has_gained or is_promising or is_too_short_to_tell)
            if is_last or self._has_stopped_gaining:
                return
            highest = max(highest, reached)

    def best_model(self) -> Model:
        if self._unjudged:
            self._judge_student()
        best = self._best
        outcome = Outcome(
            "gain" if best else "no clear gain",
            self._sample.images_read,
            best.gain if best else None,
            was_cut_short=not self._has_stopped_gaining,
            has_repeats=self._judge.is_measured,
        )
        return outcome.recorded_in(best.model if best else self._bundled)

    def _train_teacher(self, seconds: float) -> None:
        analysis = self._sample.analysis
        if analysis is None or seconds < _SHORTEST_STAGE:
            return
        start = self._runner.load_parent("default-teacher")
        recipe = teacher_recipe(analysis).updated(**_TEACHER_SETTINGS)
        recipe = within(self._dataset, replace(recipe, architecture=start.card.architecture))
        teacher = self._runner.trainee(start, recipe, CHANNELS)
        objective = teacher_objective(self._dataset, recipe, self._runner.device)
        self._stages.train("teacher", teacher, objective, recipe, seconds, "studying the noise")
        denoise = denoiser(teacher.network, recipe)
        self._estimators[Estimator(denoise)] = self._held_out.respond(denoise, 2 * self._judging_seconds)

    def _train_student(self, name: str, student: Trainee, seconds: float) -> None:
        weights = self._judge.weights(list(self._estimators.values()))
        weights[weights < _LEAST_WEIGHT] = 0
        shares = zip(self._estimators, (weights / weights.sum()).tolist(), strict=True)
        weighted = [(estimator, share) for estimator, share in shares if share]
        synthetic_share = _SYNTHETIC_SHARE_BESIDE_REPEATS if self._judge.is_measured else 1
        recipe = replace(self._recipe, renoised=synthetic_share)
        mix = tuning_mix(self._sample.examples, self._camera, weighted, recipe)
        objective = student_objective(mix, recipe, self._runner.device, views=1)
        if self._sample.examples[0].block.pixels.shape[2] > 1:  # denoising itself keeps the flux of one channel
            real = estimated_crops(self._sample.examples, self._camera, self._baseline, recipe.crop)
            objective = keeping_brightness(objective, real, self._runner.device)
        self._unjudged = student
        self._stages.train(name, student, objective, recipe, seconds, "learning from your images")

    def _judge_student(self) -> float:
        """Consider the student, and its mix with the bundled weights. Gives the higher gain."""
        assert self._unjudged
        fitted = self._with_floor(self._runner.model(self._unjudged, self._recipe))
        self._unjudged = None
        gains = [self._consider(fitted)]
        # On unfamiliar noise the bundled weights have nothing to add, and are only a fallback.
        if not (self._camera.is_unfamiliar and self._best and self._best.model is fitted):
            gains.append(self._consider(_halfway(self._bundled, fitted), is_estimator=False))
        return max(gain.cautious for gain in gains)

    def _consider(self, model: Model, is_estimator: bool = True) -> Gain:
        denoise = model_denoiser(model, self._runner.device)
        response = self._held_out.respond(denoise, count=self._strip_count)
        if is_estimator:
            self._estimators[Estimator(denoise)] = response
        gain = self._judge.gain(response)
        is_clear = gain.least > -_MOST_LOSS and gain.cautious >= _LEAST_GAIN and self._judge.keeps_brightness(response)
        if is_clear and (self._best is None or gain.cautious > self._best.gain.cautious):
            self._best = _Candidate(model, gain)
        return gain

    def _with_floor(self, model: Model) -> Model:
        floor = self._camera.floor
        return model if floor is None else replace(model, card=replace(model.card, noise_floor=floor.tolist()))


def _halfway(bundled: Model, fitted: Model) -> Model:
    """Two networks err in different places, so a mix of their weights is often better than either."""
    weights = {name: (start + fitted.weights[name]) / 2 for name, start in bundled.weights.items()}
    return replace(fitted, weights=weights)


def _freeze_widest_layers(network: Network) -> None:
    """They hold most of the weights and see the coarsest scales. Tuning them is slow, and gains nothing."""
    widest = max(len(weight) for weight in network.parameters())
    for weight in network.parameters():
        weight.requires_grad_(len(weight) < widest)
