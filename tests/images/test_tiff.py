"""TIFF files made and read back by tifffile."""

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

from tmbsn.images import read_image, write_image
from tmbsn.inference.pages import Denoiser


@given(
    dtype=st.sampled_from(["u1", "i1", "u2", "i2", "u4", "f2", "f4", "f8"]),
    shape=st.tuples(st.integers(1, 3), st.integers(1, 40), st.integers(2, 40), st.integers(1, 5)),
    planar=st.booleans(),
    tile=st.sampled_from([None, (16, 32)]),
    compression=st.sampled_from([None, "lzw", "zlib", "zstd", "packbits"]),
    predictor=st.booleans(),
    order=st.sampled_from("<>"),
    big=st.booleans(),
    was_smooth=st.booleans(),
)
def test_any_layout_takes_new_pixels(
    tmp_path_factory, dtype, shape, planar, tile, compression, predictor, order, big, was_smooth
):
    folder = tmp_path_factory.mktemp("tiff")
    old, new = (np.random.default_rng(0).random((2, *shape)) * 100).astype(dtype)
    old *= not was_smooth  # so that the new strips do not fit where the old ones were
    planar &= shape[3] > 1
    with tifffile.TiffWriter(folder / "a.tif", byteorder=order, bigtiff=big) as writer:
        for page in old:
            writer.write(
                np.moveaxis(page, 2, 0) if planar else page if shape[3] > 1 else page[..., 0],
                photometric="minisblack",
                planarconfig=None if shape[3] == 1 else "separate" if planar else "contig",
                extrasamples=["unspecified"] * (shape[3] - 1),
                tile=tile,
                rowsperstrip=7,
                compression=compression,
                predictor=predictor and compression in ("lzw", "zlib"),
            )
    image = read_image(folder / "a.tif")
    for page, before, after in zip(image.pages, old, new, strict=True):
        np.testing.assert_array_equal(page.pixels, before)
        page.pixels[...] = after
    write_image(image, folder / "b.tif")
    with tifffile.TiffFile(folder / "b.tif") as result:
        for page, expected in zip(result.pages, new, strict=True):
            stored = np.moveaxis(page.asarray(), 0, 2) if planar else page.asarray()
            np.testing.assert_array_equal(stored.reshape(expected.shape), expected)


@pytest.mark.parametrize(
    "kind", [{"imagej": True}, {"imagej": True, "truncate": True}, {"ome": True, "compression": "zlib"}], ids=str
)
def test_a_stack_keeps_its_axes_and_calibration(tmp_path, rewrite, kind):
    stack = np.random.default_rng(0).integers(0, 4096, (2, 3, 2, 20, 24), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata={"axes": "TZCYX"}, resolution=(2.5, 2.5), **kind)
    with tifffile.TiffFile(tmp_path / "a.tif") as source, tifffile.TiffFile(rewrite(tmp_path / "a.tif")) as result:
        assert result.series[0].axes == "TZCYX"
        assert result.pages.first.description == source.pages.first.description
        assert result.pages.first.resolution == (2.5, 2.5)
        assert result.series[0].dataoffset == source.series[0].dataoffset  # ImageJ needs the planes in one run
        np.testing.assert_array_equal(result.asarray(), stack[..., ::-1, :])


