"""Serving the page on loopback, to the page alone."""

import logging
import mimetypes
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import waitress
from flask import Flask, Response, abort, redirect, request, url_for
from werkzeug import Response as BareResponse

import tmbsn
from tmbsn.errors import TmbsnError
from tmbsn.images.signatures import SUFFIXES
from tmbsn.ui.models import MODEL_SUFFIXES
from tmbsn.ui.photos import open_inputs
from tmbsn.ui.pictures import Pictures
from tmbsn.ui.routes import work
from tmbsn.ui.workspaces import Workspaces

MAX_UPLOAD_BYTES = 32 << 30
_THREADS = 8  # more than the six connections of a browser, so that Cancel never waits for a picture
# Python would take these from the Windows registry, where other programs change them, and browsers then refuse them.
_STATIC_TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript"}
_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def serve(inputs: Sequence[Path], output: Path | None, port: int, announce: Callable[[str, str], None]) -> None:
    """Serve until interrupted, then remove every temporary file.

    `announce` is given the page's address, and one that leads there only once.
    """
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    opened = open_inputs(inputs, output)
    with TemporaryDirectory(prefix="tmbsn-") as folder, closing(Workspaces(Path(folder), opened)) as workspaces:
        server = create_server(workspaces, port)
        tmbsn.denoise(np.eye(8))  # loads the libraries and the model before the first photo waits for them
        root = f"http://127.0.0.1:{server.effective_port}/"
        announce(f"{root}?key={workspaces.first_key}", f"{root}open/{workspaces.ticket}")
        server.run()


def create_server(workspaces: Workspaces, port: int) -> Any:
    app = create_app(workspaces)
    return waitress.create_server(
        app, host="127.0.0.1", port=port, threads=_THREADS, max_request_body_size=MAX_UPLOAD_BYTES
    )


def create_app(workspaces: Workspaces) -> Flask:
    for suffix, media_type in _STATIC_TYPES.items():
        mimetypes.add_type(media_type, suffix)
    app = Flask(__name__)
    app.config["TRUSTED_HOSTS"] = ["127.0.0.1", "localhost"]  # a site could otherwise point its own name here
    app.extensions |= {"workspaces": workspaces, "pictures": Pictures()}
    app.register_blueprint(work)

    @app.before_request
    def refuse_other_sites() -> None:
        """They may link to the page, and do nothing else. Another port is another site."""
        is_ours = request.headers.get("Sec-Fetch-Site", "none") in ("none", "same-origin")
        is_ours &= request.origin in (None, request.host_url.rstrip("/"))
        if not is_ours and request.endpoint not in ("page", "redeem"):
            abort(403)

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.errorhandler(TmbsnError)
    def explain(error: TmbsnError) -> tuple[dict[str, str], int]:
        return {"error": str(error)}, 400

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/open/<ticket>")
    def redeem(ticket: str) -> BareResponse:
        return redirect(url_for("page", key=workspaces.redeem(ticket)))

    @app.get("/suffixes")
    def suffixes() -> list[str]:
        """Of the files to take from a folder."""
        return [suffix for of_format in SUFFIXES.values() for suffix in of_format] + list(MODEL_SUFFIXES)

    @app.post("/work")
    def start_work() -> dict[str, Any]:
        return {"key": workspaces.start_empty(), "missesInputs": workspaces.has_inputs}

    return app
