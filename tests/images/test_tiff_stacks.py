"""Where a TIFF's pages lie in their stack, and which of their values are missing."""

import numpy as np
import pytest
import tifffile

from tmbsn.images import read_image


def numbered(*shape):
    """Planes of 20x24 that each hold their own number."""
    return np.broadcast_to(np.arange(np.prod(shape), dtype=np.uint16).reshape(*shape, 1, 1), (*shape, 20, 24))


def placed(path):
    return [(page.series, page.position) for page in read_image(path).pages]


@pytest.mark.parametrize(
    ("axes", "kind"),
    [
        ("TZC", {"imagej": True}),
        ("TZC", {"imagej": True, "truncate": True}),
        ("TZC", {"ome": True}),
        ("CTZ", {"ome": True, "compression": "zlib"}),
        ("ZCT", {}),
        ("ZCT", {"truncate": True}),
    ],
    ids=str,
)
def test_described_stacks_name_their_axes(tmp_path, axes, kind):
    stack = numbered(2, 5, 2)
    tifffile.imwrite(tmp_path / "a.tif", stack, metadata={"axes": axes + "YX"}, **kind)
    pages = read_image(tmp_path / "a.tif").pages
    assert [page.series for page in pages] == [0] * 20
    for page in pages:
        assert page.pixels[0, 0, 0] == stack[tuple(page.position[axis] for axis in axes)][0, 0]


@pytest.mark.parametrize("ome", [True, False])
def test_two_stacks_in_one_file_are_two_series(tmp_path, ome):
    with tifffile.TiffWriter(tmp_path / "a.tif", ome=ome) as writer:
        writer.write(numbered(2), metadata={"axes": "TYX"})
        writer.write(numbered(2), metadata={"axes": "CYX"})
    assert placed(tmp_path / "a.tif") == [(0, {"T": 0}), (0, {"T": 1}), (1, {"C": 0}), (1, {"C": 1})]


@pytest.mark.parametrize(
    "description",
    [
        None,
        '{"shape": [20, 24]}',
        '{"shape": [2, 20',
        '{"shape": [1000000000000, 20, 24]}',
        "ImageJ=1.5\nimages=2\nframes=many\n",
        "<OME><broken></OME>",
        '<OME><Image><Pixels DimensionOrder="XYZCT" SizeZ="0" SizeC="1" SizeT="1"><TiffData/></Pixels></Image></OME>',
    ],
)
def test_like_pages_with_no_usable_description_are_a_sequence(tmp_path, description):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for plane in numbered(2):
            writer.write(plane, description=description, metadata=None)
    assert placed(tmp_path / "a.tif") == [(0, {"I": 0}), (0, {"I": 1})]


def test_photos_scans_and_unlike_pages_stand_alone(tmp_path, photo):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        for page in (photo, photo, photo[1:, :, 0], photo[2:, :, 0]):
            writer.write(page)
        for page in (photo[..., 0], photo[..., 1]):
            writer.write(page, subfiletype=2)
    assert placed(tmp_path / "a.tif") == [(None, {})] * 6


@pytest.mark.parametrize("subifds", [None, 1])
def test_pyramid_levels_take_the_place_of_their_plane(tmp_path, subifds):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(numbered(2), metadata={"axes": "CYX"}, subifds=subifds)
        writer.write(numbered(2)[:, ::2, ::2], subfiletype=1)
    pages = read_image(tmp_path / "a.tif").pages
    assert sum(page.reduced for page in pages) == 2
    assert [(page.series, page.position) for page in pages] == [(0, {"C": page.pixels[0, 0, 0]}) for page in pages]


def test_a_thumbnail_of_another_depth_stands_alone(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(numbered(1)[0])
        writer.write(numbered(1)[0, ::2, ::2], subfiletype=1)
        writer.write(np.zeros((5, 6), np.uint8), subfiletype=1)
    assert placed(tmp_path / "a.tif") == [(0, {}), (0, {}), (None, {})]


@pytest.mark.parametrize(
    ("dtype", "text", "value"),
    [
        ("i2", "-9999", -9999),
        ("u1", "0", 0),
        ("f4", "-9999.9", np.float32(-9999.9)),
        ("f4", "-3.40282e+38", np.finfo("f4").min),
        ("f4", "nan", np.nan),
        ("u2", "nan", None),
        ("u2", "none", None),
    ],
)
def test_no_data_is_given_as_the_samples_hold_it(tmp_path, dtype, text, value):
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(np.ones((8, 8), dtype), extratags=[(42113, "s", 0, text, True)])
        writer.write(np.ones((4, 4), dtype), subfiletype=1)
    np.testing.assert_equal([page.no_data for page in read_image(tmp_path / "a.tif").pages], [value, value])
