import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

import tmbsn
from tmbsn.resources import Worker
from tmbsn.training import load_recipe, train_teacher, workers

RECIPE = """
[teacher]
options = { widths = [4], head = [8] }
crop = 16
batch = 4
optimiser = "adam"
precision = "float32"
steps = 6
"""
# Stops both workers after their third checkpoint, and then runs the command itself.
PROGRAM = """
import contextlib, sys
import tmbsn.cli
from tmbsn.training import checkpoint, loop, train_teacher, workers

def save(state, save=checkpoint.RunState.save):
    save(state)
    if state.step == 3 and loop.CHECKPOINT_SECONDS == 0:
        raise KeyboardInterrupt

checkpoint.RunState.save, loop.CHECKPOINT_SECONDS = save, 0
with workers.joined(loop.torch.device("cpu")):
    with contextlib.suppress(KeyboardInterrupt):
        train_teacher("noisy", "two.tmbsn", "tiny.toml")
    loop.CHECKPOINT_SECONDS = 30
    tmbsn.cli.main()
"""


@pytest.fixture
def folder(tmp_path, noisy_scene):
    (tmp_path / "noisy").mkdir()
    for seed in range(3):
        pixels = (noisy_scene(seed=seed)[0].clip(0, 1) * 255).astype(np.uint8)
        Image.fromarray(pixels).save(tmp_path / f"noisy/{seed}.png")
    return tmp_path


def torchrun(folder, *arguments):
    launcher = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    result = subprocess.run(
        [sys.executable, *launcher, *arguments], cwd=folder, capture_output=True, text=True, timeout=240
    )
    assert result.returncode == 0, result.stderr
    return result


def test_two_workers_resume_and_make_the_update_of_one_on_the_joined_batch(folder):
    (folder / "tiny.toml").write_text(RECIPE)
    (folder / "program.py").write_text(PROGRAM)
    result = torchrun(folder, "program.py", "train", "teacher", "noisy", "--recipe", "tiny.toml", "-o", "two.tmbsn")
    one = train_teacher(folder / "noisy", folder / "one.tmbsn", load_recipe(folder / "tiny.toml", "teacher"))
    two = tmbsn.load_model(folder / "two.tmbsn")
    assert "step 4, loss" in result.stderr and two.card.training[0]["compute"]["workers"] == 2
    assert "broadcast_buffers" not in result.stderr
    for name, weight in one.weights.items():
        np.testing.assert_allclose(two.weights[name], weight, atol=2e-6)


def test_workers_share_out_the_files_to_denoise(folder):
    printed = torchrun(folder, "-m", "tmbsn", "denoise", "noisy", "-o", "out").stdout
    assert "2 denoised" in printed and "1 denoised" in printed and "skipped" not in printed
    assert len(list(folder.glob("out/*.png"))) == 3
    assert [result.notes for result in tmbsn.denoise_files(folder / "noisy", folder / "out")] == [()] * 3


@pytest.fixture
def two_workers(monkeypatch):
    """The backends that were asked for."""
    backends = []
    monkeypatch.setattr(workers, "worker", lambda: Worker(0, 2, 0, 2))
    monkeypatch.setattr(torch.distributed, "init_process_group", backends.append)
    monkeypatch.setattr(torch.distributed, "destroy_process_group", lambda: None)
    monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
    return backends


@pytest.mark.parametrize(("gpus", "has_nccl", "backend"), [(2, True, "nccl"), (1, True, "gloo"), (2, False, "gloo")])
def test_nccl_is_used_only_with_a_gpu_for_each_worker(monkeypatch, two_workers, gpus, has_nccl, backend):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: gpus)
    monkeypatch.setattr(torch.distributed, "is_nccl_available", lambda: has_nccl)
    with workers.joined(torch.device("cuda", 0)):
        assert two_workers == [backend]


def test_workers_on_apples_gpu_are_told_what_to_do(two_workers):
    with pytest.raises(tmbsn.TmbsnError, match="without torchrun"), workers.joined(torch.device("mps")):
        pass
