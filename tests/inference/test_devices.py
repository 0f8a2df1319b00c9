"""What a GPU run does, on the CPU device."""

import sys

import numpy as np
import pytest
import torch

import tmbsn
from tmbsn import resources
from tmbsn.inference.arrays import denoise_array
from tmbsn.inference.engine import open_engine
from tmbsn.inference.onnx_engine import OnnxEngine
from tmbsn.inference.torch_engine import TorchEngine
from tmbsn.nn import Student
from tmbsn.nn.devices import pick_device


class Loud(Student):
    """The identity, by way of values that float16 cannot hold."""

    alignment = radius = 1

    def __init__(self, most_pixels=np.inf):
        super().__init__()
        self.weight, self.most_pixels = torch.nn.Parameter(torch.eye(3)[..., None, None] * 1e6), most_pixels

    def forward(self, x):
        if x[:, 0].numel() > self.most_pixels:
            raise torch.OutOfMemoryError("CUDA out of memory")
        return torch.nn.functional.conv2d(x, self.weight) / 1e6


@pytest.fixture(scope="module")
def large(noisy_scene):
    return (noisy_scene(400, 500)[0].clip(0, 1) * 255).astype(np.uint8)


@pytest.mark.parametrize("half_precision", [False, True])
def test_pytorch_gives_what_onnx_runtime_does(photo, half_precision):
    engine = TorchEngine.open(tmbsn.load_model("default"), "cpu", None)
    engine.half_precision = half_precision
    assert np.abs(denoise_array(photo, engine).astype(int) - tmbsn.denoise(photo, precision="float32")).max() <= 1


def test_an_overflow_in_half_precision_is_redone_in_float32(photo):
    engine = TorchEngine(Loud(), 3)
    engine.half_precision = True
    np.testing.assert_array_equal(denoise_array(photo, engine), photo)


def test_tiles_in_batches_give_the_same_result(large, mean_engine):
    engine = mean_engine()
    engine.batch_pixels = 100_000
    np.testing.assert_array_equal(denoise_array(large, engine, tile_pixels=30_000), denoise_array(large, mean_engine()))
    assert engine.shapes[0][0] >= 3


def test_running_out_of_memory_shrinks_batches_and_tiles_until_that_cannot_help(large):
    engine = TorchEngine(Loud(most_pixels=70_000), 3)
    engine.batch_pixels = 10**6
    np.testing.assert_array_equal(denoise_array(large, engine), large)
    with pytest.raises(MemoryError):
        denoise_array(large, TorchEngine(Loud(most_pixels=0), 3))


@pytest.fixture
def card(monkeypatch):
    """An NVIDIA card, whose kernels fail if `card["fault"]` is set."""
    state = {"fault": None}

    def ones(*shape, device, on_cpu=torch.ones):
        if state["fault"]:
            raise RuntimeError(state["fault"])
        return on_cpu(*shape)

    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", ones)
    return state


def test_a_card_without_kernels_gives_way_to_the_cpu(card):
    assert pick_device("auto") == torch.device("cuda", 0)
    card["fault"] = "CUDA error: no kernel image is available for execution on the device\nSearch for ..."
    assert pick_device("auto").type == "cpu"
    assert isinstance(open_engine.__wrapped__(tmbsn.load_model(), "auto"), OnnxEngine)
    with pytest.raises(tmbsn.TmbsnError, match=r"\(CUDA error: no kernel image .* device\): .*cpu"):
        pick_device("cuda")


def test_a_pytorch_that_cannot_be_used_does_not_stop_a_student(card, monkeypatch):
    monkeypatch.setitem(sys.modules, "tmbsn.inference.torch_engine", None)
    assert isinstance(open_engine.__wrapped__(tmbsn.load_model(), "auto"), OnnxEngine)


@pytest.mark.parametrize(("limit", "cpus"), [("max 100000", 8), ("250000 100000", 3), ("20000 100000", 1)])
def test_threads_follow_affinity_and_a_containers_quota(tmp_path, monkeypatch, limit, cpus):
    (tmp_path / "cpu.max").write_text(limit)
    monkeypatch.setattr(resources, "CGROUP_LIMIT", tmp_path / "cpu.max")
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(8)), raising=False)
    assert resources.usable_cpus() == cpus
