import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.ndimage import gaussian_filter
from skimage import data

import tmbsn
from tmbsn.images import Series
from tmbsn.images.transform import Affine
from tmbsn.noise import NoiseCurves, NoiseProfile
from tmbsn.noise.bands import KNOTS, SHAPE, true_levels
from tmbsn.noise.measurement import measure_curves

RAMP = np.broadcast_to(np.linspace(0.2, 0.8, 320)[None, :, None], (256, 320, 3))


def in_8_bits(image):
    return np.rint(image.clip(0, 1) * 255).astype(np.uint8)


def measured(pixels):
    return measure_curves(Series.of_array(pixels).groups()[0])


def white(sigma, shape=RAMP.shape):
    return np.random.default_rng(0).normal(0, sigma, shape)


def test_the_bands_variances_add_up_to_a_channels():
    levels = true_levels((RAMP + white(0.05)).astype(np.float32), RAMP.astype(np.float32))
    assert np.sqrt(np.square(levels).sum((0, 1))) == pytest.approx([0.05] * KNOTS, rel=0.05)


def test_coarse_grey_grain_is_told_from_fine_colour_noise():
    grain = gaussian_filter(white(1, (256, 320, 1)), (1.5, 1.5, 0))
    (luma, chroma) = measured(in_8_bits(RAMP + 0.04 * grain / grain.std())).typical_levels
    assert luma.argmax() > 0 and np.linalg.norm(chroma) < 0.1 * np.linalg.norm(luma)
    (luma, chroma) = measured(in_8_bits(RAMP + white(0.04))).typical_levels
    assert luma.argmax() == 0 and chroma[0] == pytest.approx(2**0.5 * luma[0], rel=0.15)


@pytest.mark.parametrize("name", ["brick", "grass", "gravel", "text"])
def test_noise_is_measured_through_texture(name):
    texture = getattr(data, name)()[:256, :256] / 255
    assert measured(in_8_bits(texture + white(0.06, texture.shape))).deviation == pytest.approx(0.06 * 255, rel=0.3)


def test_a_noise_free_border_does_not_change_the_measurement():
    noisy = in_8_bits(RAMP + white(0.04))
    framed = np.pad(noisy, [(160, 160), (160, 160), (0, 0)])
    assert measured(framed).deviation == pytest.approx(measured(noisy).deviation, rel=0.03)


@settings(max_examples=20)
@given(st.floats(-1e4, 1e4), st.floats(1e-3, 1e6), st.integers(0, 99))
def test_levels_come_back_from_any_units(offset, span, seed):
    levels = np.random.default_rng(seed).uniform(0, 0.1, SHAPE)
    curves = NoiseCurves.from_unit(levels, np.ones(KNOTS), Affine(offset, span))
    np.testing.assert_allclose(curves.to_unit(Affine(offset, span)), levels, atol=1e-5)
    assert curves.to_unit(Affine(offset, 2 * span))[..., 0] == pytest.approx(levels[..., 0] / 2, abs=1e-5)


def test_a_saved_profile_gives_the_result_of_measuring(run_cli, tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.png")
    assert "by scale" in run_cli("analyze", "a.png", "--save", "noise.json", cwd=tmp_path).stdout
    assert run_cli("denoise", "a.png", "-o", "b.png", "--profile", "noise.json", cwd=tmp_path).returncode == 0
    np.testing.assert_array_equal(Image.open(tmp_path / "b.png"), tmbsn.denoise(photo))
    assert "never overwritten" in run_cli("analyze", "a.png", "--save", "a.png", "--overwrite", cwd=tmp_path).stderr


def test_a_profile_replaces_the_measurement_and_suits_only_its_own_kind(photo):
    faint = tmbsn.analyze(in_8_bits(RAMP + white(0.005))).profile
    assert np.std(tmbsn.denoise(photo, profile=faint) - photo.astype(int)) < 4
    with pytest.raises(tmbsn.TmbsnError, match="it is uint8 grey, but the noise profile is of uint8 RGB"):
        tmbsn.denoise(photo[..., 0], profile=faint)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda fields: fields.pop("curves"), "it has no 'curves'"),
        (lambda fields: fields.update(format=2), "newer tmbsn"),
        (lambda fields: fields["curves"][0]["brightness"].reverse(), "must rise"),
        (lambda fields: fields["curves"][0]["cells"].pop(), "12 values"),
        (lambda fields: fields["curves"][0].update(luma=[[-1] * KNOTS] * 4), "from 0"),
    ],
)
def test_a_damaged_profile_gets_a_message_with_the_cause(tmp_path, photo, change, message):
    fields = tmbsn.analyze(photo).profile.to_dict()
    change(fields)
    (tmp_path / "noise.json").write_text(json.dumps(fields))
    with pytest.raises(tmbsn.TmbsnError, match=message):
        NoiseProfile.load(tmp_path / "noise.json")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_profile_opens_as_editors_save_it(tmp_path, photo, encoding):
    fields = tmbsn.analyze(photo).profile.to_dict()
    (tmp_path / "noise.json").write_text(json.dumps(fields, indent=1), encoding, newline="\r\n")
    assert NoiseProfile.load(tmp_path / "noise.json").to_dict() == fields
