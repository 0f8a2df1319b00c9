"""The tiling and value handling around a network, with a stand-in for the network."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from tmbsn import TmbsnError
from tmbsn.inference.arrays import denoise_array
from tmbsn.inference.strength import LUMA_WEIGHTS, Strength
from tmbsn.inference.tiles import BORDER, plan_tiles

DTYPES = st.sampled_from(["?", "u1", "i1", "u2", ">u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8"]).map(np.dtype)
SHAPES = st.tuples(st.integers(1, 40), st.integers(1, 40)) | st.tuples(*[st.integers(1, 20)] * 2, st.integers(1, 7))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@given(arrays.arrays(DTYPES, SHAPES), st.sampled_from([1, 3, 4]))
@example(np.array([[0, 1, 0, 1, 0, 0, 0], [1, 0, 1, 0, 0, 0, 3e39], [1, 1, 0, 0, 0, 0, 0]]), 1)
@example(np.array([[2**53 + 1]], np.uint64), 1)
@example(np.array([[0, 3.2e38]], np.float32), 1)
def test_any_array_keeps_its_shape_dtype_and_range(mean_engine, pixels, engine_channels):
    before = pixels.copy()
    result = denoise_array(pixels, mean_engine(engine_channels))
    assert (result.shape, result.dtype) == (pixels.shape, pixels.dtype)
    np.testing.assert_array_equal(pixels, before)
    finite = np.isfinite(pixels)
    np.testing.assert_array_equal(result[~finite], pixels[~finite])
    if finite.any():
        assert pixels[finite].min() <= result[finite].min() and result[finite].max() <= pixels[finite].max()


@given(st.integers(1, 400), st.integers(1, 400), st.sampled_from([1, 2, 8, 32]), st.integers(1, BORDER), st.booleans())
def test_tiled_equals_whole(mean_engine, height, width, alignment, radius, with_nan):
    pixels = np.random.default_rng(0).random((height, width), np.float32)
    pixels[pixels < 0.1 * with_nan] = np.nan
    engine = mean_engine(1, alignment, radius)
    whole = denoise_array(pixels, engine)
    assert len(engine.shapes) == 1
    np.testing.assert_array_equal(denoise_array(pixels, engine, tile_pixels=1), whole)


@given(st.integers(1, 30000), st.integers(1, 30000), st.sampled_from([1, 8, 32]), st.integers(15, 250))
def test_tiles_are_aligned_cover_the_image_once_and_overlap_enough(height, width, alignment, overlap):
    tiles = plan_tiles(height, width, alignment, overlap, 1_500_000)
    assert len({(len(rows.fed), len(columns.fed)) for rows, columns in tiles}) == 1
    assert len(tiles[0][0].fed) * len(tiles[0][1].fed) <= 1_500_000
    for length, spans in zip((height, width), zip(*tiles, strict=True), strict=True):
        spans = sorted(set(spans), key=lambda span: span.kept.start)
        assert [0, *(span.kept.stop for span in spans)] == [*(span.kept.start for span in spans), length]
        for span in spans:
            assert (span.fed.start + BORDER) % alignment == len(span.fed) % alignment == 0
            assert span.fed.start == -BORDER or span.kept.start - span.fed.start >= overlap
            assert span.fed.stop >= length + BORDER or span.fed.stop - span.kept.stop >= overlap


def test_the_border_is_reflected(mean_engine, photo):
    engine = mean_engine(radius=9)
    padded = np.pad(photo / np.float32(255), [(BORDER, BORDER), (BORDER, BORDER), (0, 0)], mode="reflect")
    expected = engine.run(padded.transpose(2, 0, 1)[None])[0].transpose(1, 2, 0)[BORDER:-BORDER, BORDER:-BORDER]
    np.testing.assert_array_equal(denoise_array(photo, engine), np.rint(expected * 255))


def test_channels_that_are_not_rgb_go_one_by_one(mean_engine, photo):
    engine = mean_engine()
    denoise_array(photo, engine, rgb=False)
    assert len(engine.shapes) == 3
    denoise_array(np.dstack([photo, photo[..., :2]]), engine, rgb=True)
    assert len(engine.shapes) == 3 + 3


def test_strengths(mean_engine, photo):
    pixels, engine = photo / np.float32(255), mean_engine()

    def change(*strength):
        return denoise_array(pixels, engine, Strength.of(*strength)) - pixels

    assert not change(0).any()
    np.testing.assert_allclose(change(0.5), change(1) / 2, atol=1e-6)
    colour_only, brightness_only = change(1, 0), change(1, None, 0)
    assert np.quantile(np.abs(colour_only @ LUMA_WEIGHTS), 0.99) < 1e-6 < colour_only.std()
    assert np.quantile(np.ptp(brightness_only, axis=2), 0.99) < 1e-6 < brightness_only.std()


@pytest.mark.parametrize("strength", [(-0.1,), (1.1,), (float("nan"),), (1, 2), (1, 1, -1)])
def test_a_strength_outside_0_to_1_is_refused(strength):
    with pytest.raises(TmbsnError, match="from 0 to 1"):
        Strength.of(*strength)


def test_a_network_that_gives_nan_is_an_error_and_not_a_black_image(mean_engine, photo):
    engine = mean_engine()
    engine.run = lambda batch, levels: batch * np.nan
    with pytest.raises(TmbsnError, match="not numbers"):
        denoise_array(photo, engine)
