"""Files that commit 9761b4d wrote must open, resume and give the same pictures."""

import shutil
from dataclasses import dataclass

import numpy as np
import pytest
import released_runs
from released_runs import DATA, RUNS, STEPS, STOPPED_AT, picture

import tmbsn
from tmbsn.training import Recipe, RunOptions, load_recipe, train_teacher

# A fortieth of an 8-bit level: room for another CPU's rounding. One step more or less changes far more.
TOLERANCE = 1e-4
RESUMED_STEPS = list(range(STOPPED_AT + 1, STEPS + 1))


@pytest.fixture(scope="module")
def expected():
    with np.load(DATA / "pictures.npz") as pictures:
        return dict(pictures)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """The inputs, and every stopped run. A student's graph has no weights, so the old one saves exporting it again."""
    released_runs.write_inputs(tmp_path)
    shutil.copytree(DATA, tmp_path, ignore=shutil.ignore_patterns("*.tmbsn"), dirs_exist_ok=True)
    graph = tmbsn.load_model(DATA / "student.tmbsn").graph
    monkeypatch.setattr("tmbsn.models.networks.export_graph", lambda *arguments: graph)
    return tmp_path


@pytest.mark.parametrize(("name", "stages"), [("teacher", 1), ("student", 2), ("fitted", 3)])
def test_a_model_gives_the_same_picture_and_keeps_its_history(name, stages, expected, tmp_path):
    model = tmbsn.load_model(DATA / f"{name}.tmbsn")
    model.save(tmp_path / "saved-again.tmbsn")
    for each in (model, tmbsn.load_model(tmp_path / "saved-again.tmbsn")):
        np.testing.assert_allclose(picture(each), expected[name], atol=TOLERANCE)
        assert len(each.card.training) == stages


@pytest.mark.parametrize("name", ["teacher", "paper-teacher", "student"])
def test_a_stopped_run_ends_as_it_would_have(name, folder, expected):
    steps = []
    model = RUNS[name](folder, folder / f"{name}.tmbsn", lambda status: steps.append(status.step))
    assert steps == RESUMED_STEPS
    np.testing.assert_allclose(picture(model), expected[name], atol=TOLERANCE)


def test_a_stopped_run_keeps_the_loss_that_was_the_default_though_a_new_run_takes_another(folder):
    resumed, new = (RUNS["teacher"](folder, folder / name, lambda status: None) for name in ("teacher.tmbsn", "new"))
    assert [model.card.training[-1]["recipe"]["loss"] for model in (resumed, new)] == ["linear-light", "l2"]


def test_a_run_that_read_only_the_first_page_of_a_stack_goes_on_with_all(folder):
    steps = []
    model = RUNS["stack-teacher"](folder, folder / "stack-teacher.tmbsn", lambda status: steps.append(status.step))
    assert steps == RESUMED_STEPS
    assert model.card.training[-1]["data"]["noisy"]["images"] == 3


def test_other_images_do_not_resume_a_stopped_run(folder):
    (folder / "noisy/1.png").unlink()
    with pytest.raises(tmbsn.TmbsnError, match=r"other settings \(inputs\)"):
        RUNS["teacher"](folder, folder / "teacher.tmbsn", lambda status: None)


def test_a_setting_that_a_checkpoint_lacks_takes_its_default(folder):
    @dataclass(frozen=True)
    class LaterRecipe(Recipe):
        later_setting: bool = False

    recipe = LaterRecipe(**vars(load_recipe("cpu", "teacher").updated(**released_runs.TEACHER)), later_setting=True)
    steps = []
    options = RunOptions(report=lambda status: steps.append(status.step))
    model = train_teacher(folder / "noisy", folder / "teacher.tmbsn", recipe, options)
    assert steps == RESUMED_STEPS
    assert model.card.training[-1]["recipe"]["later_setting"] is False


def steps_of_fit(output, **changes):
    activities = []
    model = released_runs.fit(output, lambda spent, activity: activities.append(activity), **changes)
    return model, [activity for activity in activities if not activity.startswith(("reading", "making"))]


def test_a_stopped_fit_ends_as_it_would_have(folder, expected):
    model, steps = steps_of_fit(folder / "fitted.tmbsn")
    assert steps == ["learning from your images"] * len(RESUMED_STEPS)
    np.testing.assert_allclose(picture(model), expected["fitted"], atol=TOLERANCE)
    assert not (folder / "fitted.tmbsn.fitting").exists()


@pytest.mark.parametrize(("dtype", "steps"), [(np.uint16, len(RESUMED_STEPS)), (np.uint8, 3 * STEPS)])
def test_a_stopped_fit_with_another_checksum_resumes_only_if_its_images_are_now_scaled_otherwise(folder, dtype, steps):
    pixels = released_runs.noisy_pixels(272, 4).astype(dtype)
    assert len(steps_of_fit(folder / "fitted.tmbsn", pixels=pixels)[1]) == steps
