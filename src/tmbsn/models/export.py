"""Self-contained exports for other programs: plain ONNX, and a darktable package."""

import json
import re
import zipfile
from os import PathLike
from pathlib import Path

from tmbsn.models.networks import to_network  # first, because it says how to install PyTorch

# isort: split
import torch
from torch import Tensor

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError
from tmbsn.models.graph import trace
from tmbsn.models.loading import ModelSource, load_model
from tmbsn.models.model import BORDER, NEIGHBOURHOOD, Model
from tmbsn.nn import Student
from tmbsn.outputs import refuse_existing

DARKTABLE_TILE = 768


class _AnySize(torch.nn.Module):
    """A student with the product's border, alignment and bounds inside it, since other programs know none of them."""

    def __init__(self, student: Student) -> None:
        super().__init__()
        self.student = student

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        padded = x.index_select(2, self._reflected(height)).index_select(3, self._reflected(width))
        result = self.student(padded).narrow(2, BORDER, height).narrow(3, BORDER, width)
        return torch.minimum(torch.maximum(result, -_highest_near(-x)), _highest_near(x))

    def _reflected(self, length: int) -> Tensor:
        """Indices, because ONNX cannot reflect by more than an image's size."""
        step = self.student.alignment
        positions = torch.arange((length + 2 * BORDER + step - 1) // step * step) - BORDER
        period = (2 * torch.scalar_tensor(length, dtype=torch.int64) - 2).clamp(min=1)
        phase = positions.abs() % period
        return torch.minimum(phase, period - phase)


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
    network = _AnySize(student)
    channels = loaded.card.channels
    if path.suffix.lower() == ".onnx":
        sizes = {2: torch.export.Dim("height"), 3: torch.export.Dim("width")}
        graph = trace(network, torch.zeros(1, channels, 99, 77), sizes).SerializeToString()
        with atomic_write(path) as file:
            file.write(graph)
    elif channels != 3:
        raise TmbsnError(f"darktable needs an RGB model, and this one takes {channels} channels")
    else:
        graph = trace(network, torch.zeros(1, 3, DARKTABLE_TILE, DARKTABLE_TILE), None).SerializeToString()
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
