"""Self-contained exports for other programs: plain ONNX, and a darktable package."""

import json
import re
import zipfile
from os import PathLike
from pathlib import Path

from tmbsn.models.networks import to_network  # first, because it says how to install PyTorch

# isort: split
import numpy as np
import onnx
import torch
from torch import Tensor

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError
from tmbsn.models.graph import Input, trace
from tmbsn.models.loading import ModelSource, load_model
from tmbsn.models.model import BORDER, NEIGHBOURHOOD, Model
from tmbsn.nn import Student
from tmbsn.nn.estimator import NoiseEstimator
from tmbsn.noise.bands import CELL, COMPONENTS
from tmbsn.noise.measurement import ESTIMATOR
from tmbsn.outputs import refuse_existing

DARKTABLE_TILE = 768
_MOST_CELLS_A_SIDE = DARKTABLE_TILE // CELL


class _AnySize(torch.nn.Module):
    """A student with the product's border, alignment, measurement and bounds inside it. Other programs have none."""

    def __init__(self, student: Student, noise_floor: np.ndarray | None) -> None:
        super().__init__()
        self.student = student
        self.estimator = _bundled_estimator() if "profile" in student.inputs else None
        self.noise_floor = None if noise_floor is None else torch.from_numpy(noise_floor)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        padded = x.index_select(2, self._bordered(height)).index_select(3, self._bordered(width))
        profiles = [] if self.estimator is None else [_measured(x, self.estimator)]
        if self.noise_floor is not None:
            profiles = [levels.maximum(self.noise_floor) * (levels > 0) for levels in profiles]
        result = self.student(padded, *profiles).narrow(2, BORDER, height).narrow(3, BORDER, width)
        return torch.minimum(torch.maximum(result, -_highest_near(-x)), _highest_near(x))

    def _bordered(self, length: int) -> Tensor:
        step = self.student.alignment
        return _reflected(torch.arange((length + 2 * BORDER + step - 1) // step * step) - BORDER, length)


def _reflected(positions: Tensor, length: int) -> Tensor:
    """Indices, because ONNX cannot reflect by more than an image's size."""
    period = (2 * torch.scalar_tensor(length, dtype=torch.int64) - 2).clamp(min=1)
    phase = positions.abs() % period
    return torch.minimum(phase, period - phase)


def _measured(x: Tensor, estimator: NoiseEstimator) -> Tensor:
    """The 1x2x4x12 levels of one image, from an even grid of its cells."""
    grid = x.index_select(2, _in_cells(x.shape[2])).index_select(3, _in_cells(x.shape[3]))
    cells = grid[0].unflatten(2, (-1, CELL)).unflatten(1, (-1, CELL)).permute(1, 3, 0, 2, 4).flatten(0, 1)
    is_coloured = (cells - cells[:, :1]).abs().amax((0, 1, 2, 3)) > 0
    is_luma = torch.tensor([name == "luma" for name in COMPONENTS])
    return (estimator(cells) * (is_luma | is_coloured)[:, None, None])[None]


def _in_cells(length: int) -> Tensor:
    """The indices of whole cells, spread over a `length`."""
    whole = torch.sym_max(length // CELL, 1)
    count = torch.sym_min(whole, _MOST_CELLS_A_SIDE)
    starts = torch.arange(count) * whole // count * CELL
    return _reflected((starts[:, None] + torch.arange(CELL)).flatten(), length)


def _bundled_estimator() -> NoiseEstimator:
    estimator = NoiseEstimator()
    stored = {tensor.name: tensor for tensor in onnx.load(ESTIMATOR).graph.initializer}
    names = estimator.state_dict().keys()
    estimator.load_state_dict({name: torch.tensor(onnx.numpy_helper.to_array(stored[name])) for name in names})
    return estimator


def _highest_near(x: Tensor) -> Tensor:
    window = 2 * NEIGHBOURHOOD + 1
    along_rows = torch.max_pool2d(x, (1, window), 1, (0, NEIGHBOURHOOD))
    return torch.max_pool2d(along_rows, (window, 1), 1, (NEIGHBOURHOOD, 0))


def export(output: str | PathLike[str], model: ModelSource = "default", overwrite: bool = False) -> None:
    """Write a student as `.onnx` or `.dtmodel`. Either takes one float32 NCHW image in 0..1."""
    path = Path(output)
    loaded = load_model(model)
    if path.suffix.lower() not in (".onnx", ".dtmodel"):
        raise TmbsnError(f"{path}: an export's name must end in .onnx or .dtmodel")
    refuse_existing(path, overwrite)
    student = to_network(loaded)
    if not isinstance(student, Student):
        raise TmbsnError("only a student can be exported; distil this teacher with `tmbsn train student`")
    if student.mosaic:
        raise TmbsnError("a model of camera raws cannot be exported, since other programs would give it photos")
    network = _AnySize(student, loaded.card.floor_levels)
    channels = loaded.card.channels
    if path.suffix.lower() == ".onnx":
        sizes = {2: torch.export.Dim("height"), 3: torch.export.Dim("width")}
        graph = trace(network, {"input": Input(torch.zeros(1, channels, 99, 77), sizes)}).SerializeToString()
        with atomic_write(path) as file:
            file.write(graph)
    elif channels != 3:
        raise TmbsnError(f"darktable needs an RGB model, and this one takes {channels} channels")
    else:
        tile = Input(torch.zeros(1, 3, DARKTABLE_TILE, DARKTABLE_TILE))
        graph = trace(network, {"input": tile}).SerializeToString()
        _write_darktable(path, loaded, graph)


def _write_darktable(path: Path, model: Model, graph: bytes) -> None:
    identifier = re.sub(r"[^A-Za-z0-9_-]+", "-", path.stem).strip("-") or "tmbsn"  # it becomes a folder's name
    config = {
        "id": identifier,
        "name": path.stem,
        "description": model.card.description or "A TM-BSN denoiser.",
        "version": "1.0",
        "task": "denoise",
        "backend": "onnx",
        "arch": "tmbsn",
        "tiling": True,
        "attributes": {"input_sizes": [DARKTABLE_TILE]},
    }
    with atomic_write(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(f"{identifier}/config.json", json.dumps(config, indent=2))
        archive.writestr(f"{identifier}/model.onnx", graph)
