"""What a result may be used to measure, through the public API and the bundled model."""

import numpy as np
import pytest
import tifffile
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import tmbsn
from benchmarks.spots import flux_kept
from tmbsn.inference import rounding


def error(result, clean):
    return np.sqrt(np.mean((result - clean) ** 2))


def test_stains_saved_as_rgb_are_denoised_apart_unless_told_otherwise(specimen):
    stains = np.dstack([specimen(160, 160, seed=seed)[0] - 100 for seed in range(3)]).astype(np.uint8)
    apart = tmbsn.denoise(stains, channels="separate")
    np.testing.assert_array_equal(tmbsn.denoise(stains), apart)
    assert not np.array_equal(tmbsn.denoise(stains, channels="rgb"), apart)


@pytest.mark.parametrize("rate", [0.05, 0.5, 4])
def test_photon_counts_keep_their_flux(rate):
    counts = np.random.default_rng(0).poisson(rate, (160, 160)).astype(np.uint8)
    assert tmbsn.denoise(counts).mean() == pytest.approx(counts.mean(), rel=0.02)


def test_faint_spots_keep_their_light():
    faint, bright = flux_kept([4, 10], count=64)
    assert faint > 0.8 and 0.95 < bright < 1.05


@given(st.floats(0, 65000), st.integers(0, 999), st.integers(0, 999), st.booleans())
@settings(max_examples=25)
def test_rounding_keeps_the_mean_of_a_smooth_area(level, top, frame, is_picture):
    values = np.full((1, 128, 128), level, np.float32)
    limits = rounding.thresholds(range(8 * top, 8 * top + 128), range(128), frame, 0)
    rounded = rounding.round_keeping_mean(values, np.zeros_like(values), limits, is_picture)
    assert np.abs(rounded - values).max() < 1
    assert rounded.mean(dtype=float) == pytest.approx(float(values[0, 0, 0]), abs=0.01)


def test_a_smooth_sky_does_not_band(quick_network):
    sky = np.broadcast_to(np.linspace(100, 104, 256)[:, None], (128, 256, 3))
    noisy = np.rint(sky + np.random.default_rng(0).normal(0, 0.5, sky.shape)).astype(np.uint8)
    quick_network.run = lambda batch, levels: np.pad(sky.transpose(2, 0, 1) / 255, [(0, 0), (16, 16), (16, 16)])[None]
    assert np.abs((tmbsn.denoise(noisy) - sky).mean(axis=(0, 2))).max() < 0.15  # rounding alone is off by 0.5


