"""`tmbsn denoise` as a user runs it."""

import os
import select
import signal
import struct
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

import tmbsn
from tmbsn.record import RECORD_NAME

resource = pytest.importorskip("resource", reason="these tests use POSIX limits, signals and terminals")
COMMAND = [sys.executable, "-m", "tmbsn", "denoise"]


def test_an_untidy_folder(run_cli, tmp_path, photo):
    folder = tmp_path / "card"
    folder.mkdir()
    good = ["A.JPG", "really a jpeg.png", "été à [bold]Paris.jpg"]
    for name in good:
        Image.fromarray(photo).save(folder / name, "JPEG")
    (folder / "[red]cut\x1b.jpg").write_bytes((folder / "A.JPG").read_bytes()[:900])
    (folder / "notes.md").write_text("# Notes")
    (folder / "._A.JPG").write_bytes(b"\0\5\26\7")

    run = run_cli("denoise", folder, "-o", tmp_path / "out")
    assert run.returncode == 1
    assert run.stderr == f"error: {folder}/[red]cut\\x1b.jpg: cannot read: the file is truncated or damaged\n"
    assert run.stdout.startswith("3 denoised") and "1 failed" in run.stdout
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == [RECORD_NAME, *good]
    with Image.open(tmp_path / "out" / "really a jpeg.png") as result:
        assert result.format == "JPEG"
    assert "3 skipped" in run_cli("denoise", folder, "-o", tmp_path / "out").stdout


def test_the_summary_tells_of_everything_that_was_not_denoised(run_cli, tmp_path, photo):
    (tmp_path / "ph/$RECYCLE.BIN").mkdir(parents=True)
    for name in ("a.tif", "b.gif", "c.GIF", "d.pcx", "$RECYCLE.BIN/e.png"):
        Image.fromarray(photo).save(tmp_path / "ph" / name)
    first = run_cli("denoise", "ph", "-o", "ph/full", cwd=tmp_path)
    assert first.stdout.endswith("3 passed over (not in a format that is read: 2 .gif, 1 .pcx)\n")
    assert first.stderr == "note: ph/$RECYCLE.BIN: passed over, since it is a system folder\n"

    second = run_cli("denoise", "ph", "-o", "ph/light", "--strength", 0.5, cwd=tmp_path)
    assert second.stdout.startswith("1 denoised") and "1 passed over (earlier results)" in second.stdout
    assert "ph/full: passed over 1" in second.stderr

    third = run_cli("denoise", "ph", "-o", "ph/light", "--strength", 0.7, cwd=tmp_path)
    assert "1 skipped (already there, made with other settings: strength 0.5; --overwrite" in third.stdout
    assert first.returncode == second.returncode == third.returncode == 0


def test_options_reach_the_library(run_cli, tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.png")
    options = "--strength", 0.5, "--chroma", 0.9, "--format", "bmp", "--threads", 1, "--device", "cpu"
    assert run_cli("denoise", "a.png", "-o", "out", *options, cwd=tmp_path).returncode == 0
    with Image.open(tmp_path / "out" / "a.bmp") as result:
        np.testing.assert_array_equal(result, tmbsn.denoise(photo, luma=0.5, chroma=0.9, threads=1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.png", "-o", "out"], "no such file"),
        (["empty", "-o", "out"], "no images"),
        (["text.png", "-o", "out"], "not an image"),
        (["a.png", "-o", "a.png", "--overwrite"], "never overwritten"),
        (["a.png", "-o", "out", "--model", "text.png"], "text.png"),
        (["a.png", "-o", "loop"], "loop: cannot write"),
        (["a.png", "-o", "out", "--strength", "2"], "from 0 to 1"),
    ],
)
def test_bad_input_is_one_line_and_changes_nothing(run_cli, tmp_path, photo, arguments, message):
    Image.fromarray(photo).save(tmp_path / "a.png")
    (tmp_path / "text.png").write_text("hello")
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "empty").mkdir()
    before = {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}
    run = run_cli("denoise", *arguments, cwd=tmp_path)
    assert run.returncode == 1
    assert message in run.stderr and len((run.stdout + run.stderr).splitlines()) == 1
    assert {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")} == before


def test_a_write_that_runs_out_of_room_leaves_nothing(run_cli, tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.bmp")

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))

    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}
    run = run_cli("denoise", "a.bmp", "-o", "out", cwd=tmp_path, preexec_fn=limit, env=environment)
    assert run.returncode == 1 and "cannot write" in run.stderr
    assert not list((tmp_path / "out").iterdir())


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_stopped_run_leaves_only_whole_files(tmp_path, photo, stop):
    (tmp_path / "in").mkdir()
    Image.fromarray(np.tile(photo, (4, 4, 1))).save(tmp_path / "a.png")
    for number in range(500):
        (tmp_path / "in" / f"{number}.png").symlink_to("../a.png")
    with subprocess.Popen(
        [*COMMAND, "in", "-o", "out"],
        cwd=tmp_path,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL),  # a background job inherits some as ignored
    ) as process:
        while process.poll() is None and not (tmp_path / "out" / "0.png").exists():
            time.sleep(0.01)
        process.send_signal(stop)
        assert process.communicate()[1].strip() == b"interrupted"
    assert process.returncode == 130
    assert len({path.read_bytes() for path in (tmp_path / "out").iterdir() if path.name != RECORD_NAME}) == 1


def test_nohup_is_respected():
    program = "import os, signal, tmbsn.cli as c; c.app = lambda **_: os.kill(os.getpid(), signal.SIGHUP); c.main()"
    assert subprocess.run(["nohup", sys.executable, "-c", program], capture_output=True).returncode == 0


def test_a_terminal_gets_a_progress_bar(tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.png")
    ours, theirs = os.openpty()
    environment = os.environ | {"TERM": "xterm"}
    with subprocess.Popen([*COMMAND, "a.png", "-o", "out"], cwd=tmp_path, stderr=theirs, env=environment) as process:
        shown = b""
        while b"Denoising" not in shown and (process.poll() is None or select.select([ours], [], [], 0)[0]):
            shown += os.read(ours, 4096) if select.select([ours], [], [], 0.1)[0] else b""
    os.close(theirs)
    os.close(ours)
    assert b"Denoising" in shown and process.returncode == 0


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the limit")
def test_a_header_over_the_size_limit_is_refused_under_a_memory_cap(run_cli, tmp_path, photo):
    Image.fromarray(photo).save(tmp_path / "a.jpg")
    claim = (tmp_path / "a.jpg").read_bytes().replace(struct.pack(">BHH", 8, 64, 80), b"\x08" + b"\xff" * 4)
    (tmp_path / "a.jpg").write_bytes(claim)

    def limit():
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))

    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
    run = run_cli("denoise", "a.jpg", "-o", "out", "--threads", 1, cwd=tmp_path, preexec_fn=limit, env=environment)
    assert run.returncode == 1 and "65535x65535 is over the limit" in run.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in other units elsewhere")
def test_24_megapixels_need_under_1_gb(tmp_path, photo):
    Image.fromarray(np.tile(photo, (63, 75, 1))).save(tmp_path / "a.jpg", quality=95)
    # A child's peak starts from its parent's size, so a small process stands between this one and the command.
    measure = "import resource as r, subprocess as s, sys; s.check_call(sys.argv[1:]); print(r.getrusage(-1).ru_maxrss)"
    output = subprocess.check_output([sys.executable, "-c", measure, *COMMAND, "a.jpg", "-o", "out"], cwd=tmp_path)
    assert int(output.split()[-1]) * 1024 < 1e9
