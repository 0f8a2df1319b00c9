"""What the page shows of a photo, as files that a browser decodes."""

import io
import threading
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import imagecodecs
import numpy as np
from PIL import Image

from tmbsn.errors import TmbsnError
from tmbsn.images.files import naming
from tmbsn.images.formats import png
from tmbsn.images.thumbnails import quick_thumbnail, reduced
from tmbsn.inference.preview import Preview
from tmbsn.inference.recent import RecentArrays
from tmbsn.ui.controls import Controls
from tmbsn.ui.noise_words import describe_noise

MAX_PIECE_PIXELS = 4 << 20
MOST_STOPS = 8
_OVERVIEW_SIDE = 480
_THUMBNAIL_SIDE = 192
_THUMBNAILS_KEPT = 2000  # of some 8 kB each
_THUMBNAIL_QUALITY = 85
_RESULT_BYTES = 100 << 20
_REMOVED_GAIN = 4
_DISPLAY_GAMMA = 2.2


class Version(NamedTuple):
    """A file as it is now, so that one that is edited is read again."""

    path: Path
    modified: int

    @classmethod
    def of(cls, path: Path) -> "Version":
        with naming(path, "read"):
            return cls(path, path.stat().st_mtime_ns)


class Plane(NamedTuple):
    file: Version
    page: int = 0
    channel: int = 0


@dataclass(frozen=True)
class Piece:
    """A rectangle of a plane, shown with one pixel for each `reduction` along a side."""

    plane: Plane
    top: int
    left: int
    height: int
    width: int
    reduction: int = 1

    def __post_init__(self) -> None:
        if self.height * self.width > MAX_PIECE_PIXELS or not 1 <= self.reduction <= MAX_PIECE_PIXELS:
            raise TmbsnError(f"a piece has at most {MAX_PIECE_PIXELS} pixels, and a reduction of at least 1")

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.top, self.left, self.height, self.width


class Pictures:
    """Holds one decoded photo to look at, and at most one more for a moment, for its thumbnail."""

    def __init__(self) -> None:
        self._open: tuple[Version, Preview] | None = None
        self._results = RecentArrays(_RESULT_BYTES)
        self._looking = threading.Lock()
        self._shrinking = threading.Lock()
        self.thumbnail = lru_cache(_THUMBNAILS_KEPT)(self._thumbnail)

    def describe(self, plane: Plane) -> dict[str, Any]:
        with self._preview(plane) as preview:
            return {
                "width": preview.width,
                "height": preview.height,
                "pages": preview.page_count,
                "position": preview.position,
                "channels": preview.channel_names,
                "hasColour": preview.is_rgb,
                "noise": describe_noise(preview.measured_noise()),
            }

    def overview(self, plane: Plane, stops: float) -> bytes:
        with self._preview(plane) as preview:
            return _png(_gain(stops) * preview.overview(_OVERVIEW_SIDE), preview.icc)

    def before(self, piece: Piece, stops: float) -> bytes:
        with self._preview(piece.plane) as preview:
            return _png(_gain(stops) * _before(preview, piece), preview.icc)

    def after(self, piece: Piece, stops: float, model: str | Path, controls: Controls) -> bytes:
        with self._preview(piece.plane) as preview:
            return _png(_gain(stops) * self._after(preview, piece, model, controls), preview.icc)

    def removed(self, piece: Piece, stops: float, model: str | Path, controls: Controls) -> bytes:
        with self._preview(piece.plane) as preview:
            difference = _before(preview, piece) - self._after(preview, piece, model, controls)
            return _png(0.5 + _REMOVED_GAIN * _gain(stops) * difference, b"")

    def _after(self, preview: Preview, piece: Piece, model: str | Path, controls: Controls) -> np.ndarray:
        def denoise() -> np.ndarray:
            amounts = controls.amounts
            with naming(piece.plane.file.path, "denoise"):
                _, after = preview.region(
                    *piece.box, model, luma=amounts.luma, chroma=amounts.chroma, noise=controls.noise
                )
            return reduced(preview.for_display(after), piece.reduction)

        return self._results.get((piece, model, controls), denoise)

    @contextmanager
    def _preview(self, plane: Plane) -> Iterator[Preview]:
        with self._looking:
            if self._open is None or self._open[0] != plane.file:
                self._open = None  # frees the last photo before the next is decoded
                self._open = plane.file, Preview(plane.file.path)
            preview = self._open[1]
            preview.select(plane.page, plane.channel)
            yield preview

    def _thumbnail(self, file: Version) -> bytes:
        with self._shrinking:
            picture = quick_thumbnail(file.path, _THUMBNAIL_SIDE)
            if picture is None:
                picture = Preview(file.path).overview(_THUMBNAIL_SIDE)
        jpeg = io.BytesIO()
        Image.fromarray(_levels(picture)).save(jpeg, "JPEG", quality=_THUMBNAIL_QUALITY)
        return jpeg.getvalue()


def _before(preview: Preview, piece: Piece) -> np.ndarray:
    return reduced(preview.for_display(preview.original(*piece.box)), piece.reduction)


def _gain(stops: float) -> float:
    """What an exposure does to values that are encoded for a display."""
    if not abs(stops) <= MOST_STOPS:
        raise TmbsnError(f"the exposure must be within {MOST_STOPS} stops, not {stops}")
    return 2 ** (stops / _DISPLAY_GAMMA)


def _levels(picture: np.ndarray) -> np.ndarray:
    """HxWx3 or HxW bytes."""
    levels = (picture.clip(0, 1) * 255 + 0.5).astype(np.uint8, order="C")
    return levels if levels.shape[2] == 3 else levels[..., 0]


def _png(picture: np.ndarray, icc: bytes) -> bytes:
    """Not compressed, since it goes no further than this computer."""
    plain = bytes(imagecodecs.png_encode(_levels(picture), level=0, filter=imagecodecs.PNG.FILTER.NONE))
    if not icc:
        return plain
    (header, *others), _ = png.parse(plain)
    return png.pack([header, (b"iCCP", b"profile\0\0" + zlib.compress(icc)), *others])
