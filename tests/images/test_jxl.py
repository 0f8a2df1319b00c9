"""JPEG XL keeps its brightness and its colours."""

from contextlib import suppress

import imagecodecs
import numpy as np
import pytest
import tifffile

from tmbsn import TmbsnError, denoise_files
from tmbsn.images import read_image, read_series, write_image
from tmbsn.images.formats import boxes, jxl
from tmbsn.images.formats.boxes import Box
from tmbsn.images.formats.jxl_header import DEFAULT_TONE, Header

REC2020_PRIMARIES = (0.708, 0.292, 1, 0.17, 0.797, 1, 0.131, 0.046, 1)
REC2020_TO_SRGB = np.array([[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]])


def bits_of(data) -> str:
    return "".join(f"{byte:08b}"[::-1] for byte in data)


def bytes_of(bits) -> bytes:
    return np.packbits([int(bit) for bit in bits], bitorder="little").tobytes()


def header_of(data) -> Header:
    return Header(jxl.split(bytes(data))[0])


@pytest.mark.parametrize("bits", [8, 10, 12, 16])
@pytest.mark.parametrize("nits", [255, 1000])
@pytest.mark.parametrize("grey", [False, True])
def test_a_lossy_picture_keeps_its_brightness(tmp_path, photo, bits, nits, grey):
    samples = photo[..., 0].copy() if grey else photo
    samples = samples if bits == 8 else samples.astype(np.uint16) << bits - 8
    fresh = header_of(imagecodecs.jpegxl_encode(samples, 90, bitspersample=bits))
    srgb = header_of(imagecodecs.jpegxl_encode(photo[..., 0].copy() if grey else photo, 90)).colour
    tone = "0" + bits_of(np.array(nits, "<f2").tobytes()) + DEFAULT_TONE[17:]
    (tmp_path / "a").write_bytes(fresh.with_display(1, srgb, tone))
    write_image(read_image(tmp_path / "a"), tmp_path / "b")
    before, after = (imagecodecs.jpegxl_decode((tmp_path / name).read_bytes()) for name in "ab")
    assert after.mean() == pytest.approx(before.mean(), rel=0.005)
    assert header_of((tmp_path / "b").read_bytes()).tone == tone


def behind_a_profile(encoded, icc, samples_field, colour_field) -> bytes:
    """An encoder's frames under a new header and a profile, since not every version of the encoders writes these."""
    pylibjxl = pytest.importorskip("pylibjxl")
    source = header_of(encoded)
    frames = source._codestream[source._end // 8 + 1 :]
    blank = np.zeros((8, 8) if source.is_grey else (8, 8, 3), np.uint8)
    described = header_of(pylibjxl.encode(blank, 3, lossless=True, icc=icc))
    plain = header_of(pylibjxl.encode(blank, 3, lossless=True))
    blank_frames = len(plain._codestream) - plain._end // 8 - 1
    profile = bits_of(described._codestream[:-blank_frames])[described._end :]
    head = bytes_of(source._start + "00" + samples_field + colour_field + "00" + profile)
    for candidate in (head + frames, head[:-1] + frames):  # the last byte may be all padding now
        with suppress(RuntimeError):
            imagecodecs.jpegxl_decode(candidate)
            return candidate
    raise AssertionError("no length decodes")


@pytest.mark.parametrize(("bits", "depth_field"), [(8, "000"), (12, "001"), (16, "011111100")])
def test_a_lossy_picture_keeps_colours_that_srgb_does_not_have(tmp_path, bits, depth_field):
    gamma = 2.2
    icc = imagecodecs.cms_profile("rgb", whitepoint=jxl.D65, primaries=REC2020_PRIMARIES, gamma=gamma)
    green = np.array([0.3, 0.85, 0.25])
    linear = np.tile(REC2020_TO_SRGB @ green**gamma, (16, 16, 1))
    assert linear.min() < -0.2
    lossy = imagecodecs.jpegxl_encode(linear.astype(np.float32), 98)
    # The depth, 16-bit buffers, no extra channels, XYB; and an RGB profile.
    (tmp_path / "a.jxl").write_bytes(behind_a_profile(lossy, icc, depth_field + "1" + "00" + "1", "0100"))
    (result,) = denoise_files(tmp_path / "a.jxl", tmp_path / "out", strength=0.1)
    reader = tifffile.imread if result.target.suffix == ".tif" else imagecodecs.imread
    np.testing.assert_allclose(reader(result.target)[8, 8] / (255 if bits == 8 else 65535), green, atol=0.02)
    assert read_image(result.target).metadata().icc == icc


def test_lossy_grey_is_read_in_its_profile(tmp_path):
    icc = imagecodecs.cms_profile("gray", whitepoint=jxl.D65, gamma=1.8)
    lossy = imagecodecs.jpegxl_encode(np.full((16, 16), 0.4**1.8, np.float32), 98)
    (tmp_path / "a").write_bytes(behind_a_profile(lossy, icc, "000" + "1" + "00" + "1", "0110"))
    np.testing.assert_allclose(read_series(tmp_path / "a")[0].read() / 255, 0.4, atol=0.01)


def test_grey_with_a_profile_is_written_back(tmp_path, rewrite, photo):
    pylibjxl = pytest.importorskip("pylibjxl")
    icc = imagecodecs.cms_profile("gray", whitepoint=jxl.D65, gamma=1.8)
    (tmp_path / "a").write_bytes(pylibjxl.encode(photo[..., 0], lossless=True, icc=icc))
    result, metadata = pylibjxl.decode(rewrite(tmp_path / "a").read_bytes(), metadata=True)
    np.testing.assert_array_equal(result, photo[::-1, :, 0])
    assert metadata["icc"] == icc


def test_grey_with_alpha_and_a_profile_becomes_a_tiff_with_a_note(tmp_path, photo):
    icc = imagecodecs.cms_profile("gray", whitepoint=jxl.D65, gamma=1.8)
    grey = photo[..., 0]
    encoded = imagecodecs.jpegxl_encode(photo[..., :2].copy(), lossless=True)
    (tmp_path / "a.jxl").write_bytes(behind_a_profile(encoded, icc, header_of(encoded)._samples, "0110"))
    (result,) = denoise_files(tmp_path / "a.jxl", tmp_path / "out", strength=0.1)
    assert "TIFF" in result.notes[0]
    with tifffile.TiffFile(result.target) as tiff:
        assert tiff.pages.first.iccprofile == icc
        np.testing.assert_array_equal(tiff.asarray()[..., 1], photo[..., 1])
        assert np.abs(tiff.asarray()[..., 0] - grey.astype(int)).mean() < 3


def test_metadata_that_unpacks_without_end_is_refused(tmp_path, monkeypatch, photo):
    monkeypatch.setattr(jxl, "MAX_METADATA_BYTES", 1000)
    codestream = jxl.split(imagecodecs.jpegxl_encode(photo))[0]
    packed = Box(b"brob", b"xml " + imagecodecs.brotli_encode(bytes(1001)))
    (tmp_path / "a").write_bytes(boxes.pack([*jxl.START, packed, Box(b"jxlc", codestream)]))
    assert read_series(tmp_path / "a")[0].read().shape == photo.shape
    with pytest.raises(TmbsnError, match="more than the limit"):
        write_image(read_image(tmp_path / "a"), tmp_path / "b", "png")
