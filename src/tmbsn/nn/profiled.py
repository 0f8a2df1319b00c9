"""A student that is told the noise."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from tmbsn.nn.layers import conv3x3
from tmbsn.nn.students import NOISE_GAIN, Student
from tmbsn.noise.bands import COMPONENTS, KNOTS, SCALES

_LEVELS = len(COMPONENTS) * len(SCALES)
_MAP_STEP = 4  # the profile is looked up once for each square of this many pixels a side
_MAP_WIDTH = 32
_FAINT = 0.3 / 255  # where the logarithm of a level flattens out
# No correction is locally stronger than this many times the noise, so no mistake can wipe out a picture.
MOST_CORRECTION = 2.0


class ProfiledStudent(Student):
    """A residual U-Net like `CompactStudent`, in which every block is told the noise at each place's brightness.

    It takes NCHW pixels and the Nx2x4x12 levels of their `NoiseProfile`s. Outside training, its correction is bounded.

    >>> ProfiledStudent()(torch.zeros(1, 3, 32, 48), torch.zeros(1, 2, 4, 12)).shape
    torch.Size([1, 3, 32, 48])
    """

    inputs = ("pixels", "profile")

    def __init__(
        self, channels: int = 3, widths: Sequence[int] = (32, 64, 96, 96), blocks: Sequence[int] = (1, 2, 1, 1)
    ) -> None:
        super().__init__()
        self.stem = nn.Conv2d(channels, widths[0], 4, stride=2, padding=1)
        self.describe = nn.Conv2d(2 * _LEVELS, _MAP_WIDTH, 1)
        self.body = _Level(widths, blocks, step=2)
        self.tail = nn.Conv2d(widths[0], 4 * channels, 3, padding=1, bias=False)
        # The network starts as the identity, looking at local contrast and not at brightness.
        with torch.no_grad():
            self.stem.weight -= self.stem.weight.mean((2, 3), keepdim=True)
            self.tail.weight.zero_()
        self.alignment = max(2 ** len(widths), _MAP_STEP)
        convolutions = sum(2 * count * 2**level for level, count in enumerate(blocks, 1))
        self.radius = convolutions + self.alignment + 2 + 2 * _MAP_STEP

    def forward(self, x: Tensor, profile: Tensor) -> Tensor:
        # Reduced precision would round the input by more than faint noise, so the stem stays in float32.
        with torch.autocast(x.device.type, enabled=False):
            features = F.conv2d(x, self.stem.weight * NOISE_GAIN, self.stem.bias, stride=2, padding=1)
            levels = local_levels(x, profile)
        # Thresholds grow in proportion to the noise, and its kind shows in ratios.
        described = torch.cat([levels * (2 * NOISE_GAIN), (levels / _FAINT + 1.0).log() / 4.0], 1)
        features = self.body(features, self.describe(described).relu())
        no_bias = self.tail.weight[:, 0, 0, 0] * 0.0  # ONNX Runtime's fast convolutions need one
        correction = F.conv2d(features, self.tail.weight / NOISE_GAIN, no_bias, padding=1)
        if not self.training:
            with torch.autocast(x.device.type, enabled=False):
                correction = _bounded(_grey_unless_coloured(correction.float(), profile), levels)
        return x + F.pixel_shuffle(correction, 2)


def local_levels(x: Tensor, profile: Tensor) -> Tensor:
    """Nx8 maps at a quarter of the resolution: the profile, interpolated at the brightness around each place."""
    # A convolution, which ONNX Runtime does several times as fast as pooling.
    mean = x.new_ones(1, x.shape[1], _MAP_STEP, _MAP_STEP) / float(x.shape[1] * _MAP_STEP**2)
    brightness = _smoothed(F.conv2d(x, mean, stride=_MAP_STEP))
    position = brightness.clamp(0.0, 1.0).sqrt() * float(KNOTS - 1)
    knots = torch.arange(KNOTS, dtype=x.dtype, device=x.device)[:, None, None]
    weights = (1.0 - (position - knots).abs()).relu()
    levels = profile.flatten(1, 2) @ weights.flatten(2)
    return levels.reshape(x.shape[0], _LEVELS, *brightness.shape[2:])


def _grey_unless_coloured(correction: Tensor, profile: Tensor) -> Tensor:
    """Where the noise has no colour, every channel gets the same correction, so grey stays grey."""
    planes = torch.arange(correction.shape[1], device=correction.device)
    unchanged = (planes[:, None] == planes).float()
    mean_of_channels = (planes[:, None] % 4 == planes % 4).float() * (4 / correction.shape[1])
    is_coloured = profile[:, COMPONENTS.index("chroma")].amax((1, 2)) > 0
    mixing = torch.where(is_coloured[:, None, None], unchanged, mean_of_channels)
    return (mixing @ correction.flatten(2)).reshape(correction.shape)


def _bounded(correction: Tensor, levels: Tensor) -> Tensor:
    """`correction` has each 2x2 square of pixels in its channels."""
    power = _smoothed(F.avg_pool2d(correction.square().mean(1, keepdim=True), _MAP_STEP // 2))
    limit = levels.square().sum(1, keepdim=True) * MOST_CORRECTION**2
    gain = (limit / (power + 1e-20)).clamp(max=1.0).sqrt()
    return correction * F.interpolate(gain, scale_factor=_MAP_STEP // 2)


def _smoothed(plane: Tensor) -> Tensor:
    return F.avg_pool2d(plane, 3, stride=1, padding=1, count_include_pad=False)


class _Block(nn.Module):
    """A residual block, whose rectifier is moved by the noise."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.first = conv3x3(width, width)
        self.offset = nn.Conv2d(_MAP_WIDTH, width, 1)
        self.second = conv3x3(width, width)

    def forward(self, x: Tensor, noise: Tensor, zoom: int) -> Tensor:
        offset = self.offset(noise)
        if zoom > 1:
            offset = F.interpolate(offset, scale_factor=zoom)
        return x + self.second((self.first(x) + offset).relu())


class _Level(nn.Module):
    """One resolution of the U-Net, with `step` pixels from one feature to the next, and all the coarser ones."""

    def __init__(self, widths: Sequence[int], blocks: Sequence[int], step: int) -> None:
        super().__init__()
        self.step = step
        self.before = nn.ModuleList(_Block(widths[0]) for _ in range(blocks[0] // 2))
        self.after = nn.ModuleList(_Block(widths[0]) for _ in range(blocks[0] - blocks[0] // 2))
        self.coarser = None
        if len(widths) > 1:
            self.down = nn.Conv2d(widths[0], widths[1], 2, stride=2)
            self.coarser = _Level(widths[1:], blocks[1:], 2 * step)
            self.up = nn.Conv2d(widths[1], widths[0], 1)

    def forward(self, x: Tensor, noise: Tensor) -> Tensor:
        if self.step > _MAP_STEP:
            noise = F.avg_pool2d(noise, 2)
        zoom = _MAP_STEP // self.step
        for block in self.before:
            x = block(x, noise, zoom)
        if self.coarser is not None:
            x = x + F.interpolate(self.up(self.coarser(self.down(x), noise)), scale_factor=2)
        for block in self.after:
            x = block(x, noise, zoom)
        return x
