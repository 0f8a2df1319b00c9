import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import tmbsn
from tmbsn.training import load_recipe, train_teacher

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
    for name, weight in one.weights.items():
        np.testing.assert_allclose(two.weights[name], weight, atol=2e-6)


def test_workers_share_out_the_files_to_denoise(folder):
    printed = torchrun(folder, "-m", "tmbsn", "denoise", "noisy", "-o", "out").stdout
    assert "2 denoised" in printed and "1 denoised" in printed and "skipped" not in printed
    assert len(list((folder / "out").iterdir())) == 3
