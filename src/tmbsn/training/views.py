"""Images as tensors, and their eight flips and turns."""

import numpy as np
import torch
from torch import Tensor

VIEWS = 8


def to_tensor(pixels: np.ndarray) -> Tensor:
    """A ...HWC array as a ...CHW tensor on the same memory."""
    return torch.from_numpy(pixels).movedim(-1, -3)


def to_array(images: Tensor) -> np.ndarray:
    """A ...CHW tensor as a contiguous float32 ...HWC array."""
    return images.movedim(-3, -1).float().contiguous().cpu().numpy()


def view(images: Tensor, index: int) -> Tensor:
    """One of the eight flips and turns of ...HW images. Odd ones are mirrored."""
    return (images.flip(-1) if index % 2 else images).rot90(index // 2, (-2, -1))


def undo_view(images: Tensor, index: int) -> Tensor:
    turned_back = images.rot90(-(index // 2), (-2, -1))
    return turned_back.flip(-1) if index % 2 else turned_back
