"""Where results go, and what a batch does when something goes wrong."""

import cProfile
import errno
import itertools
import multiprocessing
import os
import shutil
import stat
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import tmbsn
from tmbsn import TmbsnError
from tmbsn.images import read_series, write_image
from tmbsn.images.files import UnfaithfulResult, identify
from tmbsn.images.find import find_noisy_images
from tmbsn.inference import plan
from tmbsn.inference.arrays import denoise_array
from tmbsn.inference.batch import run_jobs
from tmbsn.inference.pages import Denoiser
from tmbsn.inference.plan import plan_jobs
from tmbsn.inference.settings import Settings
from tmbsn.inference.strength import Strength
from tmbsn.record import RECORD_NAME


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


def passed_over(inputs, output="out"):
    entries = []
    plan_jobs(inputs, Path(output), on_passed_over=entries.append)
    return {entry.path.as_posix(): entry.reason for entry in entries}


def listing(folder="out"):
    return sorted(path.name for path in Path(folder).iterdir() if path.name != RECORD_NAME)


def run(engine, inputs="in", output="out", suffix=None, strength=1, **options):
    return run_jobs(plan_jobs(inputs, Path(output), suffix), Denoiser(engine, Strength.of(strength)), **options)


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
        ("in", "out", "nef", "cannot write the format"),
        ("in/a.png", "b.dng", None, "only a camera raw"),
        ("missing", "out", None, "no such file"),
        ("empty", "out", None, "no images"),
        ("in", "loop", None, "loop: cannot write"),
        ("in/a.png", "loop/b.png", None, "b.png: cannot write"),
        ("in", "x" * 300, None, "cannot write"),
    ],
)
def test_a_bad_request_is_refused(make, inputs, output, suffix, message):
    make("in/a.png")
    Path("link").symlink_to("in")
    Path("loop").symlink_to("loop")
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
        np.testing.assert_array_equal(read_series(f"out/{name}")[0].read(), denoise_array(pixels, mean_engine()))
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
    np.testing.assert_array_equal(read_series(f"out/{name}")[0].read(), read_series(f"in/{name}")[0].read())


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
    assert listing() == ["a.png"]
    assert [result.status for result in run(mean_engine())] == ["skipped", "written", "written"]


def test_a_batch_runs_in_a_spawned_process(make):
    make("in/a.png")
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert [result.status for result in pool.submit(tmbsn.denoise_files, "in", "out").result()] == ["written"]


def test_system_folders_and_unlistable_ones_are_named_and_passed_over(make, monkeypatch):
    def refuse_locked(folder, iterdir=Path.iterdir):
        if folder.name == "locked":
            raise PermissionError(errno.EACCES, "Access is denied")
        return iterdir(folder)

    make("D/$RECYCLE.BIN/S-1-5/$R1.jpg", "D/System Volume Information/a.png", "D/locked/a.png", "D/photos/a.png")
    monkeypatch.setattr(Path, "iterdir", refuse_locked)
    assert targets("D") == ["out/photos/a.png"]
    assert passed_over("D") == {
        "D/$RECYCLE.BIN": "system",
        "D/System Volume Information": "system",
        "D/locked": "unreadable",
    }
    assert targets("D/$RECYCLE.BIN") == ["out/S-1-5/$R1.jpg"]
    with pytest.raises(TmbsnError, match="locked: cannot list this folder: Access is denied"):
        targets("D/locked")


def test_a_folder_of_unknown_formats_says_which(make):
    make("in/a.gif", "in/b.GIF", "in/c.pcx")
    with pytest.raises(TmbsnError, match=r"no images .*2 \.gif, 1 \.pcx"):
        targets("in")


@pytest.mark.parametrize("letters", [["a"], ["aA"] * 9], ids=["one name", "names that differ in case"])
def test_planning_for_namesakes_is_linear(make, letters):
    def steps(count):
        stems = itertools.cycle(map("".join, itertools.product(*letters)))
        paths = [Path(f"s/{number}/{next(stems)}.png") for number in range(count)]
        for path in paths:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.touch()
        profile = cProfile.Profile()
        jobs = profile.runcall(plan_jobs, paths, Path("out"))
        assert len({str(job.target).lower() for job in jobs}) == count
        return sum(entry.callcount for entry in profile.getstats())

    assert steps(400) < 4.4 * steps(100)


def test_results_are_known_as_such_wherever_their_folder_goes(make, mean_engine):
    make("ph/a.png", "ph/day/b.png")
    run(mean_engine(), "ph", "ph/full")
    run(mean_engine(), "ph/a.png", "ph/a-clean.png")
    shutil.move(shutil.copytree("ph/full", "copy", copy_function=shutil.copyfile), "ph/day")
    assert targets("ph", "ph/light") == ["ph/light/a.png", "ph/light/day/b.png"]
    assert list(passed_over("ph", "ph/light").values()) == ["result"] * 5
    assert find_noisy_images("ph") == [Path("ph/a.png"), Path("ph/day/b.png")]
    assert targets(["ph/a.png", "ph/full"]) == ["out/a.png"]  # as a shell expands ph/*

    make("ph/full/a.png")  # a photo that has taken a result's name
    assert "out/full/a.png" in targets("ph")


