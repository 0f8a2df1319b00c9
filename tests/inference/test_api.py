"""`tmbsn.denoise` on each kind of argument."""

import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

import tmbsn


@pytest.mark.parametrize("colours", [slice(0, 1), slice(0, 3)])
def test_alpha_is_kept_bit_for_bit(photo, colours):
    samples = np.dstack([photo[..., colours], photo[::-1, :, 0]])
    result = tmbsn.denoise(samples, alpha=True)
    np.testing.assert_array_equal(result[..., -1], samples[..., -1])
    np.testing.assert_array_equal(result[..., :-1], tmbsn.denoise(photo[..., colours]))
    as_channel = tmbsn.denoise(samples, dtype=float)[..., -1]  # it is noisy, so does not look like alpha
    np.testing.assert_array_equal(as_channel, tmbsn.denoise(samples[..., -1], dtype=float))
    samples[..., -1] = np.linspace(1, 255, samples.shape[1])
    np.testing.assert_array_equal(tmbsn.denoise(samples)[..., -1], samples[..., -1])


def test_leading_axes_are_a_stack(photo):
    stack = np.stack([photo, photo[::-1]])
    options = {"profile": tmbsn.analyze(photo).profile}  # since a stack would be measured as a whole
    np.testing.assert_array_equal(tmbsn.denoise(stack, **options), [tmbsn.denoise(image, **options) for image in stack])


def test_strength_0_is_a_copy(photo):
    result = tmbsn.denoise(photo, strength=0)
    np.testing.assert_array_equal(result, photo)
    assert not np.shares_memory(result, photo)


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA", "RGBX", "CMYK", "YCbCr", "LAB", "I", "I;16", "F"])
def test_a_pillow_image_keeps_its_mode_and_info(photo, mode):
    image = Image.fromarray(photo[..., 0] if mode[0] in "IF" else photo).convert(mode)
    image.info["comment"] = b"kept"
    before = image.tobytes()
    result = tmbsn.denoise(image)
    assert (result.mode, result.size, result.info["comment"]) == (mode, image.size, b"kept")
    assert image.tobytes() == before
    roughness = [np.abs(np.diff(np.atleast_3d(picture)[..., 0].astype(float))).mean() for picture in (image, result)]
    assert roughness[1] < roughness[0] / 2


def test_a_palette_image_comes_back_as_true_colour(photo):
    image = Image.fromarray(photo).quantize()
    assert tmbsn.denoise(image).mode == "RGB"
    image.info["transparency"] = 0
    assert tmbsn.denoise(image).getchannel("A") == image.convert("RGBA").getchannel("A")


def test_a_path_gives_an_array_of_its_pages(photo, tmp_path):
    Image.fromarray(photo).save(tmp_path / "a.png")
    np.testing.assert_array_equal(tmbsn.denoise(str(tmp_path / "a.png")), tmbsn.denoise(photo))
    stack = np.stack([photo[..., 0], photo[..., 1]]).astype(np.uint16)
    tifffile.imwrite(tmp_path / "stack.tif", stack)
    np.testing.assert_array_equal(tmbsn.denoise(tmp_path / "stack.tif"), tmbsn.denoise(stack[..., None])[..., 0])


@pytest.mark.parametrize("image", [np.zeros(5), np.zeros((4, 4), complex), None, "no-such-file.png"])
def test_what_is_not_an_image_is_refused(image):
    with pytest.raises(tmbsn.TmbsnError):
        tmbsn.denoise(image)


def test_importing_is_light_and_denoising_needs_no_pytorch():
    script = """
import sys, tmbsn, tmbsn.cli
assert "numpy" not in sys.modules
tmbsn.denoise([[0.5, 0.4], [0.3, 0.6]])
assert "torch" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", script], check=True)
