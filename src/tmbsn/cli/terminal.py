"""Showing progress and users' text on a terminal."""

import math
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from pathlib import Path

import typer

_LINE_SECONDS = 30


def printable(text: str) -> str:
    """One line with control characters and undecodable bytes spelled out, so that a name cannot act on a terminal."""
    return "".join(character if character.isprintable() else ascii(character)[1:-1] for character in text)


@contextmanager
def quiet_decoders() -> Iterator[None]:
    """Drop what C code prints on standard error. LibRaw adds a line for a damaged file, with its name unescaped."""
    stderr = sys.__stderr__
    if stderr is None or stderr is not sys.stderr:
        yield
        return
    descriptor = stderr.fileno()
    copy = os.fdopen(os.dup(descriptor), "w", buffering=1, encoding=stderr.encoding, errors=stderr.errors)
    with copy, redirect_stderr(copy), Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), descriptor)
        try:
            yield
        finally:
            os.dup2(copy.fileno(), descriptor)


@contextmanager
def progress_bar(title: str, lines: bool = False) -> Iterator[Callable[..., None]]:
    """Gives `show(done, total, text)`: a bar on a terminal and, with `lines`, the text now and then anywhere else."""
    if not sys.stderr.isatty():
        next_line = 0.0 if lines else math.inf

        def write(done: float, total: float = 1, text: str = title) -> None:
            nonlocal next_line
            if time.monotonic() >= next_line:
                typer.echo(text, err=True)
                next_line = time.monotonic() + _LINE_SECONDS

        yield write
        return

    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as bar:
        task = bar.add_task(title, total=None)
        yield lambda done, total=1, text=title: bar.update(task, completed=done, total=total, description=text)
