"""Small pictures are denoised side by side, which changes nothing but the time."""

import numpy as np
import pytest
import tifffile
from PIL import Image

import tmbsn
from tmbsn.inference.concurrency import map_ahead


@pytest.mark.parametrize("workers", [1, 3])
def test_outcomes_come_in_order_and_few_items_are_taken_early(workers):
    taken = []
    items = (taken.append(number) or number for number in range(20))
    for number, outcome in enumerate(map_ahead(lambda item: -item, items, workers)):
        assert outcome == -number
        assert len(taken) <= number + 1 + workers
    assert len(taken) == 20


def test_a_batch_of_mixed_sizes_with_failures_is_that_of_one_thread(tmp_path, noisy_scene):
    (shots := tmp_path / "shots").mkdir()
    for number, side in enumerate([64, 80, 1000, 64, 96, 64, 70]):
        noisy = noisy_scene(side, side, seed=number)[0].clip(0, 1)
        Image.fromarray((noisy * 255).astype(np.uint8)).save(shots / f"{number}.png", compress_level=0)
    (shots / "4.png").write_bytes((shots / "4.png").read_bytes()[:500])
    outcomes = []
    for threads in (1, 3):
        heard = []
        (out := tmp_path / f"out-{threads}").mkdir()
        (out / "1.png").mkdir()
        results = tmbsn.denoise_files(shots, out, threads=threads, overwrite=True, on_result=heard.append)
        assert set(heard) == set(results) and len(heard) == 7
        assert [each.source.stem for each in results if each.status == "failed"] == ["1", "4"]
        written = (each.target for each in results if each.status == "written")
        outcomes.append(np.concatenate([np.ravel(Image.open(path)) for path in written]))
    np.testing.assert_array_equal(*outcomes)


@pytest.mark.parametrize("frames", [1, 5])
def test_a_stack_is_that_of_one_thread_as_an_array_and_as_a_file(tmp_path, frames):
    stack = np.random.default_rng(0).poisson(np.linspace(20, 200, 72), (30, 64, 72)).astype(np.uint16)
    expected = tmbsn.denoise(stack, axes="TYX", frames=frames, threads=1)
    np.testing.assert_array_equal(tmbsn.denoise(stack, axes="TYX", frames=frames, threads=3), expected)

    tifffile.imwrite(tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "TYX"})
    progress = []
    paths = tmp_path / "stack.tif", tmp_path / "out.tif"
    tmbsn.denoise_files(*paths, frames=frames, threads=3, on_progress=lambda done, total: progress.append(done))
    np.testing.assert_array_equal(tifffile.imread(tmp_path / "out.tif"), expected)
    assert progress == sorted(progress) and len(progress) > 30 and progress[-2] == 1
