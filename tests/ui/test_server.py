import io
import mimetypes
import zipfile

import numpy as np
import pytest
import tifffile

import tmbsn
from tmbsn.ui.server import create_app
from tmbsn.ui.workspace import Workspace


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "workspace").mkdir()
    return Workspace(tmp_path / "workspace")


@pytest.fixture
def client(workspace):
    return create_app(workspace).test_client()


def upload(client, name, pixels):
    tifffile.imwrite(file := io.BytesIO(), pixels, photometric="rgb")
    return client.post("/files", query_string={"name": name}, data=file.getvalue()).json["photo"]


def test_saving_all_keeps_full_depth_and_keeps_namesakes_apart(client, photo):
    deep = photo * np.uint16(257)
    keys = [upload(client, name, deep) for name in ("../a.tif", "A.tif")]
    saved = client.get(f"/files/{client.post('/results', data={'photo': keys}).json['file']}")
    archive = zipfile.ZipFile(io.BytesIO(saved.data))
    assert archive.namelist() == ["a-denoised.tif", "A-denoised-2.tif"]
    np.testing.assert_array_equal(tifffile.imread(archive.open("a-denoised.tif")), tmbsn.denoise(deep))


def test_a_fit_ends_with_a_model_to_use_and_a_report(client, workspace, noisy_scene):
    pytest.importorskip("torch")
    photo = upload(client, "a.tif", noisy_scene(300, 300, 0.002)[0])
    key = client.post("/fits", data={"photo": photo}).json["fit"]
    workspace.fit(key).thread.join()
    state = client.get(f"/fits/{key}").json
    assert b"negligible" in client.get(f"/files/{state['report']}").data
    assert client.get(f"/files/{photo}/removed?width=9&height=9&model={state['model']}").mimetype == "image/png"


def test_only_what_the_user_gave_is_served_or_opened(client, photo, tmp_path):
    tmbsn.load_model().save(private := tmp_path / "private.tmbsn")
    key = upload(client, "a.tif", photo)
    for path in (
        "/files/private.tmbsn",
        "/static/../server.py",
        f"/files/{key}/after?width=9&height=9&model={private}",
    ):
        assert client.get(path).status_code in (400, 404)


@pytest.mark.parametrize(
    ("path", "suffix", "expected"),
    [
        ("/static/page.js", ".js", "text/javascript"),
        ("/static/page.css", ".css", "text/css"),
        ("/", ".html", "text/html"),
    ],
)
def test_the_page_has_its_types_whatever_the_registry_says(workspace, path, suffix, expected):
    mimetypes.add_type("text/plain", suffix)
    assert create_app(workspace).test_client().get(path).mimetype == expected


def test_other_sites_are_refused(client):
    assert client.get("/", headers={"Host": "site.example"}).status_code == 400
    assert client.post("/files?name=a.jpg", headers={"Origin": "https://site.example"}).status_code == 403
