"""The optimisers that a recipe can name."""

from typing import Any

import torch
from pytorch_optimizer import SOAP
from torch import Tensor

from tmbsn.training.recipe import Recipe

_STEPS_PER_NEW_BASIS = 40  # each costs a QR decomposition for every axis of every weight


def build_optimiser(network: torch.nn.Module, recipe: Recipe) -> torch.optim.Optimizer:
    if recipe.optimiser == "adam":
        return torch.optim.Adam(network.parameters(), recipe.rate)
    on_mps = next(network.parameters()).device.type == "mps"
    soap = HostSOAP if on_mps else SOAP
    return soap(network.parameters(), recipe.rate, weight_decay=0, precondition_frequency=_STEPS_PER_NEW_BASIS)


class HostSOAP(SOAP):
    """SOAP with its rare decompositions on the CPU. PyTorch before 2.14 lacks them on MPS."""

    @staticmethod
    def get_orthogonal_matrix(mat: Any) -> list[Tensor]:
        bases = SOAP.get_orthogonal_matrix(_on_cpu(mat))
        return _beside(bases, mat)

    def get_orthogonal_matrix_qr(self, state: dict[str, Any], *args: Any, **kwargs: Any) -> list[Tensor]:
        moments = state["exp_avg_sq"]
        on_cpu = {"GG": _on_cpu(state["GG"]), "Q": _on_cpu(state["Q"]), "exp_avg_sq": moments.cpu()}
        bases = super().get_orthogonal_matrix_qr(on_cpu, *args, **kwargs)
        state["exp_avg_sq"] = on_cpu["exp_avg_sq"].to(moments.device)  # sorted to match the new bases
        return _beside(bases, state["GG"])


def _on_cpu(matrices: list[Any]) -> Any:
    """SOAP has an empty list in place of a matrix for an axis that it does not precondition."""
    return [matrix.cpu() if len(matrix) else matrix for matrix in matrices]


def _beside(matrices: list[Any], originals: list[Any]) -> list[Any]:
    pairs = zip(matrices, originals, strict=True)
    return [matrix.to(original.device) if len(matrix) else matrix for matrix, original in pairs]
