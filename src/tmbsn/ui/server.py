"""The page's HTTP interface."""

import logging
import mimetypes
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import waitress
from flask import Flask, Response, abort, request, send_file

import tmbsn
from tmbsn import TmbsnError
from tmbsn.ui.workspace import Workspace

MAX_UPLOAD_BYTES = 32 << 30
MAX_REGION_SIDE = 4096
# Python would take these from the Windows registry, where other programs change them, and browsers then refuse them.
_STATIC_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'"


def serve(port: int, announce: Callable[[str], None]) -> None:
    """Serve on loopback until interrupted, then remove every temporary file. `announce` is given the address."""
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    with TemporaryDirectory(prefix="tmbsn-") as folder, closing(Workspace(Path(folder))) as workspace:
        app = create_app(workspace)
        server = waitress.create_server(app, host="127.0.0.1", port=port, max_request_body_size=MAX_UPLOAD_BYTES)
        tmbsn.denoise(np.eye(8))  # loads the libraries and the model before the first photo waits for them
        announce(f"http://127.0.0.1:{server.effective_port}/")
        server.run()


def create_app(workspace: Workspace) -> Flask:
    for suffix, media_type in _STATIC_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app = Flask(__name__)
    app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]  # a site could otherwise point its own name here

    @app.before_request
    def refuse_other_sites() -> None:
        if request.method != "GET" and request.origin not in (None, request.host_url.rstrip("/")):
            abort(403)

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update({"Content-Security-Policy": _POLICY, "X-Content-Type-Options": "nosniff"})
        response.headers["Cache-Control"] = "no-store"
        return response

    @app.errorhandler(TmbsnError)
    @app.errorhandler(OSError)
    def explain(error: Exception) -> tuple[dict[str, str], int]:
        return {"error": workspace.in_users_words(str(error))}, 400

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/models")
    def models() -> list[str]:
        return [name for name in tmbsn.bundled_names() if tmbsn.load_model(name).card.role == "student"]

    @app.post("/files")
    def upload() -> dict[str, Any]:
        return workspace.add(request.args["name"], request.stream)

    @app.get("/files/<key>")
    def download(key: str) -> Response:
        item = workspace.item(key)
        return send_file(item.path, "application/octet-stream", as_attachment=True, download_name=item.name)

    @app.get("/files/<key>/<any(overview, before, after, removed):view>")
    def picture(key: str, view: str) -> Response:
        top, left, height, width = (request.args.get(name, 0, int) for name in ("top", "left", "height", "width"))
        box = top, left, min(height, MAX_REGION_SIDE), min(width, MAX_REGION_SIDE)
        return Response(workspace.picture(key, view, box, *_settings()), mimetype="image/png")

    @app.post("/results")
    def results() -> dict[str, Any]:
        return workspace.denoise(request.form.getlist("photo"), *_settings())

    @app.post("/fits")
    def start_fit() -> dict[str, str]:
        return {"fit": workspace.start_fit(request.form.getlist("photo"), request.form.get("minutes", 5.0, float))}

    @app.route("/fits/<key>", methods=["GET", "DELETE"])
    def fit(key: str) -> dict[str, Any]:
        if request.method == "DELETE":
            workspace.fit(key).cancelled.set()
        return dict(workspace.fit(key).state)

    return app


def _settings() -> tuple[str, dict[str, float]]:
    return request.args.get("model", "default"), {
        name: request.args.get(name, 1.0, float) for name in ("luma", "chroma")
    }
