"""One training run's bookkeeping: its inputs, its files, and the card of the model that it ends with."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack, closing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import torch

from tmbsn.errors import TmbsnError
from tmbsn.evaluation import dnd
from tmbsn.evaluation.pairs import read_pairs, score
from tmbsn.images.find import StrPath, existing_paths, find_images, find_noisy_images
from tmbsn.inference.torch_engine import TorchEngine
from tmbsn.models import Model, ModelSource, load_model
from tmbsn.models.card import Role
from tmbsn.models.networks import Network, build_network, on_device, to_model, to_network
from tmbsn.nn import Teacher
from tmbsn.nn.devices import pick_device, recycled_memory, use_threads
from tmbsn.outputs import refuse_existing, refuse_inputs
from tmbsn.training import workers
from tmbsn.training.checkpoint import RunState
from tmbsn.training.log import TrainingLog
from tmbsn.training.loop import Status, open_run, run_loop
from tmbsn.training.objectives import Objective
from tmbsn.training.pictures import Pictures, read_pictures
from tmbsn.training.recipe import Recipe, load_recipe

Paths = StrPath | Iterable[StrPath]


@dataclass(frozen=True)
class RunOptions:
    """What may differ between runs of one recipe. docs/training.md describes each under its command-line name."""

    seed: int = 0
    device: str = "auto"
    threads: int | None = None
    compile: bool = False
    start_from: ModelSource | None = None
    description: str = ""
    overwrite: bool = False
    cache: Path | None = None
    validation: tuple[StrPath, StrPath] | None = None
    validate_steps: int = 1000
    tensorboard: Path | None = None
    report: Callable[[Status], None] = lambda status: None


def check_output(output: Path, may_replace: bool) -> None:
    if output.is_dir():
        raise TmbsnError(f"{output} is a folder: name the model file to write")
    refuse_existing(output, may_replace)


def protect(source: StrPath, output: Path) -> None:
    refuse_inputs([output], [Path(source)])


def card_entry(role: Role, data: dict[str, Any], recipe: Recipe, state: RunState) -> dict[str, Any]:
    """What a card says of one run."""
    device = next(state.network.parameters()).device.type
    compute = {"steps": state.step, "minutes": round(state.seconds / 60, 1), "device": device}
    return {
        "role": role,
        "data": data,
        "recipe": asdict(recipe) | {"seed": state.settings["seed"]},
        "compute": compute | {"threads": torch.get_num_threads(), "workers": workers.place()[1]},
    }


class Run:
    """Gathers a run's inputs, remembering them for its checkpoint and its card."""

    def __init__(self, role: Role, output: Path, recipe: Recipe | str | Path, options: RunOptions) -> None:
        self.role, self.output, self.options = role, output, options
        self.recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe, role)
        self.device = pick_device(options.device)
        self._data: dict[str, dict[str, Any]] = {}
        self._checksums: dict[str, int] = {}
        self._history: list[dict[str, Any]] = []
        check_output(output, options.overwrite or self._beside("checkpoint").exists())
        if isinstance(recipe, str | Path):
            protect(recipe, output)
        use_threads(options.threads)
        self._pairs = read_pairs(*options.validation) if options.validation else None
        self._start = self.learn_from("starting model", options.start_from) if options.start_from else None

    def read(self, kind: str, paths: Paths, rgb: bool = False) -> Pictures:
        """The `noisy` or the `clean` images."""
        paths = existing_paths(paths)
        if kind == "clean":  # noise is simulated over these on the CPU
            files, device = find_images(paths), torch.device("cpu")
        else:
            found = (file for path in paths for file in dnd.image_files(path) or find_noisy_images(path))
            files, device = list(dict.fromkeys(found)), self.device
        for file in files:
            protect(file, self.output)
        pictures = Pictures(read_pictures(files, self.recipe.crop, device, self.options.cache or self._beside("cache")))
        if rgb and pictures.channels != 3:
            raise TmbsnError(f"{files[0]}: simulated camera noise needs RGB images")
        # Cards get shared, so they name a folder and its parent but not the whole path.
        folders = {path.resolve() if path.is_dir() else path.resolve().parent for path in paths}
        self._data[kind] = {"from": sorted(f"{folder.parent.name}/{folder.name}" for folder in folders)}
        self._data[kind] |= pictures.summary()
        self._checksums[f"{kind} images"] = pictures.checksum
        return pictures

    def learn_from(self, part: str, source: ModelSource) -> Model:
        if not isinstance(source, Model):
            protect(source, self.output)
        model = load_model(source)
        self._history += [stage for stage in model.card.training if stage not in self._history]
        self._checksums[part] = model.checksum
        return model

    def place(self, model: Model, channels: int) -> Network:
        if model.card.channels != channels:
            raise TmbsnError(f"the {model.card.role} takes {model.card.channels} channels; the images have {channels}")
        return on_device(to_network(model), self.device)

    def train(self, objective: Objective, channels: int) -> Model:
        recipe, options = self.recipe, self.options
        network = self._network(channels)
        shifts = recipe.target_shifts if self.role == "teacher" else []
        with workers.joined(self.device), recycled_memory(), ExitStack() as stack:
            state = open_run(network, recipe, self._checksums, options.seed, self._beside("checkpoint"))
            if is_leader := workers.is_leader():
                log = stack.enter_context(closing(self._log(state, TorchEngine(network, channels, shifts))))

            def report(status: Status) -> None:
                log.record(status)
                options.report(status)

            run_loop(state, objective, recipe, report, options.compile)
            history = [*self._history, card_entry(self.role, self._data, recipe, state)]

        shape, graph = (self._start.card.options, self._start.graph) if self._start else (recipe.options, None)
        model = to_model(
            network, channels, shape, graph, shifts=shifts, description=options.description, training=history
        )
        if is_leader:
            model.save(self.output)
            state.path.unlink()
            with suppress(OSError):
                for file in self._beside("cache").glob("image-*.npy"):
                    file.unlink()
                self._beside("cache").rmdir()
        return model

    def _log(self, state: RunState, engine: TorchEngine) -> TrainingLog:
        pairs, options = self._pairs, self.options
        validate = None if pairs is None else lambda: score(pairs, [engine])[0].psnr
        return TrainingLog(self._beside("log.csv"), state.step, options.tensorboard, validate, options.validate_steps)

    def _network(self, channels: int) -> Network:
        if self._start:
            network = self.place(self._start, channels)
        else:
            network = build_network(self.recipe.architecture, channels, self.recipe.options, self.options.seed)
        if isinstance(network, Teacher) != (self.role == "teacher"):
            raise TmbsnError(f"a {type(network).__name__} cannot be trained as a {self.role}")
        if self.recipe.crop % network.alignment:
            raise TmbsnError(f"crop must be a multiple of {network.alignment} for a {type(network).__name__}")
        return on_device(network, self.device)

    def _beside(self, suffix: str) -> Path:
        return self.output.with_name(f"{self.output.name}.{suffix}")
