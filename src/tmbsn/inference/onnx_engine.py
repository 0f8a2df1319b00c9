"""Students on the CPU, through ONNX Runtime."""

import os

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.models import Model

# ONNX Runtime reports usage over the network unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

onnxruntime.disable_telemetry_events()  # covers a program that imported it before us


class OnnxEngine:
    batch_pixels = 0

    def __init__(self, model: Model, threads: int) -> None:
        self.channels, self.alignment, self.radius = model.card.channels, model.card.alignment, model.card.radius
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 4
        # Spinning threads would take the cores from the threads that read and write files.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        # A memory pattern is one more block for each input shape, kept for good.
        options.enable_mem_pattern = False
        weights = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in model.weights.values()]
        try:
            options.add_external_initializers(list(model.weights), weights)
            self._session = onnxruntime.InferenceSession(model.graph, options, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's exceptions share no other base
            raise TmbsnError(f"the model's graph is damaged: {' '.join(str(error).split())}") from error

    def run(self, batch: np.ndarray) -> np.ndarray:
        return self._session.run(None, {"input": batch})[0]
