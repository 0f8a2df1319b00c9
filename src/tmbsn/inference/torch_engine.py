"""Teachers anywhere, and students on a GPU, through PyTorch."""

from tmbsn.models.networks import to_network  # first, because it says how to install PyTorch

# isort: split
import numpy as np
import torch

from tmbsn.models import Model
from tmbsn.nn import Teacher
from tmbsn.nn.devices import pick_device


class TorchEngine:
    def __init__(self, model: Model, device: str, threads: int) -> None:
        card = model.card
        self.channels, self.alignment = card.channels, card.alignment
        self.radius = card.radius + max(card.shifts, default=0)
        self._shifts = card.shifts
        self._device = pick_device(device)
        self._network = to_network(model).to(self._device).eval()
        torch.set_num_threads(threads)

    @torch.inference_mode()
    def run(self, batch: np.ndarray) -> np.ndarray:
        noisy = torch.tensor(batch, device=self._device)
        if isinstance(self._network, Teacher):
            return self._network.at_shifts(noisy, self._shifts).mean(0).cpu().numpy()
        return self._network(noisy).cpu().numpy()
