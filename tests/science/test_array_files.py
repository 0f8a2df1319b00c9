"""FITS, MRC, Zarr and TIFF stacks: what is kept, and that a file gives the values of its array."""

import io
import subprocess
import sys
import tracemalloc

import mrcfile
import numpy as np
import pytest
import tifffile
import zarr
from astropy.io import fits

import tmbsn
from tmbsn.images import files, read_series

pytestmark = pytest.mark.usefixtures("quick_network")


@pytest.fixture
def denoised(tmp_path):
    def run(name, **options):
        [result] = tmbsn.denoise_files(tmp_path / name, tmp_path / "out", overwrite=True, **options)
        assert result.status == "written", result.error
        return result.target

    return run


@pytest.fixture
def ome_zarr(tmp_path, specimen):
    def make(version=3):
        pixels, _ = specimen(3, 2, 48, 64)
        axes = [{"name": name, "type": {"t": "time", "c": "channel"}.get(name, "space")} for name in "tcyx"]
        described = {"multiscales": [{"axes": axes, "datasets": [{"path": "0"}, {"path": "1"}]}]}
        attributes = {"ome": described} if version == 3 else described
        root = zarr.create_group(tmp_path / "a.ome.zarr", zarr_format=version, attributes=attributes)
        root.create_array("0", data=pixels, chunks=(2, 1, 32, 32), attributes={"note": "kept"})
        root.create_array("1", data=pixels[..., ::2, ::2])
        root.create_group("labels").create_group("cells", attributes=attributes).create_array("0", data=pixels)
        (tmp_path / "a.ome.zarr/METADATA.ome.xml").write_text("<OME/>")
        return pixels

    return make


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("dtype", [None, "float32"])
def test_ome_zarr_keeps_its_levels_labels_and_metadata(tmp_path, ome_zarr, denoised, version, dtype):
    pixels = ome_zarr(version)
    target = denoised("a.ome.zarr", dtype=dtype, frames=3)
    result, source = zarr.open(target, mode="r"), zarr.open(tmp_path / "a.ome.zarr", mode="r")
    for name, level in (("0", pixels), ("1", pixels[..., ::2, ::2])):
        np.testing.assert_array_equal(result[name], tmbsn.denoise(level, axes="TCYX", dtype=dtype, frames=3))
    np.testing.assert_array_equal(result["labels/cells/0"], pixels)
    assert (result["0"].chunks, result["0"].attrs["note"]) == ((2, 1, 32, 32), "kept")
    attributes = result.attrs.asdict()
    assert "frames=3" in attributes.pop("tmbsn_history")[0] and attributes == source.attrs.asdict()
    assert (target / "METADATA.ome.xml").read_text() == "<OME/>"
    assert [series.axes for series in read_series(target)] == ["TYXC"]


def test_a_killed_zarr_run_is_not_taken_for_a_finished_one(tmp_path, ome_zarr):
    ome_zarr()
    dies = "lambda done, total: done > 0.6 and os._exit(9)"
    program = f"import os, tmbsn; tmbsn.denoise_files('a.ome.zarr', 'out', on_progress={dies})"
    assert subprocess.run([sys.executable, "-c", program], cwd=tmp_path).returncode == 9
    assert [path.suffix for path in (tmp_path / "out").iterdir() if path.is_dir()] == [".partial"]
    for status in ("written", "skipped"):
        [result] = tmbsn.denoise_files(tmp_path, tmp_path / "out")
        assert (result.status, result.notes) == (status, ())
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [".tmbsn-results", "a.ome.zarr"]


def test_a_zarr_result_never_replaces_its_input_or_another_folder(tmp_path, ome_zarr):
    pixels = ome_zarr()
    store = tmp_path / "a.ome.zarr"
    (tmp_path / "out/a.ome.zarr/photos").mkdir(parents=True)
    for source, output in ((store, store / "inside"), (store / "0", store), (store, tmp_path / "out")):
        [result] = tmbsn.denoise_files(source, output, overwrite=True, axes="TCYX")
        assert "choose another output" in result.error
    assert (tmp_path / "out/a.ome.zarr/photos").exists()
    np.testing.assert_array_equal(zarr.open(store)["0"], pixels)


