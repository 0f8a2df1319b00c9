"""Teaching a copy of a student to give the same pictures in 8-bit arithmetic."""

import copy
from dataclasses import replace

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.models import Model
from tmbsn.models.graph import export_int8_graph
from tmbsn.nn.quantised import calibrating, quantised
from tmbsn.training.objectives import Objective
from tmbsn.training.runner import Trainee

_CALIBRATION_STEP = 1000  # late enough for the pools of crops to be full


def int8_copy(student: Trainee, objective: Objective, batch: int) -> Trainee:
    """With its ranges set from one batch of the `objective`."""
    network = copy.deepcopy(student.network)
    if not hasattr(network, "body"):
        raise TmbsnError(f"a {type(network).__name__} has no int8 form")
    device = next(network.parameters()).device
    network.body = quantised(network.get_submodule("body")).to(device)
    with calibrating(network):
        objective(network, _CALIBRATION_STEP, dict(enumerate(np.random.default_rng(0).spawn(batch))))
    return replace(student, network=network)


def with_int8(model: Model, trained: Trainee) -> Model:
    """`model`, which can then also run as its `trained` copy."""
    card = replace(model.card, precisions=[*model.card.precisions, "int8"])
    return replace(model, card=card, int8_graph=export_int8_graph(trained.network.cpu(), trained.channels))
