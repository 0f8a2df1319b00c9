"""A teacher at many shifts, for the price of one backbone pass."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.models import Model


@dataclass
class _AtShift:
    channels: int
    alignment: int
    radius: int
    results: Callable[[int, np.ndarray], np.ndarray]
    index: int
    batch_pixels: int = 0
    takes_profile: bool = False
    noise_floor: np.ndarray | None = None
    takes_mosaic: bool = False

    def run(self, batch: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        return self.results(self.index, batch)


def shift_engines(model: Model, shifts: Sequence[int], device: str, threads: int | None = None) -> list[_AtShift]:
    """An engine for each shift. Run them on an image in turn: the first makes the results that the rest collect."""
    if model.card.role != "teacher":
        raise TmbsnError("only a teacher has shifts, and this model is a student")
    if not shifts or min(shifts) < 0:
        raise TmbsnError(f"shifts must be whole numbers from 0, not {list(shifts)}")
    from tmbsn.inference.torch_engine import TorchEngine

    engine = TorchEngine.open(model, device, threads, shifts)
    waiting: dict[tuple[int, int], np.ndarray] = {}

    def results(index: int, batch: np.ndarray) -> np.ndarray:
        key = hash((batch.shape, batch.tobytes()))
        if (key, index) not in waiting:
            waiting.update({(key, each): result for each, result in enumerate(engine.run_each(batch))})
        return waiting.pop((key, index))

    return [_AtShift(engine.channels, engine.alignment, engine.radius, results, index) for index in range(len(shifts))]
