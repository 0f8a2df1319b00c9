import json
import os
import subprocess
import zipfile

import numpy as np
import onnx
import pytest

import tmbsn
from tmbsn.noise.bands import CELL
from tmbsn.onnx_runtime import onnxruntime  # imported with its telemetry off


def run(session, image):
    return session.run(["output"], {"input": image.transpose(2, 0, 1)[None]})[0][0].transpose(1, 2, 0)


def assert_like_the_product(result, image, model):
    """An export measures the noise in slightly other cells, and does not round."""
    difference = result * 255 - tmbsn.denoise(image, model, precision="float32")
    if model == "sidd":
        assert np.abs(difference).max() <= 0.51
    elif min(image.shape[:2]) > CELL // 2:  # a smaller picture has too little to measure
        assert difference.std() < 0.7 and abs(difference.mean()) < 0.1
    else:
        assert image.min() - 0.01 <= 255 * result.min() <= 255 * result.max() <= image.max() + 0.01


@pytest.fixture(scope="module", params=["default", "sidd"])
def exported(request, run_cli, tmp_path_factory):
    """A bundled model's name, and its export."""
    path = tmp_path_factory.mktemp("export") / "m.onnx"
    assert run_cli("export", "--model", request.param, "-o", path).returncode == 0
    return request.param, path


def test_onnx_alone_matches_the_product_at_any_size(exported, noisy_scene):
    model, path = exported
    assert list(path.parent.iterdir()) == [path]
    assert onnx.load(path).ir_version == 9
    onnx.checker.check_model(path)
    session = onnxruntime.InferenceSession(path)
    assert [each.shape[:2] for each in session.get_inputs()] == [[1, 3]]
    for size in [(1, 1), (2, 3), (31, 33), (257, 255), (64, 128), (7, 301)]:
        image = (noisy_scene(*size)[0].clip(0, 1) * 255).astype(np.uint8)
        assert_like_the_product(run(session, image / np.float32(255)), image, model)


@pytest.mark.skipif("TMBSN_CHAINNER_PYTHON" not in os.environ, reason="needs a Python with ONNX Runtime 1.17.1")
def test_the_export_runs_in_chainners_onnx_runtime(exported, tmp_path, photo):
    model, path = exported
    np.save(tmp_path / "input.npy", photo.transpose(2, 0, 1)[None] / np.float32(255))
    program = """
import sys, numpy, onnxruntime
assert onnxruntime.__version__ == "1.17.1"
session = onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
numpy.save("output.npy", session.run(["output"], {"input": numpy.load("input.npy")})[0])
"""
    subprocess.run([os.environ["TMBSN_CHAINNER_PYTHON"], "-c", program, path], cwd=tmp_path, check=True)
    result = np.load(tmp_path / "output.npy")[0].transpose(1, 2, 0)
    assert_like_the_product(result, photo, model)


def test_the_darktable_package_tiles_without_a_seam(tmp_path, noisy_scene):
    tmbsn.export(tmp_path / "my camera.dtmodel")
    with zipfile.ZipFile(tmp_path / "my camera.dtmodel") as package:
        config = json.loads(package.read("my-camera/config.json"))
        session = onnxruntime.InferenceSession(package.read("my-camera/model.onnx"))
    assert (config["id"], config["task"], config["attributes"]) == ("my-camera", "denoise", {"input_sizes": [768]})
    assert [each.shape for each in (*session.get_inputs(), *session.get_outputs())] == [[1, 3, 768, 768]] * 2

    # darktable overlaps tiles by 64 pixels a side, and does not blend them.
    image = noisy_scene(768, 768 + 640, sigma=0.1)[0].clip(0, 1).astype(np.float32)
    tiled = np.hstack([run(session, image[:, :768])[:, :-64], run(session, image[:, 640:])[:, 64:]])
    assert np.abs(tiled - tmbsn.denoise(image, precision="float32")).max() <= 1 / 255


@pytest.mark.parametrize(
    ("name", "model", "message"),
    [
        ("m.pt", "default", "must end in"),
        ("m.onnx", "default-teacher", "only a student"),
        ("old.onnx", "default", "exists"),
    ],
)
def test_what_cannot_be_exported_is_refused(tmp_path, name, model, message):
    (tmp_path / "old.onnx").touch()
    with pytest.raises(tmbsn.TmbsnError, match=message):
        tmbsn.export(tmp_path / name, model)
