"""Students on the CPU, through ONNX Runtime."""

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.models import Model
from tmbsn.onnx_runtime import open_session


class OnnxEngine:
    batch_pixels = 0

    def __init__(self, model: Model, threads: int) -> None:
        self.channels, self.alignment, self.radius = model.card.channels, model.card.alignment, model.card.radius
        self.takes_profile = "profile" in model.card.inputs
        assert model.graph is not None
        try:
            self._session = open_session(model.graph, threads, model.weights)
        except Exception as error:  # ONNX Runtime's exceptions share no other base
            raise TmbsnError(f"the model's graph is damaged: {' '.join(str(error).split())}") from error

    def run(self, batch: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        inputs = {"input": batch} if levels is None else {"input": batch, "profile": levels}
        return self._session.run(None, inputs)[0]
