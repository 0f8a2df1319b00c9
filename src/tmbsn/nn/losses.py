"""Losses for teachers and students. Images are NCHW in 0..1."""

import torch
from torch import Tensor

# A cap at 2 would mirror the clipping exactly; the rest allows for the long bright tail of photon noise.
_MIRROR_CAP = 2.35
_FLOOR = 1 / 255


def recharged_distillation_loss(
    prediction: Tensor, targets: Tensor, noisy: Tensor, owners: Tensor | None = None
) -> Tensor:
    """The paper's Eq. 3: the sum over shifts of `|prediction - (T (1 - M) + noisy M)|`, for SNCHW `targets`.

    The masks `M` split the pixels at random: each is recharged with its noisy value in exactly one target. `owners`
    (N1HW) says in which, where the caller draws that itself.

    >>> image = torch.ones(1, 3, 4, 4)
    >>> recharged_distillation_loss(image, torch.zeros(5, 1, 3, 4, 4), image).item()
    4.0
    """
    count, batch, _, height, width = targets.shape
    if owners is None:
        owners = torch.randint(count, (batch, 1, height, width), device=targets.device)
    recharged = owners == torch.arange(count, device=targets.device).view(-1, 1, 1, 1, 1)
    return (prediction - torch.where(recharged, noisy, targets).detach()).abs().mean((1, 2, 3, 4)).sum()


def linear_light_loss(prediction: Tensor, noisy: Tensor) -> Tensor:
    """A self-supervised loss for sRGB photos whose optimum is the scene's brightness.

    Sensor noise has zero mean in linear light, until it is clipped at black and white. L1 and L2 on sRGB values
    therefore come out too dark, and L2 in linear light too bright. This loss clips the noise on the other side of the
    prediction as well, so that the two clippings cancel, and takes the mean of what remains in linear light.
    """
    with torch.no_grad():
        estimate = prediction.clamp(0, 1)
        target = estimate + linear_light_residual(estimate, noisy)
    return rms_loss(prediction, target)


def linear_light_residual(estimate: Tensor, noisy: Tensor, cap: float = _MIRROR_CAP) -> Tensor:
    """What `noisy` has beyond an `estimate` in 0..1: clipped as `linear_light_loss` says, and in units of sRGB."""
    light = _to_linear(estimate)
    slope = 2.4 / 1.055 * ((estimate.clamp(min=0.04045) + 0.055) / 1.055) ** 1.4
    margin = slope * _FLOOR
    low = 1 - cap * (1 - light) - margin
    high = cap * light + margin
    return (_to_linear(noisy).clamp(low, high) - light) / slope


def rms_loss(prediction: Tensor, target: Tensor) -> Tensor:
    """Each image's root mean square error: L2's optimum, without the noisiest images drowning out the rest."""
    return (_image_mse(prediction, target) + _FLOOR**2).sqrt().mean()


def psnr_loss(prediction: Tensor, target: Tensor, floor: float = _FLOOR) -> Tensor:
    """Each image's negative PSNR in dB, levelling off once its error is below `floor`."""
    return 10 * (_image_mse(prediction, target) + floor**2).log10().mean()


def _image_mse(prediction: Tensor, target: Tensor) -> Tensor:
    return (prediction - target).square().mean((1, 2, 3))


def _to_linear(srgb: Tensor) -> Tensor:
    return torch.where(srgb <= 0.04045, srgb / 12.92, ((srgb.clamp(min=0) + 0.055) / 1.055) ** 2.4)
