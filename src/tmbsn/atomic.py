"""Files that appear whole or not at all."""

import os
import secrets
import shutil
import stat
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import BinaryIO

if sys.platform != "win32":
    import fcntl

_PREFIX = ".tmbsn-"
_PARTIAL = ".partial"
_LOCK = ".lock"
_READ_WRITE = 0o666
_OWNER_READ_WRITE = 0o600


@contextmanager
def atomic_write(path: Path, like: Path | None = None) -> Iterator[BinaryIO]:
    """Write to a hidden file beside `path`, which takes its place only if the block ends without an exception.

    With `like`, nobody but its owner may read the new file who may not read that one.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_once(path.parent)
    with _reserved_name(path.parent) as partial:
        with _create(partial, like) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)


@contextmanager
def atomic_folder(path: Path, like: Path) -> Iterator[Path]:
    """`atomic_write` for a folder, which replaces all that `path` held. It is no more open to others than `like`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    _remove_abandoned_once(path.parent)
    with _reserved_name(path.parent) as partial, _reserved_name(path.parent) as replaced:
        partial.mkdir(stat.S_IMODE(like.stat().st_mode) | stat.S_IRWXU)
        _narrow_group(partial, like.stat())
        yield partial
        if os.path.lexists(path):
            path.rename(replaced)
        partial.rename(path)


def remove_abandoned(folder: Path) -> None:
    """Remove what killed processes left unfinished in a folder. Files that are being written stay."""
    locks = {path.with_suffix(_LOCK) for suffix in (_PARTIAL, _LOCK) for path in folder.glob(f"{_PREFIX}*{suffix}")}
    for lock in locks:
        with suppress(OSError):  # its writer is alive, or it is another user's
            _remove_unless_held(lock)
            _remove(lock.with_suffix(_PARTIAL))


_remove_abandoned_once = cache(remove_abandoned)  # listing a folder for each new file would take quadratic time


def _create(path: Path, like: Path | None) -> BinaryIO:
    if like is None:
        return path.open("x+b")
    source = like.stat()
    allowed = (source.st_mode & _READ_WRITE) | _OWNER_READ_WRITE
    file = open(path, "x+b", opener=lambda name, flags: os.open(name, flags, allowed))  # noqa: SIM115
    _narrow_group(path, source)
    return file


def _narrow_group(path: Path, source: os.stat_result) -> None:
    created = path.stat()
    if created.st_gid != source.st_gid:  # the new group's members are "others" to the source
        others_as_group = (source.st_mode & stat.S_IRWXO) << 3
        with suppress(OSError):  # memory cards have no modes
            path.chmod(stat.S_IMODE(created.st_mode) & (~stat.S_IRWXG | others_as_group))


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


@contextmanager
def _reserved_name(folder: Path) -> Iterator[Path]:
    """A new name for a partial file, which `remove_abandoned` leaves alone while this process lives.

    The lock is on a second file, because on an SMB share a locked file cannot be opened again to check it.
    """
    while True:
        lock = folder / f"{_PREFIX}{secrets.token_hex(8)}{_LOCK}"
        partial = lock.with_suffix(_PARTIAL)
        try:
            with lock.open("xb") as held:
                if sys.platform != "win32":  # where an open file cannot be removed anyway
                    with suppress(OSError):  # a file system without locks
                        fcntl.flock(held, fcntl.LOCK_EX)
                if lock.exists():  # else another run removed it just before it was locked
                    yield partial
                    return
        finally:
            _remove(partial)
            lock.unlink(missing_ok=True)


def _remove_unless_held(lock: Path) -> None:
    with suppress(FileNotFoundError):
        if sys.platform == "win32":
            lock.unlink()
        else:
            with lock.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                lock.unlink()
