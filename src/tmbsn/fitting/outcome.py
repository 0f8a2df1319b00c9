"""What came of a fit, in the words of its card, its report and the command."""

from dataclasses import asdict, dataclass, replace
from typing import Literal

from tmbsn.fitting.gain import Gain
from tmbsn.models import Model

Verdict = Literal["gain", "no clear gain", "negligible noise", "untested"]
_VISIBLE_GAIN = 0.5  # dB


@dataclass(frozen=True)
class Outcome:
    """Of a fit on so many `images`. One that `was_cut_short` was stopped, or was still gaining when time ran out."""

    verdict: Verdict
    images: int
    gain: Gain | None = None
    was_cut_short: bool = False
    has_repeats: bool = False

    @property
    def summary(self) -> str:
        source = f"{self.images} noisy image{'' if self.images == 1 else 's'}"
        if self.gain:
            size = f"{self.gain.decibels:+.1f} dB (give or take {max(0.1, self.gain.uncertainty):.1f})"
            basis = "measured against repeats" if self.gain.is_measured else "estimated"
            return f"Fitted on {source}: about {size} over the bundled model, {basis}."
        if self.verdict == "untested":
            return f"Fitted from scratch on {source}, and not compared with the bundled model."
        reason = "Negligible noise in" if self.verdict == "negligible noise" else "No clear gain on"
        return f"{reason} {source}, so this is the bundled model, unchanged."

    @property
    def advice(self) -> str:
        if self.verdict == "negligible noise":
            return "These images need no denoising. Fit on your noisiest ones instead."
        if self.verdict == "untested":
            return "Compare it with the bundled model on a few images before you rely on it."
        if not self.gain:
            sentences = ["Keep using the bundled model."]
        elif self.gain.decibels < _VISIBLE_GAIN:
            sentences = ["Use it for images like these, but expect a difference that is hard to see."]
        else:
            sentences = ["Use it for images like these."]
        if self.was_cut_short:
            sentences.append("A longer fit may gain more." if self.gain else "A longer fit may find a gain.")
        if not self.has_repeats:
            sentences.append("A second shot of each scene, as a reference, would let a fit measure its gain.")
        return " ".join(sentences)

    def recorded_in(self, model: Model) -> Model:
        outcome = {"verdict": self.verdict, **(asdict(self.gain) if self.gain else {}), "advice": self.advice}
        return replace(model, card=replace(model.card, description=self.summary, outcome=outcome))
