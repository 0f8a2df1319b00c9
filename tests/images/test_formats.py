"""Each format written back, and converted to each other, judged by another reader where there is one."""

import io
import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from tmbsn import TmbsnError
from tmbsn.images import read_image, read_series, write_image
from tmbsn.images.formats import exif, jxl, raw
from tmbsn.images.formats.boxes import Box
from tmbsn.images.formats.jxl_header import Header

WRITABLE = ["jpeg", "png", "tiff", "webp", "bmp", "avif", "heic", "jxl"]


def shown(path, name) -> np.ndarray:
    """As a viewer shows it."""
    if name == "jxl":
        return imagecodecs.jpegxl_decode(path.read_bytes())
    if name == "heic":
        return np.array(pillow_heif.open_heif(path))
    with Image.open(path) as image:
        return np.array(ImageOps.exif_transpose(image))


def distance(first, second) -> float:
    assert first.shape == second.shape
    return np.abs(first.astype(float) - second).mean()


def test_a_jpeg_keeps_its_metadata_and_orientation(described_jpeg, rewrite):
    with Image.open(described_jpeg) as source, Image.open(rewrite(described_jpeg)) as result:
        assert result.applist == source.applist
        assert {"exif", "xmp", "icc_profile", "photoshop"} <= result.info.keys()
        assert distance(np.array(result), np.array(source)[::-1]) < 2


@pytest.mark.parametrize("mode", ["L", "RGB", "CMYK"])
@pytest.mark.parametrize(
    "options",
    [{"quality": 60}, {"quality": 98, "subsampling": 0}, {"qtables": [[1] * 64]}, {"keep_rgb": True}],
    ids=str,
)
def test_a_jpeg_is_never_coarser_than_its_source(tmp_path, rewrite, photo, mode, options):
    Image.fromarray(photo).convert(mode).save(tmp_path / "a.jpg", **options)
    with Image.open(tmp_path / "a.jpg") as source, Image.open(rewrite(tmp_path / "a.jpg")) as result:
        assert result.mode == mode
        for (_, *old_sampling, old), (_, *new_sampling, new) in zip(source.layer, result.layer, strict=True):
            assert new_sampling <= old_sampling
            assert (np.array(result.quantization[new]) <= source.quantization[old]).all()
        assert distance(np.array(result), np.array(source)[::-1]) < 2


@pytest.mark.parametrize("options", [{"bitspersample": 12}, {"bitspersample": 16, "lossless": True}], ids=str)
def test_a_deep_jpeg_stays_deep(tmp_path, rewrite, photo, options):
    (tmp_path / "a.jpg").write_bytes(imagecodecs.jpeg8_encode(photo[..., 0] * np.uint16(16), 95, **options))
    result = imagecodecs.jpeg8_decode(rewrite(tmp_path / "a.jpg").read_bytes())
    assert distance(result, photo[::-1, :, 0] * np.uint16(16)) < 4


def test_a_jpeg_s_second_picture_is_still_found(tmp_path, rewrite, photo):
    Image.fromarray(photo).save(
        tmp_path / "a.jpg", "MPO", save_all=True, append_images=[Image.fromarray(photo[::2, ::2, 0])]
    )
    with Image.open(tmp_path / "a.jpg") as source, Image.open(rewrite(tmp_path / "a.jpg")) as result:
        source.seek(1)
        result.seek(1)
        np.testing.assert_array_equal(result, source)


def test_a_png_s_transparent_colour_marks_the_same_pixels(tmp_path, photo):
    grey = photo[..., 0]
    Image.fromarray(grey).save(tmp_path / "a.png", transparency=100)
    image = read_image(tmp_path / "a.png")
    image.pages[0].pixels[...] = 100
    image.pages[0].pixels[:10] = 7
    write_image(image, tmp_path / "b.png")
    with Image.open(tmp_path / "b.png") as result:
        np.testing.assert_array_equal(result.convert("LA").getchannel("A"), 255 * (grey != 100))


@pytest.mark.parametrize("name", ["png", "bmp"])
@pytest.mark.parametrize(("mode", "expected"), [("P", "RGB"), ("L", "L"), ("1", "1")])
def test_palettes_become_true_colour_and_greys_stay_grey(tmp_path, rewrite, photo, name, mode, expected):
    source = Image.fromarray(photo[:, :77]).convert(mode)
    source.save(tmp_path / "a", name)
    with Image.open(rewrite(tmp_path / "a")) as result:
        assert result.mode == expected
        np.testing.assert_array_equal(result, ImageOps.flip(source.convert(expected)))


