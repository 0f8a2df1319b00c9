"""OME-Zarr and plain Zarr arrays, through zarr. Each image and pyramid level is replaced, and the rest is copied."""

import os
import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from tmbsn.atomic import atomic_folder
from tmbsn.errors import TmbsnError, needs_extra
from tmbsn.images.array_file import ArrayFile
from tmbsn.images.layout import ArrayLayout, ImageArray
from tmbsn.images.signatures import is_zarr

_DESCRIPTIONS = ("zarr.json", ".zarray", ".zattrs")
_AXIS_TYPES = {"time": "T", "channel": "C"}
_AXIS_NAMES = {"t": "T", "time": "T", "c": "C", "channel": "C", "z": "Z", "y": "Y", "x": "X"}
_HISTORY = "tmbsn_history"


class Zarr(ArrayFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with needs_extra("science", "Zarr"):
            import zarr
        with warnings.catch_warnings(action="ignore"):  # of every file that is no part of Zarr, such as OME's XML
            self._root = zarr.open(path, mode="r")
            images = _images_in(self._root) if isinstance(self._root, zarr.Group) else [_plain(self._root)]
            self.arrays = list({getattr(image.array, "path"): image for image in images}.values())  # noqa: B009
        if not self.arrays:
            raise TmbsnError("it holds no OME-Zarr image; give the folder of one of its arrays")

    @contextmanager
    def rewritten(self, target: Path, dtype: np.dtype | None, history: list[str]) -> Iterator[list[Any]]:
        import zarr

        source, result = self.path.resolve(), target.resolve()
        if source.is_relative_to(result) or result.is_relative_to(source):
            raise TmbsnError("one of the input and the output is inside the other; choose another output")
        if os.path.lexists(target) and not is_zarr(target):
            raise TmbsnError(f"{target} exists and is no Zarr store; choose another output")
        originals: list[Any] = [array for array, _ in self.arrays]
        with atomic_folder(target, like=self.path) as folder:
            _copy_without_chunks(self.path, folder, {self.path / array.path for array in originals})
            yield [_emptied(array, folder / array.path, dtype) for array in originals]
            with warnings.catch_warnings(action="ignore"):  # that Zarr's format 3 does not specify consolidation
                root = zarr.open(folder, mode="r+")
                root.attrs[_HISTORY] = [*root.attrs.get(_HISTORY, []), " ".join(history)]  # type: ignore[misc]
                if getattr(self._root.metadata, "consolidated_metadata", None):
                    zarr.consolidate_metadata(folder)


def _images_in(group: Any) -> Iterator[ImageArray]:
    """Of a group and those below it, such as a plate's wells. Labels are numbers of objects, and have no noise."""
    attributes = group.attrs.get("ome", group.attrs)
    if "image-label" in attributes or group.basename == "labels":
        return
    for pyramid in attributes.get("multiscales", []):
        axes = "".join(map(_letter, pyramid.get("axes", "tczyx")))
        for index, level in enumerate(pyramid["datasets"]):
            yield ImageArray(group[level["path"]], ArrayLayout(axes, rgb=False, alpha=False, is_reduced=index > 0))
    for _, child in sorted(group.groups()):
        yield from _images_in(child)


def _plain(array: Any) -> ImageArray:
    names = getattr(array.metadata, "dimension_names", None) or array.attrs.get("_ARRAY_DIMENSIONS", ())
    axes = "".join(map(_letter, names))
    return ImageArray(array, ArrayLayout(axes if {"Y", "X"} <= set(axes) else None))


def _letter(axis: dict[str, str] | str | None) -> str:
    if isinstance(axis, dict):
        return _AXIS_TYPES.get(axis.get("type", "")) or _letter(axis["name"])
    return _AXIS_NAMES.get(str(axis).lower(), "I")


def _copy_without_chunks(source: Path, target: Path, arrays: set[Path]) -> None:
    """Modes are not copied, so that the copy of a read-only store can be written."""
    target.mkdir(exist_ok=True)
    for entry in [source / name for name in _DESCRIPTIONS] if source in arrays else source.iterdir():
        if entry.is_dir():
            _copy_without_chunks(entry, target / entry.name, arrays)
        elif entry.is_file():
            shutil.copyfile(entry, target / entry.name)


def _emptied(array: Any, folder: Path, dtype: np.dtype | None) -> Any:
    """The copy of an array in a `folder` that has only its description."""
    import zarr

    if dtype is None or dtype == array.dtype:
        return zarr.open_array(folder, mode="r+")
    metadata = array.metadata
    is_version_2 = metadata.zarr_format == 2
    return zarr.create_array(
        folder,
        shape=array.shape,
        dtype=dtype,
        chunks=array.chunks,
        shards=array.shards,
        compressors=array.compressors or None,
        attributes=array.attrs.asdict(),
        dimension_names=None if is_version_2 else metadata.dimension_names,
        chunk_key_encoding=(
            {"name": "v2", "separator": metadata.dimension_separator} if is_version_2 else metadata.chunk_key_encoding
        ),
        zarr_format=metadata.zarr_format,
        overwrite=True,
    )
