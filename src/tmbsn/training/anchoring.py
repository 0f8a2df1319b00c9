"""Giving a teacher's estimate the coarse colour that the noisy pixels themselves show.

Networks see little that is both dark and very noisy, and come out too dark there, most of all in blue. The mean of
thousands of noisy pixels in linear light has no such fault.
"""

import torch
from torch import Tensor

from tmbsn.nn.losses import linear_light_residual

_SIGMA = 32  # pixels: wide enough to average heavy noise down to about a level
_PASSES = 3  # the residual's clipping depends on the estimate
_CAP = 2.5
_TRUSTED = 2 / 255  # smaller corrections are mostly the mean's own noise, and fade out


def anchored(estimate: Tensor, noisy: Tensor) -> Tensor:
    """An NCHW sRGB `estimate` of `noisy`, with its errors at coarse scales corrected."""
    height, width = noisy.shape[-2:]
    down, across = (_gaussian_matrix(length, noisy.device) for length in (height, width))
    correction = torch.zeros_like(estimate)
    for _ in range(_PASSES):
        residual = linear_light_residual((estimate + correction).clamp(0, 1), noisy, _CAP)
        correction += down @ residual @ across.T
    confidence = correction.square() / (correction.square() + _TRUSTED**2)
    return estimate + confidence * correction


def _gaussian_matrix(length: int, device: torch.device) -> Tensor:
    places = torch.arange(length, device=device) / _SIGMA
    return (-(places[:, None] - places).square() / 2).softmax(1)
