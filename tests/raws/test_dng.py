"""A raw comes back as a DNG that other programs show as they show the original."""

import io
import shutil
import struct

import numpy as np
import pytest
import rawpy
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import tmbsn
from benchmarks.raw import editors
from benchmarks.raw.simulated import BLACK, WHITE, light_of, noisy, ratios, sensed, stored, write_dng, write_nef
from tmbsn.images import read_image, write_image
from tmbsn.images.colour_filters import MONOCHROME, RGGB, X_TRANS
from tmbsn.images.formats.dng_reading import raw_pages
from tmbsn.images.formats.dng_tags import Tag

ARTIST, IPTC, PRIVATE_DATA = 315, 33723, 50740


def tags_of(path) -> dict:
    with tifffile.TiffFile(path) as tiff:
        return {tag.code: tag.value for page in (tiff.pages.first, *raw_pages(tiff)) for tag in page.tags}


@pytest.fixture
def nef(tmp_path, scene):
    samples = np.rint(noisy(sensed(scene), 40_000) * WHITE).clip(0).astype(np.uint16)
    tags = {ARTIST: ("s", "Ansel"), Tag.ORIENTATION: ("H", [6]), IPTC: ("B", b"\x1c\x02\x05\0\x05title")}
    return write_nef(tmp_path / "shot.nef", samples, tags)


@settings(max_examples=25)
@given(
    st.sampled_from([RGGB, X_TRANS, MONOCHROME, None]),
    st.tuples(st.integers(40, 300), st.integers(40, 300)),
    st.tuples(st.integers(0, 5), st.integers(0, 5)),
    st.sampled_from([{}, {"byteorder": ">"}, {"rowsperstrip": 7}, {"tile": (16, 32), "compression": "zlib"}]),
    st.booleans(),
)
def test_any_layout_is_read_and_written_back_with_the_same_light(
    tmp_path_factory, colour_filter, size, border, layout, has_table
):
    folder = tmp_path_factory.mktemp("layout")
    samples = np.random.default_rng(size).integers(128, size=size if colour_filter else (*size, 3), dtype=np.uint16)
    table = np.arange(128) ** 2 if has_table else np.arange(128)
    black = np.resize([20, 21, 23, 22], (2, 2, 1 if colour_filter else 3))
    tags = {
        Tag.ACTIVE_AREA: ("H", [*border, *size]),
        Tag.BLACK_LEVEL_REPEAT_DIM: ("H", [2, 2]),
        Tag.BLACK_LEVEL: ("H", black.ravel().tolist()),
    }
    if has_table:
        tags[Tag.LINEARIZATION_TABLE] = ("H", table.tolist())
    source = write_dng(folder / "a.dng", samples, colour_filter, tags, **layout)
    write_image(read_image(source), folder / "b.dng")

    active = np.atleast_3d(table[samples])[border[0] :, border[1] :]
    expected = (active - np.tile(black, (150, 150, 1))[: len(active), : active.shape[1]]) / (WHITE - black.max((0, 1)))
    np.testing.assert_allclose(light_of(source), expected, atol=1e-6)
    np.testing.assert_array_equal(light_of(folder / "b.dng"), light_of(source))


@pytest.mark.parametrize("height", [40, 300])
def test_libraw_reads_the_tiles_at_any_width(tmp_path, height):
    for width in (32, 34, 48, 96, 200, 256, 258, 480, 512, 768, 1024):
        samples = np.random.default_rng(width).integers(WHITE, size=(height, width), dtype=np.uint16)
        write_image(read_image(write_dng(tmp_path / "a.dng", samples)), tmp_path / "b.dng")
        with rawpy.imread(str(tmp_path / "b.dng")) as raw:
            assert np.array_equal(raw.raw_image_visible, 4 * samples), width


@pytest.mark.parametrize("colour_filter", [RGGB.starting_at(1, 0), X_TRANS, MONOCHROME, None])
def test_libraw_decodes_the_samples_that_were_meant(shoot_dng, denoised, colour_filter):
    result = denoised(shoot_dng(colour_filter=colour_filter))
    meant = read_image(result).sensor.samples
    with rawpy.imread(str(result)) as raw:
        np.testing.assert_array_equal(np.atleast_3d(raw.raw_image_visible)[..., : meant.shape[2]], meant)
        assert (raw.black_level_per_channel[0], raw.white_level) == (4 * BLACK, 4 * WHITE)


def test_a_dng_of_floats_stays_one(tmp_path, scene, denoised):
    light = noisy(sensed(scene), 400).astype(np.float32)
    levels = {Tag.BLACK_LEVEL: ("H", [0]), Tag.WHITE_LEVEL: ("H", [1])}
    result = read_image(denoised(write_dng(tmp_path / "floats.dng", light, tags=levels))).sensor.samples
    assert result.dtype == np.float32
    assert result.mean() == pytest.approx(light.mean(), rel=0.02)


