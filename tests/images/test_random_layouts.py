"""Random layouts of each format, written by a library, denoised a little, and read back by another reader."""

import io

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image, ImageOps

from tmbsn import denoise_files

CASES = 16  # of each format
STRENGTH = 0.05
MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}


class Draw:
    """Seeded choices, which are remembered so that a failure can show them."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.chosen = []

    def __call__(self, *options):
        self.chosen.append(options[self.random.integers(len(options))])
        return self.chosen[-1]

    def picture(self, channels, bits=8):
        """A ramp in its own direction for each channel, with a little noise."""
        height, width = self(1, 7, 16, 33, 70), self(2, 9, 32, 45, 81)
        y, x = np.mgrid[:height, :width, :1][:2] / 81
        across, down = self.random.uniform(-0.15, 0.15, (2, channels))
        values = self.random.uniform(0.35, 0.65, channels) + across * x + down * y
        values += self.random.normal(0, 0.005, values.shape)
        samples = np.rint(values * (2**bits - 1)).astype(np.uint8 if bits <= 8 else np.uint16)
        return samples[..., 0] if channels == 1 else samples

    def exif(self):
        tags = Image.Exif()
        tags[0x0112] = self(*range(1, 9))
        return tags.tobytes()


def with_pillow(image, name, **options) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, name, **options)
    return buffer.getvalue()


def make_jpeg(draw):
    image = Image.fromarray(draw.picture(3)).convert(draw("L", "RGB", "RGB", "CMYK"))
    image = image.resize(draw(image.size, image.size, (259, 270)))  # the last is read back shrunken
    coding = {"progressive": draw(False, True), "optimize": draw(False, True), "restart_marker_blocks": draw(0, 1, 5)}
    return with_pillow(image, "JPEG", quality=draw(50, 90, 100), subsampling=draw(0, 1, 2), exif=draw.exif(), **coding)


def make_png(draw):
    if draw(False, True):
        return imagecodecs.png_encode(draw.picture(draw(1, 2, 3, 4), 16))
    image = Image.fromarray(draw.picture(4)).convert(draw("L", "LA", "RGB", "RGBA"))
    return with_pillow(image.quantize() if image.mode == "RGB" and draw(False, True) else image, "PNG")


def make_tiff(draw):
    channels = draw(1, 2, 3, 4)
    plane = np.atleast_3d(draw.picture(channels, 16))
    dtype = np.dtype(draw("u1", "u2", "i2", "u4", "f4"))
    plane = (plane / 65535 * (1 if dtype.kind == "f" else np.iinfo(dtype).max)).astype(dtype)
    planar = channels > 1 and draw(False, True)
    plane = np.moveaxis(plane, 2, 0) if planar else plane if channels > 1 else plane[..., 0]
    compression = draw(None, None, "lzw", "zlib", "zstd", "packbits")
    buffer = io.BytesIO()
    tifffile.imwrite(
        buffer,
        np.stack([plane // step if dtype.kind != "f" else plane / step for step in range(1, draw(2, 4))]),
        photometric="rgb" if channels > 2 else draw("minisblack", "miniswhite"),
        planarconfig=None if channels == 1 else "separate" if planar else "contig",
        extrasamples=["unassalpha"] * (1 - channels % 2),
        tile=draw(None, (16, 32)),
        rowsperstrip=draw(None, 5),
        compression=compression,
        predictor=compression in ("lzw", "zlib") and draw(False, True),
        byteorder=draw("<", ">"),
        bigtiff=draw(False, True),
    )
    return buffer.getvalue()


def make_webp(draw):
    image = Image.fromarray(draw.picture(draw(3, 4)))
    return with_pillow(image, "WEBP", lossless=draw(False, True), quality=draw(60, 95), exif=draw.exif())


def make_bmp(draw):
    return with_pillow(Image.fromarray(draw.picture(3)).convert(draw("L", "P", "RGB")), "BMP")


def make_avif(draw):
    bits = draw(8, 8, 10, 12)
    samples = draw.picture(draw(1, 3, 4), bits)
    if bits > 8:
        return imagecodecs.avif_encode(samples, draw(70, 100), speed=10, bitspersample=bits)
    chroma = "4:0:0" if samples.ndim == 2 else draw("4:2:0", "4:2:2", "4:4:4")
    options = {"subsampling": chroma, "range": draw("full", "limited"), "exif": draw.exif()}
    return with_pillow(Image.fromarray(samples), "AVIF", quality=draw(60, 90), speed=10, **options)


def make_heic(draw):
    bits, channels = draw(8, 10, 12), draw(1, 3, 4)
    samples = draw.picture(channels, bits)
    mode = MODES[channels] + (f";{bits}" if bits > 8 else "")
    options = {"quality": draw(50, 90), "chroma": draw("420", "422", "444"), "enc_params": {"preset": "ultrafast"}}
    buffer = io.BytesIO()
    pillow_heif.encode(mode, samples.shape[1::-1], samples.tobytes(), buffer, bit_depth=bits, **options)
    return buffer.getvalue()


def make_jxl(draw):
    bits, lossless = draw(8, 8, 10, 16), draw(False, True)
    samples = draw.picture(draw(1, 2, 3, 4), bits)
    return imagecodecs.jpegxl_encode(samples, 100 if lossless else 90, lossless=lossless, bitspersample=bits, effort=3)


def read_with_pillow(path):
    with Image.open(path) as image:
        return np.array(ImageOps.exif_transpose(image.convert("RGB") if image.mode == "P" else image))


def read_png(path):
    """Pillow would drop half of 16 bits."""
    return imagecodecs.png_decode(path.read_bytes()) if path.read_bytes()[24] == 16 else read_with_pillow(path)


READERS = {
    make_jpeg: read_with_pillow,
    make_png: read_png,
    make_tiff: tifffile.imread,
    make_webp: read_with_pillow,
    make_bmp: read_with_pillow,
    make_avif: read_with_pillow,
    make_heic: lambda path: np.array(pillow_heif.open_heif(path, convert_hdr_to_8bit=False)),
    make_jxl: lambda path: imagecodecs.jpegxl_decode(path.read_bytes()),
}


@pytest.mark.parametrize("make", READERS)
def test_a_light_touch_leaves_the_same_picture(tmp_path, make):
    draws = {tmp_path / f"{seed}.{make.__name__.removeprefix('make_')}": Draw(seed) for seed in range(CASES)}
    for path, draw in draws.items():
        path.write_bytes(make(draw))
    results = denoise_files(list(draws), tmp_path / "out", strength=STRENGTH)
    assert len(results) == CASES
    for result in results:
        case = result.source.name, draws[result.source].chosen
        assert (result.error, result.notes, result.target.name) == (None, (), result.source.name), case
        before, after = READERS[make](result.source), READERS[make](result.target)
        assert (after.shape, after.dtype) == (before.shape, before.dtype), case
        change = (after.astype(float) - before) / before.max()
        assert abs(change.mean()) < 0.01, case
        assert np.abs(change).mean() < 0.02, case
        assert np.abs(change).max() < 0.2, case