@pytest.mark.parametrize("inputs", ["out", "out/a.png", ["out/a.png", "in/a.png"]])
def test_results_that_are_asked_for_are_denoised_with_a_note(make, mean_engine, inputs):
    make("in/a.png")
    run(mean_engine())
    result = run(mean_engine(), inputs, "again")[0]
    assert (result.source, result.status) == (Path("out/a.png"), "written") and "twice" in result.notes[0]


def test_a_rerun_says_which_results_it_would_not_have_made(make, mean_engine, photo):
    make("in/edited.png", "in/kept.png", "in/old.png", "in/swapped.png", "out/old.png")
    run(mean_engine())
    make("out/edited.png", "in/swapped.png", pixels=photo[::-1])
    with Path("out", RECORD_NAME).open("ab") as record:
        record.write(b'\n[]\n\xff\n{"name": "kept.png", "res')
    edited, kept, old, swapped = run(mean_engine())
    assert "changed" in edited.notes[0] and "unknown" in old.notes[0] and "another input" in swapped.notes[0]
    assert kept.notes == ()

    other = Settings(model="0123", strength="0.5")
    results = run(mean_engine(), settings=other)
    assert {result.status for result in results} == {"skipped"}
    assert results[1].notes == ("made with other settings: another model, strength 1",)
    run(mean_engine(), settings=other, overwrite=True)
    assert [result.notes for result in run(mean_engine(), settings=other)] == [()] * 4


def test_a_setting_that_a_record_lacks_had_its_default():
    assert Settings(model="a").differences({"model": "a"}) == []
    assert Settings(model="a", strength="0.5").differences({"model": "a"}) == ["strength 1"]


def test_the_record_holds_no_path(make, tmp_path):
    make("private/a.png")
    tmbsn.load_model().save("private/model.tmbsn")
    tmbsn.denoise_files(tmp_path / "private", tmp_path / "out", tmp_path / "private/model.tmbsn")
    assert "a.png" in Path("out", RECORD_NAME).read_text() and "private" not in Path("out", RECORD_NAME).read_text()


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
def test_a_link_in_the_records_place_is_not_written_through(make, mean_engine):
    make("in/a.png", "out/other.png")
    before = Path("out/other.png").read_bytes()
    Path("out", RECORD_NAME).symlink_to("other.png")
    assert "could not be recorded" in run(mean_engine())[0].notes[0]
    assert Path("out/other.png").read_bytes() == before


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX links and modes")
@pytest.mark.parametrize("strength", [0, 1])
def test_a_private_file_gives_a_private_result(make, mean_engine, strength):
    make("in/a.png")
    Path("in/a.png").chmod(0o600)
    run(mean_engine(), strength=strength)
    assert stat.S_IMODE(Path("out/a.png").stat().st_mode) == 0o600


def test_a_rerun_with_nothing_to_do_still_removes_partial_files(make, mean_engine):
    make("in/day/a.png")
    run(mean_engine())
    Path("out/day/.tmbsn-0123456789abcdef.partial").touch()
    run(mean_engine())
    assert listing("out/day") == ["a.png"]


@pytest.fixture
def only_tiff_holds(monkeypatch):
    def write(image, path, name=None):
        if path.suffix != ".tif":
            raise UnfaithfulResult(f"{path}: cannot write: the result is too dark")
        return write_image(image, path, name)

    monkeypatch.setattr("tmbsn.inference.batch.write_image", write)


def test_an_unfaithful_result_becomes_a_tiff_under_a_free_name(make, mean_engine, only_tiff_holds, photo):
    make("in/a.png", "in/b.png", "in/b.tif", "in/c.bmp", "in/c.png", "in/d.png", "out/d.tif", "out/d.png.tif")
    expected = ["a.tif", "b.png.tif", "b.tif", "c.bmp.tif", "c.png.tif", "d.png-2.tif"]
    for status, overwrite in (("written", False), ("skipped", False), ("written", True)):
        results = run(mean_engine(), overwrite=overwrite)
        assert [(result.target.name, result.status) for result in results] == [(name, status) for name in expected]
        assert listing() == sorted([*expected, "d.tif", "d.png.tif"])
    assert "written as TIFF" in results[0].notes[0] and identify(results[0].target) == plan.FALLBACK
    np.testing.assert_array_equal(read_series("out/d.tif")[0].read(), photo)


def test_a_fallback_never_replaces_an_input(make, mean_engine, only_tiff_holds):
    make("in/a.png")
    run(mean_engine())
    Path("in/b.tif").symlink_to("../out/a.tif")
    before = Path("out/a.tif").read_bytes()
    results = run(mean_engine(), strength=0.5, overwrite=True)
    assert [result.status for result in results] == ["failed", "written"]
    assert Path("out/a.tif").read_bytes() == before


@pytest.mark.parametrize(("output", "suffix"), [("out/b.png", None), ("out", "png"), ("out", "bmp")])
def test_a_format_that_was_asked_for_has_no_fallback(make, mean_engine, only_tiff_holds, output, suffix):
    make("a.png")
    [result] = run(mean_engine(), "a.png", output, suffix)
    assert result.status == "failed" and "too dark" in result.error
    assert not list(Path().glob("out/*"))
