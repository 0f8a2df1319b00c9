"""Give back the light that a network takes for noise, so that a measured channel keeps its flux."""

import numpy as np

from tmbsn.images.filters import tent_mean

_FLUX_RADIUS = 14  # light stays within this many pixels of where it was
REACH = _FLUX_RADIUS


def restored_flux(result: np.ndarray, original: np.ndarray, is_corrected: np.ndarray | None) -> np.ndarray:
    """CxHxW `result` with the local mean of the `original`, in stored units. Values that were not corrected stay."""
    with np.errstate(invalid="ignore", over="ignore"):
        removed = original - result
    if is_corrected is None:
        return result + tent_mean(removed, _FLUX_RADIUS)
    returned = tent_mean(np.where(is_corrected, removed, 0), _FLUX_RADIUS)
    return result + returned * is_corrected
