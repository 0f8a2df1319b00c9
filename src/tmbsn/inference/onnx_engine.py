"""Students on the CPU, through ONNX Runtime."""

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.models import Model
from tmbsn.onnx_runtime import Session, open_session

# 8-bit arithmetic adds errors of its own. They vanish beside noise with this deviation, in network units, or more.
LEAST_NOISE_FOR_INT8 = 2.5 / 255


class OnnxEngine:
    batch_pixels = 0

    def __init__(self, model: Model, threads: int) -> None:
        self.channels, self.alignment, self.radius = model.card.channels, model.card.alignment, model.card.radius
        self.takes_profile = "profile" in model.card.inputs
        self.takes_mosaic = model.card.mosaic
        self.noise_floor = model.card.floor_levels
        self._model = model
        self._threads = threads
        self._sessions: dict[bool, Session] = {}
        self._session(self._takes_int8(None))  # so that a damaged graph is found before any work

    def run(self, batch: np.ndarray, levels: np.ndarray | None = None) -> np.ndarray:
        inputs = {"input": batch} if levels is None else {"input": batch, "profile": levels}
        return self._session(self._takes_int8(levels)).run(None, inputs)[0]

    def _takes_int8(self, levels: np.ndarray | None) -> bool:
        """It depends on the profile and not on the pixels, so all the tiles of a picture agree."""
        precisions = self._model.card.precisions
        if "int8" not in precisions or "float32" not in precisions or levels is None:
            return "int8" in precisions
        deviations = np.sqrt(np.square(levels).sum((1, 2)))
        return bool(np.median(deviations) >= LEAST_NOISE_FOR_INT8)

    def _session(self, is_int8: bool) -> Session:
        if is_int8 not in self._sessions:
            model = self._model
            graph = model.int8_graph if is_int8 else model.graph
            assert graph is not None
            try:
                self._sessions[is_int8] = open_session(graph, self._threads, {} if is_int8 else model.weights)
            except Exception as error:  # ONNX Runtime's exceptions share no other base
                raise TmbsnError(f"the model's graph is damaged: {' '.join(str(error).split())}") from error
        return self._sessions[is_int8]
