import json

import numpy as np
import pytest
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
