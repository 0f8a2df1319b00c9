"""A result that does not show the picture never takes its name, whatever went wrong in its writer."""

import stat
import sys
import tracemalloc

import numpy as np
import pillow_heif
import pytest
import tifffile
from PIL import Image

from tmbsn.images import read_image, write_image
from tmbsn.images.files import FORMATS, UnfaithfulResult
from tmbsn.images.formats import tiff_segments
from tmbsn.images.signatures import ARRAY_FORMATS

NAMES = [name for name in FORMATS if name not in ("raw", *ARRAY_FORMATS)]
FAULTS = {
    "brighter": lambda pixels: np.minimum(pixels, 235) + 20,
    "part missing": lambda pixels: np.concatenate([pixels[:-40], np.zeros_like(pixels[-40:])]),
    "channels swapped": lambda pixels: pixels[..., ::-1].copy(),
    "upside down": lambda pixels: pixels[::-1].copy(),
    "cropped": lambda pixels: pixels[:-8],
}


@pytest.fixture(scope="module")
def sources(tmp_path_factory, noisy_scene):
    """The same picture in each format. The JPEG is large enough to be read back shrunken."""
    folder = tmp_path_factory.mktemp("sources")
    for name in NAMES:
        size = (259, 301) if name == "jpeg" else (96, 104)
        Image.fromarray((255 * noisy_scene(*size)[1]).astype(np.uint8)).save(folder / "original", "PNG")
        write_image(read_image(folder / "original"), folder / name, name)
    return folder


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_wrong_picture_is_discarded(tmp_path, monkeypatch, sources, name, fault):
    create = FORMATS[name].create

    def faulty(file, page, metadata):
        create(file, type(page).of(FAULTS[fault](page.pixels)), metadata)

    monkeypatch.setattr(FORMATS[name], "create", faulty)
    (tmp_path / "result").write_text("an earlier result")
    with pytest.raises(UnfaithfulResult, match="result: cannot write: the new file did not read back"):
        write_image(read_image(sources / ("jpeg" if name == "png" else "png")), tmp_path / "result", name)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["an earlier result"]


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("kept", [1, 0.8], ids=["old pixels", "cut short"])
def test_a_rewrite_that_misses_the_new_pixels_is_discarded(tmp_path, monkeypatch, sources, name, kept):
    old = (sources / name).read_bytes()
    image = read_image(sources / name)
    if kept == 1:
        image.pages[0].pixels[:64, :64] //= 2
    monkeypatch.setattr(image, "save", lambda file: file.write(old[: int(kept * len(old))]))
    with pytest.raises(UnfaithfulResult):
        write_image(image, tmp_path / "result")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("options", [{}, {"truncate": True}, {"compression": "zlib"}, {"tile": (16, 16)}], ids=str)
def test_one_wrong_sample_in_a_tiff_s_last_page_is_found(tmp_path, monkeypatch, options):
    tifffile.imwrite(tmp_path / "a.tif", np.ones((5, 20, 24), np.uint16), **options)
    image = read_image(tmp_path / "a.tif")
    image.pages[-1].pixels[-1, -1] += 1
    monkeypatch.setattr(image, "save", lambda file: file.write((tmp_path / "a.tif").read_bytes()))
    with pytest.raises(UnfaithfulResult, match="same pixels"):
        write_image(image, tmp_path / "b.tif")


@pytest.mark.parametrize("name", ["jpeg", "webp", "avif", "heic"])
def test_fine_saturated_patterns_are_not_taken_for_damage(tmp_path, name):
    pixels = 255 * np.random.default_rng(0).integers(0, 2, (257, 263, 3), np.uint8)
    pixels[:128, ::2], pixels[:128, 1::2] = (255, 0, 0), (0, 0, 255)
    pixels[-1] = pixels[:, -1] = 255
    if name == "heic":
        pillow_heif.from_pillow(Image.fromarray(pixels)).save(tmp_path / "a", enc_params={"preset": "ultrafast"})
    else:
        Image.fromarray(pixels).save(tmp_path / "a", name, speed=10)
    assert write_image(read_image(tmp_path / "a"), tmp_path / "b") == []


@pytest.mark.parametrize("options", [{}, {"compression": "zstd"}], ids=str)
def test_a_tiff_is_never_read_back_whole(tmp_path, monkeypatch, options):
    monkeypatch.setattr(tiff_segments, "BAND_BYTES", 1 << 16)
    pixels = np.random.default_rng(0).integers(0, 4096, (2000, 1000), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", pixels, **options)
    image = read_image(tmp_path / "a.tif")
    tracemalloc.start()
    image.verify_saved(tmp_path / "a.tif")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < pixels.nbytes / 2


@pytest.mark.skipif(sys.platform == "win32", reason="files have no modes")
@pytest.mark.parametrize("name", [None, "tiff"])
def test_a_result_is_as_private_as_its_source(tmp_path, photo, name):
    Image.fromarray(photo).save(tmp_path / "a.png")
    (tmp_path / "a.png").chmod(0o600)
    write_image(read_image(tmp_path / "a.png"), tmp_path / "b", name)
    assert stat.S_IMODE((tmp_path / "b").stat().st_mode) == 0o600


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("share", [0.1, 0.7], ids=["refusal", "warning"])
def test_pillows_limit_on_a_pictures_size_is_not_ours(tmp_path, monkeypatch, sources, name, share):
    height, width, _ = read_image(sources / name).pages[0].pixels.shape
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", int(share * height * width))
    write_image(read_image(sources / name), tmp_path / "result", None)
    assert read_image(tmp_path / "result").pages[0].pixels.shape == (height, width, 3)