def test_a_plain_zarr_array_needs_its_axes(tmp_path, specimen, denoised):
    movie, _ = specimen(3, 40, 48)
    zarr.create_array(tmp_path / "a.zarr", data=movie, chunks=(1, 20, 24), shards=(3, 40, 48))
    assert "--axes TYX" in tmbsn.denoise_files(tmp_path / "a.zarr", tmp_path / "b.zarr")[0].error
    np.testing.assert_array_equal(zarr.open(denoised("a.zarr", axes="tyx")), tmbsn.denoise(movie, axes="TYX"))


@pytest.mark.parametrize("dtype", [None, "float32"])
@pytest.mark.parametrize("kind", ["u2", "i2", "f4", "compressed"])
def test_fits_keeps_its_headers_tables_and_error_planes(tmp_path, specimen, denoised, kind, dtype):
    pixels = specimen(2, 40, 48)[0].astype("u2" if kind == "compressed" else kind)
    picture = (fits.CompImageHDU if kind == "compressed" else fits.ImageHDU)(pixels, name="DATA")
    picture.header["OBJECT"] = "M51", "a comment"
    table = fits.BinTableHDU.from_columns([fits.Column("x", "E", array=[1.5])])
    errors = fits.ImageHDU(pixels, name="ERR")
    fits.HDUList([fits.PrimaryHDU(), picture, errors, table]).writeto(tmp_path / "a.fits", checksum=True)
    with fits.open(denoised("a.fits", dtype=dtype), checksum=True) as result:
        expected = tmbsn.denoise(pixels, axes="IYX", dtype=dtype)
        assert result[1].data.dtype.name == expected.dtype.name
        np.testing.assert_array_equal(result[1].data, expected)
        np.testing.assert_array_equal(result[2].data, pixels)
        assert (result[1].header.comments["OBJECT"], result[3].data["x"][0]) == ("a comment", 1.5)
        assert "Denoised by tmbsn 0." in str(result[1].header["HISTORY"])
        assert result[2].verify_checksum() == 1 and (kind == "compressed" or result[1].verify_checksum() == 1)


@pytest.mark.parametrize("dtype", [None, "float32"])
def test_fits_keeps_its_scale_and_its_blanks(tmp_path, specimen, denoised, dtype):
    unit = fits.PrimaryHDU(specimen(40, 48)[0].astype("i2"))
    unit.data[:5] = -99
    unit.header.update(BSCALE=0.5, BZERO=1000, BLANK=-99)
    unit.writeto(tmp_path / "a.fits")
    target = denoised("a.fits", dtype=dtype)
    assert fits.getheader(target)["BITPIX"] == (-32 if dtype else 16)
    np.testing.assert_allclose(fits.getdata(target), tmbsn.denoise(tmp_path / "a.fits"), atol=0.5)
    assert np.isnan(fits.getdata(target)).sum() == 5 * 48


@pytest.mark.parametrize(("stored", "dtype"), [("i2", None), (">f4", None), ("i2", "float32")])
def test_mrc_keeps_its_header_and_stays_valid(tmp_path, specimen, denoised, stored, dtype):
    volume = specimen(3, 40, 48)[0].astype(stored)
    with mrcfile.new(tmp_path / "a.mrc", volume) as mrc:
        mrc.voxel_size = 1.25
        mrc.set_extended_header(np.arange(8, dtype="u1"))
        mrc.header.exttyp = b"MRCO"
    target = denoised("a.mrc", dtype=dtype)
    assert mrcfile.validate(target, log := io.StringIO()), log.getvalue()
    with mrcfile.open(target) as result:
        np.testing.assert_array_equal(result.data, tmbsn.denoise(volume, axes="ZYX", dtype=dtype))
        assert (result.voxel_size.x, result.extended_header.tobytes()) == (1.25, bytes(range(8)))
        assert result.get_labels()[1].startswith("Denoised by tmbsn")


