"""Training a teacher or a student, from image files to a model file."""

import zlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from tmbsn.errors import TmbsnError
from tmbsn.images import find_images
from tmbsn.images.find import StrPath, existing_paths
from tmbsn.models import Model, ModelSource, load_model
from tmbsn.models.card import Role
from tmbsn.models.networks import Network, build_network, to_model, to_network
from tmbsn.nn import Teacher
from tmbsn.nn.devices import pick_device
from tmbsn.training.crops import Pictures
from tmbsn.training.loop import Status, checkpoint_path, run_loop
from tmbsn.training.objectives import Crops, Objective, student_objective, teacher_objective
from tmbsn.training.recipe import Recipe, load_recipe
from tmbsn.training.simulated import photo_crops, renoised_crops
from tmbsn.training.targets import DistilledCrops

Paths = StrPath | Iterable[StrPath]


@dataclass(frozen=True)
class RunOptions:
    """What may differ between runs of one recipe. `start_from` is a model whose weights the run begins with."""

    seed: int = 0
    device: str = "auto"
    threads: int | None = None
    start_from: ModelSource | None = None
    description: str = ""
    overwrite: bool = False
    report: Callable[[Status], None] = lambda status: None


_DEFAULTS = RunOptions()


def train_teacher(
    noisy: Paths, output: StrPath, recipe: Recipe | str | Path = "cpu", options: RunOptions = _DEFAULTS
) -> Model:
    """Train a blind-spot teacher on noisy images and save it as `output`. The same call resumes a stopped run."""
    run = _Run("teacher", Path(output), recipe, options)
    pictures = run.read("noisy", noisy)
    return run.train(teacher_objective(pictures, run.recipe, run.device), pictures.channels)


def train_student(
    noisy: Paths,
    teachers: ModelSource | Sequence[ModelSource],
    output: StrPath,
    recipe: Recipe | str | Path = "cpu",
    options: RunOptions = _DEFAULTS,
    clean: Paths = (),
) -> Model:
    """Distil one or more teachers on noisy images, and save the student as `output`. The same call resumes a run.

    With `clean` photos, the recipe's `simulated` share of each batch is simulated camera noise over those. With no
    noisy images and no teachers, all of it is.
    """
    run = _Run("student", Path(output), recipe, options)
    recipe, seed = run.recipe, options.seed
    teachers = [teachers] if isinstance(teachers, str | PathLike | Model) else teachers
    if bool(noisy) != bool(teachers) or not (noisy or clean):
        raise TmbsnError("a student learns from noisy images with a teacher, from clean photos, or from both")
    simulated = 0 if not clean else round(recipe.batch * recipe.simulated) if noisy else recipe.batch
    renoised = round((recipe.batch - simulated) * recipe.renoised)
    if (simulated or renoised) and recipe.loss != "psnr":
        raise TmbsnError("simulated noise needs the psnr loss")

    sources: list[tuple[Crops, int]] = []
    channels = 3
    if noisy:
        models = [run.learn_from(f"teacher {number}", teacher) for number, teacher in enumerate(teachers, 1)]
        pictures = run.read("noisy", noisy, rgb=bool(simulated or renoised))
        channels = pictures.channels
        distilled = DistilledCrops(pictures, [run.place(model, channels) for model in models], recipe, seed)
        sources += [(distilled, recipe.batch - simulated - renoised)]
        sources += [(renoised_crops(distilled, recipe.crop, renoised, seed), renoised)]
    if clean:
        sources += [(photo_crops(run.read("clean", clean, rgb=True), recipe.crop, simulated, seed), simulated)]
    return run.train(student_objective(sources, recipe, run.device), channels)


