import json

import numpy as np
import pytest
import tifffile
from PIL import Image
from scipy.ndimage import gaussian_filter

import tmbsn
from tmbsn.evaluation import evaluate, psnr, ssim


def test_psnr_follows_its_definition_and_stays_finite():
    black = np.zeros((4, 4, 3), np.uint8)
    assert psnr(black, black + 5) == pytest.approx(20 * np.log10(255 / 5))
    assert psnr(black, black) == 60


def test_ssim_is_wangs_formula_on_studio_range_luma(noisy_scene):
    images = [image * 255 for image in noisy_scene()]
    a, b = (16 + image @ [0.299, 0.587, 0.114] * 219 / 255 for image in images)

    def mean(plane):
        return gaussian_filter(plane, 1.5, radius=5)[5:-5, 5:-5]

    brightness = (2 * mean(a) * mean(b) + 2.55**2) / (mean(a) ** 2 + mean(b) ** 2 + 2.55**2)
    variances = mean(a * a) - mean(a) ** 2 + mean(b * b) - mean(b) ** 2
    structure = (2 * (mean(a * b) - mean(a) * mean(b)) + 7.65**2) / (variances + 7.65**2)
    assert ssim(*images) == pytest.approx((brightness * structure).mean(), abs=1e-6)


@pytest.fixture
def folders(tmp_path, noisy_scene):
    for seed, name in enumerate(["a.png", "deeper/a.png"]):
        for kind, image in zip(("noisy", "clean"), noisy_scene(sigma=0.03 + 0.05 * seed, seed=seed), strict=True):
            (path := tmp_path / kind / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray((image.clip(0, 1) * 255).round().astype(np.uint8)).save(path)
    return tmp_path / "noisy", tmp_path / "clean"


def test_the_score_is_the_mean_over_what_denoise_gives(folders, run_cli):
    noisy, clean = folders
    names = ["a.png", "deeper/a.png"]
    each = [psnr(tmbsn.denoise(np.array(Image.open(noisy / n))), np.array(Image.open(clean / n))) for n in names]
    scores = json.loads(run_cli("evaluate", "--noisy", noisy, "--clean", clean, "--json").stdout)
    assert (scores["psnr"], scores["count"]) == (pytest.approx(np.mean(each)), 2)
    assert 0.9 < scores["ssim"] < 1
    text = run_cli("evaluate", "--noisy", noisy, "--clean", clean).stdout
    assert f"{np.mean(each):.2f} dB" in text and "on 2 images" in text and "Protocol" in text


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: path.unlink(), "no clean image of the same name"),
        (lambda path: Image.new("RGB", (20, 20)).save(path), r"\(20, 20, 3\)"),
        (lambda path: Image.open(path).save(path.with_suffix(".bmp")), "share a name"),
    ],
)
def test_images_that_do_not_pair_up_are_named(folders, spoil, message):
    spoil(folders[1] / "a.png")
    with pytest.raises(tmbsn.TmbsnError, match=message):
        evaluate(*folders)


@pytest.fixture
def score_of(tmp_path):
    """Save noisy and clean images as TIFF files, and evaluate them."""

    def run(*pairs, model="default", bits=None, **options):
        folder = tmp_path / str(len(list(tmp_path.iterdir())))
        for number, pair in enumerate(pairs):
            for kind, image in zip(("noisy", "clean"), pair, strict=True):
                (folder / kind).mkdir(parents=True, exist_ok=True)
                photometric = "rgb" if image.shape[-1] == 3 else None
                tifffile.imwrite(folder / kind / f"{number}.tif", image, photometric=photometric, **options)
        return evaluate(folder / "noisy", folder / "clean", model, bits=bits)

    return run


def quantised(pair, bits, dtype="u2"):
    """The 8-bit form of a pair of float images, widened to `bits` bits."""
    return np.rint(np.rint(np.clip(pair, 0, 1) * 255) * ((2**bits - 1) / 255)).astype(dtype)


@pytest.mark.parametrize(
    ("bits", "dtype", "options"),
    [(12, "u2", {"bitspersample": 12}), (10, "u2", {}), (12, "u2", {}), (14, "u2", {}), (16, "u2", {}), (12, "i2", {})],
)
def test_a_deeper_pair_scores_as_its_8_bit_form(score_of, noisy_scene, bits, dtype, options):
    pair = noisy_scene()
    expected, scores = score_of(quantised(pair, 8, "u1")), score_of(quantised(pair, bits, dtype), **options)
    assert scores.images[0].peak == 2**bits - 1
    assert scores.noisy_psnr == pytest.approx(expected.noisy_psnr, abs=0.01)
    # Signed values are stretched for the network, so its result is only similar.
    leeway = 3 if dtype == "i2" else 1
    assert scores.psnr == pytest.approx(expected.psnr, abs=0.2 * leeway)
    assert scores.ssim == pytest.approx(expected.ssim, abs=0.002 * leeway)


def test_a_dark_image_has_the_depth_of_its_set_or_the_one_given(score_of, noisy_scene):
    bright = np.array(noisy_scene())
    dark = bright / 5
    assert [image.peak for image in score_of(quantised(dark, 12), quantised(bright, 12)).images] == [4095, 4095]
    assert score_of(quantised(dark, 12), bits=12).images[0].peak == 4095
    assert score_of(quantised(dark, 16)).images[0].peak == 65535
    with pytest.raises(tmbsn.TmbsnError, match="cannot have 12 bits"):
        score_of(quantised(dark, 8, "u1"), bits=12)


def test_floats_in_other_units_are_scored_against_their_highest_value(score_of, noisy_scene):
    pair = np.float32(noisy_scene())
    pair /= pair[1].max()
    assert score_of(900 * pair).noisy_psnr == pytest.approx(score_of(pair).noisy_psnr, abs=0.001)


@pytest.mark.parametrize("axes", ["TYX", "CYX"])
def test_every_page_of_a_stack_is_scored(score_of, noisy_scene, axes):
    pairs = [quantised(noisy_scene(sigma=sigma), 8, "u1")[..., 0] for sigma in (0.02, 0.05, 0.1)]
    # A model with no profile, since a movie has one profile. Each page is rounded in its own way.
    scores = score_of(np.stack(pairs, axis=1), model="sidd", imagej=True, metadata={"axes": axes})
    alone = score_of(*pairs, model="sidd")
    assert scores.count == 3
    assert [image.psnr for image in scores.images] == pytest.approx([image.psnr for image in alone.images], abs=0.05)


def test_no_data_does_not_count(score_of, noisy_scene):
    pair = quantised(noisy_scene(), 8, "u1")[..., 0].clip(1)
    expected = score_of(pair[..., 40:])
    pair[..., :40] = 0
    scores = score_of(pair, extratags=[(42113, "s", 0, "0", True)])
    assert scores.noisy_psnr == pytest.approx(expected.noisy_psnr)
    assert scores.psnr == pytest.approx(expected.psnr, abs=0.5)
