"""The server's answers, with no browser."""

import io
import mimetypes
import shlex
import zipfile
from contextlib import ExitStack, closing
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest
import tifffile
from PIL import Image

import tmbsn
from benchmarks.raw.simulated import noisy, sensed, stored, write_dng
from tmbsn.ui.photos import open_inputs
from tmbsn.ui.server import create_app
from tmbsn.ui.workspaces import Workspaces


class Client:
    """Asks what the page would."""

    def __init__(self, workspaces: Workspaces) -> None:
        self.workspaces = workspaces
        self.http = create_app(workspaces).test_client()

    def call(self, method: str, path: str, json=None, **query):
        return self.http.open(f"/work/{self.workspaces.first_key}/{path}", method=method, json=json, query_string=query)

    def add(self, name: str, contents: bytes):
        return self.http.post(f"/work/{self.workspaces.first_key}/files", query_string={"name": name}, data=contents)

    def state(self) -> dict:
        return self.call("GET", "state").json

    def names(self) -> list[str]:
        return [photo["name"] for photo in self.state()["photos"]]

    def run(self, kind: str, **options) -> dict:
        assert self.call("POST", f"tasks/{kind}", options).status_code == 200
        self.workspaces.find(self.workspaces.first_key).task(kind).wait()
        return self.state()["tasks"][kind]


@pytest.fixture
def connect(tmp_path):
    def connect(*inputs, output=None) -> Client:
        workspaces = Workspaces(Path(mkdtemp(dir=tmp_path)), open_inputs(inputs, output))
        return Client(stack.enter_context(closing(workspaces)))

    with ExitStack() as stack:
        yield connect


def contents_under(folder: Path) -> dict[str, bytes]:
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("[!.]*") if path.is_file()}


def test_a_download_keeps_full_depth_and_names_and_keeps_namesakes_apart(connect, photo):
    client, deep = connect(), photo * np.uint16(257)
    tifffile.imwrite(file := io.BytesIO(), deep, photometric="rgb")
    for name in ("../x.ome.tif", "X.ome.tif", "夜\u3000景.tif"):
        client.add(name, file.getvalue())
    assert client.run("save")["text"] == "Saved 3 of 3 photos as denoised.zip."
    archive = zipfile.ZipFile(io.BytesIO(client.call("GET", "tasks/save/download").data))
    assert archive.namelist() == ["x.ome.tif", "X-2.ome.tif", "夜\u3000景.tif"]
    np.testing.assert_array_equal(tifffile.imread(archive.open("x.ome.tif")), tmbsn.denoise(deep))


def test_a_folder_is_saved_as_its_command_would_and_is_itself_unchanged(connect, shoot, tmp_path):
    before = contents_under(shoot)
    client = connect(shoot, output=tmp_path / "out")
    client.call("PATCH", "controls", {"strength": 0.5})
    client.call("PATCH", "saving", {"format": "tif"})
    assert not client.run("save")["failed"]
    tmbsn.denoise_files(shoot, tmp_path / "expected", strength=0.5, format="tif")
    assert contents_under(tmp_path / "out") == contents_under(tmp_path / "expected")
    assert shlex.split(client.call("GET", "command").json["command"]) == [
        *("tmbsn", "denoise", str(shoot), "-o", str(tmp_path / "out"), "--strength", "0.5", "--format", "tif")
    ]
    client.call("DELETE", "photos/1")
    assert client.names() == ["b.png", "day 2/c.png"] and contents_under(shoot) == before


def test_saving_again_replaces_only_untouched_results(connect, shoot):
    client = connect(shoot)
    client.run("save")
    (shoot / "denoised/b.png").write_bytes(b"retouched by hand")
    client.call("PATCH", "controls", {"strength": 0})
    task = client.run("save")
    assert (shoot / "denoised/a.png").read_bytes() == (shoot / "a.png").read_bytes()
    assert (shoot / "denoised/b.png").read_bytes() == b"retouched by hand"
    assert task["failed"] and "Saved 2 of 3" in task["text"] and "b.png is there already" in task["details"][0]
    assert connect(shoot).names() == client.names()


def test_no_input_is_saved_over(connect, shoot):
    before = contents_under(shoot)
    for inputs in ([shoot], [shoot / "a.png"]):
        with pytest.raises(tmbsn.TmbsnError, match="input"):
            connect(*inputs, output=shoot)
    (shoot / "denoised").mkdir()
    client = connect(shoot)
    (shoot / "denoised/a.png").symlink_to(shoot / "b.png")
    assert "inputs are never overwritten" in client.run("save")["text"]
    assert contents_under(shoot).items() >= before.items()


def test_links_lead_neither_reading_nor_writing_out_of_the_folder(connect, shoot, tmp_path, encoded):
    (outside := tmp_path / "outside").mkdir()
    (outside / "private.png").write_bytes(encoded())
    (shoot / "file.png").symlink_to(outside / "private.png")
    (shoot / "folder").symlink_to(outside)
    client = connect(shoot)
    assert client.names() == ["a.png", "b.png", "day 2/c.png"]
    assert client.state()["notes"] == ["Not shown: 2 behind links that lead out of the folder."]
    (shoot / "denoised").mkdir()
    (shoot / "denoised/day 2").symlink_to(outside)
    assert "leads out" in client.run("save")["text"] and list(contents_under(outside)) == ["private.png"]


