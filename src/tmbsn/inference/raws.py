"""Denoise a camera raw, in place."""

from tmbsn.images.formats.raw import Raw
from tmbsn.inference.arrays import Advance
from tmbsn.inference.pages import Denoiser


def clean_raw(raw: Raw, denoiser: Denoiser, advance: Advance) -> None:
    denoiser.clean(raw.pages, advance)
