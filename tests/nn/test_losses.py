import numpy as np
import pytest
import torch
from scipy.optimize import brentq

from tmbsn.nn import linear_light_loss, psnr_loss, recharged_distillation_loss


def test_each_pixel_is_recharged_in_exactly_one_target_with_all_its_channels():
    # Target i is above the prediction only for i < 2, and the noisy image is above it everywhere.
    prediction = torch.zeros(2, 3, 64, 64, requires_grad=True)
    targets = torch.tensor([1.0, 1, -1, -1, -1]).view(5, 1, 1, 1, 1).expand(5, *prediction.shape)
    torch.manual_seed(0)
    recharged_distillation_loss(prediction, targets, torch.ones_like(prediction)).backward()
    above = ((5 - prediction.grad * prediction.numel()) / 2).round()
    assert above.unique().tolist() == [2, 3]
    assert (above == above[:, :1]).all()
    assert (above == 3).float().mean() == pytest.approx(3 / 5, abs=0.02)


def test_the_recharged_loss_is_a_sum_that_sends_no_gradient_to_the_teacher():
    targets = torch.zeros(5, 1, 3, 8, 8, requires_grad=True)
    prediction = torch.ones(1, 3, 8, 8, requires_grad=True)
    loss = recharged_distillation_loss(prediction, targets, torch.ones(1, 3, 8, 8))
    loss.backward()
    assert loss.item() == pytest.approx(4)
    assert targets.grad is None


@pytest.mark.parametrize(("light", "photons"), [(0.02, 2), (0.1, 3), (0.3, 30)])
def test_the_linear_light_optimum_is_the_true_brightness_under_clipped_photon_noise(light, photons):
    def to_srgb(linear):
        return np.where(linear <= 0.0031308, 12.92 * linear, 1.055 * linear ** (1 / 2.4) - 0.055)

    rng = np.random.default_rng(0)
    counts = rng.poisson(photons, (1, 1, 300, 300)) + rng.normal(0, 0.5, (1, 1, 300, 300))
    noisy = torch.tensor(to_srgb((counts * light / photons).clip(0, 1)))

    def slope(value):
        level = torch.tensor(value, dtype=torch.float64, requires_grad=True)
        linear_light_loss(level.expand_as(noisy), noisy).backward()
        return level.grad.item()

    truth = to_srgb(light)
    assert abs(brentq(slope, 0.05, 0.95) - truth) < abs(noisy.mean().item() - truth) / 3


def test_the_psnr_loss_weighs_a_decibel_the_same_at_any_noise_level():
    errors = torch.tensor([0.01, 0.1]).view(2, 1, 1, 1)
    assert psnr_loss(errors, torch.zeros_like(errors), floor=0).item() == pytest.approx(-30)
