import json

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from scipy.stats import skew

import tmbsn
from tmbsn.images.sampling import sample_blocks
from tmbsn.noise.patches import cut_patches, noise_patches
from tmbsn.synthesis.noise_model import NoiseModel

RAMP = np.broadcast_to(np.linspace(0.2, 0.8, 512)[None, :, None], (512, 512, 3))


def white(sigma, shape=RAMP.shape, seed=0):
    return np.random.default_rng(seed).normal(0, sigma, shape)


@settings(max_examples=8)
@given(st.floats(0.01, 0.1), st.integers(0, 99))
def test_white_noise_is_measured_within_a_tenth_and_needs_a_small_shift(noisy_scene, sigma, seed):
    analysis = tmbsn.analyze(noisy_scene(384, 384, sigma, seed)[0])
    assert list(analysis.deviation.values()) == pytest.approx([sigma] * 3, rel=0.1)
    assert analysis.shift <= 2 and not analysis.negligible and analysis.uncovered is None


def test_photon_noise_is_measured_against_brightness_in_the_images_own_units():
    counts = np.random.default_rng(0).poisson(RAMP[..., 0] * 300) * 10
    levels = tmbsn.analyze(counts.astype(np.uint16)).levels["grey"]
    assert len(levels) >= 4
    assert [level.deviation for level in levels] == pytest.approx(
        [(10 * at.brightness) ** 0.5 for at in levels], rel=0.1
    )


def test_enlarged_noise_needs_a_wider_shift():
    enlarged = cv2.resize(white(0.05, (256, 256, 3)), (512, 512), interpolation=cv2.INTER_CUBIC)
    assert tmbsn.analyze(RAMP + enlarged).shift > 4


def test_sidd_needs_the_papers_shift(test_data):
    analysis = tmbsn.analyze(test_data / "sidd-train/noisy")
    assert (analysis.shift, analysis.loss) == (5, "linear-light")


@pytest.mark.parametrize(
    ("noise", "note"),
    [(white(0.002), "negligible"), (white(0.03) + white(0.03, (512, 1, 1)), "row banding")],
    ids=["faint", "banded"],
)
def test_noise_that_cannot_be_learned_is_named(noise, note):
    assert note in " ".join(tmbsn.analyze(RAMP + noise).notes)


@pytest.mark.parametrize(
    ("images", "cause"),
    [
        ([white(1, (40, 300))], "too small"),
        ([np.full((99, 99), 7, np.uint8)], "constant"),
        ([white(1, (99, 99)), white(1, (99, 99, 3))], "one channel count"),
    ],
)
def test_unusable_images_get_a_message_with_the_cause(images, cause):
    with pytest.raises(tmbsn.TmbsnError, match=cause):
        tmbsn.analyze(images)


def noise_model_of(image):
    blocks = sample_blocks(image, 10**7, 10**9).blocks
    return NoiseModel(blocks, noise_patches(cut_patches(blocks)))


def test_modelled_noise_has_the_level_and_the_slant_of_the_real():
    grain = white(0.04, (512, 512, 1))
    real = grain + np.roll(grain, (1, 1), (0, 1))
    model = noise_model_of(RAMP[..., :1] + real)
    noise = model.noise(np.full((256, 256, 1), 0.5), model.gains[1], np.random.default_rng(0))
    along, across = (np.mean(noise * np.roll(noise, (1, step), (0, 1))) / noise.var() for step in (1, -1))
    assert noise.std() == pytest.approx(real.std(), rel=0.1)
    assert (along, across) == pytest.approx((0.5, 0), abs=0.06)


def test_modelled_photon_noise_is_stronger_in_the_light_and_more_skewed_in_the_dark():
    light, rng = (RAMP[..., :1] - 0.15) / 2, np.random.default_rng(0)
    real = rng.gamma(rng.poisson(20 * light) + 1e-9) / 20 - light
    model = noise_model_of(light + real)
    noise = model.noise(light, model.gains[1], rng)
    for part in (np.s_[:, :60], np.s_[:, -100:]):
        assert noise[part].std() == pytest.approx(real[part].std(), rel=0.1)
        assert skew(noise[part], None) == pytest.approx(skew(real[part], None), rel=0.2)


def test_the_command_prints_a_table_or_json_and_never_plots_over_an_input(run_cli, tmp_path):
    Image.fromarray(((RAMP + white(0.04)) * 255).astype(np.uint8)).save(image := tmp_path / "noisy.png")
    assert "training shift 1" in run_cli("analyze", image).stdout
    printed = json.loads(run_cli("analyze", tmp_path, "--json", "--plot", tmp_path / "plot.png").stdout)
    assert printed["deviation"]["red"] == pytest.approx(0.04 * 255, rel=0.1)
    assert Image.open(tmp_path / "plot.png").width > 500
    assert "never overwritten" in run_cli("analyze", image, "--plot", image, "--overwrite").stderr
