"""What the bundled mosaic model does to simulated sensors."""

import numpy as np
import pytest

from benchmarks.raw.reports import routes, scenes
from benchmarks.raw.simulated import light_of, noisy, sensed, stored, write_dng
from tmbsn.images.colour_filters import MONOCHROME, RGGB, X_TRANS

BAYER_ORDERS = [RGGB.starting_at(*corner) for corner in np.ndindex(2, 2)]


@pytest.mark.parametrize("colour_filter", [*BAYER_ORDERS, X_TRANS, MONOCHROME, None])
def test_most_of_the_noise_goes_on_every_kind_of_sensor(shoot_dng, denoised, colour_filter):
    source = shoot_dng(colour_filter=colour_filter)
    clean = light_of(shoot_dng("clean.dng", None, colour_filter))
    result = light_of(denoised(source))
    assert (result - clean).std() < 0.35 * (light_of(source) - clean).std()
    assert result.mean() == pytest.approx(clean.mean(), rel=0.01)


@pytest.mark.parametrize("colour_filter", [RGGB, X_TRANS])
def test_denoising_the_mosaic_beats_developing_first(test_data, tmp_path, colour_filter):
    scene = next(scenes(test_data))
    _, developed_first, as_dng = routes(scene, colour_filter, 900, tmp_path).values()
    assert as_dng > developed_first + 0.3


def test_black_stays_black_since_the_noise_below_it_counts(tmp_path, denoised):
    scene = np.ones((96, 1, 3)) * np.repeat([0, 0.02, 0.1], 96)[:, None]
    source = write_dng(tmp_path / "night.dng", stored(noisy(sensed(scene), 225)))
    black = np.s_[:, :80]
    assert abs(light_of(denoised(source))[black].mean()) < 0.1 * light_of(source)[black].std()


def test_strength_scales_the_correction_and_noise_sets_how_much_goes(shoot_dng, denoised):
    source = shoot_dng()

    def removed(**settings) -> np.ndarray:
        return light_of(source) - light_of(denoised(source, **settings))

    # A defect is repaired at any strength, so a rare pixel differs.
    assert np.quantile(np.abs(removed(strength=0.5) - removed() / 2), 0.999) < 1e-4
    assert np.quantile(np.abs(removed(luma=0) + removed(chroma=0) - removed()), 0.999) < 1e-4
    assert removed(noise=0.5).std() < 0.9 * removed().std()
