import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

import tmbsn
from tmbsn import TmbsnError
from tmbsn.evaluation import psnr
from tmbsn.training import RunOptions, load_recipe, loop, train_student, train_teacher

TEACHER = load_recipe("cpu", "teacher").updated(
    options={"widths": [8, 8], "head": [32]}, batch=4, crop=16, shift=1, target_shifts=[1, 2], loss="l2", steps=6
)
STUDENT = load_recipe("cpu", "student").updated(
    options={"widths": [16], "blocks": [1]}, batch=8, crop=24, target_shifts=[1, 2], steps=6
)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, noisy_scene):
    path = tmp_path_factory.mktemp("noisy")
    for seed in range(4):
        noisy, _ = noisy_scene(48 + seed, 64, sigma=0.1, seed=seed)
        Image.fromarray((noisy.clip(0, 1) * 255).round().astype(np.uint8)).save(path / f"{seed}.png")
    return path


@pytest.fixture(scope="module")
def teacher(folder, tmp_path_factory):
    return train_teacher(folder, tmp_path_factory.mktemp("run") / "teacher.tmbsn", TEACHER.updated(steps=250))


@pytest.fixture
def no_export(monkeypatch):
    """Exporting a graph takes seconds, and other tests cover it."""
    monkeypatch.setattr("tmbsn.models.networks.export_graph", lambda network, channels: b"")


def same_weights(first, second):
    return all(np.array_equal(array, second.weights[name]) for name, array in first.weights.items())


def stop_at(step):
    def report(status):
        if status.step == step:
            raise KeyboardInterrupt

    return RunOptions(report=report)


def test_a_teacher_and_its_student_learn_to_denoise_from_noisy_images_alone(folder, teacher, tmp_path, noisy_scene):
    student = train_student(folder, teacher, tmp_path / "student.tmbsn", STUDENT.updated(steps=200, rate=0.01))
    noisy, clean = noisy_scene(48, 64, sigma=0.1, seed=99)
    for model in (teacher, tmp_path / "student.tmbsn"):
        assert psnr(tmbsn.denoise(noisy, model=model), clean, 1) > psnr(noisy, clean, 1) + 6
    assert [(stage["role"], stage["compute"]["steps"]) for stage in student.card.training] == [
        ("teacher", 250),
        ("student", 200),
    ]
    assert student.card.training[0]["data"]["noisy"]["images"] == 4
    log = np.loadtxt(tmp_path / "student.tmbsn.log.csv", delimiter=",", skiprows=1, usecols=range(4))
    assert log[:, 0].tolist() == list(range(20, 201, 20)) and log[-1, 3] < log[0, 3]
    assert not (tmp_path / "student.tmbsn.checkpoint").exists()


def test_the_seed_decides_the_result(folder, tmp_path):
    runs = [train_teacher(folder, tmp_path / f"{i}", TEACHER, RunOptions(seed=s)) for i, s in enumerate([1, 1, 2])]
    assert same_weights(runs[0], runs[1]) and not same_weights(runs[0], runs[2])


@pytest.mark.parametrize(
    ("changes", "with_clean"),
    [
        ({"renoised": 0.5, "simulated": 0.5}, True),
        ({"loss": "recharged", "optimiser": "adam", "cached_blocks": 0}, False),
    ],
)
def test_a_resumed_run_equals_an_unbroken_one(folder, teacher, tmp_path, monkeypatch, no_export, changes, with_clean):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    recipe, clean = STUDENT.updated(**changes), folder if with_clean else ()
    unbroken = train_student(folder, teacher, tmp_path / "a", recipe, clean=clean)
    with pytest.raises(KeyboardInterrupt):
        train_student(folder, teacher, tmp_path / "b", recipe, stop_at(4), clean)
    steps = []
    options = RunOptions(report=lambda status: steps.append(status.step))
    assert same_weights(unbroken, train_student(folder, teacher, tmp_path / "b", recipe, options, clean))
    assert steps == [4, 5, 6]


def test_simulators_give_a_resumed_run_the_crops_of_an_unbroken_one(folder, tmp_path, monkeypatch, no_export):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)

    def train(name, simulators, options):
        return train_student((), (), tmp_path / name, STUDENT.updated(simulators=simulators), options, clean=folder)

    unbroken = train("a", 2, RunOptions())
    with pytest.raises(KeyboardInterrupt):
        train("b", 2, stop_at(4))
    with pytest.raises(TmbsnError, match=r"other settings \(simulators\)"):
        train("b", 1, RunOptions())
    steps = []
    assert same_weights(unbroken, train("b", 2, RunOptions(report=lambda status: steps.append(status.step))))
    assert steps == [4, 5, 6]
    assert not same_weights(unbroken, train("c", 2, RunOptions(seed=1)))