class _Run:
    """Gathers a run's inputs, remembering them for its checkpoint and its card."""

    def __init__(self, role: Role, output: Path, recipe: Recipe | str | Path, options: RunOptions) -> None:
        self.role, self.output, self.options = role, output, options
        self.recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe, role)
        self.device = pick_device(options.device)
        self.data: dict[str, dict[str, Any]] = {}
        self.checksums: dict[str, int] = {}
        self.history: list[dict[str, Any]] = []
        if output.is_dir():
            raise TmbsnError(f"{output} is a folder: name the model file to write")
        if output.exists() and not (options.overwrite or checkpoint_path(output).exists()):
            raise TmbsnError(f"{output} exists: choose another name, or pass --overwrite")
        if isinstance(recipe, str | Path):
            self._protect(recipe)
        if options.threads:
            torch.set_num_threads(options.threads)
        self.start = self.learn_from("starting model", options.start_from) if options.start_from else None

    def read(self, kind: str, paths: Paths, rgb: bool = False) -> Pictures:
        paths = existing_paths(paths)
        files = find_images(paths)
        for file in files:
            self._protect(file)
        pictures = Pictures(files, self.recipe.crop)
        if rgb and pictures.channels != 3:
            raise TmbsnError(f"{files[0]}: simulated camera noise needs RGB images")
        # Cards get shared, so they name a folder and its parent but not the whole path.
        folders = {path.resolve() if path.is_dir() else path.resolve().parent for path in paths}
        self.data[kind] = {"from": sorted(f"{folder.parent.name}/{folder.name}" for folder in folders)}
        self.data[kind] |= pictures.summary()
        self.checksums[f"{kind} images"] = pictures.checksum
        return pictures

    def learn_from(self, part: str, source: ModelSource) -> Model:
        if not isinstance(source, Model):
            self._protect(source)
        model = load_model(source)
        self.history += [stage for stage in model.card.training if stage not in self.history]
        self.checksums[part] = zlib.crc32(b"".join(model.weights[name].tobytes() for name in sorted(model.weights)))
        return model

    def place(self, model: Model, channels: int) -> Network:
        if model.card.channels != channels:
            raise TmbsnError(f"the {model.card.role} takes {model.card.channels} channels; the images have {channels}")
        return self._on_device(to_network(model))

    def train(self, objective: Objective, channels: int) -> Model:
        recipe, options = self.recipe, self.options
        network, network_options = self._network(channels)
        # The budget may change on resuming; anything else would make it another run.
        fixed = {name: value for name, value in asdict(recipe).items() if name not in ("steps", "minutes")}
        settings = fixed | {"inputs": self.checksums, "seed": options.seed}
        state = run_loop(network, objective, recipe, settings, self.output, options.report)

        compute = {"steps": state.step, "minutes": round(state.seconds / 60, 1), "device": self.device.type}
        stage = {
            "role": self.role,
            "data": self.data,
            "recipe": asdict(recipe) | {"seed": options.seed},
            "compute": compute | {"threads": torch.get_num_threads()},
        }
        model = to_model(
            network,
            channels,
            network_options,
            shifts=recipe.target_shifts if self.role == "teacher" else [],
            description=options.description,
            training=[*self.history, stage],
        )
        model.save(self.output)
        checkpoint_path(self.output).unlink(missing_ok=True)
        return model

    def _network(self, channels: int) -> tuple[Network, dict[str, Any]]:
        if self.start:
            network, network_options = self.place(self.start, channels), self.start.card.options
        else:
            network_options = self.recipe.options
            with torch.random.fork_rng([]):
                torch.manual_seed(self.options.seed)
                network = self._on_device(build_network(self.recipe.architecture, channels, network_options))
        if isinstance(network, Teacher) != (self.role == "teacher"):
            raise TmbsnError(f"a {type(network).__name__} cannot be trained as a {self.role}")
        if self.recipe.crop % network.alignment:
            raise TmbsnError(f"crop must be a multiple of {network.alignment} for a {type(network).__name__}")
        return network, network_options

    def _on_device(self, network: Network) -> Network:
        return network.to(self.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def _protect(self, source: StrPath) -> None:
        if self.output.exists() and Path(source).exists() and self.output.samefile(source):
            raise TmbsnError(f"{self.output} is an input of this run, and inputs are never overwritten")
