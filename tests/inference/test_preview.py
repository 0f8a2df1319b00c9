import numpy as np
import pytest
from PIL import Image, ImageOps

import tmbsn
from tmbsn.inference.onnx_engine import OnnxEngine


@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_region_is_that_part_of_the_whole_result_as_a_viewer_shows_it(tmp_path, noisy_scene, orientation):
    exif = Image.Exif()
    exif[0x112] = orientation
    Image.fromarray((noisy_scene(290, 330)[0].clip(0, 1) * 255).astype(np.uint8)).save(tmp_path / "a.png", exif=exif)
    tmbsn.denoise_files(tmp_path / "a.png", tmp_path / "b.png", luma=0.5)
    region = tmbsn.Preview(tmp_path / "a.png").region(131, 7, 30, 45, luma=0.5)
    for part, name in zip(region, ("a.png", "b.png"), strict=True):
        whole = np.array(ImageOps.exif_transpose(Image.open(tmp_path / name)), int)
        assert np.abs(part - whole[131:161, 7:52]).max() <= (name == "b.png")


def test_a_change_of_strength_runs_no_network(tmp_path, photo, monkeypatch):
    Image.fromarray(photo).save(tmp_path / "a.png")
    preview, expected = tmbsn.Preview(tmp_path / "a.png"), tmbsn.denoise(photo, strength=0.4)
    preview.region(0, 0, 999, 999)
    monkeypatch.setattr(OnnxEngine, "run", None)
    np.testing.assert_array_equal(preview.region(0, 0, 999, 999, strength=0.4)[1], expected)
