"""Which planes of a TIFF file make a stack, and where each lies along the stack's axes.

tifffile's own series would open the other files of an OME set, set memory aside for any size that a description claims,
and take time that grows with the square of the page count. So the common descriptions are read here, from this file.
"""

import json
import math
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from tifffile import FILETYPE, PHOTOMETRIC, TiffFile, TiffPage

GREY = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE)


class Stack(NamedTuple):
    """The axes that a description gives to the planes, slowest first."""

    axes: str
    shape: tuple[int, ...]

    @property
    def planes(self) -> int:
        return math.prod(self.shape)

    def position(self, index: int) -> dict[str, int]:
        """Of the plane stored at `index`. Axes of length 1 are left out, and all but T, Z and C count as one, I."""
        position: dict[str, int] = {}
        for number, (axis, length) in enumerate(zip(self.axes, self.shape, strict=True)):
            if length > 1:
                name = axis if axis in "TZC" else "I"
                step = math.prod(self.shape[number + 1 :])
                position[name] = position.get(name, 0) * length + index // step % length
        return position


class Place(NamedTuple):
    """A plane's stack, named by the number of one of its planes, and its position there."""

    series: int
    position: dict[str, int]


def places(tiff: TiffFile, planes: Sequence[TiffPage]) -> list[Place | None]:
    """The place of each plane, given by its directory, in the file's order. A reduced plane has its original's."""
    full = [number for number, page in enumerate(planes) if not is_reduced(page)]
    found: dict[int, Place] = {}
    with suppress(Exception):  # a damaged description leaves a plain sequence of pages
        found = {full[index]: place for index, place in _described(tiff, [planes[number] for number in full])}
    if len({(place.series, _kind(planes[number])) for number, place in found.items()}) > _count_series(found):
        found = {}  # the description puts unlike planes into one stack
    found = {number: Place(full[place.series], place.position) for number, place in found.items() if place.position}

    for _, alike in groupby((number for number in full if number not in found), lambda number: _kind(planes[number])):
        run = list(alike)
        page = planes[run[0]]
        if len(run) > 1 and not _is_document(page):
            axis = "Z" if page.imagedepth == len(run) else "I"
            found |= {number: Place(run[0], {axis: index}) for index, number in enumerate(run)}

    for reduced, original in _originals(planes, full):
        if _samples(planes[reduced]) == _samples(planes[original]):
            found[reduced] = found.setdefault(original, Place(original, {}))
    return [found.get(number) for number in range(len(planes))]


def arranged(positions: dict[int, dict[str, int]], first: TiffPage) -> tuple[Stack, list[int]]:
    """The stack that planes fill, or else a plain sequence, and their numbers in C order."""
    numbers = sorted(positions)
    with suppress(Exception):  # a damaged description is none
        shaped = _shaped_stack(first)
        if shaped and shaped.planes == len(numbers):  # which alone tells of axes of length 1, and of unnamed ones
            return Stack("".join(axis if axis in "TZC" else "I" for axis in shaped.axes), shaped.shape), numbers
    axes = "".join(dict.fromkeys(axis for position in positions.values() for axis in position))
    by_place = {tuple(position.get(axis, 0) for axis in axes): number for number, position in positions.items()}
    stack = Stack(axes, tuple(len(set(indices)) for indices in zip(*by_place, strict=True)))
    if not len(numbers) == len(by_place) == stack.planes:
        return Stack("I", (len(numbers),)), numbers
    longer = [(axis, length) for axis, length in zip(*stack, strict=True) if length > 1]
    stack = Stack("".join(axis for axis, _ in longer), tuple(length for _, length in longer))
    return stack, [by_place[place] for place in sorted(by_place)]


def is_reduced(page: TiffPage) -> bool:
    return page.is_reduced or page.is_subifd


