"""Each bundled model's quality, on freely licensed photos that none of them learned from."""

import numpy as np
import pytest
from skimage import data

import tmbsn
from tmbsn.evaluation import psnr
from tmbsn.synthesis.sensor import develop

CLEAN = data.chelsea()[40:232, 100:356]


def noisy(kind):
    rng = np.random.default_rng(0)
    if kind == "camera":
        return np.rint(255 * develop(CLEAN / np.float32(255), 1e-2, rng)).astype(np.uint8)
    return np.rint(CLEAN + rng.normal(0, {"white": 20, "none": 0}[kind], CLEAN.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("model", "noise", "least_psnr", "most_drift"),
    [
        ("default", "camera", 27.5, 1.5),
        ("default", "white", 30, 1),
        ("default", "none", 50, 0.2),
        ("sidd", "camera", 27.1, 1.9),
        ("default-teacher", "camera", 25.9, 2.5),
    ],
)
def test_a_model_keeps_its_quality_and_the_photos_brightness(model, noise, least_psnr, most_drift):
    result = tmbsn.denoise(noisy(noise), model)
    assert psnr(result, CLEAN) > least_psnr
    assert abs(result.mean() - CLEAN.mean()) < most_drift


def test_no_clean_image_entered_the_self_supervised_models():
    for name in ("sidd", "default-teacher"):
        sources = [stage["data"] for stage in tmbsn.load_model(name).card.training]
        assert sources and all([each["from"] for each in data.values()] == [["sidd-train/noisy"]] for data in sources)
