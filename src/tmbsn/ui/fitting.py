"""Fitting a model to the page's photos."""

import math
from datetime import timedelta
from pathlib import Path

import tmbsn
from tmbsn.errors import TmbsnError
from tmbsn.ui.models import Models
from tmbsn.ui.tasks import Cancelled, Task

MOST_MINUTES = 24 * 60


def check_minutes(minutes: float) -> None:
    if not 0 < minutes <= MOST_MINUTES:
        raise TmbsnError(f"A fit takes more than 0 minutes and at most {MOST_MINUTES}, not {minutes:g}.")


def fit(task: Task, photos: list[Path], minutes: float, output: Path, models: Models) -> tuple[str, bool]:
    """Add the model at `output` to `models`, if one comes of it. Returns the outcome, and whether it ran to its end."""
    from tmbsn import fitting  # here, since it needs an extra and takes seconds

    def report(spent: float, activity: str) -> None:
        left = timedelta(seconds=math.ceil(60 * minutes * (1 - spent)))
        task.advance(spent, f"Fitting: {activity}; {left} left")

    try:
        model = fitting.fit(photos, minutes, output=output, on_progress=report)
    except Cancelled:
        if not output.exists():
            return "The fit was cancelled before it had a model.", False
        outcome = tmbsn.load_model(output).card.description
        models.add_fitted(output, f"Cancelled; the best model so far. {outcome}", None)
        return f"The fit was cancelled. Its best model so far is {output.name}.", False
    models.add_fitted(output, model.card.description, fitting.report_path(output))
    return f"The fit has ended, and {output.name} is in use. {model.card.description}", True
