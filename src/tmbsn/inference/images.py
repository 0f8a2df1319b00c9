"""Denoise a decoded file, in place."""

from tmbsn.images import ImageFile
from tmbsn.images.formats.raw import Raw
from tmbsn.inference.arrays import Advance
from tmbsn.inference.pages import Denoiser
from tmbsn.inference.raws import clean_raw


def clean_image(image: ImageFile, denoiser: Denoiser, advance: Advance = lambda values: None) -> None:
    if isinstance(image, Raw):
        clean_raw(image, denoiser, advance)
    else:
        denoiser.clean(image.pages, advance)
