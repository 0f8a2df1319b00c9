"""The model file: a zip of a JSON card, safetensors weights and, for a student, an ONNX graph. Nothing is pickled."""

import json
import re
import zipfile
import zlib
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
from safetensors import SafetensorError

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError
from tmbsn.models.card import KNOWN_INPUTS, Card
from tmbsn.models.lineage import checkpoint_entry
from tmbsn.models.memory import bytes_per_pixel

FORMAT_VERSION = 2  # a new card field needs no new version, since readers keep the fields that they do not know
MAX_UNPACKED_BYTES = 2**30
CARD, WEIGHTS, GRAPH = "card.json", "weights.safetensors", "graph.onnx"
INT8_GRAPH = "graph-int8.onnx"
# Part of what a model's result means, here and in its exports.
BORDER = 16  # reflected pixels around an image, as in the paper's protocol
NEIGHBOURHOOD = 15  # a result stays between the least and greatest input this near it, so flat areas stay flat
_DAMAGE = (zipfile.BadZipFile, zlib.error, SafetensorError, EOFError, LookupError, RuntimeError, TypeError, ValueError)


@dataclass(frozen=True, eq=False)
class Model:
    """A trained network. `graph` refers to `weights` by name, so that they are stored once.

    `int8_graph` is of a copy that was trained to give the same pictures in 8-bit arithmetic, and holds its own weights.
    """

    card: Card
    weights: dict[str, np.ndarray]
    graph: bytes | None = None
    int8_graph: bytes | None = None

    def __repr__(self) -> str:
        return f"Model({self.card.architecture}, {self.card.channels} channels, {self.card.parameters:,} parameters)"

    @property
    def checksum(self) -> int:
        """Of the weights alone."""
        return zlib.crc32(b"".join(self.weights[name].tobytes() for name in sorted(self.weights)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to `path`, atomically."""
        with atomic_write(Path(path)) as file, zipfile.ZipFile(file, "w") as archive:
            # A bare ZipInfo has a fixed date, so that equal models are equal files.
            card = {"format": FORMAT_VERSION} | self.card.to_dict()
            archive.writestr(zipfile.ZipInfo(CARD), json.dumps(card, indent=2))
            archive.writestr(zipfile.ZipInfo(WEIGHTS), safetensors.numpy.save(self.weights))
            if self.graph is not None:
                archive.writestr(zipfile.ZipInfo(GRAPH), self.graph)
            if self.int8_graph is not None:
                archive.writestr(zipfile.ZipInfo(INT8_GRAPH), self.int8_graph)


def read_model(path: Path) -> Model:
    """Read a file written by `Model.save`."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _unpack(archive, path)
        except (*_DAMAGE, OSError, ArithmeticError) as error:
            raise TmbsnError(f"{path}: damaged, or not a tmbsn model file ({error})") from error


def _unpack(archive: zipfile.ZipFile, path: Path) -> Model:
    if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
        raise TmbsnError(f"{path}: a model file may unpack to 1 GiB at most")
    fields = dict(json.loads(archive.read(CARD)))
    version = fields.pop("format")
    if version > FORMAT_VERSION:
        raise TmbsnError(f"{path}: saved by a newer tmbsn (model format {version}); upgrade tmbsn to use it")
    card = Card.from_dict(_from_format_1(fields) if version == 1 else fields)
    for name in card.inputs:
        if name not in KNOWN_INPUTS:
            raise TmbsnError(f"{path}: the model needs the input {name!r}, which this tmbsn lacks; upgrade tmbsn")
    weights = safetensors.numpy.load(archive.read(WEIGHTS))
    if not all(np.isfinite(array).all() for array in weights.values()):
        raise ValueError("its weights are not finite")
    graph = archive.read(GRAPH) if card.role == "student" else None
    return Model(card, weights, graph, archive.read(INT8_GRAPH) if "int8" in card.precisions else None)


def _from_format_1(fields: dict[str, Any]) -> dict[str, Any]:
    """Add what format 1 did not record. Its `inputs` and `precisions` are the card's defaults."""
    card = Card.from_dict({"bytes_per_pixel": 1} | fields)  # checks the types of the fields that are read here
    added: dict[str, Any] = {"bytes_per_pixel": bytes_per_pixel(card.architecture, card.options)}
    imported = re.fullmatch(r"Imported from (.+)\.", card.description)
    if imported:
        added["parents"] = [checkpoint_entry(imported[1])]
    return added | fields
