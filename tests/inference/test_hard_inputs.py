"""Inputs that break other denoisers, through the public API and the bundled model."""

import numpy as np
import pytest

import tmbsn
from tmbsn.inference.arrays import denoise_array
from tmbsn.inference.engine import open_engine


def gain(noisy, result, clean) -> float:
    """How many dB nearer to `clean` the result is."""
    return 10 * np.log10(np.mean((noisy - clean) ** 2) / np.mean((result - clean) ** 2))


def noise(sigma, shape):
    return np.random.default_rng(1).normal(0, sigma, shape)


def ramp(low, high, channels=3):
    return np.broadcast_to(np.linspace(low, high, 192)[None, :, None], (96, 192, channels))


@pytest.mark.parametrize("colour", [(0, 0, 0), (255, 255, 255), (33, 25, 23), (255, 0, 0)])
def test_a_constant_image_comes_back(colour):
    flat = np.full((48, 48, 3), colour, np.uint8)
    np.testing.assert_array_equal(tmbsn.denoise(flat), flat)


@pytest.mark.parametrize("size", [(1, 1), (2, 3), (31, 33), (257, 255), (1, 5000)])
def test_any_size_comes_back(noisy_scene, size):
    assert tmbsn.denoise(noisy_scene(*size)[0]).shape == (*size, 3)


def test_tiled_equals_whole(noisy_scene):
    engine = open_engine(tmbsn.load_model("default"))
    side = 3 * engine.radius + 150
    pixels = (noisy_scene(side, side + 30)[0].clip(0, 1) * 255).astype(np.uint8)
    tiles = []
    tiled = denoise_array(pixels, engine, tile_pixels=1, advance=tiles.append)
    assert len(tiles) >= 4
    assert np.abs(tiled.astype(int) - denoise_array(pixels, engine)).max() <= 1


def test_flat_noise_leaves_no_checkerboard_or_blocks():
    result = tmbsn.denoise((0.5 + noise(0.08, (256, 256, 3))).astype(np.float32)).mean(axis=2)
    amplitude = np.abs(np.fft.fft2(result - result.mean())) / result.size
    # A pattern that repeats every 2 to 16 pixels has all its energy at these frequencies.
    assert amplitude[::16, ::16].max() < 0.1 / 255


@pytest.mark.parametrize(("low", "high", "sigma"), [(30000, 30400, 20), (400, 3600, 120)], ids=["shallow", "12-bit"])
@pytest.mark.parametrize("channels", [1, 3])
def test_16_bit_data_in_part_of_its_range_is_denoised_without_banding(low, high, sigma, channels):
    clean = ramp(low, high, channels)
    noisy = np.rint(clean + noise(sigma, clean.shape)).astype(np.uint16)
    result = tmbsn.denoise(noisy)
    assert result.dtype == np.uint16
    assert gain(noisy, result, clean) > 6
    assert len(np.unique(result)) > 0.9 * (high - low)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_shadows_are_neither_crushed_nor_tinted(dtype):
    level = np.iinfo(dtype).max / 255
    clean = ramp(0, 8 * level)
    noisy = np.rint(clean + noise(1.5 * level, clean.shape)).clip(0).astype(dtype)
    result = tmbsn.denoise(noisy)
    drift = (result - noisy.astype(float)).reshape(96, 6, 32, 3).mean(axis=(0, 2)) / level
    assert np.abs(drift).max() < 0.5
    assert np.ptp(drift, axis=1).max() < 0.5


@pytest.mark.parametrize(
    ("low", "high", "sigma"), [(-0.1, 4, 0.1), (200, 3000, 70), (1e9, 1e9 + 100, 4), (0, 1e-6, 4e-8)]
)
def test_floats_come_back_in_their_own_units_unclipped(low, high, sigma):
    clean = low + (ramp(low, high) - low) * [1, 0.8, 0.6]
    noisy = clean + noise(sigma, clean.shape)
    result = tmbsn.denoise(noisy)
    assert gain(noisy, result, clean) > 5
    assert np.abs((result - clean).mean(axis=(0, 1))).max() < 0.005 * (high - low)
    assert result.min() < low + 0.02 * (high - low) and result.max() > high - 0.02 * (high - low)


def test_a_faint_sky_is_denoised_and_its_stars_are_untouched():
    clean = ramp(1000, 1030, 1)[..., 0].copy()
    stars = np.s_[10::30, 10::30]
    clean[stars] = 50000
    noisy = np.rint(clean + noise(8, clean.shape)).astype(np.uint16)
    result = tmbsn.denoise(noisy)
    np.testing.assert_array_equal(result[stars], noisy[stars])
    assert gain(noisy, result, clean) > 5


def test_a_no_data_mask_stays_and_the_rest_is_denoised():
    clean = ramp(200, 300, 1)[..., 0]
    noisy = (clean + noise(4, clean.shape)).astype(np.float32)
    noisy[:, :60] = -9999
    result = tmbsn.denoise(noisy)
    assert (result[:, :60] == -9999).all()
    assert gain(noisy[:, 60:], result[:, 60:], clean[:, 60:]) > 5


def test_nan_and_infinity_stay_and_do_not_spread(noisy_scene):
    noisy = noisy_scene()[0].astype(np.float32)
    holed = noisy.copy()
    holed[5, 7], holed[30, 30, 1], holed[50, 9, 0] = np.nan, np.inf, -np.inf
    result, finite = tmbsn.denoise(holed), np.isfinite(holed)
    np.testing.assert_array_equal(result[~finite], holed[~finite])
    assert np.abs(result - tmbsn.denoise(noisy))[finite].max() < 0.05


def test_half_precision_near_its_limit_is_denoised(noisy_scene):
    noisy, clean = (60000 * image for image in noisy_scene())
    noisy = noisy.clip(max=65000).astype(np.float16)
    assert gain(noisy, tmbsn.denoise(noisy), clean) > 5


def test_many_channels_in_different_units_are_each_denoised(noisy_scene):
    units = 10.0 ** np.arange(-2, 4)
    noisy, clean = (np.dstack([image, image]) * units for image in noisy_scene())
    result = tmbsn.denoise(noisy)
    assert min(gain(noisy[..., c], result[..., c], clean[..., c]) for c in range(6)) > 5


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_one_picture_gives_one_result_in_8_bits_16_bits_and_floats(photo, precision):
    in_floats = tmbsn.denoise(photo / 255, precision=precision) * 255
    assert np.abs(tmbsn.denoise(photo * np.uint16(257), precision=precision) / 257 - in_floats).max() < 0.01
    in_8_bits = tmbsn.denoise(photo, precision=precision)
    assert np.abs(in_8_bits - in_floats).max() < 1  # where it is smooth, rounding is dithered
    assert np.std(in_8_bits - in_floats) < 0.33
