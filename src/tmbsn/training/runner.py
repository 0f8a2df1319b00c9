"""Running stages of training, and packing their result as a model. `train` has one stage, and `fit` several."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from tmbsn.errors import TmbsnError
from tmbsn.evaluation.pairs import read_pairs, score
from tmbsn.inference.torch_engine import TorchEngine
from tmbsn.models import Model, ModelSource, load_model
from tmbsn.models.card import Role
from tmbsn.models.lineage import parent_entries
from tmbsn.models.networks import Network, build_network, on_device, to_model, to_network
from tmbsn.nn import Teacher
from tmbsn.nn.devices import pick_device, use_threads
from tmbsn.training import workers
from tmbsn.training.checkpoint import Checkpoint, RunState
from tmbsn.training.log import TrainingLog
from tmbsn.training.loop import Status, run_loop
from tmbsn.training.objectives import Objective
from tmbsn.training.optimisers import build_optimiser
from tmbsn.training.options import RunOptions
from tmbsn.training.recipe import Recipe


@dataclass(frozen=True)
class Trainee:
    """A network in training, with what it takes to pack it: its `options`, and the `graph` of a model like it."""

    network: Network
    channels: int
    options: dict[str, Any]
    graph: bytes | None = None

    @property
    def role(self) -> Role:
        return "teacher" if isinstance(self.network, Teacher) else "student"

    def shifts(self, recipe: Recipe) -> list[int]:
        return recipe.target_shifts if self.role == "teacher" else []


@dataclass(frozen=True)
class Stage:
    """One network trained toward one objective, until the recipe's budget is spent."""

    trainee: Trainee
    objective: Objective
    recipe: Recipe
    checkpoint_path: Path
    log_path: Path
    resume_from: Checkpoint | None = None
    inputs: dict[str, int] | None = None  # checksums that must be the same as in `resume_from`
    may_change: Sequence[str] = ()  # settings that need not be, besides the budget


class StageRunner:
    """Trains stages on one device, and remembers what the model's card is to say. Callers describe their `data`."""

    def __init__(self, options: RunOptions) -> None:
        self.device = pick_device(options.device)
        self.seed = options.seed
        use_threads(options.threads)
        self.data: dict[str, dict[str, Any]] = {}
        self._options = options
        self._validation_pairs = read_pairs(*options.validation) if options.validation else None
        self._parents: list[Model] = []
        self._stages: list[dict[str, Any]] = []

    def load_parent(self, source: ModelSource) -> Model:
        """A model to start from or to be taught by. The card will name it and its history."""
        model = load_model(source)
        self._parents.append(model)
        return model

    def place(self, model: Model, channels: int) -> Network:
        """The model as a network on the device, for images of so many `channels`."""
        if model.card.channels != channels:
            raise TmbsnError(f"the {model.card.role} takes {model.card.channels} channels; the images have {channels}")
        return on_device(to_network(model), self.device)

    def trainee(self, start: Model | None, recipe: Recipe, channels: int) -> Trainee:
        """A copy of `start`, or else the recipe's architecture with random weights."""
        if start:
            return Trainee(self.place(start, channels), channels, start.card.options, start.graph)
        network = build_network(recipe.architecture, channels, recipe.options, self.seed)
        return Trainee(on_device(network, self.device), channels, recipe.options)

    def train(self, stage: Stage, report: Callable[[Status], None]) -> None:
        """Change the trainee's weights. The checkpoint is left for the caller to remove, once the result is safe."""
        state = self._open(stage)
        with ExitStack() as stack:
            stack.callback(self._record, stage, state)  # also when stopped, since a fit then saves what it has
            if workers.is_leader():  # the loop reports to no other worker
                log = stack.enter_context(closing(self._open_log(stage, state.step)))

            def log_and_report(status: Status) -> None:
                log.record(status)
                report(status)

            run_loop(state, stage.objective, stage.recipe, log_and_report, self._options.compile)

    def model(self, trainee: Trainee, recipe: Recipe, description: str = "") -> Model:
        """The trainee as it is now, with a card that lists its parents, their stages, and every stage run here."""
        inherited: list[dict[str, Any]] = []
        for parent in self._parents:
            inherited += [entry for entry in parent.card.training if entry not in inherited]
        return to_model(
            trainee.network,
            trainee.channels,
            trainee.options,
            trainee.graph,
            shifts=trainee.shifts(recipe),
            description=description,
            training=[*inherited, *self._stages],
            parents=parent_entries(self._parents),
        )

    def _open(self, stage: Stage) -> RunState:
        network = stage.trainee.network
        if stage.recipe.crop % network.alignment:
            raise TmbsnError(f"crop must be a multiple of {network.alignment} for a {type(network).__name__}")
        settings = stage.recipe.fixed_settings() | {"inputs": stage.inputs, "seed": self.seed}
        for name in stage.may_change:
            del settings[name]
        state = RunState(network, build_optimiser(network, stage.recipe), settings, stage.checkpoint_path)
        if stage.resume_from:
            state.restore(stage.resume_from)
        return state

    def _open_log(self, stage: Stage, resumed_at: int) -> TrainingLog:
        validate = None
        pairs = self._validation_pairs
        if pairs is not None:
            trainee = stage.trainee
            engine = TorchEngine(trainee.network, trainee.channels, trainee.shifts(stage.recipe))

            def validate() -> float:
                return score(pairs, [engine])[0].psnr

        options = self._options
        return TrainingLog(stage.log_path, resumed_at, options.tensorboard, validate, options.validate_steps)

    def _record(self, stage: Stage, state: RunState) -> None:
        _, worker_count = workers.place()
        compute = {
            "steps": state.step,
            "minutes": round(state.seconds / 60, 1),
            "device": self.device.type,
            "threads": torch.get_num_threads(),
            "workers": worker_count,
        }
        recipe = asdict(stage.recipe) | {"seed": self.seed}
        self._stages.append({"role": stage.trainee.role, "data": self.data, "recipe": recipe, "compute": compute})
