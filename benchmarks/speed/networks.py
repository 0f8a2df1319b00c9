"""The networks alone, on one megapixel."""

from functools import partial
from pathlib import Path

import numpy as np
import torch

import tmbsn
from benchmarks.common import header, non_local_means, row, timed
from tmbsn.inference.engine import open_engine
from tmbsn.inference.onnx_engine import OnnxEngine
from tmbsn.models import in_precision
from tmbsn.models.graph import export_graph
from tmbsn.models.networks import to_network
from tmbsn.nn.devices import use_threads
from tmbsn.noise.bands import SHAPE

SIDE = 1024
MEGAPIXELS = SIDE**2 / 1e6


def report(authors: Path, device: str) -> list[float]:
    """Print the table, and give the three baselines' seconds per megapixel."""
    use_threads(None)
    pixels = np.random.default_rng(0).normal(128, 10, (SIDE, SIDE, 3)).astype(np.uint8)
    batch = np.ascontiguousarray(pixels.transpose(2, 0, 1)[None] / np.float32(255))
    theirs = tmbsn.load_model(authors)
    eager, tensor = to_network(theirs).to(device).requires_grad_(False), torch.from_numpy(batch)
    unfolded = to_network(theirs)
    unfolded.folds = False
    plain = OnnxEngine(tmbsn.Model(theirs.card, theirs.weights, export_graph(unfolded, 3)), torch.get_num_threads())
    times = {
        "authors' student, eager float32 PyTorch": timed(lambda: eager(tensor.to(device)).cpu()),
        "authors' student, ONNX Runtime on the CPU": timed(lambda: plain.run(batch)),
        "OpenCV non-local means": timed(lambda: non_local_means(pixels)),
        "authors' student, `tmbsn.denoise`": timed(lambda: tmbsn.denoise(pixels, theirs, device=device)),
    }
    baselines = list(times.values())[:3]
    levels = np.full((1, *SHAPE), 2 / 255, np.float32)
    fastest = "int8" if device == "cpu" else "float16"
    for name, precision in [("default", fastest), ("default", "float32"), ("sidd", "float32")]:
        engine = open_engine(in_precision(tmbsn.load_model(name), precision), device)
        run = partial(engine.run, batch, levels if engine.takes_profile else None)
        times[f"`{name}` in {precision}, network alone"] = timed(run)

    header("one megapixel", "seconds", "times faster than eager")
    for name, seconds in times.items():
        row(name, f"{seconds / MEGAPIXELS:.3f}", f"{baselines[0] / seconds:.1f}")
    return [seconds / MEGAPIXELS for seconds in baselines]
