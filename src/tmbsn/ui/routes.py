"""What the page can ask of one workspace. Each change is answered with the work as it then is."""

from pathlib import Path
from typing import Any

from flask import Blueprint, Response, current_app, g, request, send_file

from tmbsn.errors import TmbsnError
from tmbsn.ui.controls import Controls
from tmbsn.ui.names import safe_name
from tmbsn.ui.pictures import Pictures, Piece, Plane, Version
from tmbsn.ui.workspace import Workspace

work = Blueprint("work", __name__, url_prefix="/work/<key>")
State = dict[str, Any]


@work.url_value_preprocessor
def find_workspace(_endpoint: str | None, values: dict[str, Any] | None) -> None:
    assert values is not None
    g.workspace = current_app.extensions["workspaces"].find(values.pop("key"))


@work.errorhandler(TmbsnError)
@work.errorhandler(OSError)
def explain(error: Exception) -> tuple[dict[str, str], int]:
    return {"error": _workspace().in_users_words(str(error))}, 400


@work.get("/state")
def state() -> State:
    return _workspace().describe(request.args.get("revision", type=int))


@work.delete("/notes")
def dismiss_notes() -> State:
    _workspace().dismiss_notes()
    return state()


@work.patch("/controls")
def change_shared() -> State:
    _workspace().change_shared(request.get_json())
    return state()


@work.patch("/saving")
def change_saving() -> State:
    _workspace().change_saving(request.get_json())
    return state()


@work.post("/files")
def add() -> dict[str, int | None]:
    return {"photo": _workspace().add(request.args["name"], request.stream)}


@work.patch("/photos/<int:number>")
def change_photo(number: int) -> State:
    _workspace().change_photo(number, request.get_json())
    return state()


@work.delete("/photos/<int:number>")
def remove(number: int) -> State:
    _workspace().remove(number)
    return state()


@work.get("/photos/<int:number>")
def describe(number: int) -> dict[str, Any]:
    return _pictures().describe(_plane(number))


@work.get("/photos/<int:number>/thumbnail")
def thumbnail(number: int) -> Response:
    return Response(_pictures().thumbnail(_plane(number).file), mimetype="image/jpeg")


@work.get("/photos/<int:number>/<any(overview, before, after, removed):view>")
def picture(number: int, view: str) -> Response:
    plane = _plane(number)
    stops = request.args.get("exposure", 0.0, float)
    box = {name: request.args.get(name, 0, int) for name in ("top", "left", "height", "width")}
    piece = Piece(plane, **box, reduction=request.args.get("reduction", 1, int))
    if view == "overview":
        png = _pictures().overview(plane, stops)
    elif view == "before":
        png = _pictures().before(piece, stops)
    else:
        models = _workspace().models
        controls = models.applied(Controls().changed(request.args))
        render = _pictures().after if view == "after" else _pictures().removed
        png = render(piece, stops, models[controls.model].source, controls)
    return Response(png, mimetype="image/png")


@work.get("/command")
def command() -> dict[str, Any]:
    return _workspace().command(request.args.get("photo", type=int))


@work.post("/tasks/save")
def start_saving() -> State:
    _workspace().start_saving(request.get_json().get("photo"))
    return state()


@work.post("/tasks/fit")
def start_fit() -> State:
    minutes = request.get_json().get("minutes")
    if not isinstance(minutes, int | float):
        raise TmbsnError("A fit needs a number of minutes.")
    _workspace().start_fit(minutes)
    return state()


@work.post("/tasks/<kind>/cancel")
def cancel(kind: str) -> State:
    _workspace().task(kind).cancel()
    return state()


@work.delete("/tasks/<kind>")
def dismiss(kind: str) -> State:
    _workspace().dismiss(kind)
    return state()


@work.get("/tasks/save/download")
def download_results() -> Response:
    return _download(_workspace().task("save").download)


@work.get("/models/<name>/<any(file, report):part>")
def download_model(name: str, part: str) -> Response:
    model = _workspace().models[name]
    return _download(model.path if part == "file" else model.report)


def _workspace() -> Workspace:
    return g.workspace


def _pictures() -> Pictures:
    return current_app.extensions["pictures"]


def _plane(number: int) -> Plane:
    file = Version.of(_workspace().photo(number).path)
    return Plane(file, request.args.get("page", 0, int), request.args.get("channel", 0, int))


def _download(path: Path | None) -> Response:
    if path is None:
        raise TmbsnError("There is no such file to download.")
    name = safe_name(path.name).name
    return send_file(path, "application/octet-stream", as_attachment=True, download_name=name, etag=False)
