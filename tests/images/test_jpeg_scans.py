"""JPEGs that end properly but have lost part of their picture, and odd ones that have lost nothing."""

import io
import re

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from tmbsn import TmbsnError
from tmbsn.images import read_series

END = b"\xff\xd9"
KINDS = {
    "baseline": ("RGB", {}),
    "optimised 4:4:4": ("RGB", {"optimize": True, "subsampling": 0}),
    "grey": ("L", {}),
    "cmyk": ("CMYK", {}),
    "progressive": ("RGB", {"progressive": True}),
    "restarts": ("RGB", {"restart_marker_blocks": 3}),
    "progressive with restarts": ("RGB", {"progressive": True, "restart_marker_rows": 1}),
    "12 bits": ("", {"bitspersample": 12}),
    "lossless": ("", {"bitspersample": 12, "lossless": True}),
}


def encoded(pixels, kind) -> bytes:
    mode, options = KINDS[kind]
    if not mode:
        return imagecodecs.jpeg8_encode(pixels[..., 0] * np.uint16(16), 90, **options)
    buffer = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(buffer, "JPEG", quality=90, **options)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def pixels(noisy_scene):
    return (255 * noisy_scene(203, 261)[0].clip(0, 1)).astype(np.uint8)


def assert_refused(path, data):
    path.write_bytes(data)
    with pytest.raises(TmbsnError, match=f"{path.name}: cannot read: .*damaged"):
        read_series(path)[0].read()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("kept", [0.1, 0.5, 0.9, 0.98])
def test_a_scan_that_stops_short_of_its_end_marker_is_an_error(tmp_path, pixels, kind, kept):
    data = encoded(pixels, kind)
    assert_refused(tmp_path / "a.jpg", data[: int(kept * len(data))] + END)


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "lossless"])  # where zeros are a flat stretch
@pytest.mark.parametrize("filling", [b"", b"\0", b"\xff"], ids=["removed", "zeroed", "erased"])
def test_a_lost_sector_is_an_error(tmp_path, pixels, kind, filling):
    data = encoded(pixels, kind)
    start = len(data) // 2
    assert_refused(tmp_path / "a.jpg", data[:start] + filling * 2048 + data[start + 2048 :])


def test_whole_scans_missing_are_an_error(tmp_path, pixels):
    data = encoded(pixels, "progressive")
    for found in list(re.finditer(b"\xff\xda", data))[1:]:
        assert_refused(tmp_path / "a.jpg", data[: found.start()] + END)


def test_whole_restart_intervals_missing_are_an_error(tmp_path, pixels):
    data = encoded(pixels, "restarts")
    first, second, *_ = (found.start() for found in re.finditer(b"\xff\xd3", data))
    assert_refused(tmp_path / "a.jpg", data[:first] + END)
    assert_refused(tmp_path / "a.jpg", data[:first] + data[second:])


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("padding", [b"", bytes(3000), b"\xff" * 9, b"left by a camera" * 40], ids=len)
def test_true_grey_and_padding_are_not_damage(tmp_path, pixels, kind, padding):
    pixels = pixels.copy()
    pixels[100:] = 128
    data = encoded(pixels, kind)
    (tmp_path / "plain.jpg").write_bytes(data)
    (tmp_path / "padded.jpg").write_bytes(data[:-2] + padding + END)
    np.testing.assert_array_equal(
        read_series(tmp_path / "padded.jpg")[0].read(), read_series(tmp_path / "plain.jpg")[0].read()
    )


@pytest.mark.parametrize("padding", [b"", b"left by a camera" * 40], ids=len)
def test_a_flat_picture_that_codes_as_zeros_is_not_damage(tmp_path, pixels, padding):
    flat = np.full((1200, 1200, 3), 255, np.uint8)
    flat[-16:, -261:] = pixels[:16]
    data = encoded(flat, "optimised 4:4:4")
    assert bytes(512) in data
    (tmp_path / "a.jpg").write_bytes(data[:-2] + padding + END)
    assert read_series(tmp_path / "a.jpg")[0].read()[:1000].min() == 255