def test_a_dng_keeps_all_but_its_pixels_and_its_noise_profile(shoot_dng, denoised):
    warp = struct.pack(">6I8d", 1, 1, 0x01030000, 1, 68, 1, 1, 0.1, 0, 0, 0, 0, 0.5, 0.5)
    source = shoot_dng(
        tags={
            Tag.OPCODE_LIST_3: ("B", warp),
            Tag.NOISE_PROFILE: ("d", [1 / 400, 1e-5]),
            Tag.BASELINE_EXPOSURE: ("2i", ratios(0.35)),
            PRIVATE_DATA: ("B", b"a maker's own notes"),
        }
    )
    before, after = tags_of(source), tags_of(denoised(source))
    storage = {Tag.COMPRESSION, Tag.STRIP_OFFSETS, Tag.STRIP_BYTE_COUNTS, Tag.ROWS_PER_STRIP}
    changed = {code for code, value in before.items() if after.get(code) != value}
    assert changed == storage | {Tag.BLACK_LEVEL, Tag.WHITE_LEVEL, Tag.NOISE_PROFILE}
    assert Tag.NOISE_PROFILE not in after
    assert Tag.NOISE_REDUCTION_APPLIED in after


def test_a_cameras_raw_becomes_a_dng_with_its_colours_its_tags_and_a_preview(nef, tmp_path):
    [result] = tmbsn.denoise_files(nef, tmp_path / "out", strength=0)
    assert (result.target.name, result.notes) == ("shot.dng", ())
    in_daylight = editors.libraw_at_half_size(nef, use_camera_wb=False)  # this file has no white balance
    np.testing.assert_allclose(editors.libraw_at_half_size(result.target), in_daylight, atol=0.5 / 255)
    tags = tags_of(result.target)
    assert (tags[ARTIST], tags[Tag.ORIENTATION], tags[Tag.UNIQUE_CAMERA_MODEL]) == ("Ansel", 6, "NIKON D5100")
    with rawpy.imread(str(result.target)) as raw:
        preview = np.asarray(Image.open(io.BytesIO(raw.extract_thumb().data))) / 255
    developed = read_image(nef).full_pages[0].pixels / 65535
    assert np.median(np.abs(preview.repeat(2, 0).repeat(2, 1) - developed)) < 2 / 255


@pytest.mark.parametrize("editor", editors.EDITORS)
def test_an_editor_shows_a_result_as_it_shows_the_original(tmp_path, noisy_scene, denoised, editor):
    if editor != "LibRaw" and not shutil.which(f"{editor.lower()}-cli"):
        pytest.skip(f"{editor} is not installed")
    scene = noisy_scene(360, 480)[1] / 2  # RawTherapee opens no file under 100 kB
    source = write_dng(tmp_path / "shot.dng", stored(noisy(sensed(scene), 2000)))
    render = editors.EDITORS[editor]
    assert editors.patch_difference(render(denoised(source)), render(source)) < 2


def test_exiftool_finds_no_new_fault(shoot_dng, nef, denoised):
    if not shutil.which("exiftool"):
        pytest.skip("ExifTool is not installed")
    source = shoot_dng()
    assert editors.exiftool_faults(denoised(source)) <= editors.exiftool_faults(source)
    assert not editors.exiftool_faults(denoised(nef))


@pytest.mark.parametrize("kind", ["dng", "nef", "unknown"])
def test_a_raw_that_is_cut_short_or_unknown_gets_one_line(shoot_dng, nef, tmp_path, run_cli, kind):
    whole = {"dng": shoot_dng().read_bytes(), "nef": nef.read_bytes(), "unknown": bytes(range(256)) * 99}[kind]
    source = tmp_path / ("bad.dng" if kind == "dng" else "bad.nef")
    source.write_bytes(whole[: len(whole) // 2])
    done = run_cli("denoise", source, "-o", tmp_path / "out")
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert "cannot read" in line
    assert not list(tmp_path.glob("out/*.dng"))


def test_a_dng_with_damaged_tags_is_denoised_or_refused_in_a_line(tmp_path, scene):
    whole = write_dng(tmp_path / "whole.dng", stored(noisy(sensed(scene[:48, :48]), 400))).read_bytes()
    rng = np.random.default_rng(0)
    statuses = set()
    for _ in range(60):
        data = np.frombuffer(whole, np.uint8).copy()
        data[rng.integers(8, len(whole) - 2 * 48 * 48, 2)] = rng.integers(256, size=2)
        data.tofile(tmp_path / "damaged.dng")
        [result] = tmbsn.denoise_files(tmp_path / "damaged.dng", tmp_path / "out", overwrite=True)
        assert "\n" not in (result.error or "")
        statuses.add(result.status)
    assert statuses == {"written", "failed"}
