"""The hidden file in a folder of results that says which files are results, of what, and with which settings.

It has a line of JSON for each result, and the last line for a name counts. Lines are only appended, so several
processes can share a folder. It holds no path but the results' own names, so a folder can be moved, copied or shared.
"""

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import Any

RECORD_NAME = ".tmbsn-results"
_PIECES = 16  # a fingerprint reads this many pieces of a file, so that it is quick at any size
_PIECE_BYTES = 4096
_NO_LINKS = getattr(os, "O_NOFOLLOW", 0)  # in a shared folder, another user's link could lead to any file


@dataclass(frozen=True)
class Entry:
    """`result` and `source` are fingerprints. `instead_of` is the name that a fallback stands in for."""

    name: str
    result: str
    source: str
    settings: dict[str, Any]
    instead_of: str | None = None


class Records:
    """Reads each folder's record once."""

    def __init__(self) -> None:
        self._folders: dict[Path, dict[str, Entry]] = {}

    def entry(self, path: Path) -> Entry | None:
        """What was last written under this name. The file may since have been changed or removed."""
        if path.parent not in self._folders:
            self._folders[path.parent] = _read(path.parent / RECORD_NAME)
        return self._folders[path.parent].get(path.name)

    def is_result(self, path: Path) -> bool:
        """Whether a file is a result, as it was written."""
        entry = self.entry(path)
        return entry is not None and entry.result == fingerprint(path)


def record_result(result: Path, source: Path, settings: dict[str, Any], instead_of: str | None = None) -> None:
    entry = Entry(result.name, fingerprint(result), fingerprint(source), settings, instead_of)
    line = "\n" + json.dumps(asdict(entry))  # which also ends a line that a crash cut short
    with open(result.with_name(RECORD_NAME), "ab", buffering=0, opener=_open_no_link) as file:
        file.write(line.encode())


def fingerprint(path: Path) -> str:
    """A digest of a file's size and of pieces from its start to its end; empty if it cannot be read."""
    try:
        if path.is_dir():
            return _folder_fingerprint(path)
        with path.open("rb", buffering=0) as file:
            size = file.seek(0, os.SEEK_END)
            digest = hashlib.blake2b(str(size).encode(), digest_size=8)
            last_start = max(size - _PIECE_BYTES, 0)
            for piece in range(_PIECES):
                file.seek(last_start * piece // (_PIECES - 1))
                digest.update(file.read(_PIECE_BYTES))
    except OSError:
        return ""
    return digest.hexdigest()


def _folder_fingerprint(folder: Path) -> str:
    """Of the number of its files, and of some from the first to the last."""
    files = sorted(os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)  # noqa: PTH118
    sampled = [fingerprint(Path(file)) for file in files[:: len(files) // _PIECES + 1] if Path(file).is_file()]
    return hashlib.blake2b(repr([len(files), *sampled]).encode(), digest_size=8).hexdigest()


def _open_no_link(name: str, flags: int) -> int:
    return os.open(name, flags | _NO_LINKS, 0o666)


def _read(path: Path) -> dict[str, Entry]:
    entries = {}
    with suppress(OSError), path.open("rb") as file:
        for line in file:
            with suppress(ValueError, TypeError, KeyError):  # a damaged line loses only its own entry
                values = json.loads(line)
                entry = Entry(**{field.name: values[field.name] for field in fields(Entry)})
                if isinstance(entry.settings, dict):
                    entries[entry.name] = entry
    return entries
