"""Import of the `.pth` students and teachers that the paper's authors publish."""

import re
import warnings
from pathlib import Path
from typing import Any

from tmbsn.models.networks import build_network, to_model  # first, because it says how to install PyTorch

# isort: split
import torch

from tmbsn.errors import TmbsnError
from tmbsn.models.lineage import checkpoint_entry
from tmbsn.models.model import Model


def import_checkpoint(path: Path) -> Model:
    """Read the tensors of a checkpoint. One that holds any other pickled object is refused, not run."""
    try:
        with warnings.catch_warnings(action="ignore"):
            state = torch.load(path, map_location="cpu", weights_only=True)
        weights = {name.removeprefix("module."): tensor for name, tensor in state.items() if not name.endswith(".mask")}
        convert = _teacher if "nin_A.weight" in weights else _student
        architecture, channels, options, layers = convert(weights)
        network = build_network(architecture, channels, options)
        network.load_state_dict({_rename(name, layers): tensor for name, tensor in weights.items()})
    except Exception as error:  # the restricted unpickler reports damage with many exception types
        raise TmbsnError(f"{path}: damaged, or not a plain TM-BSN student or teacher checkpoint") from error
    shifts = [2, 3, 4, 5, 6] if convert is _teacher else []
    description = f"Imported from {path.name}."
    parents = [checkpoint_entry(path.name)]
    return to_model(network, channels, options, shifts=shifts, description=description, parents=parents)


Conversion = tuple[str, int, dict[str, Any], dict[str, str]]


def _rename(name: str, layers: dict[str, str]) -> str:
    layer, _, kind = name.rpartition(".")
    return f"{layers[layer]}.{kind}"


def _student(weights: dict[str, torch.Tensor]) -> Conversion:
    layers = {f"enc{level + 1}.conv": f"encoder.{level}.0" for level in range(6)}
    for level in range(5):
        layers[f"dec{5 - level}_2.conv"] = f"decoder.{level}.0.0"
        layers[f"dec{5 - level}_1.conv"] = f"decoder.{level}.1.0"
    return "PaperStudent", weights["enc1.conv.weight"].shape[1], {}, layers | {"dec1_1": "decoder.4.1"}


def _teacher(weights: dict[str, torch.Tensor]) -> Conversion:
    width, channels = weights["unet.conv1.weight"].shape[:2]
    places = re.findall(r"RIR_blocks\.(\d+)\.res_blocks\.(\d+)", " ".join(weights))
    groups, blocks = (len(set(column)) for column in zip(*places, strict=True))
    layers = {"unet.conv1": "backbone.0", "unet.conv2": f"backbone.1.{groups}"}
    layers |= {"nin_A": "head.0", "nin_B": "head.2", "nin_C": "head.4"}
    for group in range(groups):
        theirs, ours = f"unet.RIR_blocks.{group}", f"backbone.1.{group}"
        layers[f"{theirs}.conv_out"] = f"{ours}.{blocks}"
        for block in range(blocks):
            layers[f"{theirs}.res_blocks.{block}.conv1"] = f"{ours}.{block}.0"
            layers[f"{theirs}.res_blocks.{block}.conv2"] = f"{ours}.{block}.2"
    for name in ("nin_A.weight", "nin_B.weight", "nin_C.weight"):
        weights[name] = weights[name].flatten(1)
    return "PaperTeacher", channels, {"width": width, "groups": groups, "blocks": blocks}, layers
