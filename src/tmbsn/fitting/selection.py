"""Choosing what a fit saves, between the bundled student and the fitted one."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from tmbsn.fitting.sure import SureEstimator
from tmbsn.models import Model
from tmbsn.training.predictors import Predictor

_FITTED_SHARES = (1, 0.9, 0.8, 0.6)


class Mix(NamedTuple):
    fitted_share: float
    model: Model


def best_safe_mix(sure: SureEstimator, bundled: Model, fitted: Model, run: Callable[[Model], Predictor]) -> Mix | None:
    """The mix of the two models' weights that seems best, of those that gain even in the worst case.

    Mixed weights act only roughly like mixed results, so each mix is probed for itself.
    """
    base = sure.probe(run(bundled))
    best = None
    best_gain = 0.0
    for share in _FITTED_SHARES:
        weights = {name: first + share * (fitted.weights[name] - first) for name, first in bundled.weights.items()}
        mixed = replace(fitted, weights=weights)
        response = sure.probe(run(mixed))
        gain = sure.gain(base, response)
        if gain > best_gain and sure.gain(base, response, worst_case=True) > 0:
            best = Mix(share, mixed)
            best_gain = gain
    return best
