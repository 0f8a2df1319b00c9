"""ONNX Runtime on the CPU, set up to stay quiet and to share the machine."""

import os
from collections.abc import Mapping

import numpy as np

# ONNX Runtime reports usage over the network unless this is set before it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime
from onnxruntime import InferenceSession as Session

onnxruntime.disable_telemetry_events()  # covers a program that imported it before us


def open_session(graph: bytes, threads: int, weights: Mapping[str, np.ndarray], keeps_memory: bool = True) -> Session:
    """`weights` are those that the graph refers to by name and does not hold. `keeps_memory` is between runs."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    # Spinning threads would take the cores from the threads that read and write files.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    # A memory pattern is one more block for each input shape, kept for good.
    options.enable_mem_pattern = False
    options.enable_cpu_mem_arena = keeps_memory
    values = [onnxruntime.OrtValue.ortvalue_from_numpy(array) for array in weights.values()]
    options.add_external_initializers(list(weights), values)
    return Session(graph, options, providers=["CPUExecutionProvider"])
