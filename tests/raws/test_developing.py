"""A raw's picture follows what its file says of how to show it."""

import struct

import numpy as np
import pytest
import tifffile

from benchmarks.raw.simulated import linear, ratios, sensed, stored, write_dng
from tmbsn.images import read_image
from tmbsn.images.colour_filters import MONOCHROME, RGGB, X_TRANS
from tmbsn.images.formats.dng_opcodes import FIX_VIGNETTE_RADIAL, GAIN_MAP
from tmbsn.images.formats.dng_tags import Tag

SIZE = 96, 128
GREY = 0.03


def light_shown(path) -> np.ndarray:
    return linear(read_image(path).full_pages[0].pixels / 65535)


def opcode_list(code: int, *bodies: bytes) -> tuple[str, bytes]:
    opcodes = [struct.pack(">4I", code, 0x01030000, 0, len(body)) + body for body in bodies]
    return "B", len(opcodes).to_bytes(4) + b"".join(opcodes)


@pytest.fixture
def grey_with(tmp_path):
    return lambda tags: light_shown(write_dng(tmp_path / "a.dng", stored(sensed(np.full((*SIZE, 3), GREY))), tags=tags))


@pytest.mark.parametrize("colour_filter", [RGGB, RGGB.starting_at(0, 1), X_TRANS, None])
def test_a_scene_comes_out_in_its_own_colours_a_stop_brighter(shoot_dng, scene, colour_filter):
    shown = light_shown(shoot_dng(photons=None, colour_filter=colour_filter))
    assert np.median(np.abs(shown / (2 * scene) - 1)) < 0.01


def test_the_crop_and_the_baseline_exposure_are_applied(grey_with):
    crop = {Tag.DEFAULT_CROP_ORIGIN: ("H", [5, 3]), Tag.DEFAULT_CROP_SIZE: ("H", [100, 70])}
    shown = grey_with(crop | {Tag.BASELINE_EXPOSURE: ("2i", ratios(1.5))})
    assert shown.shape == (70, 100, 3)
    np.testing.assert_allclose(shown, grey_with({}).mean() * 2**1.5, rtol=0.01)


def test_a_shading_map_is_applied(grey_with):
    maps = [
        struct.pack(">10I4dI4f", top, left, *SIZE, 0, 1, 2, 2, 2, 2, 1, 1, 0, 0, 1, 1, 3, 1, 3)
        for top, left in np.ndindex(2, 2)
    ]
    gains = grey_with({Tag.OPCODE_LIST_2: opcode_list(GAIN_MAP, *maps)}) / grey_with({})
    np.testing.assert_allclose(gains.mean((0, 2))[4:-4], np.linspace(1, 3, SIZE[1])[4:-4], rtol=0.02)


def test_vignetting_is_undone(grey_with):
    vignette = opcode_list(FIX_VIGNETTE_RADIAL, struct.pack(">7d", 1, 0, 0, 0, 0, 0.5, 0.5))
    gains = (grey_with({Tag.OPCODE_LIST_3: vignette}) / grey_with({})).mean(2)
    assert (gains[0, 0], gains[48, 64]) == pytest.approx((2, 1), abs=0.05)


def test_what_saturated_the_sensor_is_white(tmp_path):
    assert light_shown(write_dng(tmp_path / "blown.dng", stored(np.ones(SIZE)))).min() > 0.99


@pytest.mark.parametrize(("colour_filter", "shape"), [(RGGB, (144, 192, 3)), (MONOCHROME, (144, 192))])
def test_another_format_gets_the_developed_picture(shoot_dng, denoised, colour_filter, shape):
    source = shoot_dng(colour_filter=colour_filter)
    picture = tifffile.imread(denoised(source, "result.tif"))
    assert (picture.shape, picture.dtype) == (shape, np.uint16)
    np.testing.assert_array_equal(np.atleast_3d(picture), read_image(denoised(source)).full_pages[0].pixels)


def test_the_depth_is_that_of_the_developed_picture(shoot_dng, denoised):
    deep, shallow = (tifffile.imread(denoised(shoot_dng(), "a.tif", dtype=dtype)) for dtype in (None, "uint8"))
    assert shallow.dtype == np.uint8
    np.testing.assert_allclose(shallow, deep / 257, atol=0.51)
