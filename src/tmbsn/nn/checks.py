"""A clear error for an input that a network cannot take."""

import torch
from torch import Tensor

from tmbsn.errors import TmbsnError


def check_input(x: Tensor, channels: int, alignment: int) -> None:
    """`x` must be NCHW floats with that many `channels`, and sides that are multiples of `alignment`."""
    if torch.compiler.is_compiling():  # where sizes are symbols
        return
    if x.ndim != 4 or x.shape[1] != channels:
        raise TmbsnError(f"this network takes a batch of shape (N, {channels}, H, W), not {tuple(x.shape)}")
    if not x.is_floating_point():
        raise TmbsnError(f"this network takes floats in 0..1, not {x.dtype}")
    height, width = x.shape[2:]
    if height % alignment or width % alignment:
        raise TmbsnError(
            f"this network takes a height and width that are multiples of {alignment}, not {height} and {width}: "
            f"pad them by {-height % alignment} and {-width % alignment}, or use tmbsn.denoise"
        )
