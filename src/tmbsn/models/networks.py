"""Between models and PyTorch networks."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from tmbsn import nn  # first, because it says how to install PyTorch

# isort: split
import torch

from tmbsn.errors import TmbsnError
from tmbsn.models.card import Card
from tmbsn.models.graph import export_graph
from tmbsn.models.loading import ModelSource, load_model
from tmbsn.models.memory import bytes_per_pixel
from tmbsn.models.model import Model
from tmbsn.nn.checks import check_input

Network = nn.Teacher | nn.Student
ARCHITECTURES: dict[str, type[Network]] = {
    network.__name__: network
    for network in (
        nn.PaperTeacher,
        nn.CompactTeacher,
        nn.PaperStudent,
        nn.CompactStudent,
        nn.ProfiledStudent,
        nn.MosaicStudent,
    )
}


def takes_profile(architecture: str) -> bool:
    return architecture in ARCHITECTURES and "profile" in ARCHITECTURES[architecture].inputs


def takes_mosaic(architecture: str) -> bool:
    network = ARCHITECTURES.get(architecture)
    return network is not None and issubclass(network, nn.Student) and network.mosaic


def build_network(architecture: str, channels: int, options: dict[str, Any], seed: int = 0) -> Network:
    """A network with random weights."""
    if architecture not in ARCHITECTURES:
        raise TmbsnError(f"unknown architecture {architecture!r}: choose from {', '.join(ARCHITECTURES)}")
    try:
        with torch.random.fork_rng([]):
            torch.random.default_generator.manual_seed(seed)
            network = ARCHITECTURES[architecture](channels=channels, **options)  # type: ignore[call-arg]
    except (TypeError, ValueError, IndexError, RuntimeError) as error:
        raise TmbsnError(f"{architecture} cannot be built with {options}: {error}") from error
    if isinstance(network, nn.Student):  # a teacher checks for itself
        network.register_forward_pre_hook(partial(_check_pixels, channels))
    return network


def _check_pixels(channels: int, student: nn.Student, inputs: tuple[torch.Tensor, ...]) -> None:
    if inputs:
        check_input(inputs[0], channels, student.alignment)


def load_network(model: ModelSource = "default") -> Network:
    """A bundled model, a model file or a `Model` as a PyTorch module of its own, on the CPU, in evaluation mode."""
    return to_network(load_model(model)).eval()


def to_network(model: Model) -> Network:
    """The model as a PyTorch module, ready to run or to train further."""
    network = build_network(model.card.architecture, model.card.channels, model.card.options)
    try:
        network.load_state_dict({name: torch.tensor(array) for name, array in model.weights.items()})
    except RuntimeError as error:
        raise TmbsnError(f"the model's weights do not fit a {model.card.architecture}") from error
    return network


@contextmanager
def evaluating(network: Network) -> Iterator[None]:
    """Run a network as users do, even in the middle of its training."""
    was_training = network.training
    network.eval()
    try:
        yield
    finally:
        network.train(was_training)


def on_device(network: Network, device: torch.device) -> Network:
    """The network on `device`, in the memory layout in which convolutions are fastest."""
    return network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]


def to_model(
    network: Network, channels: int, options: dict[str, Any], graph: bytes | None = None, **history: Any
) -> Model:
    """Pack a network that was built with `channels` and `options`. `history` fills the rest of its card.

    Exporting a student's `graph` takes seconds, so pass that of a model of the same shape if there is one.
    """
    weights = {name: tensor.cpu().numpy().copy(order="C") for name, tensor in network.state_dict().items()}
    card = Card(
        role="teacher" if isinstance(network, nn.Teacher) else "student",
        architecture=type(network).__name__,
        options=options,
        channels=channels,
        alignment=network.alignment,
        radius=network.radius,
        parameters=sum(array.size for array in weights.values()),
        bytes_per_pixel=bytes_per_pixel(type(network).__name__, options),
        inputs=list(network.inputs),
        mosaic=takes_mosaic(type(network).__name__),
        **history,
    )
    if card.role == "teacher":
        return Model(card, weights)
    # A fresh copy is on the CPU and in the plain memory layout, whatever training used.
    return Model(card, weights, graph or export_graph(to_network(Model(card, weights)), channels))
