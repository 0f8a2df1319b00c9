"""The rarer kinds of BMP."""

import struct

import numpy as np
import pytest
import tifffile
from PIL import Image

from tmbsn import TmbsnError, denoise_files
from tmbsn.images import read_image


def bmp(rows, width, bits, compression=0, table=b"", header_size=40, top_down=False) -> bytes:
    """`table` is the masks or the palette."""
    rows = rows.view(np.uint8) if top_down else rows.view(np.uint8)[::-1]
    data = np.pad(rows, [(0, 0), (0, -rows.shape[1] % 4)]).tobytes()
    height = -len(rows) if top_down else len(rows)
    header = struct.pack("<IiiHHI20x", header_size, width, height, 1, bits, compression) + table
    header = header.ljust(header_size, b"\0")
    return struct.pack("<2sI4xI", b"BM", 14 + len(header) + len(data), 14 + len(header)) + header + data


@pytest.mark.parametrize("top_down", [False, True])
@pytest.mark.parametrize(
    ("bits", "masks", "compression", "header_size"),
    [
        (16, (0xF00, 0xF0, 0xF, 0xF000), 3, 124),
        (16, (0xF00, 0xF0, 0xF), 3, 40),
        (16, (0xF800, 0x7E0, 0x1F), 3, 108),
        (16, (0x7C00, 0x3E0, 0x1F, 0x8000), 6, 40),
        (32, (0xFF000000, 0xFF0, 0xFF0000), 3, 40),
        (32, (0x3FF00000, 0xFFC00, 0x3FF, 0xC0000000), 3, 56),
        (32, (0xFFE00000, 0x1FFC00, 0x3FF), 3, 40),
    ],
)
def test_any_bit_fields_are_read_and_none_loses_depth(tmp_path, top_down, bits, masks, compression, header_size):
    words = np.random.default_rng(0).integers(0, 2**bits, (9, 11)).astype(f"<u{bits // 8}")
    table = struct.pack(f"<{len(masks)}I", *masks)
    (tmp_path / "a.bmp").write_bytes(bmp(words, 11, bits, compression, table, header_size, top_down))
    (result,) = denoise_files(tmp_path / "a.bmp", tmp_path / "out", strength=1e-6)
    if max(mask.bit_count() for mask in masks) > 8:
        assert "TIFF" in result.notes[0]
        found = tifffile.imread(result.target)
    else:
        with Image.open(result.target, formats=["BMP"]) as image:
            found = np.array(image)
    expected = np.dstack([(words & mask) / mask for mask in masks]) * np.iinfo(found.dtype).max
    np.testing.assert_allclose(found, expected, atol=1.5)


def test_two_bits_are_read_through_their_palette(tmp_path, rewrite):
    random = np.random.default_rng(0)
    palette = random.integers(0, 256, (4, 4), np.uint8)
    indices = random.integers(0, 4, (9, 20), np.uint8)
    rows = (indices.reshape(9, 5, 4) @ [64, 16, 4, 1]).astype(np.uint8)
    (tmp_path / "a").write_bytes(bmp(rows, 19, 2, table=palette.tobytes()))
    with Image.open(rewrite(tmp_path / "a")) as result:
        np.testing.assert_array_equal(result, palette[indices[::-1, :19], 2::-1])


@pytest.mark.parametrize(("bits", "compression", "message"), [(64, 0, "64 bits a pixel"), (0, 4, "JPEG, PNG")])
def test_other_kinds_are_refused_for_what_they_are(tmp_path, bits, compression, message):
    (tmp_path / "a").write_bytes(bmp(np.zeros((4, 32), np.uint8), 4, bits, compression))
    with pytest.raises(TmbsnError, match=message):
        read_image(tmp_path / "a")
