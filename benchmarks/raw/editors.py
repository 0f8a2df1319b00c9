"""How other programs show a raw, as HxWxC sRGB from 0 to 1. The tests use this too."""

import subprocess
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import rawpy
import tifffile

from benchmarks.raw.simulated import linear
from tmbsn.images.developing import srgb
from tmbsn.images.formats.raw_decoding import white_level

PATCHES = 6  # along each side
_SIDE = 1200  # which an editor reduces a larger picture to
_LIBRAW_SETTINGS = {"use_camera_wb": True, "no_auto_bright": True, "adjust_maximum_thr": 0, "gamma": (2.4, 12.92)}
_RAWTHERAPEE_PROFILE = f"""
[RAW Bayer]
Method=fast
[Resize]
Enabled=true
DataSpecified=3
Width={_SIDE}
Height={_SIDE}
"""


def libraw(path: Path, **settings: object) -> np.ndarray:
    """`settings` are for rawpy's `postprocess`."""
    with rawpy.imread(str(path)) as raw:
        picture = raw.postprocess(**_LIBRAW_SETTINGS | settings, output_bps=16)
    return picture / np.float32(2**16 - 1)


def libraw_at_half_size(path: Path, **settings: object) -> np.ndarray:
    """With the camera's own white level, which a DNG has in its tags and which LibRaw leaves to its caller."""
    with rawpy.imread(str(path)) as raw:
        white = white_level(raw.white_level, raw.camera_white_level_per_channel)
        above_black = white - min(raw.black_level_per_channel)
    return libraw(path, half_size=True, user_sat=above_black, **settings)


def darktable(path: Path) -> np.ndarray:
    size = "--width", _SIDE, "--height", _SIDE, "--hq", "false"
    return _rendered(lambda out: ["darktable-cli", path, out, *size, "--core", "--configdir", out.parent])


def rawtherapee(path: Path) -> np.ndarray:
    def command(out: Path) -> list[object]:
        out.with_suffix(".pp3").write_text(_RAWTHERAPEE_PROFILE)
        return ["rawtherapee-cli", "-q", "-o", out, "-p", out.with_suffix(".pp3"), "-t", "-c", path]

    return _rendered(command)


EDITORS = {"LibRaw": libraw_at_half_size, "darktable": darktable, "RawTherapee": rawtherapee}


def patch_difference(first: np.ndarray, second: np.ndarray) -> float:
    """The most that any colour of a large patch differs, in levels of 255."""
    return float(255 * np.abs(_patch_means(first) - _patch_means(second)).max())


def exiftool_faults(path: Path) -> set[str]:
    command = ["exiftool", "-validate", "-error", "-warning", "-a", "-s3", str(path)]
    _summary, *faults = subprocess.run(command, capture_output=True, text=True).stdout.splitlines()
    return set(faults)


def _patch_means(picture: np.ndarray) -> np.ndarray:
    """Taken in linear light, as the eye does. A mean of sRGB values is darker where there is noise."""
    strips = np.array_split(linear(picture), PATCHES)
    means = np.array([[patch.mean((0, 1), float) for patch in np.array_split(strip, PATCHES, 1)] for strip in strips])
    return srgb(means)


def _rendered(command: Callable[[Path], list[object]]) -> np.ndarray:
    with TemporaryDirectory() as folder:
        out = Path(folder, "picture.tif")
        subprocess.run([str(word) for word in command(out)], check=True, capture_output=True)
        picture = tifffile.imread(out)
    return np.atleast_3d(picture / np.float32(np.iinfo(picture.dtype).max))