@pytest.mark.parametrize("name", ["png", "webp", "avif"])
def test_an_animation_is_refused_and_not_cut_to_one_frame(tmp_path, photo, name):
    Image.fromarray(photo).save(tmp_path / "a", name, save_all=True, append_images=[Image.fromarray(photo[::-1])])
    with pytest.raises(TmbsnError, match="animation"):
        read_image(tmp_path / "a")


@pytest.mark.parametrize("name", ["webp", "avif", "heic", "jxl"])
@pytest.mark.parametrize("quality", [40, 90, 99])
def test_other_lossy_formats_are_never_coarser(tmp_path, photo, name, quality):
    if name == "jxl":
        (tmp_path / "a").write_bytes(imagecodecs.jpegxl_encode(photo, quality))
    elif name == "heic":
        pillow_heif.from_pillow(Image.fromarray(photo)).save(tmp_path / "a", quality=quality)
    else:
        Image.fromarray(photo).save(tmp_path / "a", name, quality=quality)
    image = read_image(tmp_path / "a")
    image.pages[0].pixels[...] = photo
    write_image(image, tmp_path / "b")
    assert distance(shown(tmp_path / "b", name), photo) <= distance(shown(tmp_path / "a", name), photo) + 0.01


@pytest.mark.parametrize("options", [{}, {"tile_size": 64}, {"append_images": True}], ids=str)
def test_a_heic_of_odd_size_tiles_or_several_pictures(tmp_path, rewrite, noisy_scene, options):
    pixels = (255 * noisy_scene(75, 131)[1]).astype(np.uint8)
    file = pillow_heif.from_pillow(Image.fromarray(pixels))
    if options.pop("append_images", False):
        file.add_from_pillow(Image.fromarray(pixels[:31, :33]))
    file.save(tmp_path / "a", quality=90, **options)
    for old, new in zip(file, pillow_heif.open_heif(rewrite(tmp_path / "a")), strict=True):
        assert distance(np.array(new), np.array(old)[::-1]) < 2


def test_a_jpeg_xl_keeps_its_orientation_and_colour_space(tmp_path, rewrite, photo):
    # Not default, no profile, RGB, D65, Rec. 2100 primaries (9), no gamma, PQ (16), relative intent.
    colour = "0" "0" "00" "10" "01" "1110" "0" "01" "0111" "10"  # fmt: skip
    deep = photo * np.uint16(4)
    fresh = Header(jxl.split(imagecodecs.jpegxl_encode(deep, lossless=True, bitspersample=10))[0])
    (tmp_path / "a").write_bytes(fresh.with_display(8, colour))
    result = rewrite(tmp_path / "a")
    np.testing.assert_array_equal(shown(result, "jxl"), np.rot90(deep[::-1]))
    assert read_image(result).metadata().cicp == (9, 16)
    with pytest.raises(TmbsnError, match="colour space"):
        rewrite(tmp_path / "a", "jpeg")


@pytest.mark.parametrize("name", WRITABLE[1:])
def test_a_conversion_carries_the_metadata_or_says_that_it_cannot(described_jpeg, tmp_path, name):
    source = read_image(described_jpeg)
    notes = " ".join(write_image(source, tmp_path / "a", name))
    assert "".join(write_image(read_image(tmp_path / "a"), tmp_path / "back", "jpeg")) == ""
    before, after = source.metadata(), read_image(tmp_path / "back").metadata()
    assert after.icc == before.icc
    assert after.dpi == pytest.approx((300, 300), abs=0.01)
    assert after.xmp == before.xmp or "XMP" in notes
    assert after.iptc == before.iptc or "IPTC" in notes
    with Image.open(tmp_path / "back") as back:
        tags = back.getexif()
    assert (tags.get_ifd(exif.EXIF).get(exif.MAKER_NOTE) and tags.get_ifd(exif.GPS)[1] == "N") or "EXIF" in notes
    assert notes.count("XMP") == notes.count("EXIF") == (name == "bmp")


@pytest.mark.parametrize("name", WRITABLE[1:])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_a_conversion_looks_the_same_way_up(tmp_path, noisy_scene, name, orientation):
    tags = Image.Exif()
    tags[exif.ORIENTATION] = orientation
    pixels = (255 * noisy_scene(33, 47)[1]).astype(np.uint8)
    Image.fromarray(pixels).save(tmp_path / "a", "JPEG", exif=tags, quality=98)
    write_image(read_image(tmp_path / "a"), tmp_path / "b", name)
    write_image(read_image(tmp_path / "b"), tmp_path / "c", "jpeg")
    assert distance(shown(tmp_path / "b", name), shown(tmp_path / "a", "jpeg")) < 2
    assert distance(shown(tmp_path / "c", "jpeg"), shown(tmp_path / "a", "jpeg")) < 3


