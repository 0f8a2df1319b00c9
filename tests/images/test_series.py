import gc
import weakref
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
import tifffile

from tmbsn.images import Page, Series, read_series
from tmbsn.images.series import SAMPLE_VALUES
from tmbsn.images.transform import Affine


def transform_of(pixels, **fields):
    return replace(Series.of_array(pixels), **fields).groups()[0].transform


@pytest.mark.parametrize(
    ("dtype", "white", "bits", "expected"),
    [
        ("u1", 20, None, Affine(0, 255)),
        ("i1", 100, None, Affine(-128, 255)),
        ("u2", 65535, None, Affine(0, 65535)),
        ("u2", 20000, None, Affine(0, 65535)),
        ("u2", 4095, 12, Affine(0, 4095)),
        ("f4", 1, None, Affine(0, 1)),
    ],
)
def test_ordinary_pictures_map_by_their_nominal_range(noisy_scene, dtype, white, bits, expected):
    assert transform_of((noisy_scene()[0].clip(0, 1) * white).astype(dtype), bits=bits) == expected


@pytest.mark.parametrize(
    ("offset", "gain", "dtype"), [(0, 4095, "u2"), (40000, 300, "u2"), (-5, 1e4, "f4"), (1e12, 1, "f8")]
)
def test_other_data_is_stretched_whatever_its_hot_pixels(noisy_scene, offset, gain, dtype):
    pixels = (offset + gain * noisy_scene(128, 128)[0].clip(0, 1)).astype(dtype)
    pixels[::40, ::40] = offset + 15 * gain
    unit = transform_of(pixels).to_unit(pixels)
    low, high = np.percentile(unit, [1, 99])
    assert unit.dtype == np.float32
    assert 0 < low < 0.25 and 0.75 < high < 1


def test_flat_noise_is_not_stretched_beyond_what_networks_learn():
    pixels = np.random.default_rng(0).normal(500, 3, (64, 64))
    assert 0.02 < transform_of(pixels).to_unit(pixels).std() < 0.1


def test_no_data_is_left_out_of_the_transform_and_reads_as_0():
    pixels = np.random.default_rng(0).normal(500, 30, (64, 64))
    holes = np.random.default_rng(1).random(pixels.shape) < 0.2
    marked = np.where(holes, -9999, pixels)
    assert transform_of(marked, no_data=-9999) == transform_of(np.where(holes, np.nan, pixels))
    unit = replace(Series.of_array(marked), no_data=-9999).read_unit()[..., 0]
    assert not unit[holes].any() and unit[~holes].all()


def test_a_hyperstack_has_named_axes_and_a_transform_for_each_channel(tmp_path):
    gains = np.array([1, 20])[:, None, None]
    stack = (np.random.default_rng(0).normal(100, 10, (4, 3, 2, 20, 30)) * gains).astype(np.uint16)
    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "TZCYX"})
    [series] = read_series(tmp_path / "stack.tif")
    assert (series.axes, series.store.shape, series.rgb) == ("TZYXC", (4, 3, 20, 30, 2), False)
    np.testing.assert_array_equal(series.read(7, slice(2, 5), slice(9)), np.moveaxis(stack[2, 1, :, 2:5, :9], 0, -1))
    dim, bright = (group.transform for group in series.groups())
    assert bright.span / dim.span == pytest.approx(20, rel=0.1)


@pytest.mark.parametrize(
    ("missing", "colours", "shapes"), [(0, 1, [(3, 2)]), (1, 1, [(3, 1), (2, 1)]), (0, 3, [(3, 3)] * 2)]
)
def test_every_page_is_in_one_series_and_is_written_in_place(missing, colours, shapes):
    positions = list(product(range(2), range(3)))[: 6 - missing]
    pages = [
        Page(np.full((4, 5, colours), 10 * c + t), "other", series=0, position={"C": c, "T": t}) for c, t in positions
    ]
    all_series = Series.of_pages(pages)
    assert [(series.frame_count, series.channels) for series in all_series] == shapes
    for series in all_series:
        for frame in range(series.frame_count):
            assert (series.read(frame) % 10 == frame).all()
            series.write(frame, series.read(frame) + 100)
    assert [np.unique(page.pixels).item() for page in pages] == [100 + 10 * c + t for c, t in positions]


def test_a_transform_is_chosen_once_from_a_bounded_sample_of_the_whole_series():
    class Ramp:
        shape, dtype, values_read = (100_000, 2000, 2000, 1), np.dtype("f4"), 0

        def __getitem__(self, index):
            frame = np.broadcast_to(np.float32(index[0]), self.shape[1:])[index[1:]]
            self.values_read += frame.size
            return frame

    series = Series(store := Ramp(), "TYXC")
    first, last = (series.read_unit(frame, slice(1), slice(1)).item() for frame in (0, 99_999))
    assert 0 < first < 0.1 and 0.9 < last < 1
    assert store.values_read < 1.5 * SAMPLE_VALUES


def test_pixels_are_freed_without_a_garbage_collection():
    series = Series.of_array(np.ones((4, 4, 3)))
    series.read_unit()
    store = weakref.ref(series.store)
    gc.disable()
    del series
    is_freed = store() is None
    gc.enable()
    assert is_freed
