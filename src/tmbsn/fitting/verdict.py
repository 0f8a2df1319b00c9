"""Choosing what a fit saves, between the bundled student and the fitted one."""

from collections.abc import Callable
from dataclasses import replace

from tmbsn.fitting.referee import Referee
from tmbsn.models import Model
from tmbsn.training.targets import Predictor

_SHARES = (1, 0.9, 0.8, 0.6)


def best_safe_mix(
    referee: Referee, bundled: Model, fitted: Model, run: Callable[[Model], Predictor]
) -> tuple[float, Model] | None:
    """The share of `fitted`, and the mix of weights, that seems best of those that gain even in the worst case.

    Mixed weights act only roughly like mixed results, so each mix is heard for itself.
    """
    base, best, most = referee.hear(run(bundled)), None, 0.0
    for share in _SHARES:
        weights = {name: first + share * (fitted.weights[name] - first) for name, first in bundled.weights.items()}
        mixed = replace(fitted, weights=weights)
        opinion = referee.hear(run(mixed))
        if (gain := referee.gain(base, opinion)) > most and referee.gain(base, opinion, worst_case=True) > 0:
            best, most = (share, mixed), gain
    return best
