"""One small interface over ONNX Runtime and PyTorch."""

import shutil
from functools import lru_cache
from importlib.util import find_spec
from typing import Protocol

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.models import Model
from tmbsn.resources import usable_cpus


class Engine(Protocol):
    """A loaded network. `run` maps float32 NCHW in about 0..1 to the same shape, unclipped, or raises MemoryError.

    Sides are multiples of `alignment`, and no output depends on an input more than `radius` pixels away. It gains from
    taking tiles together up to `batch_pixels`. If it `takes_profile`, it needs the noise `levels` of each tile.
    If it `takes_mosaic`, it is for `inference.mosaics` alone.
    """

    channels: int
    alignment: int
    radius: int
    batch_pixels: int
    takes_profile: bool
    noise_floor: np.ndarray | None  # as on a fitted model's card
    takes_mosaic: bool

    def run(self, batch: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray: ...


def require_numbers(output: np.ndarray) -> None:
    if not np.isfinite(output.sum()):
        raise TmbsnError("the model gave values that are not numbers; its weights may be damaged")


@lru_cache(maxsize=6)
def open_engine(model: Model, device: str = "auto", threads: int | None = None) -> Engine:
    """ONNX Runtime for a student on the CPU; PyTorch for teachers and other devices."""
    if runs_in_onnx(model, device):
        from tmbsn.inference.onnx_engine import OnnxEngine

        return OnnxEngine(model, threads or usable_cpus())
    from tmbsn.inference.torch_engine import TorchEngine

    return TorchEngine.open(model, device, threads)


def runs_in_onnx(model: Model, device: str) -> bool:
    precision = model.card.precision
    if precision == "int8" and device not in ("auto", "cpu"):
        raise TmbsnError(f"int8 runs on the CPU, not on {device}")
    is_on_cpu = precision == "int8" or device == "cpu" or (device == "auto" and not _has_cuda())
    if precision == "float16" and is_on_cpu:
        raise TmbsnError("float16 runs on a GPU, not on the CPU")
    return model.graph is not None and is_on_cpu


def _has_cuda() -> bool:
    """Importing PyTorch takes longer than a small job, so it is asked only where NVIDIA's driver is installed."""
    if not (shutil.which("nvidia-smi") and find_spec("torch")):
        return False
    try:
        from tmbsn.inference.torch_engine import pick_device
    except (TmbsnError, ImportError, OSError):  # a PyTorch that is broken, or there without the `train` extra
        return False
    return pick_device("auto").type == "cuda"