def test_an_int8_copy_gives_its_students_picture_until_that_is_trained_further(folder, tmp_path, noisy_scene):
    def train(name, start, **settings):
        return train_student((), (), tmp_path / name, STUDENT.updated(**settings), RunOptions(start_from=start), folder)

    with pytest.raises(TmbsnError, match="needs a trained student"):
        train("none", None, int8=True)
    student = train("student", None, steps=40, rate=0.01, warmup_steps=0)
    train("both", student, int8=True, rate=1e-4)
    both = tmbsn.load_model(tmp_path / "both")
    assert same_weights(both, student)
    noisy = noisy_scene(48, 64, sigma=0.1)[0]
    exact, rounded = (tmbsn.denoise(noisy, both, precision=precision) for precision in ("float32", "int8"))
    assert 0 < np.std(rounded - exact) < 0.15 * np.std(noisy - exact)
    further = train("further", both, steps=1)
    assert further.int8_graph is None and "int8" not in further.card.precisions


def test_a_killed_command_goes_on_from_its_checkpoint(folder, tmp_path, run_cli):
    (recipe := tmp_path / "tiny.toml").write_text("[teacher]\noptions = { widths = [4], head = [8] }\ncrop = 16\n")
    arguments = ["train", "teacher", folder, "-o", tmp_path / "t.tmbsn", "--recipe", recipe, "--threads", "1"]
    program = "import tmbsn.cli, tmbsn.training.loop as loop; loop.CHECKPOINT_SECONDS = 0.3; tmbsn.cli.main()"
    with subprocess.Popen([sys.executable, "-c", program, *map(str, arguments)]) as process:
        while process.poll() is None and not (tmp_path / "t.tmbsn.checkpoint").exists():
            time.sleep(0.05)
        os.kill(process.pid, signal.SIGKILL)
    reached = torch.load(tmp_path / "t.tmbsn.checkpoint")["step"]
    result = run_cli(*arguments, "--steps", reached + 3)
    assert result.returncode == 0
    assert result.stderr.startswith(f"step {reached + 1}, loss") and "left" in result.stderr
    assert tmbsn.load_model(tmp_path / "t.tmbsn").card.training[0]["compute"]["steps"] == reached + 3


def test_a_checkpoint_of_another_run_or_a_damaged_one_is_refused_and_kept(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train_teacher(folder, tmp_path / "t", TEACHER, stop_at(2))
    with pytest.raises(TmbsnError, match=r"other settings \(shift, inputs\)"):
        train_teacher(folder / "0.png", tmp_path / "t", TEACHER.updated(shift=2))
    checkpoint = tmp_path / "t.checkpoint"
    checkpoint.write_bytes(checkpoint.read_bytes()[:500])
    with pytest.raises(TmbsnError, match="damaged checkpoint"):
        train_teacher(folder, tmp_path / "t", TEACHER)
    assert checkpoint.stat().st_size == 500


def test_a_loss_that_turns_nan_stops_the_run_and_leaves_a_good_checkpoint(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(TmbsnError, match=r"NaN.*last good checkpoint"):
        train_teacher(folder, tmp_path / "t", TEACHER.updated(rate=1e20, optimiser="adam"))
    assert not (tmp_path / "t").exists()
    assert all(weight.abs().max() < 10 for weight in torch.load(tmp_path / "t.checkpoint")["network"].values())


def test_a_time_budget_ends_the_run(folder, tmp_path):
    statuses = []
    train_teacher(folder, tmp_path / "t", TEACHER.updated(minutes=0.005), RunOptions(report=statuses.append))
    assert statuses[-1].seconds >= 0.3 and all(status.seconds < 0.3 for status in statuses[:-1])


def test_the_paper_recipe_trains_on_float_images_of_any_channel_count(tmp_path, no_export):
    pixels = np.random.default_rng(0).normal(900, 30, (40, 33, 5)).astype(np.float32)
    pixels[3, 3] = np.nan
    tifffile.imwrite(image := tmp_path / "bands.tif", pixels, photometric="minisblack", planarconfig="contig")
    small = {"steps": 2, "crop": 32, "batch": 1}
    teacher = train_teacher(image, tmp_path / "t", load_recipe("paper", "teacher").updated(**small))
    student = train_student(image, teacher, tmp_path / "s", load_recipe("paper", "student").updated(**small))
    assert (student.card.architecture, student.card.channels) == ("PaperStudent", 5)


def test_a_run_can_start_from_a_model(folder, teacher, tmp_path):
    tuned = train_teacher(folder, tmp_path / "t", TEACHER.updated(rate=0), RunOptions(start_from=teacher))
    assert same_weights(tuned, teacher) and len(tuned.card.training) == 2


@pytest.mark.parametrize(
    ("image", "message"),
    [(Image.new("RGB", (8, 40)), "smaller than a training crop"), (Image.new("L", (40, 40)), "1 ch")],
)
def test_an_unusable_image_is_named(folder, tmp_path, image, message):
    image.save(tmp_path / "odd.png")
    with pytest.raises(TmbsnError, match=rf"odd\.png.*{message}"):
        train_teacher([folder, tmp_path / "odd.png"], tmp_path / "t", TEACHER)


def test_neither_an_earlier_model_nor_an_input_is_overwritten(folder, teacher, tmp_path):
    teacher.save(earlier := tmp_path / "t")
    with pytest.raises(TmbsnError, match="exists"):
        train_teacher(folder, earlier, TEACHER)
    for output in (earlier, folder / "0.png"):
        before = output.read_bytes()
        with pytest.raises(TmbsnError, match="never overwritten"):
            train_student(folder, earlier, output, STUDENT, RunOptions(overwrite=True))
        assert output.read_bytes() == before