def test_a_photo_that_fails_is_named_and_the_rest_are_saved(connect, shoot):
    client = connect(shoot)
    (shoot / "a.png").write_bytes((shoot / "a.png").read_bytes()[:200])
    (shoot / "b.png").unlink()
    assert "a.png: cannot read" in client.call("GET", "photos/1").json["error"]
    task = client.run("save")
    assert "Saved 1 of 3" in task["text"] and len(task["details"]) == 2


def test_a_fit_without_a_gain_leaves_the_model_alone(connect, shoot, scripted_fit):
    client = connect(shoot)
    scripted_fit.outcome = {"verdict": "no clear gain", "advice": "Try more photos."}
    scripted_fit.may_end.set()
    assert client.run("fit", minutes=1)["text"] == "The fit has ended. Outcome 1. Try more photos."
    assert client.state()["controls"]["model"] == "default"
    assert client.call("GET", "models/fitted.tmbsn/report").data == b"A report"


def test_a_model_can_be_added_and_a_damaged_one_leaves_no_trace(connect, tmp_path):
    client = connect()
    assert client.add("mine.tmbsn", b"damaged").json["error"].startswith("mine.tmbsn")
    tmbsn.load_model().save(tmp_path / "mine.tmbsn")
    client.add("mine.tmbsn", (tmp_path / "mine.tmbsn").read_bytes())
    assert client.state()["controls"]["model"] == "mine.tmbsn"


@pytest.mark.parametrize(
    ("method", "path", "body"),
    [
        ("PATCH", "controls", {"strength": 2}),
        ("PATCH", "controls", {"noise": "much"}),
        ("PATCH", "controls", {"model": "../private.tmbsn"}),
        ("PATCH", "saving", {"format": "exe"}),
        ("POST", "tasks/fit", {"minutes": None}),
        ("POST", "tasks/fit", {"minutes": -1}),
        ("POST", "tasks/save", {"photo": 99}),
        ("GET", "photos/1/after", None),
        ("GET", "models/default/file", None),
    ],
)
def test_a_bad_request_gets_one_line_and_changes_nothing(connect, shoot, method, path, body):
    client = connect(shoot)
    before = client.state()
    response = client.call(method, path, body)
    assert response.status_code == 400 and "\n" not in response.json["error"] and client.state() == before


def test_the_folder_is_shown_only_to_whoever_has_its_key(connect, shoot):
    client = connect(shoot)
    assert client.http.get("/work/guessed/state").status_code == 410
    assert client.http.get(f"/work/{client.http.post('/work').json['key']}/state").json["photos"] == []
    ticket = f"/open/{client.workspaces.ticket}"
    assert [client.workspaces.first_key in client.http.get(ticket).location for _ in range(2)] == [True, False]
    assert client.http.get("/static/../server.py").status_code == 404


def test_other_sites_are_refused(connect):
    http = connect().http
    assert http.get("/", headers={"Host": "site.example"}).status_code == 400
    assert http.post("/work", headers={"Origin": "https://site.example"}).status_code == 403
    assert http.get("/suffixes", headers={"Sec-Fetch-Site": "same-site"}).status_code == 403


@pytest.mark.parametrize("format", ["JPEG", "PNG"])
def test_a_thumbnail_is_small_and_upright(connect, encoded, format):
    exif = Image.Exif()
    exif[0x112] = 6
    client = connect()
    client.add("a", encoded(200, 384, format=format, exif=exif))
    assert Image.open(io.BytesIO(client.call("GET", "photos/1/thumbnail").data)).size == (100, 192)


@pytest.mark.parametrize(
    ("path", "suffix", "expected"),
    [
        ("/static/main.js", ".js", "text/javascript"),
        ("/static/page.css", ".css", "text/css"),
        ("/", ".html", "text/html"),
    ],
)
def test_the_page_has_its_types_whatever_the_registry_says(connect, path, suffix, expected):
    mimetypes.add_type("text/plain", suffix)
    assert connect().http.get(path).mimetype == expected


def test_a_raw_is_shown_developed_and_saved_as_a_dng_with_its_noise_setting(connect, tmp_path, noisy_scene):
    source = write_dng(tmp_path / "shot.dng", stored(noisy(sensed(noisy_scene()[1] / 4), 400)))
    client = connect(source, output=tmp_path / "out")
    assert "noise" in client.call("GET", "photos/1").json["noise"]
    before, after, smoother = (
        np.asarray(
            Image.open(io.BytesIO(client.call("GET", f"photos/1/{view}", height=20, width=20, noise=noise).data))
        )
        for view, noise in (("before", 1), ("after", 0.5), ("after", 2))
    )
    assert before.std((0, 1)).sum() > after.std((0, 1)).sum() > smoother.std((0, 1)).sum()
    assert client.call("GET", "photos/1/thumbnail").status_code == 200
    assert client.call("PATCH", "controls", {"noise": 2}).status_code == 200
    saving = client.run("save")
    assert not saving["failed"], saving["text"]
    tmbsn.denoise_files(source, tmp_path / "expected.dng", noise=2)
    assert (tmp_path / "out/shot.dng").read_bytes() == (tmp_path / "expected.dng").read_bytes()
