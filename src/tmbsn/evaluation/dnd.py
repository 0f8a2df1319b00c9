"""The Darmstadt Noise Dataset's files, and submissions to its benchmark."""

from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tmbsn.atomic import atomic_write
from tmbsn.errors import TmbsnError, needs_extra
from tmbsn.evaluation.matlab import expecting
from tmbsn.images.find import StrPath
from tmbsn.images.transform import IDENTITY
from tmbsn.inference.arrays import denoise_array
from tmbsn.inference.engine import open_engine
from tmbsn.models import ModelSource, load_model
from tmbsn.outputs import refuse_inputs

if TYPE_CHECKING:
    import h5py

IMAGES = "images_srgb"


def image_files(path: Path) -> list[Path]:
    """The sRGB images of a DND download, of its `images_srgb`, or one of them. Anything else gives none."""
    if path.is_file():
        return [path] if path.suffix == ".mat" else []
    folder = path if path.resolve().name == IMAGES else path / IMAGES
    return sorted(folder.glob("[!.]*.mat"))


def read_image(path: Path) -> np.ndarray:
    """Float32 HxWx3 in 0..1."""
    with expecting(path, "a MATLAB 7.3 file with InoisySRGB, floats of HxWx3"), _open(path) as file:
        stored = file["InoisySRGB"]
        if stored.ndim != 3 or stored.shape[0] != 3 or stored.dtype.kind != "f":
            raise ValueError(f"it is {stored.dtype} of {'x'.join(map(str, stored.shape[::-1]))}")
        return stored.astype(np.float32)[...].T


def read_boxes(path: Path) -> list[np.ndarray]:
    """For each image, rows of (top, left, bottom, right), counted from 1 and inclusive."""
    with expecting(path, "a MATLAB 7.3 file with info.boundingboxes, 20x4 for each image"), _open(path) as file:
        boxes = [file[reference][...].T.astype(int) for reference in file["info/boundingboxes"][...].ravel()]
        for each in boxes:
            if each.ndim != 2 or each.shape[1] != 4:
                raise ValueError(f"one is {'x'.join(map(str, each.shape))}")
    return boxes


def submit_dnd(
    dataset: StrPath,
    output: StrPath,
    model: ModelSource = "sidd",
    *,
    device: str = "auto",
    overwrite: bool = False,
    on_progress: Callable[[float, int], None] = lambda done, total: None,
) -> Path:
    """Denoise each image's boxes into the folder `output`, as the bundled `.mat` files that the benchmark takes."""
    with needs_extra("analysis", "Writing a DND submission"):
        from scipy.io import savemat

    boxes = read_boxes(Path(dataset, "info.mat"))
    sources = [Path(dataset, IMAGES, f"{number:04}.mat") for number in range(1, len(boxes) + 1)]
    refuse_inputs([Path(output)], [Path(dataset, IMAGES), Path(dataset, "images_raw")])
    for source in sources:
        if not source.is_file():
            raise TmbsnError(f"{source}: no such file; info.mat lists {len(boxes)} images")
        if Path(output, source.name).exists() and not overwrite:
            raise TmbsnError(f"{Path(output, source.name)} exists: choose another folder, or pass --overwrite")

    engine = open_engine(load_model(model), device)
    for done, (source, rows) in enumerate(zip(sources, boxes, strict=True), 1):
        image = read_image(source)
        crops = np.empty(len(rows), object)
        for index, (top, left, bottom, right) in enumerate(rows):
            if not (1 <= top <= bottom <= image.shape[0] and 1 <= left <= right <= image.shape[1]):
                raise TmbsnError(f"{source}: box {index + 1} of info.mat is not inside its {image.shape[:2]} pixels")
            # A dark box is a dark part of an sRGB photo, not data in other units.
            crops[index] = denoise_array(image[top - 1 : bottom, left - 1 : right], engine, transform=IDENTITY)
        with atomic_write(Path(output, source.name)) as file:
            savemat(file, {"Idenoised": crops, "israw": False, "eval_version": "1.0"})
        on_progress(done, len(sources))
    return Path(output)


def _open(path: Path) -> "h5py.File":
    with needs_extra("analysis", "Reading DND"):
        import h5py
    return h5py.File(path)
