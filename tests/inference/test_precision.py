import numpy as np
import pytest
from skimage import data

import tmbsn
from tmbsn.evaluation import psnr
from tmbsn.synthesis.sensor import develop

CLEAN = data.chelsea()[40:232, 100:356] / np.float32(255)


def in_each_precision(noisy):
    return (tmbsn.denoise(noisy, precision=each, device="cpu") for each in ("auto", "int8", "float32"))


@pytest.mark.parametrize("gain", [1e-3, 1e-2])
def test_auto_takes_int8_for_ordinary_noise_and_loses_little(gain):
    auto, int8, float32 = in_each_precision(develop(CLEAN, gain, np.random.default_rng(0)).clip(0, 1))
    assert np.array_equal(auto, int8) and not np.array_equal(auto, float32)
    assert psnr(255 * int8, 255 * CLEAN) > psnr(255 * float32, 255 * CLEAN) - 0.15
    assert np.abs((int8 - float32).mean((0, 1))).max() < 0.3 / 255


def test_auto_takes_float32_for_faint_noise():
    noisy = CLEAN + np.random.default_rng(0).normal(0, 0.3 / 255, CLEAN.shape).astype(np.float32)
    auto, float32 = (tmbsn.denoise(noisy, noise=0.25, precision=each, device="cpu") for each in ("auto", "float32"))
    assert np.array_equal(auto, float32)


def test_int8_does_not_band_a_16_bit_sky():
    sky = np.linspace(20000, 22000, 256)[None, :, None] * np.ones((256, 1, 3)) * [0.6, 0.8, 1]
    noisy = (sky + np.random.default_rng(0).normal(0, 1500, sky.shape)).astype(np.uint16)
    _, int8, float32 = (np.mean(result - sky, axis=0) for result in in_each_precision(noisy))
    assert np.abs(int8 - float32).max() < 257 / 2


@pytest.mark.parametrize(
    ("model", "precision", "device", "message"),
    [
        ("sidd", "int8", "cpu", "no precision 'int8': choose from auto, float32"),
        ("default", "int4", "cpu", "no precision 'int4'"),
        ("default", "int8", "cuda", "runs on the CPU"),
        ("default", "float16", "cpu", "runs on a GPU"),
    ],
)
def test_a_precision_that_cannot_run_is_refused(photo, model, precision, device, message):
    with pytest.raises(tmbsn.TmbsnError, match=message):
        tmbsn.denoise(photo, model, precision=precision, device=device)
