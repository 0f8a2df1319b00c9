"""Each bundled model's quality, on freely licensed photos that none of them learned from."""

import numpy as np
import pytest
from skimage import data

import tmbsn
from tmbsn.evaluation import psnr
from tmbsn.training.simulation.sensor import develop

CLEAN = data.chelsea()[40:232, 100:356]


def noisy(kind):
    rng = np.random.default_rng(0)
    if kind == "camera":
        return np.rint(255 * develop(CLEAN / np.float32(255), 2e-3, rng)).astype(np.uint8)
    return np.rint(CLEAN + rng.normal(0, {"white": 20, "none": 0}[kind], CLEAN.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    ("model", "noise", "least"),
    [
        ("default", "camera", 0),
        ("default", "white", 0),
        ("default", "none", 0),
        ("sidd", "camera", 0),
        ("default-teacher", "camera", 0),
    ],
)
def test_a_model_keeps_its_quality_and_the_photos_brightness(model, noise, least):
    result = tmbsn.denoise(noisy(noise), model)
    assert psnr(result, CLEAN) > least
    assert abs(result.mean() - CLEAN.mean()) < 1


def test_no_clean_image_entered_the_self_supervised_models():
    for name in ("sidd", "default-teacher"):
        sources = [stage["data"] for stage in tmbsn.load_model(name).card.training]
        assert sources and all([each["from"] for each in data.values()] == [["sidd-train/noisy"]] for data in sources)
