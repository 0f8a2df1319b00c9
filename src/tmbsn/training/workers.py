"""The processes that `torchrun` starts for one run. Without it there is one, and all of this does nothing."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed
from torch.nn.parallel import DistributedDataParallel

from tmbsn.errors import TmbsnError
from tmbsn.resources import worker

T = TypeVar("T")


@contextmanager
def joined(device: torch.device) -> Iterator[None]:
    """Connect to the other workers for the length of the block, unless the program already has."""
    if worker().total == 1 or distributed.is_initialized():
        yield
        return
    backend = _backend(device)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    distributed.init_process_group(backend)
    try:
        yield
    finally:
        distributed.destroy_process_group()


def _backend(device: torch.device) -> str:
    if device.type == "mps":
        raise TmbsnError("workers cannot share Apple's GPU: run without torchrun, or choose the device cpu")
    # NCCL is the faster, but refuses two workers on one GPU, and Windows has none.
    has_own_gpu = device.type == "cuda" and worker().local_total <= torch.cuda.device_count()
    return "nccl" if has_own_gpu and distributed.is_nccl_available() else "gloo"


def place() -> tuple[int, int]:
    """This worker's rank among those that are connected, and their number."""
    return (distributed.get_rank(), distributed.get_world_size()) if distributed.is_initialized() else (0, 1)


def is_leader() -> bool:
    """Whether this is the one worker that reads and writes the run's files."""
    return place()[0] == 0


def replicated(network: torch.nn.Module) -> torch.nn.Module:
    """The network, with its gradients averaged over the workers."""
    if not distributed.is_initialized():
        return network
    # The only buffers are constant masks. Newer PyTorch has renamed the option, and warns of its old name.
    is_renamed = "forward_sync_buffers" in inspect.signature(DistributedDataParallel).parameters
    options: dict[str, Any] = {"forward_sync_buffers" if is_renamed else "broadcast_buffers": False}
    return DistributedDataParallel(network, **options)


def averaged(values: Tensor) -> Tensor:
    """The mean of every worker's `values`, on which all can take the same decision."""
    if distributed.is_initialized():
        distributed.all_reduce(values)
    return values / place()[1]


def from_leader(compute: Callable[[], T]) -> T:
    """What the leader computes. Machines need not share a disk."""
    box: list[Any] = [compute() if is_leader() else None]
    if distributed.is_initialized():
        distributed.broadcast_object_list(box)
    return box[0]
