import os
import stat
import subprocess
import sys

import pytest

from tmbsn.atomic import atomic_write, remove_abandoned

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")


@pytest.fixture
def source(tmp_path):
    before = os.umask(0o022)
    (tmp_path / "source").touch()
    yield tmp_path / "source"
    os.umask(before)


@posix_only
@pytest.mark.parametrize(("given", "expected"), [(0o600, 0o600), (0o640, 0o640), (0o400, 0o600), (0o777, 0o644)])
def test_a_file_is_never_more_readable_than_its_source(tmp_path, source, given, expected):
    source.chmod(given)
    with atomic_write(tmp_path / "result", like=source) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == expected
    assert stat.S_IMODE((tmp_path / "result").stat().st_mode) == expected


@posix_only
@pytest.mark.parametrize(("given", "expected"), [(0o640, 0o600), (0o644, 0o644)])
def test_one_groups_rights_do_not_pass_to_another(tmp_path, source, given, expected):
    source.chmod(given)
    try:
        os.chown(source, -1, os.getegid() + 1)
    except OSError:
        pytest.skip("cannot change a file's group")
    with atomic_write(tmp_path / "result", like=source):
        pass
    assert stat.S_IMODE((tmp_path / "result").stat().st_mode) == expected


def test_a_killed_writers_files_are_removed_and_a_live_writers_stay(tmp_path):
    die = "import os, pathlib, tmbsn.atomic as a\nwith a.atomic_write(pathlib.Path('dead')): os._exit(0)"
    subprocess.run([sys.executable, "-c", die], cwd=tmp_path, check=True)
    assert list(tmp_path.glob("*.partial"))
    (tmp_path / ".tmbsn-0123456789abcdef.partial").touch()  # without a lock
    (tmp_path / "download.partial").touch()
    with atomic_write(tmp_path / "live") as file:
        remove_abandoned(tmp_path)
        file.write(b"whole")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["download.partial", "live"]
    assert (tmp_path / "live").read_bytes() == b"whole"
