"""Where results go, and what a batch does when something goes wrong."""

import errno
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tmbsn
from tmbsn import TmbsnError
from tmbsn.images import read_pixels
from tmbsn.inference.arrays import denoise_array
from tmbsn.inference.batch import run_jobs
from tmbsn.inference.correction import Strength
from tmbsn.inference.pages import Denoiser
from tmbsn.inference.plan import plan_jobs


@pytest.fixture
def make(tmp_path, monkeypatch, photo):
    """Write pictures under these names, in a new working directory."""
    monkeypatch.chdir(tmp_path)

    def write(*names, pixels=photo):
        for path in map(Path, names):
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path)

    return write


def targets(inputs, output="out", suffix=None):
    return [job.target.as_posix() for job in plan_jobs(inputs, Path(output), suffix)]


def run(engine, inputs="in", strength=1, **options):
    return run_jobs(plan_jobs(inputs, Path("out")), Denoiser(engine, Strength.of(strength)), **options)


def test_folders_are_mirrored(make):
    make("in/b.JPG", "in/2024/a.png", "in/.cache/c.png", "more/d.png", "e.png")
    assert targets("in") == ["out/2024/a.png", "out/b.JPG"]
    assert targets(["in", "more", "e.png", "in/b.JPG"]) == [
        "out/in/2024/a.png",
        "out/in/b.JPG",
        "out/more/d.png",
        "out/e.png",
    ]
    assert targets("in", suffix="jpeg") == ["out/2024/a.jpeg", "out/b.JPG"]


def test_two_inputs_never_share_an_output(make):
    make("in/a.jpg", "in/a.png", "in/a.tif", "in/a.png.tif", "x/day/a.jpg", "y/day/a.jpg", "p/B.png", "q/b.png")
    assert targets("in", suffix="tif") == ["out/a.jpg.tif", "out/a.png-2.tif", "out/a.png.tif", "out/a.tif"]
    assert targets(["x/day/a.jpg", "y/day/a.jpg"]) == ["out/x/day/a.jpg", "out/y/day/a.jpg"]
    assert targets(["x/day", "y/day"]) == ["out/x/day/a.jpg", "out/y/day/a.jpg"]
    assert targets(["p/B.png", "q/b.png"]) == ["out/B.png", "out/b-2.png"]


def test_an_output_folder_inside_the_input_is_not_read_back(make):
    make("in/a.png", "in/out/a.png")
    assert targets("in", "in/out") == targets(["in/a.png", "in/out"], "in/out") == ["in/out/a.png"]


def test_a_link_that_leads_in_a_circle_is_not_followed(make):
    make("in/sub/a.png")
    Path("in/sub/back").symlink_to("..")
    assert targets("in") == ["out/sub/a.png"]


def test_one_file_may_be_given_a_name(make):
    make("a.jpg")
    assert [(job.target, job.format) for job in plan_jobs("a.jpg", Path("b.png"))] == [(Path("b.png"), "png")]


@pytest.mark.parametrize(
    ("inputs", "output", "suffix", "message"),
    [
        ("in/a.png", "in/a.png", None, "never overwritten"),
        ("in/a.png", "in", None, "never overwritten"),
        ("in/a.png", "link", None, "never overwritten"),
        ("in", "link", "tif", "is the input folder"),
        ("in", "one.png", None, "must be a folder"),
        ("in/a.png", "b.gif", None, "cannot write the format"),
        ("in/a.png", "b.png", "jpg", "not of the format"),
        ("in", "out", "dng", "cannot write the format"),
        ("missing", "out", None, "no such file"),
        ("empty", "out", None, "no images"),
    ],
)
def test_a_bad_request_is_refused(make, inputs, output, suffix, message):
    make("in/a.png")
    Path("link").symlink_to("in")
    Path("empty").mkdir()
    with pytest.raises(TmbsnError, match=message):
        targets(inputs, output, suffix)


def test_images_of_different_sizes_each_equal_their_own_run(make, mean_engine, photo):
    pictures = {f"{size}.png": photo[:size, : size + 5] for size in (1, 17, 64)}
    for name, pixels in pictures.items():
        make(f"in/{name}", pixels=pixels)
    progress = []
    run(mean_engine(), on_progress=lambda done, total: progress.append(done / total))
    for name, pixels in pictures.items():
        np.testing.assert_array_equal(read_pixels(f"out/{name}"), denoise_array(pixels, mean_engine()))
    assert progress == sorted(progress) and progress[-1] == 1


def test_existing_results_are_skipped_unless_overwritten(make, mean_engine):
    make("in/a.png", "in/b.png", "out/a.png")
    before = Path("out/a.png").read_bytes()
    assert [result.status for result in run(mean_engine())] == ["skipped", "written"]
    assert Path("out/a.png").read_bytes() == before
    assert [result.status for result in run(mean_engine(), overwrite=True)] == ["written", "written"]
    assert Path("out/a.png").read_bytes() != before


@pytest.mark.parametrize("name", ["a.jpg", "a.webp", "a.png"])
def test_strength_0_gives_the_pixels_exactly(make, mean_engine, name):
    make(f"in/{name}")
    run(mean_engine(), strength=0)
    np.testing.assert_array_equal(read_pixels(f"out/{name}"), read_pixels(f"in/{name}"))


def test_a_full_disk_leaves_no_partial_file_and_keeps_the_old_result(make, mean_engine, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    make("in/a.png", "in/b.png", "out/a.png")
    before = Path("out/a.png").read_bytes()
    monkeypatch.setattr(os, "fsync", full)
    assert all("No space left" in result.error for result in run(mean_engine(), overwrite=True))
    assert {path.name: path.read_bytes() for path in Path("out").iterdir()} == {"a.png": before}


def test_an_interrupted_run_leaves_whole_files_and_can_be_repeated(make, mean_engine):
    def interrupt(done, total):
        if done > 1:
            raise KeyboardInterrupt

    make("in/a.png", "in/b.png", "in/c.png")
    with pytest.raises(KeyboardInterrupt):
        run(mean_engine(), on_progress=interrupt)
    assert [path.name for path in Path("out").iterdir()] == ["a.png"]
    assert [result.status for result in run(mean_engine())] == ["skipped", "written", "written"]


def test_a_batch_runs_in_a_spawned_process(make):
    make("in/a.png")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert [result.status for result in pool.submit(tmbsn.denoise_files, "in", "out").result()] == ["written"]
