"""What every format provides: pages of pixels to change in place, and a way to write them back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO, ClassVar, Literal

import numpy as np

from tmbsn.errors import TmbsnError
from tmbsn.images.compare import identical, require, require_alike

MAX_PIXELS = 2_000_000_000  # in one page
MAX_BYTES = 32 << 30  # in all of a file's pages, decoded
MAX_METADATA_BYTES = 64 << 20  # of a file's compressed text and profiles, unpacked
TOO_MUCH_METADATA = f"its metadata is damaged or unpacks to more than the limit of {MAX_METADATA_BYTES >> 20} MiB"
TRUNCATED = "the file is truncated or damaged"
ANIMATED = "it is an animation, and only still images are denoised"

Space = Literal["grey", "rgb", "cmyk", "other"]


@dataclass
class Page:
    """HxWxC `pixels` and HxW `alpha`: views of the samples that their file will write, as stored, not turned upright.

    An "rgb" page may have more channels after its three. `bits` is the depth of integers that do not fill their dtype.
    A `reduced` page is a thumbnail or pyramid level of another. Samples equal to `no_data` mark missing values.

    Pages with one `series` number make one stack, and `position` is this page's index along that stack's axes, such as
    `{"T": 3, "C": 1}`. The axes are T, Z and C where the file names them, and I for any other sequence.
    Axes of length 1 are left out. A page with no series stands alone. A reduced page has the series and position of
    the page that it shrinks, unless its samples are of another kind; a lone picture with a pyramid has position `{}`.
    `no_data` may be NaN. A page that `is_retyped` has been given samples of another type than its file's.
    """

    pixels: np.ndarray
    space: Space
    alpha: np.ndarray | None = None
    bits: int | None = None
    premultiplied: bool = False
    reduced: bool = False
    no_data: float | None = None
    series: int | None = None
    position: dict[str, int] = field(default_factory=dict)
    is_retyped: bool = False

    @classmethod
    def of(cls, samples: np.ndarray, bits: int | None = None, premultiplied: bool = False) -> "Page":
        """From grey, grey with alpha, RGB or RGBA samples."""
        samples = np.atleast_3d(samples)
        colours = 3 if samples.shape[2] >= 3 else 1
        alpha = samples[..., colours] if samples.shape[2] > colours else None
        space: Space = "rgb" if colours == 3 else "grey"
        return cls(samples[..., :colours], space, alpha, bits, premultiplied and alpha is not None)

    @property
    def is_rgb(self) -> bool:
        return self.space == "rgb" and self.pixels.shape[2] >= 3

    @property
    def depth(self) -> int:
        return self.bits or 8 * self.pixels.itemsize

    def interleaved(self) -> np.ndarray:
        """Contiguous HxWxS samples, with alpha last."""
        samples = self.pixels if self.alpha is None else np.dstack([self.pixels, self.alpha])
        return samples.ravel().reshape(samples.shape)  # codecs check the stride even of an axis of length 1


@dataclass
class Metadata:
    """What can move from one format to another. `exif` starts with its TIFF header.

    `cicp` is the (primaries, transfer) code pair of a colour space that is neither sRGB nor described by `icc`.
    `native` names whatever else the file holds, which only its own format keeps.
    """

    icc: bytes = b""
    exif: bytes = b""
    xmp: bytes = b""
    iptc: bytes = b""
    dpi: tuple[float, float] | None = None
    cicp: tuple[int, int] | None = None
    orientation: int = 1
    native: Sequence[str] = ()


class ImageFile(ABC):
    """A decoded file. `save` writes the same file again, with nothing replaced but the pixels."""

    # What a new file of this format can hold.
    depths: ClassVar[tuple[int, ...]] = (8,)
    spaces: ClassVar[tuple[Space, ...]] = ("grey", "rgb")
    holds: ClassVar[tuple[str, ...]] = ()
    is_lossless: ClassVar[bool] = False  # in every file of the format

    pages: list[Page]

    def __init__(self, path: Path) -> None:
        self.path = path

    @property
    def full_pages(self) -> list[Page]:
        """Without thumbnails and pyramid levels."""
        return [page for page in self.pages if not page.reduced] or self.pages

    @property
    def can_save(self) -> bool:
        """Whether `save` can write the pages as they now are."""
        return not any(page.is_retyped for page in self.pages)

    @abstractmethod
    def metadata(self) -> Metadata: ...

    @abstractmethod
    def save(self, file: BinaryIO) -> None: ...

    @classmethod
    @abstractmethod
    def create(cls, file: BinaryIO, page: Page, metadata: Metadata) -> None:
        """Write a new file from a page and metadata that the format can hold."""

    def verify_saved(self, path: Path) -> None:
        """Raise UnfaithfulResult unless the file that `save` wrote shows this image."""
        self.verify(path, self.pages)

    @classmethod
    def verify(cls, path: Path, pages: Sequence[Page]) -> None:
        """Raise UnfaithfulResult unless a file of this format shows these pages."""
        found_pages = cls(path).pages
        require(len(found_pages) == len(pages), "number of pages")
        for meant, found in zip(pages, found_pages, strict=True):
            pixels = meant.pixels
            if meant.space == "grey" and found.is_rgb:  # some formats have alpha only beside colour
                pixels = np.broadcast_to(pixels, (*pixels.shape[:2], 3))
            require(found.pixels.shape == pixels.shape, "size and channels")
            require(found.depth == meant.depth and found.pixels.dtype.kind == pixels.dtype.kind, "depth")
            require(identical(_opacity(meant), _opacity(found)), "transparency")
            if not identical(pixels, found.pixels):
                require(not cls.is_lossless and pixels.dtype.kind == "u", "pixels")
                require_alike(pixels, found.pixels, 2**meant.depth - 1)


def _opacity(page: Page) -> np.ndarray:
    """Encoders may leave out an alpha channel that is opaque throughout."""
    if page.alpha is not None:
        return page.alpha
    opaque = 1 if page.pixels.dtype.kind == "f" else 2**page.depth - 1
    return np.broadcast_to(page.pixels.dtype.type(opaque), page.pixels.shape[:2])


def upright(samples: np.ndarray, orientation: int) -> np.ndarray:
    """A view of HxW... samples as a viewer shows them under an EXIF orientation."""
    samples = samples.swapaxes(0, 1) if orientation > 4 else samples
    return np.flip(samples, [(), (1,), (0, 1), (0,)][(orientation - 1) % 4])


def check_size(height: int, width: int, total_bytes: int = 0) -> None:
    """Refuse what a header claims before any memory is set aside for it."""
    if height <= 0 or width <= 0:
        raise TmbsnError(f"its header gives a size of {width}x{height}")
    if height * width > MAX_PIXELS:
        raise TmbsnError(f"{width}x{height} is over the limit of {MAX_PIXELS // 10**6:,} megapixels")
    check_total(total_bytes)


def check_total(total_bytes: int) -> None:
    if total_bytes > MAX_BYTES:
        raise TmbsnError(f"{total_bytes / 2**30:,.0f} GiB of pixels is over the limit of {MAX_BYTES >> 30} GiB")


def check_length(height: int, width: int, length: int, pixels_per_byte: float) -> None:
    """Refuse a header that claims more pixels than `length` bytes could hold, which some decoders would fill in."""
    if height * width > length * pixels_per_byte:
        raise TmbsnError(f"the file is too short for the {width}x{height} in its header")


def take(data: bytes, start: int, length: int) -> bytes:
    """A slice that must be whole."""
    if length < 0 or start + length > len(data):
        raise TmbsnError(TRUNCATED)
    return data[start : start + length]


def no_coarser(encode: Callable[[int], Sequence[bytes]], qualities: Sequence[int], size: int) -> Sequence[bytes]:
    """The first encoding that spends at least `size` bytes, or else the finest.

    For codecs whose quantiser cannot be read back: a smoother picture in more bytes is not coarser than its source.
    """
    for quality in qualities:
        parts = encode(quality)
        if sum(map(len, parts)) >= size:
            break
    return parts


def cicp_unless_srgb(primaries: int, transfer: int) -> tuple[int, int] | None:
    """Viewers show BT.709, BT.601 and unspecified codes as sRGB."""
    return None if primaries in (1, 2) and transfer in (1, 2, 6, 13) else (primaries, transfer)
