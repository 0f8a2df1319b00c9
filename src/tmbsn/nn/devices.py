"""Where PyTorch runs, at what precision, and with how much of the machine."""

import ctypes
import platform
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from tmbsn.errors import TmbsnError
from tmbsn.resources import usable_cpus, worker

# The numbers of glibc's `mallopt` parameters.
_M_TRIM_THRESHOLD = -1
_M_MMAP_MAX = -4


def pick_device(name: str) -> torch.device:
    """The device called `cpu`, `cuda` or `mps`; for `auto`, the fastest of them that is here and works."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    present = [kind for kind, is_here in available.items() if is_here]
    if name == "auto":
        return next(device for device in map(_device, present) if _fault(device) is None)
    if name not in present:
        raise TmbsnError(f"device {name!r} is not available here: choose from auto, {', '.join(present)}")
    device = _device(name)
    fault = _fault(device)
    if fault is not None:
        raise TmbsnError(f"this PyTorch cannot run on device {name!r} ({fault}): install one that can, or choose cpu")
    return device


def _device(kind: str) -> torch.device:
    if kind == "cuda":
        return torch.device(kind, worker().local_rank % torch.cuda.device_count())
    return torch.device(kind)


def _fault(device: torch.device) -> str | None:
    """Why a device cannot run a network. A card counts as available even if PyTorch has no kernels for it."""
    if device.type == "cpu":
        return None
    try:
        with warnings.catch_warnings(action="ignore"):  # many lines about the same thing
            pixel = torch.ones(1, 1, 1, 1, device=device)
            torch.nn.functional.conv2d(pixel, pixel).item()
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


def use_threads(threads: int | None) -> None:
    torch.set_num_threads(threads or usable_cpus())


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def fast_precision(device: torch.device, allowed: bool = True) -> torch.autocast:
    """Mixed precision for training, where it is faster."""
    return torch.autocast(device.type, torch.bfloat16, enabled=allowed and has_fast_bfloat16(device))


@contextmanager
def recycled_memory() -> Iterator[None]:
    """Make glibc keep freed blocks. Otherwise every large tensor of every step is paged in afresh."""
    if platform.libc_ver()[0] != "glibc":
        yield
        return
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_MMAP_MAX, 0)
    libc.mallopt(_M_TRIM_THRESHOLD, -1)
    try:
        yield
    finally:
        libc.mallopt(_M_MMAP_MAX, 65536)
        libc.mallopt(_M_TRIM_THRESHOLD, 64 << 20)
        libc.malloc_trim(0)
