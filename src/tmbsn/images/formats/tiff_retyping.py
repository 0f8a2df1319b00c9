"""A TIFF file like another, but with samples of another type. They do not fit the old file, so tifffile writes it."""

import re
from typing import Any, BinaryIO

import numpy as np
from tifffile import PHOTOMETRIC, TIFF, TiffFile, TiffPage, TiffWriter

from tmbsn.images.formats.tiff_survey import Survey

_CLASSIC_BYTES = 2**32 - 2**26  # with room for the directories
_OME_TYPES = {"float32": "float", "float64": "double"}
_OF_OLD_SAMPLES = {"MinSampleValue", "MaxSampleValue", "SMinSampleValue", "SMaxSampleValue", "ColorMap", "JPEGTables"}
# These point to other parts of the old file.
_POINTERS = {"ExifTag", "GPSTag", "CZ_LSMINFO", "OlympusSIS", "UIC1tag", "UIC2tag", "UIC3tag", "UIC4tag"}


def write_blank_copy(file: BinaryIO, tiff: TiffFile, survey: Survey, dtype: np.dtype) -> tuple[list[int], list[str]]:
    """Write the directories, and room for uncompressed planes. Gives each plane's offset, and notes on losses."""
    runs = list(survey.counted())
    total = sum(page.size * count for page, count in runs) * dtype.itemsize
    if tiff.is_imagej and len({page.shape for page in survey.pages}) == 1:  # ImageJ reads one run of planes
        runs = [(survey.pages[0], sum(survey.counts))]
    offsets: list[int] = []
    with TiffWriter(
        file, bigtiff=tiff.is_bigtiff or total > _CLASSIC_BYTES, byteorder=tiff.byteorder, ome=False
    ) as new:
        for page, count in runs:
            place = new.write(shape=(count, *page.shape), dtype=dtype, returnoffset=True, **_options(page, dtype))
            assert place is not None
            offsets += [place[0] + index * page.size * dtype.itemsize for index in range(count)]
    lost = sorted({tag.name for page in survey.pages for tag in page.tags} & _POINTERS)
    return offsets, [f"a TIFF of another depth does not keep its {', '.join(lost)}"] if lost else []


def _options(page: TiffPage, dtype: np.dtype) -> dict[str, Any]:
    kept = [
        tag for tag in page.tags if tag.code not in TIFF.TAG_FILTERED and tag.name not in _OF_OLD_SAMPLES | _POINTERS
    ]
    set_by_options = {"ImageDescription", "Software", "XResolution", "YResolution", "ResolutionUnit", "NewSubfileType"}
    resolution = [page.tags.valueof(name, (1, 1)) for name in ("XResolution", "YResolution")]
    return {
        "photometric": PHOTOMETRIC.RGB if page.photometric == PHOTOMETRIC.RGB else PHOTOMETRIC.MINISBLACK,
        "planarconfig": page.planarconfig if page.samplesperpixel > 1 else None,
        "extrasamples": page.extrasamples or None,
        "subfiletype": page.subfiletype,
        "subifds": len(page.subifds or ()) or None,
        "description": _description(page, dtype).encode() or None,
        "software": page.software.encode() or False,
        "resolution": resolution if all(denominator for _, denominator in resolution) else None,
        "resolutionunit": page.resolutionunit,
        "extratags": [tag.astuple() for tag in kept if tag.name not in set_by_options],
        "metadata": None,
    }


def _description(page: TiffPage, dtype: np.dtype) -> str:
    def retyped(element: re.Match[str]) -> str:
        text = re.sub(r"""\sSignificantBits=["']\d+["']""", "", element[0])
        return re.sub(r"""(\s(?:Pixel)?Type=["'])\w+""", rf"\g<1>{_OME_TYPES.get(dtype.name, dtype.name)}", text)

    # Every plane now has a directory.
    description = page.description.replace('"truncated": true', '"truncated": false')
    return re.sub(r"<(\w+:)?Pixels\s[^>]*>", retyped, description)
