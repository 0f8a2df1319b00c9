"""Measured noise, as a photographer would describe it."""

from bisect import bisect

import numpy as np

from tmbsn.noise.profile import NoiseCurves

_WHITE = 255
_AMOUNTS = ("Hardly any", "Light", "Moderate", "Heavy", "Very heavy")
_LEAST_LEVELS = (1, 3, 7, 16)  # of each amount but the first, as a deviation out of 255
_FINE_BANDS = 2  # of 1 and 2 pixels
_KINDS = {
    (False, False): "fine grain",
    (False, True): "coarse grain",
    (True, False): "colour speckle",
    (True, True): "colour blotches",
}
_TONES = {"shadows": (0, 0.2), "midtones": (0.2, 0.6), "highlights": (0.6, np.inf)}
_LEAST_SHARE = 0.03  # of the picture, for a tone to count
_CLEARLY_STRONGER = 1.3


def describe_noise(curves: NoiseCurves) -> str:
    """`curves` are in units in which white is 1."""
    levels = _WHITE * curves.deviation
    amount = bisect(_LEAST_LEVELS, levels)
    words = f"{_AMOUNTS[amount]} noise ({levels:.1f} of {_WHITE} levels)"
    if amount == 0:
        return f"{words}."
    variances = np.square(curves.typical_levels)
    luma, chroma = variances.sum(axis=1)
    is_coarse = variances[:, _FINE_BANDS:].sum() > variances[:, :_FINE_BANDS].sum()
    words += f": mostly {_KINDS[chroma > luma, is_coarse]}"
    tone = _noisiest_tone(curves)
    return f"{words}, strongest in the {tone}." if tone else f"{words}."


def _noisiest_tone(curves: NoiseCurves) -> str | None:
    deviations = {}
    for tone, (darkest, brightest) in _TONES.items():
        cells = curves.cells * ((darkest <= curves.brightness) & (curves.brightness < brightest))
        if cells.sum() > _LEAST_SHARE * curves.cells.sum():
            deviations[tone] = np.average(curves.deviations, weights=cells)
    if not deviations or max(deviations.values()) <= _CLEARLY_STRONGER * min(deviations.values()):
        return None
    return max(deviations, key=deviations.__getitem__)
