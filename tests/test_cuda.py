"""What only a real NVIDIA GPU can show. Everything here is skipped without one."""

import numpy as np
import pytest
import torch

import tmbsn
from tmbsn.training import RunOptions, load_recipe, train_student, train_teacher

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.fixture(scope="module")
def pair(noisy_scene):
    return [image.clip(0, 1).astype(np.float32) for image in noisy_scene(300, 420)]


@pytest.mark.parametrize("model", ["default", "sidd", "default-teacher"])
def test_a_gpu_gives_the_picture_that_the_cpu_gives(pair, model):
    on_gpu = tmbsn.denoise(pair[0], model, device="cuda")
    on_cpu = tmbsn.denoise(pair[0], model, device="cpu", precision="float32")
    assert np.abs(on_gpu - on_cpu).max() < 1 / 255
    assert abs((on_gpu - on_cpu).mean()) < 0.05 / 255


def test_a_gpu_removes_noise_fainter_than_half_precision(noisy_scene):
    noisy, clean = (image.astype(np.float32) for image in noisy_scene(300, 420, sigma=1.5 / 255))
    on_gpu = np.std(tmbsn.denoise(noisy, device="cuda") - clean)
    on_cpu = np.std(tmbsn.denoise(noisy, device="cpu", precision="float32") - clean)
    assert on_gpu == pytest.approx(on_cpu, rel=0.03)


@pytest.mark.parametrize("simulators", [0, 2])
def test_a_stopped_run_on_real_and_simulated_noise_resumes_and_learns(pair, tmp_path, simulators, monkeypatch):
    monkeypatch.setattr("tmbsn.training.loop.CHECKPOINT_SECONDS", 0)
    noisy, clean = pair
    small = {"options": {"widths": [16, 16], "blocks": [1, 1]}, "batch": 8, "crop": 32, "steps": 120, "rate": 0.01}
    mixed = {"simulated": 0.25, "renoised": 0.25, "anchored": True, "simulators": simulators}
    recipe = load_recipe("cpu", "student").updated(architecture="ProfiledStudent", **small, **mixed)

    def train(**options):
        return train_student(noisy, "default", tmp_path / "s.tmbsn", recipe, RunOptions(**options), clean)

    def stop(status):
        if status.step == 60:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(report=stop)
    student = train()
    assert student.card.training[-1]["compute"]["device"] == "cuda"
    assert np.std(tmbsn.denoise(noisy, student) - clean) < 0.6 * np.std(noisy - clean)


def test_a_teacher_learns(pair, tmp_path):
    noisy, clean = pair
    small = {"options": {"widths": [8, 8], "head": [32]}, "batch": 4, "crop": 16, "shift": 1, "target_shifts": [1]}
    recipe = load_recipe("cpu", "teacher").updated(**small, loss="l2", steps=250)
    teacher = train_teacher(noisy, tmp_path / "t.tmbsn", recipe)
    assert np.std(tmbsn.denoise(noisy, teacher) - clean) < 0.7 * np.std(noisy - clean)
