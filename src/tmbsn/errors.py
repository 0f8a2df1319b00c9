"""Errors that a user can act on. The command line prints each as one line."""

from collections.abc import Iterator
from contextlib import contextmanager


class TmbsnError(Exception):
    """Bad input or a missing prerequisite, described in one line."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Turn a failed import of an optional dependency into instructions for installing it."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise TmbsnError(
            f"{purpose} needs the '{extra}' extra ({error.name} is missing): "
            f'run pip install ".[{extra}]" in the tmbsn source folder'
        ) from error