def claimed_planes(tiff: TiffFile, page: TiffPage) -> int:
    """ImageJ, MetaMorph and tifffile may describe a stack by one directory, whose pixels the other planes follow."""
    stack = None
    if len(tiff.pages) == 1 and not page.is_subifd and not page.subifds:
        stack = _described_stack(tiff)
    elif '"truncated": true' in (page.shaped_description or ""):
        with suppress(Exception):  # a damaged description is none
            stack = _shaped_stack(page)
    return max(1, stack.planes // page.imagedepth) if stack else 1


def _described_stack(tiff: TiffFile) -> Stack | None:
    """The stack that starts at the first page, if ImageJ, MetaMorph or tifffile describes one."""
    page = tiff.pages.first
    with suppress(Exception):  # a damaged description is none
        if tiff.is_imagej:
            return _imagej_stack(tiff.imagej_metadata or {}, page)
        return _stack_of_series(tiff) if tiff.is_stk else _shaped_stack(page)
    return None


def _described(tiff: TiffFile, planes: Sequence[TiffPage]) -> Iterator[tuple[int, Place]]:
    """(index, place) for each of the full-sized planes that the file describes."""
    description = tiff.pages.first.description
    if description.rstrip().endswith("OME>"):
        own = _ome_places(ElementTree.fromstring(description), tiff.filename, len(planes))
        if own:
            yield from own.items()
            return

    start = 0
    is_vendors = tiff.is_lsm or tiff.is_fluoview or tiff.is_sis or tiff.is_scanimage
    stack = _stack_of_series(tiff) if is_vendors else _described_stack(tiff)
    while stack and 0 < stack.planes <= len(planes) - start:
        yield from ((start + index, Place(start, stack.position(index))) for index in range(stack.planes))
        start += stack.planes
        stack = _shaped_stack(planes[start]) if start < len(planes) else None


def _imagej_stack(metadata: dict, page: TiffPage) -> Stack:
    sizes = {axis: int(metadata.get(key, 1)) for axis, key in zip("TZC", ("frames", "slices", "channels"), strict=True)}
    if sizes["C"] == page.samplesperpixel:  # Bio-Formats counts a page's own samples as channels
        sizes["C"] = 1
    if math.prod(sizes.values()) == 1:
        return Stack("I", (int(metadata.get("images", 1)),))
    axes = str(metadata.get("order", "")).upper()[::-1]
    if sorted(axes) != sorted(sizes):
        axes = "TZC"
    return Stack(axes, tuple(sizes[axis] for axis in axes))


def _shaped_stack(page: TiffPage) -> Stack | None:
    """tifffile describes the array that it was given on the first of that array's pages."""
    if not (page.shaped_description or "").startswith("{"):
        return None
    description = json.loads(page.shaped_description or "")
    return _without_plane(description.get("axes", ""), description["shape"], page)


def _stack_of_series(tiff: TiffFile) -> Stack | None:
    with np.errstate(all="ignore"):  # tifffile divides by whatever MetaMorph's tags hold
        series = tiff.series[0]
    return _without_plane(series.axes, series.shape, tiff.pages.first)


def _without_plane(axes: str, shape: Sequence[int], page: TiffPage) -> Stack | None:
    """The axes of an array that are left once those inside a plane are taken off its end."""
    if len(axes) != len(shape):
        axes = "I" * len(shape)
    for count in range(len(shape)):
        if math.prod(shape[count:]) * page.imagedepth == page.size:
            return Stack(axes[:count].upper(), tuple(map(int, shape[:count])))
    return None


def _ome_places(root: ElementTree.Element, file_name: str, count: int) -> dict[int, Place]:
    """By plane number, for those planes of an OME set that are among this file's `count`."""
    found: dict[int, Place] = {}
    for pixels in root.iterfind("{*}Image/{*}Pixels"):
        axes = pixels.attrib["DimensionOrder"][2:][::-1]  # it starts with XY, and lists the fastest first
        sizes = {axis: int(pixels.attrib["Size" + axis]) for axis in axes}
        channel = pixels.find("{*}Channel")
        sizes["C"] //= 1 if channel is None else int(channel.get("SamplesPerPixel", 1))
        stack = Stack(axes, tuple(sizes.values()))
        series = None
        for run in pixels.iterfind("{*}TiffData"):
            uuid = run.find("{*}UUID")
            if uuid is not None and uuid.text != root.get("UUID") and uuid.get("FileName") != file_name:
                continue
            first_page = int(run.get("IFD", 0))
            length = int(run.get("PlaneCount", run.get("NumPlanes", 1 if "IFD" in run.attrib else count)))
            first_plane = 0
            for axis in axes:
                first_plane = first_plane * sizes[axis] + int(run.get("First" + axis, 0))
            series = first_page if series is None else series
            for step in range(min(length, count - first_page, stack.planes - first_plane)):
                if first_page < 0 or first_page + step in found:
                    return {}
                found[first_page + step] = Place(series, stack.position(first_plane + step))
    return found


def _originals(planes: Sequence[TiffPage], full: Sequence[int]) -> Iterator[tuple[int, int]]:
    """(reduced, original) plane numbers. A level of a stack's pyramid may follow the whole stack, or each plane."""
    fulls_before = 0
    for (reduced, _), alike in groupby(range(len(planes)), lambda at: (is_reduced(planes[at]), _kind(planes[at]))):
        run = list(alike)
        if not reduced:
            fulls_before += len(run)
        elif full:
            for index, number in enumerate(run):
                yield number, full[max(0, fulls_before - len(run) + index)]


def _is_document(page: TiffPage) -> bool:
    """Undescribed 8-bit pages in colour, or marked as a document's, are photos or scans that may share only a size."""
    is_marked = bool(page.subfiletype & FILETYPE.PAGE)
    return page.imagedepth == 1 and page.bitspersample <= 8 and (is_marked or page.photometric not in GREY)


def _count_series(found: dict[int, Place]) -> int:
    return len({place.series for place in found.values()})


def _samples(page: TiffPage) -> tuple:
    return page.dtype, page.bitspersample, page.samplesperpixel, page.photometric in GREY


def _kind(page: TiffPage) -> tuple:
    """What the planes of one stack have in common."""
    return page.imagelength, page.imagewidth, _samples(page)