def test_a_jpeg_gives_16_bits_and_floats_keep_the_units(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.jpg", quality=98)
    [result] = tmbsn.denoise_files(tmp_path / "a.jpg", tmp_path / "out", dtype="uint16")
    deep = tifffile.imread(result.target)
    assert deep.dtype == np.uint16 and len(np.unique(deep)) > 1000
    np.testing.assert_allclose(deep / 257, tmbsn.denoise(tmp_path / "a.jpg", dtype="float32"), atol=0.005)


def test_what_is_under_transparent_pixels_does_not_reach_their_neighbours(photo):
    alpha = np.full(photo.shape[:2], 255, np.uint8)
    alpha[:, :30] = 0
    results = [tmbsn.denoise(np.dstack([np.where(alpha[..., None], photo, hidden), alpha])) for hidden in (0, 255)]
    np.testing.assert_array_equal(results[0][:, 30:], results[1][:, 30:])
    assert (results[1][:, :30, :3] == 255).all()


def test_linear_light_with_a_lamp_is_denoised_in_the_shadows(noisy_scene):
    clean = noisy_scene(96, 96)[1] ** 2.2 / 8
    clean[:8, :8] = 50
    noisy = clean + np.random.default_rng(0).normal(size=clean.shape) * np.sqrt(clean / 2000)
    assert error(tmbsn.denoise(noisy)[16:], clean[16:]) < error(noisy[16:], clean[16:]) / 2


def test_12_bits_in_16_are_denoised_as_well_as_8(noisy_scene):
    noisy, clean = noisy_scene()
    shallow = tmbsn.denoise(np.rint(noisy.clip(0, 1) * 255).astype(np.uint8)) / 255
    deep = tmbsn.denoise(np.rint(noisy.clip(0, 1) * 4095).astype(np.uint16)) / 4095
    assert error(deep, clean) < 1.15 * error(shallow, clean)


def test_an_ambiguous_shape_is_refused_until_its_axes_are_named(quick_network, specimen):
    movie, _ = specimen(3, 2, 40, 48)
    with pytest.raises(tmbsn.TmbsnError, match='axes="TYX"'):
        tmbsn.denoise(movie[:, 0])
    moved = tmbsn.denoise(movie.transpose(2, 1, 3, 0), axes="YCXT")
    np.testing.assert_array_equal(moved.transpose(3, 1, 0, 2), tmbsn.denoise(movie, axes="TCYX"))


@pytest.mark.parametrize(("drift", "share"), [(0, 0.8), (3, 0.85)])
def test_neighbouring_frames_lower_the_error(specimen, drift, share):
    noisy, clean = specimen(5, 96, 96, drift=drift)
    merged, alone = (tmbsn.denoise(noisy, axes="TYX", frames=frames) for frames in (5, 1))
    assert error(merged, clean) < share * error(alone, clean)


@pytest.mark.parametrize("unit", [1, 1e-22])
def test_nothing_leaks_in_time(unit):
    noisy = np.random.default_rng(0).normal(0.2, 0.05, (5, 96, 96))
    flash = np.hypot(*np.mgrid[-48:48, -48:48]) < 6
    noisy[2, flash] += 0.2
    noisy[0] += 0.005  # a flicker that no single place shows
    result = tmbsn.denoise((noisy * unit).astype(np.float32), axes="TYX", frames=5) / unit
    kept = (result[:, flash].mean(axis=1) - 0.2) / 0.2
    assert kept[2] > 0.8 and np.delete(kept, 2).max() < 0.1
    np.testing.assert_allclose(result.mean(axis=(1, 2)), noisy.mean(axis=(1, 2)), atol=2e-4)


def test_unrelated_frames_are_not_mixed(specimen):
    noisy, clean = np.stack([specimen(96, 96, seed=seed, peak=200) for seed in range(3)], axis=1)
    merged, alone = (tmbsn.denoise(noisy, axes="TYX", frames=frames) for frames in (3, 1))
    assert error(merged, clean) < 1.05 * error(alone, clean)


@pytest.mark.parametrize("frames", [0, 26, 2.5, 3])
def test_frames_that_cannot_be_used_are_refused(photo, frames):
    with pytest.raises(tmbsn.TmbsnError, match="frames"):
        tmbsn.denoise(photo, frames=frames)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("size", [(1, 1), (2, 70), (33, 35)])
@pytest.mark.parametrize("kind", ["constant", "u1", ">i8", "f2", "offset", "tiny", "holes", "empty frame"])
def test_odd_movies_are_merged_within_their_own_values(quick_network, specimen, size, kind):
    counts = specimen(4, 40, 80)[0][:, : size[0], : size[1]]
    movie = {
        "constant": lambda: np.full_like(counts, 7),
        "offset": lambda: counts + 1e9,
        "tiny": lambda: counts * np.float32(1e-22),  # whose variance float32 cannot hold
        "holes": lambda: np.select([counts % 7 == 0, counts % 31 == 0], [np.nan, np.inf], counts),
        "empty frame": lambda: counts * np.array([1, np.nan, 1, 1])[:, None, None],
    }.get(kind, lambda: counts.astype(kind))()
    result = tmbsn.denoise(movie, axes="TYX", frames=3)
    is_number = np.isfinite(movie)
    assert result.dtype == movie.dtype
    np.testing.assert_array_equal(result[~is_number], movie[~is_number])
    assert movie[is_number].min() <= result[is_number].min() and result[is_number].max() <= movie[is_number].max()
