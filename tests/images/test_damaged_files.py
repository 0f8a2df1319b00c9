"""Truncated, altered and oversized files give a result or one clear line."""

import struct
import zlib
from contextlib import suppress

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st

from tmbsn import TmbsnError
from tmbsn.images import read_image, write_image
from tmbsn.images.files import FORMATS
from tmbsn.images.formats import png
from tmbsn.images.formats.boxes import Items
from tmbsn.images.formats.jxl_header import Header
from tmbsn.images.signatures import ARRAY_FORMATS

NAMES = [name for name in FORMATS if name not in ("raw", *ARRAY_FORMATS)]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, described_jpeg):
    """One small file of each format, with metadata, named by its format."""
    folder = tmp_path_factory.mktemp("formats")
    image = read_image(described_jpeg)
    image.pages[0].pixels = image.pages[0].pixels[:16, :16]
    for name in NAMES:
        write_image(image, folder / name, name)
    return folder


def is_one_line_about(error, folder) -> bool:
    return str(error).startswith(str(folder)) and "\n" not in str(error)


@pytest.mark.parametrize("name", NAMES)
@settings(max_examples=40)
@given(fraction=st.floats(0, 0.97))
def test_a_truncated_file_is_an_error(folder, name, fraction):
    data = (folder / name).read_bytes()
    (folder / "cut").write_bytes(data[: int(fraction * len(data))])
    with pytest.raises(TmbsnError) as caught:
        read_image(folder / "cut")
    assert is_one_line_about(caught.value, folder)


@pytest.mark.parametrize("name", NAMES)
@given(seed=st.integers(0, 2**32), target=st.sampled_from([None, "tiff", "jpeg"]))
def test_an_altered_file_is_a_result_or_an_error(folder, name, seed, target):
    random = np.random.default_rng(seed)
    data = np.fromfile(folder / name, np.uint8)
    data[random.integers(0, len(data), 3)] = random.choice([0, 1, 127, 255, random.integers(256)], 3)
    data.tofile(folder / "altered")
    try:
        image = read_image(folder / "altered")
        write_image(image, folder / "result", target)
    except TmbsnError as error:
        assert is_one_line_about(error, folder)
    else:
        assert read_image(folder / "result").pages[0].pixels.shape == image.pages[0].pixels.shape


@given(st.binary(max_size=80))
def test_any_jpeg_xl_header_is_a_size_or_an_error(data):
    with suppress(TmbsnError):
        header = Header(b"\xff\x0a" + data)
        assert header.height > 0 and 1 <= header.orientation <= 8


def claiming(folder, name, side) -> bytes:
    """The file, with a header that says it is `side` pixels square."""
    data = (folder / name).read_bytes()
    if name == "jpeg":
        return data.replace(struct.pack(">BHH", 8, 16, 16), struct.pack(">BHH", 8, side, side))
    if name == "png":
        return png.pack([(b"IHDR", png.HEADER.pack(side, side, 8, 2)), *png.parse(data)[0][1:]])
    if name == "bmp":
        return data[:18] + struct.pack("<ii", side, side) + data[26:]
    if name == "tiff":
        return data.replace(struct.pack(">HII", 4, 1, 16), struct.pack(">HII", 4, 1, side))
    if name == "jxl":  # an 18-bit height, a ratio of 1:1, and the default for all else
        return b"\xff\x0a" + (2 << 1 | side - 1 << 3 | 1 << 21 | 1 << 24).to_bytes(20, "little")
    items = Items(data)
    old = b"ispe" + items[items.primary].find(b"ispe")
    return data.replace(old, b"ispe" + struct.pack(">4xII", side, side))


@pytest.mark.parametrize("name", [name for name in NAMES if name != "webp"])  # whose header cannot claim so much
def test_a_header_over_the_limit_is_refused(folder, name):
    (folder / "huge").write_bytes(claiming(folder, name, 60000))
    with pytest.raises(TmbsnError, match="60000x60000 is over the limit"):
        read_image(folder / "huge")


@pytest.mark.parametrize("name", ["jpeg", "png", "tiff", "bmp"])
def test_a_header_that_the_file_cannot_fill_is_refused(folder, name):
    (folder / "hollow").write_bytes(claiming(folder, name, 40000))
    with pytest.raises(TmbsnError, match=r"too short|truncated"):
        read_image(folder / "hollow")


def test_a_stack_over_the_limit_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((40, 8, 8), np.uint16), compression="zlib")
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for page in file.pages:
            for tag in ("ImageWidth", "ImageLength", "RowsPerStrip"):
                page.aspage().tags[tag].overwrite(30000)
    with pytest.raises(TmbsnError, match="67 GiB of pixels is over the limit"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize("options", [{}, {"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True}], ids=str)
@pytest.mark.parametrize("fraction", [0.3, 0.6, 0.9])
def test_a_truncated_stack_is_an_error_and_not_a_shorter_stack(tmp_path, options, fraction):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((6, 32, 32), np.uint16), **options)
    data = (tmp_path / "a.tif").read_bytes()
    (tmp_path / "a.tif").write_bytes(data[: int(fraction * len(data))])
    with pytest.raises(TmbsnError):
        read_image(tmp_path / "a.tif")


def test_a_chain_of_pages_that_leads_in_a_circle_is_an_error(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((150, 2, 2), np.uint8), photometric="minisblack")
    with tifffile.TiffFile(tmp_path / "a.tif") as file:
        first, end = file.pages.first.offset, file.pages.next_page_offset
    data = (tmp_path / "a.tif").read_bytes()
    (tmp_path / "a.tif").write_bytes(data[:end] + struct.pack("<I", first) + data[end + 4 :])
    with pytest.raises(TmbsnError, match="damaged"):
        read_image(tmp_path / "a.tif")


@pytest.mark.parametrize(("pages", "side"), [(1, 32768), (50, 4096)])
def test_tiles_far_larger_than_their_picture_are_refused(tmp_path, pages, side):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((pages, 16, 16), np.uint8), tile=(16, 16), compression="zlib")
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        for page in file.pages:
            for tag in ("TileWidth", "TileLength"):
                page.aspage().tags[tag].overwrite(side)
    with pytest.raises(TmbsnError, match="tiles are far larger"):
        read_image(tmp_path / "a.tif")


def test_a_png_whose_texts_together_unpack_past_the_limit_is_not_converted(folder, tmp_path):
    packed = zlib.compress(bytes(8 << 20))
    header, *rest = png.parse((folder / "png").read_bytes())[0]
    texts = [(b"zTXt", b"note %d\0\0" % number + packed) for number in range(200)]
    (tmp_path / "a.png").write_bytes(png.pack([header, *texts, *rest]))
    with pytest.raises(TmbsnError, match="limit of 64 MiB"):
        write_image(read_image(tmp_path / "a.png"), tmp_path / "b.tif", "tiff")
