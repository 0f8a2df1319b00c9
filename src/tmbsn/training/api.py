"""Training a teacher or a student, from images to a model file."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
import torch

from tmbsn.errors import TmbsnError
from tmbsn.images.find import StrPath
from tmbsn.images.sampling import Source
from tmbsn.models import Model, ModelSource
from tmbsn.models.card import Role
from tmbsn.models.networks import takes_mosaic, takes_profile
from tmbsn.nn.devices import recycled_memory
from tmbsn.synthesis import any_noise, sensor_noise
from tmbsn.training import reading, workers
from tmbsn.training.checkpoint import read_checkpoint
from tmbsn.training.crops import BatchMix
from tmbsn.training.dataset import Dataset
from tmbsn.training.files import beside, check_output
from tmbsn.training.int8 import int8_copy, with_int8
from tmbsn.training.mosaics import mosaic_crops
from tmbsn.training.objectives import Objective, imitation_objective, student_objective, teacher_objective
from tmbsn.training.options import RunOptions
from tmbsn.training.predictors import predictor, stored
from tmbsn.training.reading import Inputs
from tmbsn.training.recipe import Recipe, load_recipe
from tmbsn.training.runner import Stage, StageRunner, Trainee
from tmbsn.training.simulators import simulated_ahead
from tmbsn.training.synthetic import synthetic_crops
from tmbsn.training.targets import cached_blocks, fresh_crops
from tmbsn.training.views import VIEWS

_DEFAULTS = RunOptions()


def train_teacher(
    noisy: Inputs, output: StrPath, recipe: Recipe | str | Path = "cpu", options: RunOptions = _DEFAULTS
) -> Model:
    """Train a blind-spot teacher on noisy images and save it as `output`. The same call resumes a stopped run.

    `noisy` is a file, a folder, an HxW, HxWxC or ...xHxWxC array, or a list of them.
    """
    noisy = reading.listed(noisy)
    sources = reading.noisy_sources(noisy)
    with _open_run("teacher", Path(output), recipe, options, sources) as run:
        dataset = run.read("noisy", noisy, sources, run.runner.device)
        if run.recipe.loss == "auto":
            run.recipe = replace(run.recipe, loss=reading.recommended_loss(sources, dataset))
        return run.train_teacher(dataset)


def train_student(
    noisy: Inputs,
    teachers: ModelSource | Sequence[ModelSource],
    output: StrPath,
    recipe: Recipe | str | Path = "cpu",
    options: RunOptions = _DEFAULTS,
    clean: Inputs = (),
) -> Model:
    """Distil one or more teachers on noisy images, and save the student as `output`. The same call resumes a run.

    With `clean` photos, the recipe's `simulated` share of each batch is simulated camera noise over those. With no
    noisy images and no teachers, all of it is. `noisy` and `clean` take paths and arrays, as `train_teacher` does.
    """
    noisy = reading.listed(noisy)
    clean = reading.listed(clean)
    teachers = [teachers] if isinstance(teachers, str | PathLike | Model) else teachers
    if bool(noisy) != bool(teachers) or not (noisy or clean):
        raise TmbsnError("a student learns from noisy images with a teacher, from clean photos, or from both")
    noisy_sources = reading.noisy_sources(noisy) if noisy else []
    clean_sources = reading.clean_sources(clean) if clean else []

    with _open_run("student", Path(output), recipe, options, [*noisy_sources, *clean_sources, *teachers]) as run:
        recipe = run.recipe
        from_clean = _clean_crops(recipe, has_noisy=bool(noisy), has_clean=bool(clean))
        from_noisy = recipe.batch - from_clean
        is_simulated = bool(from_clean or round(from_noisy * recipe.renoised))
        if is_simulated and recipe.loss != "psnr":
            raise TmbsnError("simulated noise needs the psnr loss")
        if takes_mosaic(recipe.architecture):
            if noisy:
                raise TmbsnError(f"a {recipe.architecture} learns from clean photos alone, with no teacher")
            photos = run.read("clean", clean, clean_sources, torch.device("cpu"), rgb=True)
            source = partial(mosaic_crops, photos, recipe.crop, recipe.batch)
            mosaics = simulated_ahead(source, recipe.simulators, options.seed)
            # A flip or turn would change the order of a mosaic's colours.
            return run.train_student([(mosaics, recipe.batch)], 3, views=1)

        mix: BatchMix = []
        channels = 3
        if noisy:
            models = [run.load_parent(f"teacher {number}", teacher) for number, teacher in enumerate(teachers, 1)]
            dataset = run.read("noisy", noisy, noisy_sources, run.runner.device, rgb=is_simulated)
            channels = dataset.channels
            mix += _distillation(run, dataset, models, from_noisy)
        if clean:
            photos = run.read("clean", clean, clean_sources, torch.device("cpu"), rgb=True)  # where noise is simulated
            crops = synthetic_crops(
                any_noise, lambda side, step, rng: photos.square(side, rng), recipe, from_clean, options.seed
            )
            mix.append((crops, from_clean))
        return run.train_student(mix, channels)


def _needs(architecture: str) -> tuple[bool, bool]:
    """What decides the kind of crops that a network learns from."""
    return takes_profile(architecture), takes_mosaic(architecture)


def _clean_crops(recipe: Recipe, has_noisy: bool, has_clean: bool) -> int:
    """How many crops of a batch come from the clean photos."""
    if not has_clean:
        return 0
    return round(recipe.batch * recipe.simulated) if has_noisy else recipe.batch


def _distillation(run: "_Run", dataset: Dataset, teachers: list[Model], count: int) -> BatchMix:
    """`count` crops of a batch, with targets from the `teachers`."""
    recipe = run.recipe
    predictors = [predictor(run.runner.place(teacher, dataset.channels), recipe) for teacher in teachers]
    if not recipe.cached_blocks:
        return [(fresh_crops(dataset, predictors, recipe, run.runner.device), count)]
    predictors = [
        stored(predict, (teacher.checksum, recipe.target_shifts, recipe.loss, recipe.precision), run.options.cache)
        for predict, teacher in zip(predictors, teachers, strict=True)
    ]
    blocks = cached_blocks(dataset, predictors, recipe, run.options.seed)
    return blocks.mix(recipe, count, sensor_noise, run.options.seed)


@contextmanager
def _open_run(
    role: Role, output: Path, recipe: Recipe | str | Path, options: RunOptions, inputs: Sequence[object]
) -> Iterator["_Run"]:
    settings = recipe if isinstance(recipe, Recipe) else load_recipe(recipe, role)
    may_replace = options.overwrite or beside(output, "checkpoint").exists()
    check_output(output, [*inputs, recipe, options.start_from, *(options.validation or ())], may_replace)
    runner = StageRunner(options)
    with workers.joined(runner.device):
        yield _Run(role, output, settings, options, runner)


class _Run:
    """The one stage of `tmbsn train`. It gathers checksums of its inputs, so that only the same ones resume it."""

    def __init__(self, role: Role, output: Path, recipe: Recipe, options: RunOptions, runner: StageRunner) -> None:
        self.runner = runner
        self.options = options
        self._role = role
        self._output = output
        self._checksums: dict[str, int] = {}
        self._saved = read_checkpoint(beside(output, "checkpoint"))
        self.recipe = recipe.resuming(self._saved.settings) if self._saved else recipe
        self._start = self.load_parent("starting model", options.start_from) if options.start_from else None
        if self._start and _needs(self._start.card.architecture) != _needs(self.recipe.architecture):
            self.recipe = replace(self.recipe, architecture=self._start.card.architecture)

    def load_parent(self, part: str, source: ModelSource) -> Model:
        model = self.runner.load_parent(source)
        self._checksums[part] = model.checksum
        return model

    def read(
        self,
        kind: str,
        inputs: list[Source],
        sources: list[Path | np.ndarray],
        device: torch.device,
        rgb: bool = False,
    ) -> Dataset:
        """The `noisy` or the `clean` images: the `sources` that the user's `inputs` stand for."""
        cache = self.options.cache or beside(self._output, "cache")
        dataset = reading.read_dataset(sources, self.recipe.crop, device, cache)
        if rgb and dataset.channels != 3:
            raise TmbsnError(f"{reading.source_name(sources[0], 0)}: simulated camera noise needs RGB images")
        self.runner.data[kind] = {"from": reading.origins(inputs)} | dataset.summary()
        self._checksums[f"{kind} images"] = dataset.checksum

        is_read_as_in_format_1 = dataset.is_8_bit and len(dataset.images) == len(sources)
        if self._saved and self._saved.format == 1 and not is_read_as_in_format_1:
            self._saved.settings["inputs"][f"{kind} images"] = dataset.checksum  # the old one cannot be checked
        return dataset

    def train_teacher(self, dataset: Dataset) -> Model:
        objective = teacher_objective(dataset, self.recipe, self.runner.device)
        trainee = self._trainee(dataset.channels)
        self._train(trainee, objective)
        return self._save(self._model(trainee))

    def train_student(self, mix: BatchMix, channels: int, views: int = VIEWS) -> Model:
        objective = student_objective(mix, self.recipe, self.runner.device, views)
        trainee = self._trainee(channels)
        if not self.recipe.int8:
            self._train(trainee, objective)
            return self._save(self._model(trainee))
        if self._start is None:
            raise TmbsnError("int8 needs a trained student to start from")
        imitation = imitation_objective(mix, trainee.network, self.runner.device, views)
        copy = int8_copy(trainee, imitation, self.recipe.batch)
        self._train(copy, imitation)
        return self._save(with_int8(self._model(trainee, self._start.card.description), copy))

    def _trainee(self, channels: int) -> Trainee:
        trainee = self.runner.trainee(self._start, self.recipe, channels)
        if trainee.role != self._role:
            raise TmbsnError(f"a {type(trainee.network).__name__} cannot be trained as a {self._role}")
        return trainee

    def _train(self, trainee: Trainee, objective: Objective) -> None:
        checkpoint = beside(self._output, "checkpoint")
        log = beside(self._output, "log.csv")
        stage = Stage(trainee, objective, self.recipe, checkpoint, log, self._saved, self._checksums)
        with recycled_memory():
            self.runner.train(stage, self.options.report)

    def _model(self, trainee: Trainee, description: str = "") -> Model:
        return self.runner.model(trainee, self.recipe, self.options.description or description)

    def _save(self, model: Model) -> Model:
        if workers.is_leader():
            model.save(self._output)
            beside(self._output, "checkpoint").unlink()
            reading.clear_cache(beside(self._output, "cache"))
        return model
