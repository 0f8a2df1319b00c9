"""Teachers anywhere, and students on a GPU, through PyTorch."""

from tmbsn.models.networks import (  # first, because it says how to install PyTorch
    Network,
    evaluating,
    on_device,
    to_network,
)

# isort: split
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from tmbsn.models import Model
from tmbsn.nn import Student, Teacher
from tmbsn.nn.devices import pick_device, use_threads

GPU_BATCH_PIXELS = 8_000_000


class TorchEngine:
    """Runs a network where it is. A teacher's result is its mean over `shifts`."""

    def __init__(self, network: Network, channels: int, shifts: Sequence[int] = (), may_halve: bool = True) -> None:
        self._network, self._shifts = network, shifts
        self._device = next(network.parameters()).device
        self.channels, self.alignment = channels, network.alignment
        self.radius = network.radius + max(shifts, default=0)
        self.takes_profile = "profile" in network.inputs
        self.takes_mosaic = isinstance(network, Student) and network.mosaic
        self.noise_floor: np.ndarray | None = None
        self.half_precision = may_halve and self._device.type != "cpu"
        self.batch_pixels = GPU_BATCH_PIXELS if self._device.type != "cpu" and not shifts else 0

    @classmethod
    def open(cls, model: Model, device: str, threads: int | None, shifts: Sequence[int] = ()) -> "TorchEngine":
        use_threads(threads)
        network = on_device(to_network(model), pick_device(device))
        engine = cls(network, model.card.channels, shifts or model.card.shifts, "float16" in model.card.precisions)
        engine.noise_floor = model.card.floor_levels
        return engine

    def run(self, batch: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        results = self.run_each(batch, levels)
        return results[0] if len(results) == 1 else results.mean(0)

    @torch.no_grad()
    def run_each(self, batch: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        """SNCHW: a teacher's result at each shift, or a student's one."""
        try:
            noisy = torch.tensor(batch, device=self._device).contiguous(memory_format=torch.channels_last)
            inputs = [noisy] if levels is None else [noisy, torch.tensor(levels, device=self._device)]
            results = self._forward(inputs, self.half_precision)
            if self.half_precision and not results.isfinite().all():
                results = self._forward(inputs, False)
            return results.contiguous().cpu().numpy()
        except RuntimeError as error:
            if "out of memory" not in str(error):  # MPS has no exception type for it
                raise
        raise MemoryError  # outside the handler, whose traceback would keep the tensors alive

    def _forward(self, inputs: list[Tensor], half_precision: bool) -> Tensor:
        with torch.autocast(self._device.type, torch.float16, enabled=half_precision), evaluating(self._network):
            if isinstance(self._network, Teacher):
                return self._network.at_shifts(inputs[0], self._shifts).float()
            return self._network(*inputs).float()[None]
