"""One directory of a TIFF file: its samples as pages, and the tags that change when they are stored again."""

import math
from collections.abc import Container, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import tifffile
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TIFF

from tmbsn.images.base import Page, Space
from tmbsn.images.formats import tiff_stacks
from tmbsn.images.formats.ifd import SHORT, Directories, without
from tmbsn.images.formats.tiff_segments import DEFLATE, Layout, Slot, place, slots_of

LOSSLESS = {COMPRESSION[name] for name in ("NONE", "LZW", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "LZMA", "ZSTD")}
DECODED_TO_RGB = {COMPRESSION.OJPEG, COMPRESSION.JPEG}
SPACES: dict[int, Space] = {
    PHOTOMETRIC.MINISWHITE: "grey",
    PHOTOMETRIC.MINISBLACK: "grey",
    PHOTOMETRIC.RGB: "rgb",
    PHOTOMETRIC.SEPARATED: "cmyk",
}
TAG = TIFF.TAGS
# Tags that stop being true when a page is written as plain samples.
JPEG_TAGS = {TAG["JPEGTables"], *range(TAG["JPEGProc"], TAG["JPEGACTables"] + 1)}
YCBCR_TAGS = set(range(TAG["YCbCrCoefficients"], TAG["ReferenceBlackWhite"] + 1))


