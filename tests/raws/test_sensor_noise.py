"""A sensor's noise, banding and defects are measured in its own mosaic."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import gaussian_filter

from benchmarks.raw.simulated import READ_NOISE, linear, noisy, sensed
from tmbsn.images.anscombe import network_input
from tmbsn.images.colour_filters import MONOCHROME, RGGB, X_TRANS
from tmbsn.images.sensor import Sensor
from tmbsn.noise.mosaic import MeasuredMosaic
from tmbsn.noise.mosaic_sample import sample_mosaics
from tmbsn.noise.sensor_noise import SensorNoise, measure_sensor

FILTERS = [RGGB, RGGB.starting_at(0, 1), X_TRANS, MONOCHROME]


def sensor_of(light: np.ndarray, colour_filter=RGGB) -> Sensor:
    return Sensor(light[..., None].astype(np.float32), colour_filter, np.zeros((1, 1, 1)), np.ones(1))


def repaired(light: np.ndarray, colour_filter=RGGB) -> np.ndarray:
    sensor = sensor_of(light, colour_filter)
    return MeasuredMosaic.of(sensor).light(sensor.rows, sensor.columns)


@pytest.mark.parametrize("colour_filter", FILTERS)
# Faint noise is measured low on purpose, since detail may be left in it.
@pytest.mark.parametrize(("photons", "error"), [(60, 0.06), (400, 0.06), (2500, 0.06), (8000, 0.06), (20_000, 0.1)])
def test_the_noise_is_measured_within_a_few_percent(noisy_scene, colour_filter, photons, error):
    light = sensed(linear(noisy_scene(240, 300)[1]), colour_filter)
    measured = measure_sensor(sensor_of(noisy(light, photons, seed=photons), colour_filter))
    true = SensorNoise(1 / photons, (READ_NOISE / photons) ** 2)
    present = np.quantile(light, [0.2, 0.5, 0.8])
    np.testing.assert_allclose(np.sqrt(measured.variance(present) / true.variance(present)), 1, atol=error)


@given(st.floats(20, 1e5), st.floats(0.5, 50))
def test_a_profile_holds_a_sensors_noise(photons, read_noise):
    noise = SensorNoise(1 / photons, (read_noise / photons) ** 2)
    again = SensorNoise.of_profile(noise.to_profile(np.ones(12)))
    assert (again.photons_at_white, again.read_noise) == pytest.approx((photons, read_noise), rel=0.01)


def test_light_below_black_survives_the_transform():
    noise = SensorNoise(1 / 200, (3 / 200) ** 2)
    light = np.linspace(-0.1, 1.2, 500)
    np.testing.assert_allclose(noise.to_light(noise.to_deviations(light)), light, atol=1e-6)


@pytest.mark.parametrize("colour_filter", FILTERS)
def test_hot_pixels_go_and_stars_stay(colour_filter):
    stars, hot = np.s_[10::40, 11::41], np.s_[30::40, 31::41]
    sky = np.zeros((240, 240))
    sky[stars] = 2
    light = noisy(sensed((0.02 + gaussian_filter(sky, 0.7))[..., None].repeat(3, 2), colour_filter), 900)
    light[hot] = 0.7
    after = repaired(light, colour_filter)
    assert after[hot].max() < 0.05
    np.testing.assert_allclose(after[stars], light[stars], atol=1e-3)


@pytest.mark.parametrize("axis", [0, 1])
def test_banding_goes(axis):
    shape = np.roll([400, 1600], axis)
    banding = np.expand_dims(np.random.default_rng(1).normal(0, 0.5 * READ_NOISE / 900, 400), 1 - axis)
    light = noisy(np.full(shape, 0.002), 900)
    assert (repaired(light + banding) - light).std() < 0.4 * banding.std()


def test_a_horizon_and_a_fence_are_not_banding():
    scene = np.full((400, 800), 0.01)
    scene[150:] = 0.02
    scene[::10] += 0.002
    light = noisy(scene, 900)
    assert np.abs((repaired(light) - light).mean(1)).max() < 0.1 * light[1:10].std()


def test_a_sample_of_mosaics_is_what_a_network_takes(shoot_dng, png):
    source = shoot_dng(colour_filter=RGGB.starting_at(1, 1))
    blocks = list(sample_mosaics([source, png], 8, side=32))
    assert [block.path for block in blocks] == [source] * 4
    for block in blocks:
        assert network_input(block.deviations, block.colours).shape == (32, 32, 3)
        np.testing.assert_array_equal(block.colours, RGGB.over((32, 32)))
    differences = [np.diff(block.deviations[::2, 1::2]) for block in blocks]
    assert np.median(np.abs(differences)) / 0.6745 / 2**0.5 == pytest.approx(1, abs=0.15)


def test_sharp_texture_is_hardly_ever_taken_for_defects():
    texture = np.random.default_rng(0).lognormal(np.log(0.03), 0.5, (240, 240))
    assert len(MeasuredMosaic.of(sensor_of(noisy(texture, 3600))).defects.rows) < texture.size / 5000
