"""The networks alone, on one megapixel."""

from pathlib import Path

import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

import tmbsn
from benchmarks.common import header, non_local_means, row, timed
from tmbsn.inference.engine import open_engine
from tmbsn.inference.onnx_engine import OnnxEngine
from tmbsn.models.graph import export_graph
from tmbsn.models.networks import to_network
from tmbsn.nn.devices import use_threads

SIDE = 1024
MEGAPIXELS = SIDE**2 / 1e6


def operations(network: torch.nn.Module, side: int) -> int:
    """Multiplications and additions for a square image."""
    with FlopCounterMode(display=False) as counter:
        network.cpu()(torch.zeros(1, 3, 32, 32))
    return counter.get_total_flops() * (side // 32) ** 2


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
    for name in ("default", "sidd"):
        engine = open_engine(tmbsn.load_model(name), device)
        times[f"`{name}`, network alone"] = timed(lambda engine=engine: engine.run(batch))

    header("one megapixel", "seconds", "times faster than eager")
    for name, seconds in times.items():
        row(name, f"{seconds / MEGAPIXELS:.3f}", f"{baselines[0] / seconds:.1f}")
    matrix = torch.rand(4096, 4096, device=device)
    peak = 2 * len(matrix) ** 3 / timed(lambda: (matrix @ matrix)[0, 0].item())
    reached = operations(to_network(tmbsn.load_model()), SIDE) / times["`default`, network alone"]
    print(f"\n`default` runs at {reached / 1e9:.0f} GFLOP/s, {reached / peak:.0%} of a large float32 matrix product.")
    return [seconds / MEGAPIXELS for seconds in baselines]