@pytest.mark.parametrize("name", WRITABLE[1:])
@pytest.mark.parametrize("channels", [1, 2, 4])
def test_alpha_and_grey_survive_a_conversion_and_a_rewrite(tmp_path, rewrite, photo, name, channels):
    samples = np.dstack([photo, photo[::-1, :, 0]])[..., -channels:]
    Image.fromarray(samples.squeeze()).save(tmp_path / "a", "TIFF" if name == "png" else "PNG")
    write_image(read_image(tmp_path / "a"), tmp_path / "b", name)
    (page,) = read_image(rewrite(tmp_path / "b")).pages
    colours = 3 if channels == 4 or name == "webp" or (name, channels) == ("bmp", 2) else 1
    assert page.pixels.shape[2] == colours
    assert distance(page.pixels[..., 0], samples[::-1, :, 0]) < 2
    np.testing.assert_array_equal(page.alpha, None if channels == 1 else samples[..., -1])


@pytest.mark.parametrize(("name", "bits"), [("png", 16), ("jxl", 16), ("avif", 12), ("heic", 12), ("jpeg", 8)])
def test_16_bits_are_kept_or_the_loss_is_noted(tmp_path, noisy_scene, name, bits):
    clean = noisy_scene()[1]
    tifffile.imwrite(tmp_path / "a", (clean * 65535).astype(np.uint16))
    notes = write_image(read_image(tmp_path / "a"), tmp_path / "b", name)
    assert notes == ([] if bits == 16 else [f"reduced from 16 to {bits} bits"])
    assert distance(read_series(tmp_path / "b")[0].read() / (2**bits - 1), clean) < (1e-4 if bits == 16 else 0.005)


@pytest.mark.parametrize(
    ("samples", "message"),
    [
        (np.zeros((2, 8, 8), np.uint8), "2 pages"),
        (np.zeros((8, 8, 4), np.uint8), "transparency"),
        (np.zeros((8, 8), np.float32), "float32"),
        (np.zeros((8, 8), np.int16), "int16"),
    ],
)
def test_a_conversion_that_would_lose_data_is_refused(tmp_path, samples, message):
    tifffile.imwrite(tmp_path / "a", samples)
    with pytest.raises(TmbsnError, match=message):
        write_image(read_image(tmp_path / "a"), tmp_path / "b", "jpeg")
    assert [path.name for path in tmp_path.iterdir()] == ["a"]


def test_a_raw_is_not_mistaken_for_its_thumbnail(tmp_path, monkeypatch, photo):
    mosaic = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(
            photo[:8, :8], subfiletype=1, subifds=1, extratags=[(50706, "B", 4, (1, 4, 0, 0)), (271, "s", 0, "Maker")]
        )
        writer.write(photo[..., 0] * np.uint16(200), photometric="cfa", extratags=mosaic)
    pixels = read_series(tmp_path / "a.tif")[0].read()
    assert (pixels.shape, pixels.dtype) == (photo.shape, np.uint16)
    monkeypatch.setitem(sys.modules, "rawpy", None)
    with pytest.raises(TmbsnError, match="'raw' extra"):
        read_series(tmp_path / "a.tif")[0].read()


def test_exif_is_found_in_raws_that_are_not_tiff_files(described_jpeg):
    preview = b"\xff\xd8" + described_jpeg.read_bytes().partition(b"title")[2]
    assert raw.preview_exif(b"FUJIFILM" + preview) == read_image(described_jpeg).metadata().exif

    def box(kind, tags):
        block = Image.Exif()
        block.endian = "<"
        block.update(tags)
        return bytes(Box(kind, block.tobytes().removeprefix(exif.PREFIX)))

    head = (
        box(b"CMT1", {271: "Canon"})
        + box(b"CMT2", {0x8827: 6400})
        + box(b"CMT3", {6: "A camera"})
        + box(b"CMT4", {1: "N"})
    )
    joined = Image.Exif()
    joined.load_from_fp(io.BytesIO(raw.canon_exif(head)))
    assert (joined[271], joined.get_ifd(exif.EXIF)[0x8827], joined.get_ifd(exif.GPS)[1]) == ("Canon", 6400, "N")
    assert b"A camera" in joined.get_ifd(exif.EXIF)[exif.MAKER_NOTE]
