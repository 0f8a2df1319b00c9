"""Opening MATLAB files, with errors that name the file and what was expected in it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tmbsn.errors import TmbsnError


@contextmanager
def expecting(path: Path, contents: str) -> Iterator[None]:
    """Turn any failure to find `contents` in `path` into one line. The readers raise many exception types."""
    if not path.is_file():
        raise TmbsnError(f"{path}: no such file; expected {contents}")
    try:
        yield
    except (TmbsnError, MemoryError):
        raise
    except Exception as error:
        raise TmbsnError(f"{path}: expected {contents} ({' '.join(str(error).split())})") from error
