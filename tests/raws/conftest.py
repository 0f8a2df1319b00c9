import numpy as np
import pytest
from PIL import Image

import tmbsn
from benchmarks.raw.simulated import linear, noisy, sensed, stored, write_dng
from tmbsn.images.colour_filters import RGGB


@pytest.fixture(scope="session")
def scene(noisy_scene) -> np.ndarray:
    """Smooth colours and a disc, in linear sRGB."""
    return linear(noisy_scene(144, 192)[1]) / 2


@pytest.fixture
def shoot_dng(tmp_path, scene):
    """Write a DNG of the scene, with so many photons at white or with no noise."""

    def shoot(name="shot.dng", photons=400, colour_filter=RGGB, **options):
        light = sensed(scene, colour_filter)
        return write_dng(tmp_path / name, stored(noisy(light, photons) if photons else light), colour_filter, **options)

    return shoot


@pytest.fixture
def denoised(tmp_path):
    """The path of a file's result."""

    def denoise(source, name="result.dng", **options):
        [result] = tmbsn.denoise_files(source, tmp_path / name, overwrite=True, **options)
        assert result.error is None
        return result.target

    return denoise


@pytest.fixture
def png(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "photo.png")
    return tmp_path / "photo.png"
