"""Tiny runs whose files, as commit 9761b4d wrote them, are kept in `data`.

`PYTHONPATH=SOURCE_OF_THAT_COMMIT/src python tests/released/released_runs.py` makes them again. Never do that with newer
code: the files stand for what users already have.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import tifffile
from PIL import Image

import tmbsn
from tmbsn.training import RunOptions, load_recipe, loop, train_student, train_teacher
from tmbsn.training.recipe import NAMED_RECIPES, Recipe

DATA = Path(__file__).parent / "data"
STEPS, STOPPED_AT = 12, 6
# Float32, because mixed precision differs from one CPU to the next.
_SMALL = {"batch": 2, "crop": 32, "precision": "float32", "rate": 0.02, "warmup_steps": 0, "steps": STEPS}
TEACHER = _SMALL | {"options": {"widths": [4], "head": [8]}}
STUDENT = _SMALL | {"options": {"widths": [6], "blocks": [1]}}


def noisy_pixels(side, seed):
    """8-bit RGB with white noise. The legacy generator's numbers are the same in every NumPy."""
    y, x = np.mgrid[:side, :side] * 100 // side
    clean = np.dstack([60 + x, 60 + y, 180 - x])
    return (clean + np.random.RandomState(seed).randint(-25, 26, clean.shape)).astype(np.uint8)


def write_inputs(folder):
    (folder / "noisy").mkdir()
    for seed in range(2):
        Image.fromarray(noisy_pixels(96, seed)).save(folder / f"noisy/{seed}.png")
    pages = np.moveaxis(noisy_pixels(96, 2), -1, 0).astype(np.uint16) * 16
    tifffile.imwrite(folder / "stack.tif", pages, photometric="minisblack")


def picture(model):
    return tmbsn.denoise(noisy_pixels(24, 9) / np.float32(255), model=model)


def _teacher(base, source, **settings):
    def run(folder, output, report):
        recipe = load_recipe(base, "teacher").updated(**TEACHER | settings)
        return train_teacher(folder / source, output, recipe, RunOptions(report=report))

    return run


def _student(folder, output, report):
    recipe = load_recipe("cpu", "student").updated(**STUDENT)
    return train_student(folder / "noisy", DATA / "teacher.tmbsn", output, recipe, RunOptions(report=report))


RUNS = {
    "teacher": _teacher("cpu", "noisy"),  # the recipe's own loss, which was linear-light for any images
    "paper-teacher": _teacher("paper", "noisy", architecture="CompactTeacher"),
    "stack-teacher": _teacher("cpu", "stack.tif", loss="l2"),
    "student": _student,
}


def fit(output, on_progress, pixels=None):
    """A fit from scratch whose stages count steps, so that no result depends on the machine's speed."""
    recipes = {
        "teacher": load_recipe("cpu", "teacher").updated(**TEACHER, optimiser="adam"),
        "student": load_recipe("cpu", "student").updated(**STUDENT, optimiser="adam"),
    }
    with (
        patch.dict(NAMED_RECIPES["cpu"], recipes),
        patch.object(Recipe, "progress", lambda self, step, seconds: step / STEPS),
    ):
        pixels = noisy_pixels(272, 3) if pixels is None else pixels
        return tmbsn.fit(pixels, 60, output=output, from_scratch=True, on_progress=on_progress)


def _stop_run(status):
    if status.step > STOPPED_AT:
        raise KeyboardInterrupt


def _make(folder):
    write_inputs(folder)
    loop.CHECKPOINT_SECONDS = 0
    pictures = {}
    for name, run in RUNS.items():
        output = folder / f"{name}.tmbsn"
        with suppress(KeyboardInterrupt):
            run(folder, output, _stop_run)
        shutil.copy(f"{output}.checkpoint", DATA)
        pictures[name] = picture(run(folder, output, lambda status: None))
        if name in ("teacher", "student"):
            shutil.copy(output, DATA)

    activities = []

    def stop_fit(spent, activity):
        activities.append(activity)
        if activities.count("training the student") > STOPPED_AT:
            raise KeyboardInterrupt

    output = folder / "fitted.tmbsn"
    with suppress(KeyboardInterrupt):
        fit(output, stop_fit)
    shutil.copytree(f"{output}.fitting", DATA / "fitted.tmbsn.fitting", dirs_exist_ok=True)
    pictures["fitted"] = picture(fit(output, lambda spent, activity: None))
    shutil.copy(output, DATA)
    np.savez_compressed(DATA / "pictures.npz", **pictures)


if __name__ == "__main__":
    with TemporaryDirectory() as scratch:
        _make(Path(scratch))