def test_a_lookup_table_on_a_stack_is_not_a_palette(tmp_path, rewrite, photo):
    colours = np.outer([0, 257, 0], range(256)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", photo[..., 0], imagej=True, colormap=colours)
    with tifffile.TiffFile(rewrite(tmp_path / "a.tif")) as result:
        np.testing.assert_array_equal(result.asarray(), photo[::-1, :, 0])
        np.testing.assert_array_equal(result.pages.first.colormap, colours)


def test_pyramid_levels_follow_their_page(tmp_path, rewrite, photo):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(photo, subifds=1, tile=(16, 16), compression="jpeg")
        writer.write(photo[::2, ::2], subfiletype=1, tile=(16, 16), compression="jpeg")
    with tifffile.TiffFile(tmp_path / "a.tif") as source, tifffile.TiffFile(rewrite(tmp_path / "a.tif")) as result:
        assert len(result.series[0].levels) == 2
        for old, new in zip(source.series[0].levels, result.series[0].levels, strict=True):
            np.testing.assert_array_equal(new.asarray(), old.asarray()[::-1])


def test_palette_and_min_is_white_are_read_as_light(tmp_path, rewrite, photo):
    colours = np.random.default_rng(0).integers(0, 256, (3, 256), np.uint16)
    tifffile.imwrite(tmp_path / "palette.tif", photo[..., 0], colormap=colours * 257)
    np.testing.assert_array_equal(tifffile.imread(rewrite(tmp_path / "palette.tif")), colours.T[photo[::-1, :, 0]])
    tifffile.imwrite(tmp_path / "white.tif", photo[..., 0], photometric="miniswhite")
    np.testing.assert_array_equal(read_image(tmp_path / "white.tif").pages[0].pixels, 255 - photo[..., :1])
    np.testing.assert_array_equal(tifffile.imread(rewrite(tmp_path / "white.tif")), photo[::-1, :, 0])


def test_a_bilevel_page_is_left_alone_and_converts_the_right_way_round(tmp_path, photo):
    tifffile.imwrite(tmp_path / "a.tif", photo[..., 0] > 99, photometric="miniswhite")
    write_image(read_image(tmp_path / "a.tif"), tmp_path / "b.tif")
    assert (tmp_path / "b.tif").read_bytes() == (tmp_path / "a.tif").read_bytes()
    write_image(read_image(tmp_path / "a.tif"), tmp_path / "b.png", "png")
    np.testing.assert_array_equal(read_image(tmp_path / "b.png").pages[0].pixels, 255 * (photo[..., :1] <= 99))


def test_premultiplied_colour_stays_under_its_alpha(tmp_path, mean_engine, photo):
    alpha = photo[..., :1] // 128 * 255
    tifffile.imwrite(tmp_path / "a.tif", np.dstack([photo & alpha, alpha]), extrasamples=["assocalpha"])
    image = read_image(tmp_path / "a.tif")
    Denoiser(mean_engine()).clean(image.pages)
    assert (image.pages[0].pixels <= alpha).all()
    assert (image.pages[0].pixels != photo & alpha).any()


@pytest.mark.parametrize("others_present", [False, True])
@pytest.mark.parametrize("marks", [[], [(33628, "I", 2, (0, 0), True)]], ids=["plain", "MetaMorph tag"])
def test_one_file_of_an_ome_set_is_its_own_plane_alone(tmp_path, rewrite, others_present, marks):
    runs = "".join(
        f'<TiffData FirstT="{t}" IFD="0" PlaneCount="1"><UUID FileName="{t}.ome.tif">urn:uuid:{t}</UUID></TiffData>'
        for t in range(4)
    )
    sizes = 'DimensionOrder="XYZCT" Type="uint16" SizeX="24" SizeY="20" SizeZ="1" SizeC="1" SizeT="4"'
    planes = np.random.default_rng(0).integers(0, 4096, (4, 20, 24), np.uint16)
    for t in range(4) if others_present else [2]:
        description = (
            f'<?xml version="1.0"?><OME UUID="urn:uuid:{t}"><Image><Pixels {sizes}>{runs}</Pixels></Image></OME>'
        )
        tifffile.imwrite(tmp_path / f"{t}.ome.tif", planes[t], description=description, metadata=None, extratags=marks)
    source = tmp_path / "2.ome.tif"
    assert [page.position for page in read_image(source).pages] == [{"T": 2}]
    expected = source.read_bytes().replace(planes[2].tobytes(), planes[2, ::-1].tobytes())
    assert rewrite(source).read_bytes() == expected


def test_planes_that_a_description_implies_are_never_laid_over_tags(tmp_path, rewrite, photo):
    tifffile.imwrite(tmp_path / "a.tif", photo[..., 0], description="ImageJ=1.5\nimages=3\nslices=3\n", metadata=None)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        file.pages.first.tags["Software"].overwrite("a long name " * 2000)  # which moves it behind the pixels
    expected = (tmp_path / "a.tif").read_bytes().replace(photo[..., 0].tobytes(), photo[::-1, :, 0].tobytes())
    assert rewrite(tmp_path / "a.tif").read_bytes() == expected


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_strip_that_overstates_its_size_does_not_reach_into_tags(tmp_path, rewrite, photo, compression):
    tifffile.imwrite(tmp_path / "a.tif", photo, compression=compression)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as file:
        page = file.pages.first
        page.tags["Software"].overwrite("name" * 100)
        page.tags["StripByteCounts"].overwrite(page.databytecounts[0] + 300)
    with tifffile.TiffFile(rewrite(tmp_path / "a.tif")) as result:
        assert result.pages.first.software == "name" * 100
        np.testing.assert_array_equal(result.asarray(), photo[::-1])


@pytest.mark.parametrize("planar", ["contig", "separate"])
def test_every_plane_of_stacks_with_one_directory_each_is_replaced(tmp_path, rewrite, planar):
    stacks = np.random.default_rng(0).integers(0, 256, (2, 5, 3, 20, 3), np.uint8)
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for stack in stacks:
            writer.write(stack, truncate=True, photometric="rgb", planarconfig=planar)
    result = rewrite(tmp_path / "a.tif").read_bytes()
    assert all(stack.tobytes() in result for stack in np.flip(stacks, 2 if planar == "contig" else 3))


@pytest.mark.parametrize("mark", [0, 255])
def test_a_palette_s_no_data_index_marks_the_same_pixels_in_true_colour(tmp_path, rewrite, mark):
    colours = np.random.default_rng(0).choice([0, 99, 255], (3, 256)).astype(np.uint16)
    indices = np.arange(256, dtype=np.uint8).reshape(16, 16)
    tifffile.imwrite(tmp_path / "a.tif", indices, colormap=colours * 257, extratags=[(42113, "s", 0, str(mark), True)])
    assert read_image(tmp_path / "a.tif").pages[0].no_data == mark
    result = tifffile.imread(rewrite(tmp_path / "a.tif"))[::-1]
    np.testing.assert_array_equal(result == mark, np.dstack([indices == mark] * 3))
    np.testing.assert_allclose(result[indices != mark], colours.T[indices[indices != mark]], atol=1)
