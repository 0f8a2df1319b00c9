import os
import re
import subprocess
import sys
from pathlib import Path

import h5py
import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from PIL import Image
from scipy.io import savemat

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("seeded")

# Each test process takes its own share of the CPUs, because threads that wait for a busy CPU slow everything down.
if "PYTEST_XDIST_WORKER" in os.environ and hasattr(os, "sched_setaffinity"):
    cpus = sorted(os.sched_getaffinity(0))
    count = int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    os.sched_setaffinity(0, cpus[int(os.environ["PYTEST_XDIST_WORKER"][2:]) :: count] or cpus)


# What the `dev` extra has and the `test` extra has not.
TORCH_PACKAGES = "torch|pytorch_optimizer|onnx|onnxscript|tensorboard"


def pytest_addoption(parser):
    parser.addoption("--without-torch", action="store_true", help="Skip the tests that fail for want of PyTorch.")


def pytest_configure(config):
    if config.getoption("--without-torch"):
        config.pluginmanager.register(SkipWithoutTorch())


class SkipWithoutTorch:
    """A test needs no mark. One that hides the error, as in a thread, calls `pytest.importorskip("torch")`."""

    MISSED = re.compile(rf"^E .*(No module named '({TORCH_PACKAGES})'|\(({TORCH_PACKAGES}) is missing\))", re.MULTILINE)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self):
        return self._excused((yield))

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self):
        return self._excused((yield))

    def _excused(self, report):
        if report.failed and self.MISSED.search(report.longreprtext):
            report.outcome = "skipped"
            report.longrepr = (report.fspath, 0, "needs PyTorch")
        return report


@pytest.fixture(scope="session")
def test_data() -> Path:
    """The folder of third-party images, which are not part of the repository."""
    if not os.environ.get("TMBSN_TEST_DATA"):
        pytest.skip("TMBSN_TEST_DATA is not set")
    return Path(os.environ["TMBSN_TEST_DATA"])


@pytest.fixture(scope="session")
def run_cli():
    """Run `tmbsn` with these arguments in a process of its own. Keywords go to `subprocess.run`."""

    def run(*arguments, **options) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", "tmbsn", *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600, **options)
        if "(torch is missing)" in result.stderr:
            pytest.importorskip("torch")
        return result

    return run


class MeanEngine:
    """Stands in for a network: the mean of each pixel and the four that are `radius` away along the axes."""

    def __init__(self, channels: int = 3, alignment: int = 4, radius: int = 1) -> None:
        self.channels, self.alignment, self.radius = channels, alignment, radius
        self.batch_pixels = 0
        self.takes_profile = self.takes_mosaic = False
        self.noise_floor = None
        self.shapes: list[tuple[int, ...]] = []

    def run(self, batch: np.ndarray, levels=None) -> np.ndarray:
        assert batch.dtype == np.float32 and batch.shape[1] == self.channels
        assert batch.shape[2] % self.alignment == batch.shape[3] % self.alignment == 0
        assert np.abs(batch - 0.5).max() <= 1
        self.shapes.append(batch.shape)
        return (batch + sum(np.roll(batch, step, axis) for step in (-self.radius, self.radius) for axis in (2, 3))) / 5


@pytest.fixture(scope="session")
def mean_engine() -> type[MeanEngine]:
    return MeanEngine


@pytest.fixture(scope="session")
def noisy_scene():
    """Make a (noisy, clean) pair of float HxWx3 images in about 0..1: smooth colours, a disc, and Gaussian noise."""

    def make(height: int = 64, width: int = 80, sigma: float = 0.05, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
        y, x = np.meshgrid(np.linspace(0, 1, height), np.linspace(0, 1, width), indexing="ij")
        disc = np.hypot(x - 0.5, y - 0.5) < 0.25
        clean = np.dstack([0.2 + 0.4 * x, 0.2 + 0.4 * y, 0.5 - 0.3 * x]) + 0.2 * disc[..., None]
        return clean + np.random.default_rng(seed).normal(0, sigma, clean.shape), clean

    return make


@pytest.fixture(scope="session")
def photo(noisy_scene) -> np.ndarray:
    """A small noisy 8-bit picture. It is read-only, so any attempt to change an argument fails."""
    pixels = (noisy_scene()[0].clip(0, 1) * 255).round().astype(np.uint8)
    pixels.flags.writeable = False
    return pixels


@pytest.fixture
def sidd_blocks(tmp_path, noisy_scene):
    """Noisy and clean blocks, 3 of each of 2 images, also saved in `tmp_path` as SIDD's three files."""
    pairs = np.array([noisy_scene(24, 40, 0.02 * seed, seed) for seed in range(1, 7)]).swapaxes(0, 1)
    blocks = (pairs.clip(0, 1) * 255).astype(np.uint8).reshape(2, 2, 3, 24, 40, 3)
    for kind, index in (("ValidationNoisy", 0), ("ValidationGt", 1), ("BenchmarkNoisy", 0)):
        savemat(tmp_path / f"{kind}BlocksSrgb.mat", {f"{kind}BlocksSrgb": blocks[index]})
    return blocks


@pytest.fixture
def sidd_medium(tmp_path, photo):
    """Its ground truth is no image, so reading that would fail."""
    for scene in ("0001_001_S6", "0002_001_S6"):
        (folder := tmp_path / "SIDD_Medium_Srgb/Data" / scene).mkdir(parents=True)
        Image.fromarray(photo).save(folder / f"{scene[:4]}_NOISY_SRGB_010.PNG")
        (folder / f"{scene[:4]}_GT_SRGB_010.PNG").write_text("never read")
    return tmp_path / "SIDD_Medium_Srgb"


@pytest.fixture
def dnd(tmp_path, noisy_scene):
    """Two images of five boxes. The second has them in reverse order."""
    boxes = np.array([[1, 3, 32, 50], [20, 31, 64, 80], [5, 5, 36, 20], [2, 9, 17, 40], [9, 1, 40, 16]], float)
    (folder := tmp_path / "dnd_2017" / "images_srgb").mkdir(parents=True)
    with h5py.File(folder.parent / "info.mat", "w", userblock_size=512) as info:
        references = [info.create_dataset(f"#refs#/{step}", data=boxes[::step].T).ref for step in (1, -1)]
        info.create_dataset("info/boundingboxes", data=[references], dtype=h5py.ref_dtype)
    for number in (1, 2):
        with h5py.File(folder / f"{number:04}.mat", "w", userblock_size=512) as file:
            file["InoisySRGB"] = noisy_scene(seed=number)[0].T
    return folder.parent
