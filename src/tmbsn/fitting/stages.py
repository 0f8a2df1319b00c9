"""A fit's stages of training, each of which can be resumed."""

from pathlib import Path

from tmbsn.fitting.clock import Clock
from tmbsn.noise import Analysis
from tmbsn.training.checkpoint import read_checkpoint
from tmbsn.training.dataset import Dataset
from tmbsn.training.objectives import Objective
from tmbsn.training.recipe import NAMED_RECIPES, Recipe
from tmbsn.training.runner import Stage, StageRunner, Trainee

_CROP_MULTIPLE = 16  # the students' alignment
_SHORTEST_SECONDS = 0.01  # a stage makes one step even when the time is up
# The folder's name vouches for the images. What is measured on them may come out otherwise when a fit is resumed.
_MEASURED_SETTINGS = ("loss", "shift", "target_shifts", "renoised")


def teacher_recipe(analysis: Analysis) -> Recipe:
    recipe = NAMED_RECIPES["cpu"]["teacher"]
    return recipe.updated(loss=analysis.loss, shift=analysis.shift, target_shifts=analysis.target_shifts)


def student_recipe(dataset: Dataset) -> Recipe:
    return within(dataset, NAMED_RECIPES["cpu"]["student"])


def within(dataset: Dataset, recipe: Recipe) -> Recipe:
    """The recipe with crops that fit every image."""
    return recipe.updated(crop=min(recipe.crop, dataset.smallest_side // _CROP_MULTIPLE * _CROP_MULTIPLE))


class Stages:
    """Each stage keeps `NAME.csv` in the `folder`, and `NAME.checkpoint`, which becomes `NAME.done` at its end."""

    def __init__(self, runner: StageRunner, clock: Clock, folder: Path) -> None:
        self._runner = runner
        self._clock = clock
        self._folder = folder

    def train(
        self, name: str, trainee: Trainee, objective: Objective, recipe: Recipe, seconds: float, activity: str
    ) -> None:
        """A stage that an earlier attempt finished is only loaded, and its time is counted as spent."""
        stem = self._folder / name
        checkpoint = stem.with_suffix(".checkpoint")
        done = stem.with_suffix(".done")

        finished = read_checkpoint(done)
        saved = finished or read_checkpoint(checkpoint)
        if saved:
            self._clock.deduct(saved.seconds)
        seconds = finished.seconds if finished else max(seconds, _SHORTEST_SECONDS)
        recipe = recipe.updated(minutes=seconds / 60)
        log = stem.with_suffix(".csv")
        stage = Stage(trainee, objective, recipe, checkpoint, log, saved, may_change=_MEASURED_SETTINGS)
        self._runner.train(stage, lambda status: self._clock.announce(activity))
        checkpoint.replace(done)
