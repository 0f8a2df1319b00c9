"""Where PyTorch runs, and at what precision."""

import torch

from tmbsn.errors import TmbsnError


def pick_device(name: str) -> torch.device:
    """The device called `cpu`, `cuda` or `mps`; for `auto`, the fastest of them that is here."""
    available = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available(), "cpu": True}
    present = [kind for kind, is_here in available.items() if is_here]
    if name != "auto" and name not in present:
        raise TmbsnError(f"device {name!r} is not available here: choose from auto, {', '.join(present)}")
    return torch.device(present[0] if name == "auto" else name)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies bfloat16 itself. Emulating it is slower than float32."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
