"""Arrays that are not in memory give the values of one that is."""

import dask.array as da
import numpy as np
import pytest
import zarr
from distributed import Client, LocalCluster
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import tmbsn
from tmbsn.inference import blocks


@given(data=st.data())
@settings(max_examples=5, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
def test_the_result_does_not_depend_on_the_blocks(quick_network, specimen, monkeypatch, data):
    axes = data.draw(st.sampled_from(["TYX", "CTYX", "TYXC", "TZYX"]))
    sizes = {"T": 5, "Z": 2, "C": 3 if axes.endswith("C") else 2, "Y": data.draw(st.integers(30, 80)), "X": 413}
    planar = axes.replace("YXC", "CYX")
    noisy = specimen(*map(sizes.get, planar), drift=1)[0].transpose([planar.index(letter) for letter in axes])
    noisy = noisy.astype(data.draw(st.sampled_from(["u2", "f4"])))
    if noisy.dtype.kind == "f":
        noisy.flat[::997] = np.nan
    chunks = [data.draw(st.integers(length // 3 + 1, length)) for length in noisy.shape]
    options = {"axes": axes, "frames": data.draw(st.sampled_from([4, 3, 1]))}
    expected = tmbsn.denoise(noisy, **options)

    with monkeypatch.context() as patch:
        patch.setattr(blocks, "BLOCK_BYTES", 1)
        lazy = tmbsn.denoise(da.from_array(noisy, chunks), **options)
        out = zarr.create_array({}, shape=noisy.shape, dtype=noisy.dtype, chunks=chunks)
        assert tmbsn.denoise(zarr.create_array({}, data=noisy), out=out, **options) is out
    assert lazy.chunksize == tuple(chunks)
    np.testing.assert_array_equal(lazy.compute(scheduler="synchronous"), expected)
    np.testing.assert_array_equal(out[...], expected)


def test_nothing_is_read_until_a_dask_array_is_computed():
    def fail(block):
        raise AssertionError("read")

    lazy = tmbsn.denoise(da.zeros((4, 64, 64, 4)).map_blocks(fail, meta=np.zeros((0,) * 4)), dtype="float32")
    assert (lazy.shape, lazy.dtype) == ((4, 64, 64, 4), np.float32)


def test_a_cluster_of_two_processes_gives_the_values_of_numpy(specimen):
    movie, _ = specimen(6, 64, 80)
    lazy = tmbsn.denoise(da.from_array(movie, (1, 32, 40)), axes="TYX", frames=3)
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster,
        Client(cluster),
    ):
        result = lazy.compute()
    np.testing.assert_array_equal(result, tmbsn.denoise(movie, axes="TYX", frames=3))


def test_out_sets_the_type_and_is_never_the_input(quick_network, photo, tmp_path):
    out = np.lib.format.open_memmap(tmp_path / "out.npy", "w+", np.float32, photo.shape)
    np.testing.assert_array_equal(tmbsn.denoise(photo, out=out), tmbsn.denoise(photo, dtype="float32"))
    stored = zarr.create_array(tmp_path / "a.zarr", data=photo)
    for image, wrong in ((out, out[::-1]), (stored, zarr.open(tmp_path / "a.zarr")), (photo, out[1:])):
        with pytest.raises(tmbsn.TmbsnError, match="`out`"):
            tmbsn.denoise(image, out=wrong)
