"""What a GPU run does, on the CPU device."""

import numpy as np
import pytest
import torch

import tmbsn
from tmbsn import resources
from tmbsn.inference.arrays import denoise_array
from tmbsn.inference.torch_engine import TorchEngine
from tmbsn.nn import Student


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
    assert np.abs(denoise_array(photo, engine).astype(int) - tmbsn.denoise(photo)).max() <= 1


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


@pytest.mark.parametrize(("limit", "cpus"), [("max 100000", 8), ("250000 100000", 3), ("20000 100000", 1)])
def test_threads_follow_affinity_and_a_containers_quota(tmp_path, monkeypatch, limit, cpus):
    (tmp_path / "cpu.max").write_text(limit)
    monkeypatch.setattr(resources, "CGROUP_LIMIT", tmp_path / "cpu.max")
    monkeypatch.setattr("os.sched_getaffinity", lambda pid: set(range(8)), raising=False)
    assert resources.usable_cpus() == cpus
