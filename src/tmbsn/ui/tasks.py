"""Long work on a thread of its own, which goes on whatever becomes of the page."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any


class Task:
    """Runs `work`, which heeds `is_cancelled` and returns its outcome in words. `download` is a file that it made."""

    def __init__(self, number: int, activity: str, work: Callable[["Task"], str]) -> None:
        self.number = number
        self.problems: list[str] = []
        self.notes: list[str] = []
        self.download: Path | None = None
        self.is_running = True
        self._text = activity
        self._progress = 0.0
        self._has_failed = False
        self.is_cancelled = False
        self._thread = threading.Thread(target=self._run, args=(work,))
        self._thread.start()

    def advance(self, progress: float, activity: str) -> None:
        self._progress = progress
        self._text = activity

    def cancel(self) -> None:
        self.is_cancelled = True

    def wait(self) -> None:
        self._thread.join()

    def describe(self, in_users_words: Callable[[str], str]) -> dict[str, Any]:
        is_running = self.is_running  # read first, since all else is settled before it changes
        return {
            "number": self.number,
            "running": is_running,
            "progress": self._progress,
            "text": "Cancelling…" if is_running and self.is_cancelled else in_users_words(self._text),
            "failed": self._has_failed or bool(self.problems),
            "details": [] if is_running else [in_users_words(line) for line in self.problems + self.notes],
            "download": self.download and self.download.name,
        }

    def _run(self, work: Callable[["Task"], str]) -> None:
        try:
            self._text = work(self)
        except Exception as error:  # the page would wait for ever on a thread that had died
            self._text = str(error) or type(error).__name__
            self._has_failed = True
        self.is_running = False
