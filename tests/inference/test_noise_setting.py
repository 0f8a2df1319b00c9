"""What a model that is told the noise must do."""

import numpy as np
import pytest
import torch
from scipy.ndimage import gaussian_filter

import tmbsn
from tmbsn.evaluation import psnr
from tmbsn.nn.profiled import MOST_CORRECTION
from tmbsn.noise.bands import SHAPE


def in_8_bits(image):
    return np.rint(image.clip(0, 1) * 255).astype(np.uint8)


def test_more_is_removed_at_a_higher_setting(photo):
    removed = [np.std(tmbsn.denoise(photo, noise=factor) - photo.astype(int)) for factor in (0.25, 0.5, 1)]
    assert removed[0] * 1.15 < removed[1] < removed[2] / 1.15


@pytest.mark.parametrize(
    ("model", "factor", "message"),
    [("default", 0.2, "from 0.25 to 4"), ("default", float("nan"), "from 0.25 to 4"), ("sidd", 2, "no noise profile")],
)
def test_a_setting_that_cannot_apply_is_refused(photo, model, factor, message):
    with pytest.raises(tmbsn.TmbsnError, match=message):
        tmbsn.denoise(photo, model, noise=factor)


def test_grey_stored_as_rgb_stays_grey(photo):
    grey = photo[..., :1].repeat(3, axis=2)
    result = tmbsn.denoise(grey)
    assert np.ptp(result, axis=2).max() == 0 and np.std(result - grey.astype(int)) > 8


def test_cloth_beside_a_smooth_wall_is_kept():
    rng = np.random.default_rng(0)
    cloth = gaussian_filter(rng.normal(size=(192, 192, 1)), (0.8, 0.8, 0))
    clean = np.full((192, 384, 3), [0.5, 0.45, 0.4])
    clean[:, 192:] += 0.04 * cloth / cloth.std()
    noisy = in_8_bits(clean + rng.normal(0, 0.012, clean.shape))
    result, truth = tmbsn.denoise(noisy), in_8_bits(clean)
    assert psnr(result[:, 200:], truth[:, 200:]) > psnr(noisy[:, 200:], truth[:, 200:])
    assert psnr(result[:, :180], truth[:, :180]) > psnr(noisy[:, :180], truth[:, :180]) + 8


def test_a_noise_free_border_leaves_no_halo():
    noisy = in_8_bits(np.random.default_rng(0).normal(0.5, 0.06, (128, 192, 3)))
    noisy[:, :48] = 0
    assert tmbsn.denoise(noisy)[:, 51:60].std() < 0.25 * noisy[:, 51:60].std()


def test_no_mistake_of_the_network_can_wipe_out_a_picture(photo):
    network = tmbsn.load_network()
    pixels = torch.from_numpy(photo / np.float32(255)).permute(2, 0, 1)[None]
    levels = torch.full((1, *SHAPE), 0.002)
    with torch.no_grad():
        network.tail.weight *= 1000
        correction = network(pixels, levels) - pixels
    assert correction.square().mean().sqrt() < 1.1 * MOST_CORRECTION * levels[0, :, :, 0].norm()
