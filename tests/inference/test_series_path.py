"""What follows from denoising a series as a whole: one transform, any store, and no data left alone."""

from dataclasses import replace

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st

import tmbsn
from tmbsn.images import Page, Series, ValueTransform
from tmbsn.inference.arrays import denoise_array, denoise_region
from tmbsn.inference.engine import open_engine
from tmbsn.inference.pages import Denoiser

GDAL_NODATA = 42113


class SquareRoot(ValueTransform):
    def to_unit(self, values):
        return np.sqrt(values, dtype=np.float32)

    def from_unit(self, unit):
        return unit.astype(float) ** 2

    def corrected(self, values, correction):
        return (np.sqrt(values) + correction) ** 2


def test_a_transform_need_not_be_affine(mean_engine, photo):
    unit = photo / 255
    result = denoise_array(unit**2, mean_engine(), transform=SquareRoot())
    np.testing.assert_allclose(result, denoise_array(unit, mean_engine()) ** 2, atol=1e-6)


def test_every_frame_of_a_fading_movie_has_one_transform(noisy_scene, tmp_path):
    gains = 3000 * 0.8 ** np.arange(6)
    movie = np.rint(noisy_scene()[0][..., 0].clip(0) * gains[:, None, None]).astype(np.uint16)
    tifffile.imwrite(tmp_path / "movie.tif", movie, imagej=True, metadata={"axes": "TYX"})
    series = Series.of_array(movie[..., None])
    expected = [denoise_region(series, open_engine(tmbsn.load_model()), frame=frame)[..., 0] for frame in range(6)]
    np.testing.assert_array_equal(tmbsn.denoise(tmp_path / "movie.tif"), expected)
    preview = tmbsn.Preview(tmp_path / "movie.tif").region(5, 9, 30, 40)[1]
    assert np.abs(preview[..., 0].astype(int) - expected[0][5:35, 9:49]).max() <= 1


@given(st.data(), st.sampled_from([1, 4, 32]), st.integers(1, 16), st.sampled_from([1, 10**6]))
def test_a_region_is_that_part_of_the_whole(mean_engine, data, alignment, radius, tile_pixels):
    height, width = data.draw(st.tuples(st.integers(1, 300), st.integers(1, 300)))
    series = Series.of_array(np.random.default_rng(0).normal(900, 30, (height, width)))
    rows, columns = (slice(*sorted(data.draw(st.tuples(*[st.integers(0, n)] * 2)))) for n in (height, width))
    engine = mean_engine(1, alignment, radius)
    region = denoise_region(series, engine, rows=rows, columns=columns, tile_pixels=tile_pixels)
    np.testing.assert_array_equal(region, denoise_region(series, engine)[rows, columns])


def test_a_memory_mapped_stack_is_denoised_in_place(mean_engine, photo, tmp_path):
    np.save(tmp_path / "stack.npy", [photo, photo[::-1]])
    Denoiser(mean_engine()).clean_series(Series.of_array(np.load(tmp_path / "stack.npy", "r+")))
    expected = [denoise_array(frame, mean_engine()) for frame in (photo, photo[::-1])]
    np.testing.assert_array_equal(np.load(tmp_path / "stack.npy"), expected)


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize(
    ("dtype", "no_data"), [("u1", 0), ("u1", 40), ("u1", 255), ("i2", 41), ("u2", 65535), ("f4", 40), ("f4", -3.4e38)]
)
def test_no_data_stays_and_no_data_pixel_takes_its_value(mean_engine, dtype, no_data, channels):
    before = np.random.default_rng(0).normal(40, 8, (60, 70, channels)).round().clip(1).astype(dtype)
    before[:, :20] = before[30:33, 40] = no_data
    page = Page(before.copy(), "rgb" if channels == 3 else "grey", no_data=no_data)
    Denoiser(mean_engine()).clean([page])
    marker = before[0, 0, 0]
    np.testing.assert_array_equal(page.pixels == marker, before == marker)
    assert page.pixels[before != marker].std() < 0.6 * before[before != marker].std()


def test_a_float_that_lands_on_no_data_steps_off_it(mean_engine):
    pixels = np.float32(np.indices((8, 8)).sum(axis=0) % 2 * 0.5 + 0.25)
    engine = mean_engine()
    engine.run = lambda batch, levels: np.full_like(batch, 0.5)
    result = denoise_region(replace(Series.of_array(pixels), no_data=0.5), engine)[..., 0]
    np.testing.assert_array_equal(result, np.nextafter(np.float32(0.5), pixels))


@pytest.mark.parametrize(("dtype", "markers"), [("u1", (0, 255)), ("u2", (0, 300)), ("f4", (-9999, np.nan))])
def test_no_data_does_not_affect_the_data(tmp_path, dtype, markers):
    rows, columns = np.indices((128, 128))
    noisy = np.random.default_rng(0).normal(60, 6, rows.shape).astype(dtype)
    depth = columns - 30 - rows // 3  # into the data, from a slanted edge
    results = []
    for marker in markers:
        plane = np.where(depth < 0, np.array(marker, dtype), noisy)
        tifffile.imwrite(tmp_path / "map.tif", plane, extratags=[(GDAL_NODATA, "s", 0, str(marker), True)])
        results.append(tmbsn.denoise(tmp_path / "map.tif"))
        np.testing.assert_array_equal(results[-1][depth < 0], plane[depth < 0])
    np.testing.assert_array_equal(*(result[depth >= 0] for result in results))
    edge = (depth >= 0) & (depth < 3)
    assert abs(results[0][edge].mean() - noisy[edge].mean()) < 0.5
    assert results[0][edge].std() < noisy[edge].std() / 3
