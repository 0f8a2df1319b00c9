"""The route that a raw takes, and the settings that apply to it."""

import numpy as np
import pytest

import tmbsn
from benchmarks.raw.simulated import light_of, noisy, sensed, stored, write_dng
from tmbsn.images import read_image
from tmbsn.images.base import upright
from tmbsn.images.colour_filters import MONOCHROME, RGGB, X_TRANS
from tmbsn.images.formats.dng_tags import Tag
from tmbsn.inference import raws
from tmbsn.inference.noise_setting import AS_MEASURED
from tmbsn.inference.pages import Denoiser
from tmbsn.inference.preview import Preview
from tmbsn.inference.strength import FULL_STRENGTH
from tmbsn.models import in_precision


@pytest.mark.parametrize("precision", [each for each in tmbsn.load_model("raw").card.precisions if each != "float16"])
def test_a_mosaic_gets_the_mosaic_model_in_the_precision_that_was_asked_for(shoot_dng, precision):
    denoiser = Denoiser.open(in_precision(tmbsn.load_model(), precision), FULL_STRENGTH, AS_MEASURED, "cpu", 1)
    card = raws.sensor_denoiser(read_image(shoot_dng()), denoiser).source.card
    assert (card.mosaic, card.precision) == (True, precision)


def test_a_model_of_photos_gives_a_developed_tiff_and_never_a_dng(shoot_dng, tmp_path):
    [result] = tmbsn.denoise_files(shoot_dng(), tmp_path / "out", "sidd")
    assert result.target.name == "shot.tif"
    assert result.notes
    [result] = tmbsn.denoise_files(shoot_dng(), tmp_path / "asked.dng", "sidd")
    assert "developed pictures" in result.error


def test_the_mosaic_model_refuses_a_photo(photo):
    with pytest.raises(tmbsn.TmbsnError, match="only camera raws"):
        tmbsn.denoise(photo, "raw")


def test_tiles_leave_no_seam(tmp_path, denoised, monkeypatch):
    colour_filter = RGGB.starting_at(1, 1)
    source = write_dng(tmp_path / "wide.dng", stored(noisy(np.full((40, 4200), 0.1), 400)), colour_filter)
    whole = light_of(denoised(source))
    monkeypatch.setattr(raws, "_MOSAIC_TILE_PIXELS", 1)
    np.testing.assert_allclose(light_of(denoised(source)), whole, atol=1e-4)


def test_saturated_pixels_stay_saturated(tmp_path, denoised):
    scene = np.full((96, 96, 3), 0.3)
    scene[30:60, 30:60] = 5
    source = write_dng(tmp_path / "lamp.dng", stored(noisy(sensed(scene), 400)))
    assert light_of(denoised(source))[32:58, 32:58].min() >= 1


def test_a_profile_of_raws_is_measured_saved_and_used(shoot_dng, denoised, png, tmp_path):
    source = shoot_dng()
    analysis = tmbsn.analyze(source)
    assert list(analysis.deviation) == ["sensor"]
    noise = light_of(source) - light_of(shoot_dng("clean.dng", None))
    assert analysis.deviation["sensor"] == pytest.approx(noise.std(), rel=0.1)

    analysis.profile.save(profile := tmp_path / "profile.json")
    np.testing.assert_allclose(light_of(denoised(source, profile=profile)), light_of(denoised(source)), atol=2e-3)
    with pytest.raises(tmbsn.TmbsnError, match="profile is of camera raws"):
        tmbsn.denoise(png, profile=profile)
    with pytest.raises(tmbsn.TmbsnError, match="it is a raw"):
        tmbsn.denoise(source, profile=tmbsn.analyze(png).profile)


@pytest.mark.parametrize(
    ("colour_filter", "settings"),
    [
        (RGGB.starting_at(0, 1), {"noise": 1.5, "luma": 0.5}),
        (X_TRANS, {}),
        (MONOCHROME, {"strength": 0.7}),
        (None, {"noise": 2}),
        (RGGB, {"model": "sidd"}),
    ],
)
def test_the_preview_shows_a_part_of_the_whole_result(shoot_dng, colour_filter, settings):
    crop = {Tag.DEFAULT_CROP_ORIGIN: ("H", [7, 3]), Tag.DEFAULT_CROP_SIZE: ("H", [180, 130])}
    source = shoot_dng(colour_filter=colour_filter, tags=crop | {Tag.ORIENTATION: ("H", [6])})
    preview = Preview(source)
    before, after = preview.region(51, 33, 60, 45, **settings)
    part = np.s_[51:111, 33:78]
    assert (preview.height, preview.width) == (180, 130)
    # Demosaicing chooses a direction at each pixel, and rounding can tip a rare choice.
    for shown, whole in ((before, read_image(source).full_pages[0].pixels), (after, tmbsn.denoise(source, **settings))):
        assert np.abs(shown - upright(np.atleast_3d(whole), 6)[part].astype(float)).mean() < 0.1 * 257
    overview = preview.overview(32)
    assert overview.shape[1] < overview.shape[0] <= 32
    assert preview.measured_noise().deviation > 3 / 255
