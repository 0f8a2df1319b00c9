import numpy as np
import pytest
import tifffile
from PIL import Image, ImageOps

import tmbsn
from tmbsn.inference.onnx_engine import OnnxEngine
from tmbsn.inference.recent import RecentArrays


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


def test_each_page_and_channel_of_a_stack_is_that_part_of_the_result(tmp_path):
    stack = np.random.default_rng(0).poisson(200, (2, 3, 2, 24, 32)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, metadata={"axes": "TZCYX"})
    tmbsn.denoise_files(tmp_path / "a.tif", tmp_path / "b.tif")
    preview = tmbsn.Preview(tmp_path / "a.tif")
    preview.select(page=5, channel=1)
    assert (preview.page_count, preview.position) == (6, {"T": 1, "Z": 2})
    before, after = preview.region(0, 0, 24, 32)
    np.testing.assert_array_equal(before[..., 1], stack[1, 2, 1])
    np.testing.assert_array_equal(after[..., 1], tifffile.imread(tmp_path / "b.tif")[1, 2, 1])
    assert np.corrcoef(preview.for_display(before).ravel(), stack[1, 2, 1].ravel())[0, 1] > 0.999
    with pytest.raises(tmbsn.TmbsnError, match="no page 6"):
        preview.select(page=6)


def test_cmyk_is_shown_in_colour_or_an_ink_at_a_time(tmp_path, photo):
    Image.fromarray(photo).convert("CMYK").save(tmp_path / "a.tif")
    preview = tmbsn.Preview(tmp_path / "a.tif")
    assert preview.channel_names == ["CMYK", "cyan", "magenta", "yellow", "black"]
    np.testing.assert_allclose(255 * preview.overview(100), photo, atol=0.01)
    preview.select(channel=2)
    np.testing.assert_allclose(255 * preview.overview(100)[..., 0], 255 - photo[..., 1], atol=0.01)


def test_the_cache_drops_what_was_asked_for_longest_ago():
    recent, made = RecentArrays(max_bytes=16), []
    for key in "abacab":
        recent.get(key, lambda key=key: made.append(key) or np.zeros(1))
    assert made == list("abcb")
