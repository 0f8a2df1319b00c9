"""Blind-spot teachers: networks that predict each pixel without seeing a diamond around it."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from tmbsn.nn.checks import check_input
from tmbsn.nn.layers import Residual, TriangularConv2d, UNetLevel, residual_block, shift


class Teacher(nn.Module):
    """Four turns of the input through one triangular backbone, shifted (Eq. 2), turned back and merged by a head.

    At shift `s`, the output at a pixel ignores exactly the inputs with `|dx| + |dy| < s`. Input is NCHW with sides
    that are multiples of `alignment`; no output depends on an input more than `radius + s` pixels away.
    """

    inputs = ("pixels",)
    # Where "up" and "right" of each branch point once it has been turned back, as (up, right) steps.
    directions = ((1, 0), (0, 1)), ((0, -1), (1, 0)), ((-1, 0), (0, -1)), ((0, 1), (-1, 0))

    def __init__(self, backbone: nn.Module, head_widths: Sequence[int], alignment: int, radius: int) -> None:
        super().__init__()
        self.backbone, self.alignment, self.radius = backbone, alignment, radius
        self.channels = head_widths[-1]
        # The head's 1x1 convolutions are plain matrix products over rows of pixels, which is much faster on a CPU.
        layers: list[nn.Module] = []
        for in_width, out_width in pairwise(head_widths):
            layers += [nn.Linear(in_width, out_width), nn.ReLU(inplace=True)]
        self.head = nn.Sequential(*layers[:-1])

    def forward(self, x: Tensor, s: int = 5) -> Tensor:
        return self.at_shifts(x, [s])[0]

    def at_shifts(self, x: Tensor, shifts: Sequence[int]) -> Tensor:
        """One prediction for each shift, stacked to SNCHW, from a single backbone pass."""
        check_input(x, self.channels, self.alignment)
        turned = [x.rot90(-turns, (2, 3)) for turns in range(4)]
        # Opposite turns have one shape even when the input is not square, so they share a batch.
        even, odd = (
            self.backbone(torch.cat(turned[first::2]).contiguous(memory_format=torch.channels_last)).chunk(2)
            for first in (0, 1)
        )
        features = [_turn(branch, turns) for turns, branch in enumerate((even[0], odd[0], even[1], odd[1]))]
        rows = torch.stack([self.head(self._shifted_branches(features, s).flatten(0, 2)) for s in shifts])
        return rows.unflatten(1, (len(x), *x.shape[2:])).movedim(-1, 2)

    def _shifted_branches(self, features: Sequence[Tensor], s: int) -> Tensor:
        branches = zip(features, self.directions, strict=True)
        shifted = (shift(branch, s * up, s * right) for branch, pair in branches for up, right in pair)
        return torch.cat([branch.movedim(1, -1) for branch in shifted], -1)


def _turn(x: Tensor, turns: int) -> Tensor:
    return x.rot90(turns, (2, 3)).contiguous(memory_format=torch.channels_last)


class PaperTeacher(Teacher):
    """The paper's teacher: residual groups at full resolution.

    >>> sum(p.numel() for p in PaperTeacher().parameters())
    1350339
    """

    def __init__(self, channels: int = 3, width: int = 48, groups: int = 5, blocks: int = 5) -> None:
        def group() -> Residual:
            body = (residual_block(width, TriangularConv2d) for _ in range(blocks))
            return Residual(*body, TriangularConv2d(width, width))

        backbone = nn.Sequential(
            TriangularConv2d(channels, width),
            Residual(*(group() for _ in range(groups)), TriangularConv2d(width, width)),
        )
        depth = 2 + groups * (2 * blocks + 1)
        super().__init__(backbone, (8 * width, 8 * width, 2 * width, channels), alignment=1, radius=depth)


class CompactTeacher(Teacher):
    """A U-Net of triangular convolutions with the same exact diamond, cheap enough to train on a CPU.

    `widths` has one entry for each resolution, from the full one down.

    >>> CompactTeacher(channels=1)(torch.zeros(1, 1, 16, 24), s=3).shape
    torch.Size([1, 1, 16, 24])
    """

    def __init__(
        self, channels: int = 3, widths: Sequence[int] = (16, 48, 64, 96), head: Sequence[int] = (192, 96)
    ) -> None:
        backbone = nn.Sequential(_Centre(), TriangularConv2d(channels, widths[0]), _triangular_unet(widths))
        alignment = 2 ** (len(widths) - 1)
        super().__init__(backbone, (8 * widths[0], *head, channels), alignment, radius=8 * alignment)
        self.head.append(_Uncentre())


def _triangular_unet(widths: Sequence[int]) -> nn.Module:
    width, *coarser_widths = widths
    if not coarser_widths:
        return residual_block(width, TriangularConv2d)
    coarser = nn.Sequential(
        _HalfPlaneDownsample(width, coarser_widths[0], 2, stride=2),
        _triangular_unet(coarser_widths),
        nn.ConvTranspose2d(coarser_widths[0], width, 2, stride=2),
    )
    return UNetLevel(residual_block(width, TriangularConv2d), coarser, residual_block(width, TriangularConv2d))


class _HalfPlaneDownsample(nn.Conv2d):
    """Shifting first keeps a 2x2 cell's inputs inside the half-plane of all four pixels that it later feeds."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(shift(x, up=1, right=1))


class _Centre(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return (x - 0.25) * 4


class _Uncentre(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x.float() / 4 + 0.25
