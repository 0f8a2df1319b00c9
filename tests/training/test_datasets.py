import h5py
import numpy as np
import pytest
import torch
from PIL import Image
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import tmbsn
from tmbsn.evaluation import evaluate
from tmbsn.training import RunOptions, load_recipe, predictors, reading, train_student, train_teacher

TEACHER = load_recipe("cpu", "teacher").updated(options={"widths": [4], "head": [8]}, batch=2, crop=16, steps=4)


def test_sidd_medium_trains_as_downloaded_and_the_same_from_disk_as_from_memory(sidd_medium, tmp_path, monkeypatch):
    in_memory = train_teacher(sidd_medium, tmp_path / "a", TEACHER)
    monkeypatch.setattr(reading, "HOST_BYTES", 0)
    seen = []
    options = RunOptions(report=lambda status: seen.append(len(list(tmp_path.glob("b.cache/*.npy")))))
    assert train_teacher(sidd_medium, tmp_path / "b", TEACHER, options).checksum == in_memory.checksum
    assert in_memory.card.training[0]["data"]["noisy"]["images"] == seen[0] == 2
    assert not (tmp_path / "b.cache").exists()


def test_ground_truth_alone_is_refused(sidd_medium, tmp_path):
    with pytest.raises(tmbsn.TmbsnError, match="ground truth"):
        train_teacher(list(sidd_medium.rglob("*GT*")), tmp_path / "t", TEACHER)


def test_dnd_trains_as_downloaded(tmp_path, photo):
    (tmp_path / "dnd/images_srgb").mkdir(parents=True)
    with h5py.File(tmp_path / "dnd/images_srgb/0001.mat", "w") as file:
        file["InoisySRGB"] = (photo / np.float32(255)).T
    Image.fromarray(photo).save(tmp_path / "same.png")
    first, second = (train_teacher(tmp_path / name, tmp_path / f"{name}.t", TEACHER) for name in ("dnd", "same.png"))
    assert first.checksum == second.checksum


def test_cached_targets_serve_a_later_run(sidd_medium, tmp_path, monkeypatch):
    recipe = load_recipe("cpu", "student").updated(batch=2, crop=32, steps=3)
    options = RunOptions(start_from="default", cache=tmp_path / "cache")
    first = train_student(sidd_medium, "default-teacher", tmp_path / "a", recipe, options)
    monkeypatch.setattr(predictors.Teacher, "at_shifts", None)
    assert train_student(sidd_medium, "default-teacher", tmp_path / "b", recipe, options).checksum == first.checksum


def test_validation_reaches_the_log_and_tensorboard(sidd_medium, tmp_path):
    image = next(sidd_medium.rglob("*NOISY*"))
    options = RunOptions(validation=(image, image), validate_steps=3, tensorboard=tmp_path / "board")
    model = train_teacher(sidd_medium, tmp_path / "t", TEACHER, options)
    logged = np.loadtxt(tmp_path / "t.log.csv", delimiter=",", skiprows=1)
    assert logged[:, 0].tolist() == [3, 4]
    assert logged[1, 4] == pytest.approx(evaluate(image, image, model).psnr, abs=1e-3)
    events = EventAccumulator(str(tmp_path / "board")).Reload().Scalars("validation_psnr")
    assert [event.value for event in events] == pytest.approx(logged[:, 4], abs=1e-3)


def test_a_compiled_step_makes_the_same_update(sidd_medium, tmp_path):
    recipe = TEACHER.updated(optimiser="adam", precision="float32")
    eager = train_teacher(sidd_medium, tmp_path / "a", recipe)
    with torch.compiler.set_stance(force_backend="aot_eager"):  # traced as on a GPU, without needing a C++ compiler
        compiled = train_teacher(sidd_medium, tmp_path / "b", recipe, RunOptions(compile=True))
    for name, weight in eager.weights.items():
        np.testing.assert_allclose(compiled.weights[name], weight, atol=2e-6)
