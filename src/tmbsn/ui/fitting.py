"""Fitting a model to the page's photos."""

import math
from datetime import timedelta
from pathlib import Path

from tmbsn.errors import TmbsnError
from tmbsn.ui.models import Models
from tmbsn.ui.tasks import Task

MOST_MINUTES = 24 * 60
_VERDICTS_OF_NO_CHANGE = ("no clear gain", "negligible noise")


def check_minutes(minutes: float) -> None:
    if not 0 < minutes <= MOST_MINUTES:
        raise TmbsnError(f"A fit takes more than 0 minutes and at most {MOST_MINUTES}, not {minutes:g}.")


def fit(task: Task, photos: list[Path], minutes: float, output: Path, models: Models) -> tuple[str, bool]:
    """Add a model at `output` to `models`, the best so far if cancelled. Returns the outcome, and whether to use it."""
    from tmbsn import fitting  # here, since it needs an extra and takes seconds

    def report(spent: float, activity: str) -> None:
        left = timedelta(seconds=math.ceil(60 * minutes * max(0, 1 - spent)))
        task.advance(spent, f"Fitting: {activity}; at most {left} left")

    card = fitting.fit(photos, minutes, output=output, on_progress=report, should_stop=lambda: task.is_cancelled).card
    models.add_fitted(output, card.description, fitting.report_path(output))
    is_new = card.outcome.get("verdict") not in _VERDICTS_OF_NO_CHANGE
    sentences = [
        "The fit was stopped early." if task.is_cancelled else "The fit has ended.",
        card.description,
        card.outcome.get("advice"),
        f"{output.name} is now in use; save it to keep it." if is_new else None,
    ]
    return " ".join(filter(None, sentences)), is_new