class Directory:
    """One directory's decoded samples, and what must change in it to store them again."""

    def __init__(self, page: tifffile.TiffPage, samples: np.ndarray, has_lookup_table: bool) -> None:
        self.offset = page.offset
        self.reduced = tiff_stacks.is_reduced(page)
        self.slots = slots_of(page)
        self.extras = page.extrasamples
        self.implies_planes = samples.size > page.size
        if self.implies_planes:
            self.slots = [(page.dataoffsets[0], samples.nbytes)]
        self.changed: dict[str, list[int]] = {}
        self.removed: set[int] = set()
        self.layout = Layout(page.bitspersample, page.tilelength or page.rowsperstrip, page.tilewidth)
        self.photometric = page.photometric
        self.no_data = no_data_of(page)

        if page.compression in LOSSLESS:
            self.layout.compression = page.compression
            self.layout.predictor = page.predictor
        else:  # lossless, since no lossy encoder could promise to be as fine
            self.changed["Compression"] = [DEFLATE]
            self.removed |= JPEG_TAGS | {TAG["Predictor"], TAG["LercParameters"]}
            self.layout.bits = 8 * samples.itemsize
            self.changed["BitsPerSample"] = [self.layout.bits] * page.samplesperpixel
        if page.fillorder != 1:
            self.removed.add(TAG["FillOrder"])
        if page.tiledepth > 1:
            self.changed["TileDepth"] = [1]

        if page.photometric == PHOTOMETRIC.YCBCR and page.compression in DECODED_TO_RGB and len(samples) == 1:
            self.photometric = PHOTOMETRIC.RGB
            self.removed |= YCBCR_TAGS
        elif page.photometric == PHOTOMETRIC.PALETTE and has_lookup_table:  # intensities, shown in false colour
            self.photometric = PHOTOMETRIC.MINISBLACK
        elif page.photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
            samples = self._expand_palette(page.colormap, samples)
        if self.photometric == PHOTOMETRIC.RGB != page.photometric:
            self.changed["PhotometricInterpretation"] = [PHOTOMETRIC.RGB]
        self.samples = samples
        self._flip()
        if self.no_data is not None and self.photometric == PHOTOMETRIC.MINISWHITE and samples.dtype.kind == "u":
            self.no_data = 2**self.layout.bits - 1 - self.no_data

    def _expand_palette(self, colormap: np.ndarray, indices: np.ndarray) -> np.ndarray:
        colours = colormap.T
        if indices.itemsize == 1:  # some writers store 8-bit colours unscaled
            colours = (colours >> 8 if colours.max() > 255 else colours).astype(np.uint8)
        if self.no_data is not None and 0 <= self.no_data < len(colours):
            # The tag will apply to colours, so that index alone must give its value.
            mark = int(self.no_data)
            colours = np.where(colours == mark, colours ^ 1, colours)
            colours[mark] = mark
        if len(indices) > 1:
            self.changed["PlanarConfiguration"] = [1]
        indices = np.concatenate(indices.view(np.uint8) if indices.dtype == bool else indices, axis=-1)
        samples = np.concatenate([colours[indices[..., 0]], indices[..., 1:].astype(colours.dtype)], axis=-1)[None]
        self.photometric = PHOTOMETRIC.RGB
        self.layout.bits = 8 * samples.itemsize
        self.changed |= {"SamplesPerPixel": [samples.shape[4]], "BitsPerSample": [self.layout.bits] * samples.shape[4]}
        self.removed |= {TAG["ColorMap"], TAG["SampleFormat"]}
        return samples

    def _flip(self) -> None:
        """Between stored values and ones that rise steadily with light. It is its own inverse."""
        if self.samples.dtype.kind not in "ub":
            return
        for plane in self._planes():
            if self.photometric == PHOTOMETRIC.MINISWHITE:
                plane[..., 0] ^= True if plane.dtype == bool else 2**self.layout.bits - 1
            elif self.photometric == PHOTOMETRIC.CIELAB:  # a and b are signed
                plane[..., 1:3] ^= 1 << self.layout.bits - 1

    def _planes(self) -> np.ndarray:
        """A view of shape (depth, height, width, channels)."""
        return self.samples[0] if len(self.samples) == 1 else np.moveaxis(self.samples[..., 0], 0, -1)

    def pages(self) -> Iterator[list[Page]]:
        """For each plane, its page, and one more for each channel that follows its alpha."""
        bits = self.layout.bits if self.samples.dtype.kind in "iu" else None
        for plane in self._planes():
            channels = plane.shape[2]
            kinds = dict(enumerate(self.extras, channels - len(self.extras)))
            alphas = [index for index, kind in kinds.items() if index and kind != EXTRASAMPLE.UNSPECIFIED]
            colours = min(alphas, default=channels)
            space = SPACES.get(self.photometric, "other")
            page = Page(plane[..., :colours], space, bits=bits, reduced=self.reduced, no_data=self.no_data)
            others = [index for index in range(colours, channels) if index not in alphas]
            more = [replace(page, pixels=plane[..., index : index + 1], space="grey") for index in others]
            if alphas:
                page.alpha = plane[..., alphas[0]]
                page.premultiplied = kinds[alphas[0]] == EXTRASAMPLE.ASSOCALPHA
            yield [page, *more]

    @contextmanager
    def as_stored(self) -> Iterator[np.ndarray]:
        """The samples with the values that the file holds."""
        self._flip()
        try:
            yield self.samples
        finally:
            self._flip()

    def write(self, target: Directories, contested: Container[Slot]) -> None:
        """Store the samples where the old ones were, but never in a slot that something else has a claim to."""
        own = [slot for slot in self.slots if slot not in contested]
        with self.as_stored() as samples:
            if not self.implies_planes:
                self._describe(target, place(target, self.layout.encode(samples, target.order), own))
            elif own:  # one plane after another, each with all of its channels
                planes = (samples[:, index : index + 1] for index in range(samples.shape[1]))
                place(target, (strip for plane in planes for strip in self.layout.encode(plane, target.order)), own)

    def _describe(self, target: Directories, slots: list[Slot]) -> None:
        """The directory never gains entries, so it is rewritten where it is and whatever points to it stays right."""
        entries, following = target.read(self.offset)
        entries = without(entries, self.removed)
        entries |= {TAG[name]: target.store(SHORT, value) for name, value in self.changed.items()}
        if self.slots != slots:
            offsets, sizes = zip(*slots, strict=True)
            kind = "Tile" if TAG["TileOffsets"] in entries else "Strip"
            entries[TAG[kind + "Offsets"]] = target.store(target.offset_type, offsets)
            entries[TAG[kind + "ByteCounts"]] = target.store(target.offset_type, sizes)
        elif not self.changed and not self.removed:
            return
        target.write(self.offset, target.pack(entries, following))


def no_data_of(page: tifffile.TiffPage) -> float | None:
    """GDAL's mark for missing values, as the samples hold it. It need be stated only on the first page."""
    text = page.tags.valueof("GDAL_NODATA") or page.parent.pages.first.tags.valueof("GDAL_NODATA")
    try:
        value = float(str(text).replace(",", "."))
    except ValueError:
        return None
    if page.dtype is None or page.dtype.kind != "f":
        return value if value.is_integer() else None
    # Writers round the most negative float, their usual mark, to as few as six digits.
    largest = float(np.finfo(page.dtype).max)
    if math.isclose(abs(value), largest, rel_tol=1e-5):
        return math.copysign(largest, value)
    with np.errstate(over="ignore"):
        return float(page.dtype.type(value))
