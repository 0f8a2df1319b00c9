"""Whether a last channel is an opacity."""

from typing import Any

import numpy as np

_SAMPLED_ROWS = 64
_MOST_ROUGHNESS = 1  # level, or thousandth of a float; rounding makes a smooth ramp so rough


def alpha_rows(height: int) -> slice:
    """Those of the first frame by which the last channel is judged."""
    return slice(0, height, max(1, height // _SAMPLED_ROWS))


def first_alpha_rows(store: Any) -> np.ndarray:
    """The `alpha_rows` of a ...xHxWxC store. If all are 0, the channel is taken to be unused."""
    if 0 in store.shape:
        return np.zeros((0, 0))
    first = (0,) * (len(store.shape) - 3)
    return store[*first, alpha_rows(store.shape[-3]), slice(None), slice(-1, None)][..., 0]


def looks_like_alpha(rows: np.ndarray, channels: int) -> bool:
    """Whether `rows` of the last of two or four `channels` are like an opacity: they have no noise."""
    if not rows.size:
        return False
    values = rows.astype(float)
    if values.min() == values.max():
        return bool(values.max() > 0 or channels == 4)
    if not (values.min() >= 0 and np.isfinite(values.max())):
        return False
    level = 1e-3 * values.max() if rows.dtype.kind == "f" else 1
    roughness = np.abs(np.diff(values, 2))[values[:, 1:-1] > 0]  # not the zeros, of which photon counts have many
    return bool(not roughness.size or np.median(roughness) <= _MOST_ROUGHNESS * level)
