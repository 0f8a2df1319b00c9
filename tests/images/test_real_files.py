"""Files from cameras and other programs go through whole, with ExifTool as the judge of their metadata."""

import json
import re
import shutil
import subprocess

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from tmbsn.images import read_image, read_series, write_image
from tmbsn.inference.arrays import denoise_array
from tmbsn.inference.batch import run_jobs
from tmbsn.inference.pages import Denoiser
from tmbsn.inference.plan import plan_jobs

# Tags that describe how pixels are stored, and so may change.
ENCODING = (
    "File:(EncodingProcess|YCbCrSubSampling)|MPImage.:MPImage(Start|Length)|Adobe:ColorTransform|PNG:Interlace"
    "|IFD.:((Strip|Tile)(Offsets|ByteCounts)|ThumbnailOffset)"
    "|QuickTime:(MediaData.*|Gen.*(Profile|Level).*|ConstraintIndicatorFlags|ChromaFormat|MatrixCoefficients)"
)
# And those that describe an encoding which the result of these files no longer has.
EXCEPTIONS = {
    r"basn3p08.png|tbbn3p08.png|s...3p0..png": "PNG:(BitDepth|ColorType|Palette|Transparency|BackgroundColor)",
    r"shapes_lzw_palette.tif|multipage.tiff": "IFD.:(BitsPerSample|ColorMap|Photometric.*|SamplesPerPixel)",
    r"pal8rle.bmp": "File:(BitDepth|Compression|ImageLength|NumColors)",
    r"shapes_jpg.tif": "IFD0:(Compression|JPEGTables|PreviewImage.*)",  # its strip counts as a preview
    r"colorchart.dng": "File:(FileType.*|MIMEType)|IFD0:(Image(Width|Height)|SubfileType|(Bits|Samples)Per.*"
    "|Compression|RowsPerStrip|Photometric.*|DNG.*|TIFF-EP.*|CFA.*|(Black|White)Level|ActiveArea|DefaultCrop.*"
    "|ColorMatrix1|AnalogBalance|AsShotNeutral|Baseline.*|LinearResponseLimit)",
}


@pytest.fixture(scope="module")
def results(test_data, tmp_path_factory, mean_engine):
    jobs = plan_jobs([test_data / "formats", test_data / "photos"], tmp_path_factory.mktemp("real"))
    return run_jobs(jobs, Denoiser(mean_engine()))


def tags_of(paths) -> list[dict]:
    if not shutil.which("exiftool"):
        pytest.skip("ExifTool is not installed")
    options = "-json", "-a", "-G1:4", "-n", "-b", "-e", "-u", "--System:all", "--ExifTool:all", "-q"
    found = json.loads(subprocess.run(["exiftool", *options, *paths], capture_output=True).stdout)
    return [
        {(re.sub(r":Copy\d+", "", tag), str(value)) for tag, value in file.items() if tag != "SourceFile"}
        for file in found
    ]


def test_every_file_is_denoised_and_keeps_its_shape_depth_and_alpha(results, mean_engine):
    assert [result.error for result in results] == [None] * 75
    for result in results:
        source = read_image(result.source)
        pages = source.full_pages if result.source.suffix == ".dng" else source.pages  # this engine takes no mosaic
        for old, new in zip(pages, read_image(result.target).pages, strict=True):
            assert (new.pixels.dtype, new.depth, new.space) == (old.pixels.dtype, old.depth, old.space), result.source
            assert new.pixels.shape == old.pixels.shape, result.source
            np.testing.assert_array_equal(new.alpha, old.alpha, result.source.name)
            has_holes = old.alpha is not None and not old.alpha.all()  # which a file's denoising leaves out
            if old.pixels.size < 10**6 and not old.premultiplied and not has_holes:
                expected = denoise_array(old.pixels, mean_engine(), rgb=old.space == "rgb", bits=old.bits).astype(float)
                white = 2**old.depth - 1 if old.pixels.dtype.kind == "u" else 0
                rounding = 0.5 * (old.pixels.dtype.kind == "i")  # which depends on a page's place in its stack
                assert np.abs(new.pixels - expected).mean() <= 0.006 * white + rounding, result.source


def test_only_the_raw_changes_format_and_says_so(results):
    """This engine takes no mosaic, so the raw is developed."""
    assert [(r.source.name, r.target.name) for r in results if r.notes or r.source.name != r.target.name] == [
        ("colorchart.dng", "colorchart.tif")
    ]


def test_no_tag_is_lost_or_changed(results):
    sources, targets = tags_of([r.source for r in results]), tags_of([r.target for r in results])
    lost = {}
    for result, before, after in zip(results, sources, targets, strict=True):
        excused = [ENCODING, *(tags for names, tags in EXCEPTIONS.items() if re.fullmatch(names, result.source.name))]
        if tags := sorted(tag for tag, _ in before - after if not re.fullmatch("|".join(excused), tag)):
            lost[result.source.name] = tags
    assert lost == {}


@pytest.mark.parametrize("name", ["apple_gainmap_new.jpg", "frozenpond.mpo"])
def test_a_gain_map_is_where_the_index_says(results, name):
    result = next(result for result in results if result.source.name == name)
    with Image.open(result.source) as source, Image.open(result.target) as target:
        source.seek(1)
        target.seek(1)
        np.testing.assert_array_equal(target, source)


@pytest.mark.parametrize(
    ("source", "name"),
    [("photos/Canon5D2_toy.JPG", "tiff"), ("formats/tiff/pc260001.tif", "jpeg"), ("formats/heic/arrow.heic", "jpeg")],
)
def test_maker_notes_survive_a_conversion(test_data, tmp_path, source, name):
    write_image(read_image(test_data / source), tmp_path / "converted", name)
    before, after = (
        {tag for tag in tags if tag[0].startswith(("Canon", "Olympus", "Apple", "ExifIFD", "GPS"))}
        for tags in tags_of([test_data / source, tmp_path / "converted"])
    )
    assert len(before) > 40
    assert {tag for tag, _ in before - after} <= {"Olympus:ThumbnailImage"}  # which lies outside its maker note


def test_a_lossy_jpeg_xl_with_a_profile_is_read_in_that_profile(test_data):
    # The decoder gives linear light, which a dot gain of 10% stores as about its 1/1.35th power.
    path = test_data / "formats/jxl/grayscale.jxl"
    linear = imagecodecs.jpegxl_decode(path.read_bytes()) / 255
    assert np.abs(read_series(path)[0].read()[..., 0] / 255 - linear ** (1 / 1.35)).mean() < 0.02
