"""One small interface over ONNX Runtime and PyTorch."""

import os
from functools import lru_cache
from typing import Protocol

import numpy as np

from tmbsn.models import Model


class Engine(Protocol):
    """A loaded network. `run` maps float32 NCHW in about 0..1 to the same shape, unclipped.

    Sides are multiples of `alignment`, and no output depends on an input more than `radius` pixels away.
    """

    channels: int
    alignment: int
    radius: int

    def run(self, batch: np.ndarray) -> np.ndarray: ...


def usable_cpus() -> int:
    """How many CPUs this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@lru_cache(maxsize=4)
def open_engine(model: Model, device: str = "auto", threads: int | None = None) -> Engine:
    """ONNX Runtime for a student on the CPU, which is what `auto` picks; PyTorch for teachers and other devices."""
    threads = threads or usable_cpus()
    if model.graph is not None and device in ("auto", "cpu"):
        from tmbsn.inference.onnx_engine import OnnxEngine

        return OnnxEngine(model, threads)
    from tmbsn.inference.torch_engine import TorchEngine

    return TorchEngine(model, device, threads)
