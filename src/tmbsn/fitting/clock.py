"""A fit's time."""

import time
from collections.abc import Callable

# Is told how much of the time is spent, from 0 to 1, and what is being done.
Progress = Callable[[float, str], None]


class Stopped(Exception):
    """The caller wants the best model so far."""


class Clock:
    """Counts down from `minutes`."""

    def __init__(self, minutes: float, on_progress: Progress, should_stop: Callable[[], bool]) -> None:
        self._should_stop = should_stop
        self._total = 60 * minutes
        self._on_progress = on_progress
        self._end = time.monotonic() + self._total

    @property
    def seconds_left(self) -> float:
        return max(0.0, self._end - time.monotonic())

    @property
    def spent(self) -> float:
        """From 0 to 1."""
        return 1 - self.seconds_left / self._total

    def deduct(self, seconds: float) -> None:
        """Count time that an earlier attempt spent."""
        self._end -= seconds

    def announce(self, activity: str) -> None:
        self._on_progress(self.spent, activity)
        if self._should_stop():
            raise Stopped
