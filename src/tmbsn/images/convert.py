"""Fit a picture and its metadata into a format other than its own, or say why it does not fit."""

import io
from dataclasses import replace

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.base import ImageFile, Metadata, Page, upright
from tmbsn.images.compare import UnfaithfulResult
from tmbsn.images.formats import exif, jpeg
from tmbsn.images.formats.tiff import Tiff


def convert(image: ImageFile, target: type[ImageFile]) -> tuple[Page, Metadata, list[str]]:
    """The page and metadata as the `target` format holds them, and a note for each thing that it has no room for.

    Pages, channels, transparency, the range of values and the colour space are never dropped: that is an error.
    """
    name = target.__name__.upper()
    pages = image.full_pages
    if len(pages) > 1:
        raise TmbsnError(f"it has {len(pages)} pages, which only its own format keeps")
    page = pages[0]
    metadata = image.metadata()
    notes = []

    if page.is_retyped and not holds_type(target, page.pixels.dtype):
        raise UnfaithfulResult(f"{name} cannot hold {page.pixels.dtype} values")
    channels = page.pixels.shape[2]
    if page.space == "grey" and channels == 1 and "grey" not in target.spaces and not metadata.icc:
        channels = 3
        page = replace(page, pixels=page.pixels.repeat(channels, axis=2), space="rgb")
    if page.space not in target.spaces or channels != {"grey": 1, "rgb": 3, "cmyk": 4}[page.space]:
        raise TmbsnError(f"{name} cannot hold its {channels} {page.space} channel(s)")
    if page.alpha is not None and "alpha" not in target.holds:
        if page.alpha.min() < 2**page.depth - 1:
            raise TmbsnError(f"{name} cannot hold its transparency")
        page = replace(page, alpha=None, premultiplied=False)
    if page.premultiplied and target is not Tiff:
        page = _straight(page)
    if metadata.cicp and not ("cicp" in target.holds and all(metadata.cicp)):
        raise TmbsnError(f"{name} cannot describe its colour space")

    if page.pixels.dtype.kind in "ub" and page.depth <= 16:
        bits = 1 if page.pixels.dtype == bool else page.depth
        depth = next((depth for depth in target.depths if depth >= bits), target.depths[-1])
        if depth < bits:
            notes.append(f"reduced from {bits} to {depth} bits")
        page = _rescaled(page, bits, depth)
    elif not (target is Tiff and page.pixels.dtype.kind == "f"):
        raise TmbsnError(f"{name} cannot hold its {page.pixels.dtype} values")

    if "exif" not in target.holds:  # and so no orientation
        page = _upright(page, metadata.orientation)
    lost = _fit_metadata(metadata, target)
    if lost:
        notes.append(f"{name} has no room for its {', '.join(lost)}")
    return page, metadata, notes


def holds_type(target: type[ImageFile], dtype: np.dtype) -> bool:
    """Whether a new file of the `target` format keeps every bit of unsigned or floating-point samples."""
    return target is Tiff if dtype.kind == "f" else 8 * dtype.itemsize in target.depths


def _fit_metadata(metadata: Metadata, target: type[ImageFile]) -> list[str]:
    lost = [*metadata.native]
    if "exif" in target.holds:
        needs_dpi = target is Tiff or "dpi" not in target.holds
        metadata.exif = exif.with_display(metadata.exif, metadata.orientation, metadata.dpi if needs_dpi else None)
    if target is jpeg.Jpeg and len(exif.PREFIX + metadata.exif) > jpeg.MAX_SEGMENT:
        metadata.exif = exif.extract(io.BytesIO(metadata.exif), maker_note=False)
        lost.append("maker notes")
    return lost + [
        kind.upper() for kind in ("exif", "xmp", "iptc") if getattr(metadata, kind) and kind not in target.holds
    ]


def _rescaled(page: Page, bits: int, depth: int) -> Page:
    if bits == depth:
        return page
    table = np.rint(np.linspace(0, 2**depth - 1, 2**bits)).astype(np.min_scalar_type(2**depth - 1))
    pixels = page.pixels.view(np.uint8) if page.pixels.dtype == bool else page.pixels
    return replace(page, pixels=table[pixels], alpha=None if page.alpha is None else table[page.alpha], bits=depth)


def _upright(page: Page, orientation: int) -> Page:
    alpha = None if page.alpha is None else upright(page.alpha, orientation)
    return replace(page, pixels=upright(page.pixels, orientation), alpha=alpha)


def _straight(page: Page) -> Page:
    """Colours no longer multiplied by alpha."""
    if page.alpha is None or page.pixels.dtype.kind != "u":
        return page
    white = 2**page.depth - 1
    pixels = np.empty_like(page.pixels)
    for row, (colour, alpha) in enumerate(zip(page.pixels, page.alpha, strict=True)):
        pixels[row] = np.rint(colour * (white / np.maximum(alpha, 1))[:, None]).clip(0, white)
    return replace(page, pixels=pixels, premultiplied=False)
