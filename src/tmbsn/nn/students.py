"""Students: ordinary denoisers that see every pixel. These are the networks that users run."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tmbsn.nn.folding import folded_level
from tmbsn.nn.layers import UNetLevel, conv3x3, residual_block

# Brings noise of a few levels to about unit scale inside the network. It scales weights, so it is free at inference.
NOISE_GAIN = 8.0


class Student(nn.Module):
    """Maps NCHW to NCHW. Sides are multiples of `alignment`; no output depends on an input beyond `radius` pixels."""

    inputs: tuple[str, ...] = ("pixels",)
    mosaic = False  # whether its pixels are a camera raw's, before demosaicing
    alignment: int
    radius: int


class PaperStudent(Student):
    """The paper's U-Net.

    >>> sum(p.numel() for p in PaperStudent().parameters())
    1021107
    """

    alignment = 32
    radius = 156
    folds = True  # whether its ONNX graph takes the shortcut of `folded_level`

    def __init__(self, channels: int = 3) -> None:
        super().__init__()
        self.encoder = nn.ModuleList(_activated(width, 48) for width in (channels, 48, 48, 48, 48, 48))
        self.decoder = nn.ModuleList(
            nn.Sequential(_activated(width, 96), _activated(96, 96)) for width in (96, 144, 144, 144)
        )
        self.decoder.append(nn.Sequential(_activated(144, 96), conv3x3(96, channels)))

    def forward(self, x: Tensor) -> Tensor:
        skips: list[Tensor] = []
        for level in self.encoder:
            x = level(F.max_pool2d(x, 2) if skips else x)
            skips.append(x)
        x = skips.pop()
        for level in self.decoder:
            if len(skips) == 1 and self.folds and torch.compiler.is_exporting():
                first, last = (layer for layer in level.modules() if isinstance(layer, nn.Conv2d))
                return folded_level(first, level.get_submodule("0.1"), last, x, skips[0])
            x = level(torch.cat([F.interpolate(x, scale_factor=2), skips.pop()], 1))
        return x


def _activated(in_channels: int, out_channels: int) -> nn.Sequential:
    return nn.Sequential(conv3x3(in_channels, out_channels), nn.LeakyReLU(0.1, inplace=True))


class CompactStudent(Student):
    """A residual U-Net that works at half resolution and below.

    `widths` has one entry for each resolution, from a half down. `blocks` gives each resolution's residual blocks,
    split between the way down and the way up.

    >>> CompactStudent()(torch.zeros(1, 3, 32, 48)).shape
    torch.Size([1, 3, 32, 48])
    """

    def __init__(
        self, channels: int = 3, widths: Sequence[int] = (32, 64, 96, 96), blocks: Sequence[int] = (1, 2, 1, 1)
    ) -> None:
        super().__init__()
        self.stem = nn.Conv2d(channels, widths[0], 4, stride=2, padding=1)
        self.body = residual_unet(widths, blocks)
        self.tail = nn.Conv2d(widths[0], 4 * channels, 3, padding=1, bias=False)
        # The network starts as the identity, looking at local contrast and not at brightness.
        with torch.no_grad():
            self.stem.weight -= self.stem.weight.mean((2, 3), keepdim=True)
            self.tail.weight.zero_()
        self.alignment = 2 ** len(widths)
        convolutions = sum(2 * count * 2**level for level, count in enumerate(blocks, 1))
        self.radius = convolutions + self.alignment + 2

    def forward(self, x: Tensor) -> Tensor:
        # Reduced precision would round the input by more than faint noise, so the stem stays in float32.
        with torch.autocast(x.device.type, enabled=False):
            features = F.conv2d(x, self.stem.weight * NOISE_GAIN, self.stem.bias, stride=2, padding=1)
        no_bias = self.tail.weight[:, 0, 0, 0] * 0  # ONNX Runtime's fast convolutions need one
        residual = F.conv2d(self.body(features), self.tail.weight / NOISE_GAIN, no_bias, padding=1)
        return x + F.pixel_shuffle(residual, 2)


def residual_unet(widths: Sequence[int], blocks: Sequence[int]) -> nn.Module:
    """Features to features, with `widths` and `blocks` as `CompactStudent` describes them."""

    def stack(count: int) -> nn.Sequential:
        return nn.Sequential(*(residual_block(widths[0], conv3x3) for _ in range(count)))

    if len(widths) == 1:
        return stack(blocks[0])
    coarser = nn.Sequential(
        nn.Conv2d(widths[0], widths[1], 2, stride=2),
        residual_unet(widths[1:], blocks[1:]),
        nn.Conv2d(widths[1], widths[0], 1),
        nn.Upsample(scale_factor=2),
    )
    return UNetLevel(stack(blocks[0] // 2), coarser, stack(blocks[0] - blocks[0] // 2))
