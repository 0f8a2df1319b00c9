"""The paper student's last level, with the same result for three fifths of the multiplications."""

from itertools import product

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_PHASES = list(product((0, 1), repeat=2))


def folded_level(first: nn.Conv2d, activation: nn.Module, last: nn.Conv2d, coarse: Tensor, skip: Tensor) -> Tensor:
    """`last(activation(first(cat([nearest_upsample(coarse), skip]))))`, for 3x3 convolutions.

    A 3x3 window on doubled pixels covers only 2x2 different ones, so its taps add up in pairs, differently at each of
    the four pixel phases. The phases stay apart until the few output channels, because interleaving features is slow.
    """
    assert first.bias is not None and last.bias is not None
    # ONNX Runtime's fast convolutions need a bias, so each gets a share.
    # The constants are floats, because PyTorch before 2.13 cannot export a parameter times an int.
    first_bias = first.bias / 2.0
    last_bias = last.bias[:, None].expand(-1, 4).flatten() / 4.0
    for_coarse = first.weight[:, : coarse.shape[1]]
    for_skip = first.weight[:, coarse.shape[1] :]
    pair_sums = 4.0 * F.avg_pool2d(F.pad(for_coarse, (1, 1, 1, 1)), 2, stride=1)
    last_taps = F.pad(last.weight, (1, 1, 1, 1))
    parts = []
    for row, column in _PHASES:
        before = (1 - column, column, 1 - row, row)
        after = (column, 1 - column, row, 1 - row)
        features = F.conv2d(F.pad(coarse, before), pair_sums[..., row::2, column::2], first_bias)
        features = activation(features + F.conv2d(F.pad(skip, before), for_skip, first_bias, stride=2))
        by_output_phase = [last_taps[..., 2 - row - y :: 2, 2 - column - x :: 2][..., :2, :2] for y, x in _PHASES]
        parts.append(F.conv2d(F.pad(features, after), torch.stack(by_output_phase, 1).flatten(0, 1), last_bias))
    return F.pixel_shuffle(sum(parts[1:], parts[0]), 2)
