import numpy as np
import pytest

from tmbsn.images import ValueScale, value_scale


@pytest.mark.parametrize(
    ("dtype", "white", "bits", "expected"),
    [
        ("u1", 20, None, ValueScale(0, 255)),
        ("i1", 100, None, ValueScale(-128, 255)),
        ("u2", 65535, None, ValueScale(0, 65535)),
        ("u2", 20000, None, ValueScale(0, 65535)),
        ("u2", 4095, 12, ValueScale(0, 4095)),
        ("f4", 1, None, ValueScale(0, 1)),
    ],
)
def test_ordinary_pictures_map_by_their_nominal_range(noisy_scene, dtype, white, bits, expected):
    assert value_scale((noisy_scene()[0].clip(0, 1) * white).astype(dtype), bits) == expected


@pytest.mark.parametrize(
    ("offset", "gain", "dtype"), [(0, 4095, "u2"), (40000, 300, "u2"), (-5, 1e4, "f4"), (1e12, 1, "f8")]
)
def test_other_data_is_stretched_whatever_its_hot_pixels(noisy_scene, offset, gain, dtype):
    pixels = (offset + gain * noisy_scene(128, 128)[0].clip(0, 1)).astype(dtype)
    pixels[::40, ::40] = offset + 15 * gain
    unit = value_scale(pixels).to_unit(pixels)
    low, high = np.percentile(unit, [1, 99])
    assert unit.dtype == np.float32
    assert 0 < low < 0.25 and 0.75 < high < 1


def test_flat_noise_is_not_stretched_beyond_what_networks_learn():
    pixels = np.random.default_rng(0).normal(500, 3, (64, 64))
    assert 0.02 < value_scale(pixels).to_unit(pixels).std() < 0.1
