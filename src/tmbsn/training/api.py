"""Training a teacher or a student, from image files to a model file."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from tmbsn.errors import TmbsnError
from tmbsn.images.find import StrPath
from tmbsn.models import Model, ModelSource
from tmbsn.synthesis import with_sensor_noise
from tmbsn.training.objectives import Crops, student_objective, teacher_objective
from tmbsn.training.pictures import Pictures
from tmbsn.training.recipe import Recipe
from tmbsn.training.run import Paths, Run, RunOptions
from tmbsn.training.simulated import photo_crops, renoised_crops
from tmbsn.training.targets import cached_blocks, fresh_crops, predictor, remembered

_DEFAULTS = RunOptions()


def train_teacher(
    noisy: Paths, output: StrPath, recipe: Recipe | str | Path = "cpu", options: RunOptions = _DEFAULTS
) -> Model:
    """Train a blind-spot teacher on noisy images and save it as `output`. The same call resumes a stopped run."""
    run = Run("teacher", Path(output), recipe, options)
    pictures = run.read("noisy", noisy)
    return run.train(teacher_objective(pictures, run.recipe, run.device), pictures.channels)


def train_student(
    noisy: Paths,
    teachers: ModelSource | Sequence[ModelSource],
    output: StrPath,
    recipe: Recipe | str | Path = "cpu",
    options: RunOptions = _DEFAULTS,
    clean: Paths = (),
) -> Model:
    """Distil one or more teachers on noisy images, and save the student as `output`. The same call resumes a run.

    With `clean` photos, the recipe's `simulated` share of each batch is simulated camera noise over those. With no
    noisy images and no teachers, all of it is.
    """
    run = Run("student", Path(output), recipe, options)
    recipe = run.recipe
    teachers = [teachers] if isinstance(teachers, str | PathLike | Model) else teachers
    if bool(noisy) != bool(teachers) or not (noisy or clean):
        raise TmbsnError("a student learns from noisy images with a teacher, from clean photos, or from both")
    simulated = 0 if not clean else round(recipe.batch * recipe.simulated) if noisy else recipe.batch
    renoised = round((recipe.batch - simulated) * recipe.renoised)
    if (simulated or renoised) and recipe.loss != "psnr":
        raise TmbsnError("simulated noise needs the psnr loss")

    sources: list[tuple[Crops, int]] = []
    channels = 3
    if noisy:
        models = [run.learn_from(f"teacher {number}", teacher) for number, teacher in enumerate(teachers, 1)]
        pictures = run.read("noisy", noisy, rgb=bool(simulated or renoised))
        channels = pictures.channels
        sources += _distilled(run, pictures, models, recipe.batch - simulated - renoised, renoised)
    if clean:
        photos = run.read("clean", clean, rgb=True)
        sources += [(photo_crops(photos, recipe.crop, simulated, options.seed), simulated)]
    return run.train(student_objective(sources, recipe, run.device), channels)


def _distilled(run: Run, pictures: Pictures, models: list[Model], real: int, renoised: int) -> list[tuple[Crops, int]]:
    recipe, seed = run.recipe, run.options.seed
    predictors = [predictor(run.place(model, pictures.channels), recipe) for model in models]
    if not recipe.cached_blocks:
        return [(fresh_crops(pictures, predictors, recipe, run.device), real)]
    predictors = [
        remembered(predict, (model.checksum, recipe.target_shifts, recipe.loss, recipe.precision), run.options.cache)
        for predict, model in zip(predictors, models, strict=True)
    ]
    blocks = cached_blocks(pictures, predictors, recipe, seed)
    return [
        (blocks.crops(recipe.crop), real),
        (renoised_crops(blocks, with_sensor_noise, recipe.crop, renoised, seed), renoised),
    ]