@pytest.mark.parametrize("name", ["a.fits", "a.mrc"])
def test_a_short_file_fails_and_a_picture_converts_one_way(tmp_path, specimen, denoised, name):
    (fits.writeto if name == "a.fits" else mrcfile.write)(tmp_path / name, pixels := specimen(64, 80)[0])
    np.testing.assert_array_equal(tifffile.imread(tiff := denoised(name, format="tif")), tmbsn.denoise(pixels))
    assert "no other format" in tmbsn.denoise_files(tiff, tmp_path / f"b{name}")[0].error
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:8000])
    assert "truncated" in tmbsn.denoise_files(tmp_path / name, tmp_path / "short")[0].error


TIFFS = {
    "imagej": {"imagej": True, "metadata": {"axes": "TCYX", "unit": "um", "Info": "kept"}, "resolution": (4, 4)},
    "one directory": {"imagej": True, "metadata": {"axes": "TCYX"}, "truncate": True, "byteorder": ">"},
    "ome": {"ome": True, "metadata": {"axes": "CZYX", "PhysicalSizeX": 0.25}, "compression": "zlib", "tile": (16, 16)},
    "shaped": {"metadata": {"axes": "TZYX"}, "compression": "lzw", "extratags": [(65000, "s", 0, "kept", False)]},
    "planar": {"metadata": {"axes": "TSYX"}, "planarconfig": "separate", "bigtiff": True},
}


@pytest.mark.parametrize("dtype", [None, "float32"])
@pytest.mark.parametrize("kind", TIFFS)
def test_a_streamed_tiff_keeps_its_shape_and_tags(tmp_path, specimen, denoised, monkeypatch, kind, dtype):
    pixels, _ = specimen(5, 2, 40, 48)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="minisblack", **TIFFS[kind])
    expected = tmbsn.denoise(pixels, axes=TIFFS[kind]["metadata"]["axes"], dtype=dtype, frames=3)
    np.testing.assert_array_equal(tmbsn.denoise(tmp_path / "a.tif", dtype=dtype, frames=3), expected)
    for limit in (files.STREAMED_BYTES, 0):
        monkeypatch.setattr(files, "STREAMED_BYTES", limit)
        target = denoised("a.tif", dtype=dtype, frames=3)
        with tifffile.TiffFile(target) as result, tifffile.TiffFile(tmp_path / "a.tif") as source:
            np.testing.assert_array_equal(result.asarray(), expected)
            assert (result.series[0].axes, result.imagej_metadata) == (source.series[0].axes, source.imagej_metadata)
            for tag in ("XResolution", 65000):
                assert result.pages.first.tags.valueof(tag) == source.pages.first.tags.valueof(tag)
            assert kind != "ome" or f'Type="{"float" if dtype else "uint16"}"' in result.ome_metadata


def test_a_pyramid_keeps_its_levels_at_another_depth(tmp_path, specimen, denoised):
    pixels, _ = specimen(2, 64, 80)
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(pixels, subifds=1, metadata={"axes": "CYX"})
        tiff.write(pixels[:, ::2, ::2], subfiletype=1)
    level = tifffile.imread(denoised("a.ome.tif", dtype="float32"), level=1)
    np.testing.assert_array_equal(level, tmbsn.denoise(pixels[:, ::2, ::2], axes="CYX", dtype="float32"))


def test_axes_replace_those_that_a_tiff_gives(tmp_path, specimen, denoised):
    pixels, _ = specimen(3, 40, 48)
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", planarconfig="separate")
    result = tifffile.imread(denoised("a.tif", axes="ZYX", frames=3))
    np.testing.assert_array_equal(result, tmbsn.denoise(pixels, axes="ZYX", frames=3))


def test_a_streamed_stack_is_never_in_memory_whole(tmp_path, specimen, denoised, monkeypatch):
    monkeypatch.setattr(files, "STREAMED_BYTES", 0)
    stack = np.tile(specimen(256, 256)[0].astype(float), (128, 1, 1))
    tifffile.imwrite(tmp_path / "a.tif", stack)
    tracemalloc.start()
    denoised("a.tif", strength=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < stack.nbytes / 8
