import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tmbsn.synthesis import any_noise, sharp_scene, with_sensor_noise
from tmbsn.synthesis.sensor import develop, photon_noise


def renoise(estimate, size, rng):
    scene = sharp_scene(estimate, size, rng)
    return with_sensor_noise(scene, rng), scene


@settings(max_examples=150)
@given(st.sampled_from([any_noise, renoise]), st.integers(0, 2**32), st.sampled_from([24, 40]), st.floats(0, 1))
def test_every_pair_is_finite_rgb_and_follows_from_its_seed(simulate, seed, size, contrast):
    def pair():
        rng = np.random.default_rng(seed)
        return np.stack(simulate(lambda side: contrast * rng.random((side, side, 3), np.float32), size, rng))

    first = pair()
    assert (first.shape, first.dtype) == ((2, size, size, 3), np.float32)
    assert np.isfinite(first).all() and -0.01 <= first[1].min() <= first[1].max() <= 1.01
    assert np.array_equal(first, pair())


@given(st.integers(0, 2**32), st.floats(0.001, 0.05))
def test_made_up_detail_keeps_to_its_strength_and_to_the_busy_parts(seed, detail):
    def estimate(side):
        return np.repeat(np.float32(0.3 + 0.4 * (np.indices((side, side))[1] > 0.8 * side))[..., None], 3, 2)

    plain, detailed = (sharp_scene(estimate, 96, np.random.default_rng(seed), each) for each in (1e-9, detail))
    added = np.abs(detailed - plain)
    assert added[:, :48].max() < 1e-5 < added.max() <= detail + 1e-6


@pytest.mark.parametrize("gain", [1e-3, 1e-2])
def test_photon_noise_has_no_mean_and_the_stated_variance(gain):
    noise = photon_noise(np.full((400, 400), 0.3, np.float32), gain, 0.01, np.random.default_rng(0))
    assert abs(noise.mean()) < noise.std() / 100
    assert noise.var() == pytest.approx(gain * 0.3 + 0.01**2, rel=0.02)


@pytest.mark.parametrize("seed", range(8))
def test_developed_noise_is_centred_and_correlated_within_the_papers_diamond_only(seed):
    noise = develop(np.full((256, 256, 3), 0.5, np.float32), 1e-4, np.random.default_rng(seed))[..., 0] - 0.5
    beside, beyond = (np.mean(noise * np.roll(noise, lag, 1)) / noise.var() for lag in (1, 7))
    assert abs(noise.mean()) < noise.std() / 10
    assert beside > 0.2 and abs(beyond) < 0.03
