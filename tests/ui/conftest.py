import io
import re
import shutil
import threading
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path
from tempfile import mkdtemp

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from waitress import wasyncore

import tmbsn
from tmbsn.ui.photos import open_inputs
from tmbsn.ui.server import create_server
from tmbsn.ui.workspaces import Workspaces

PATIENCE_MILLISECONDS = 60_000  # on a machine that runs other tests too
SMALL_WINDOW = {"width": 1366, "height": 650}


@pytest.fixture(scope="session")
def encoded(noisy_scene):
    """The bytes of a noisy picture in a format of Pillow's."""

    def encode(height=48, width=64, seed=0, mode="RGB", format="PNG", **options) -> bytes:
        pixels = (noisy_scene(height, width, seed=seed)[0].clip(0, 1) * 255).astype(np.uint8)
        Image.fromarray(pixels).convert(mode).save(file := io.BytesIO(), format, **options)
        return file.getvalue()

    return encode


@pytest.fixture
def shoot(tmp_path, encoded) -> Path:
    """A folder of three photos, one of them in a subfolder."""
    (tmp_path / "shoot/day 2").mkdir(parents=True)
    for seed, name in enumerate(["a.png", "b.png", "day 2/c.png"]):
        (tmp_path / "shoot" / name).write_bytes(encoded(seed=seed))
    return tmp_path / "shoot"


class Server:
    """The command's server, on a thread."""

    def __init__(self, scratch: Path, inputs, port: int) -> None:
        self._workspaces = Workspaces(scratch, open_inputs(inputs, None))
        self._server = create_server(self._workspaces, port)
        self.port = int(self._server.effective_port)
        self.root = f"http://127.0.0.1:{self.port}/"
        self.address = f"{self.root}?key={self._workspaces.first_key}"
        self._thread = threading.Thread(target=self._server.run)
        self._thread.start()

    def close(self) -> None:
        if self._thread.is_alive():
            self._workspaces.close()
            self._server.task_dispatcher.shutdown()
            self._server.trigger.pull_trigger(lambda: wasyncore.close_all(self._server._map))
            self._thread.join()


@pytest.fixture
def start_server(tmp_path):
    with ExitStack() as stack:
        yield lambda *inputs, port=0: stack.enter_context(closing(Server(Path(mkdtemp(dir=tmp_path)), inputs, port)))


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium is not on PATH")
    expect.set_options(timeout=PATIENCE_MILLISECONDS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def open_page(browser, start_server):
    """Afterwards: nothing came from another host, and no script failed."""
    requests, errors = [], []

    def open(address: str, **options):
        context = stack.enter_context(closing(browser.new_context(viewport=SMALL_WINDOW, **options)))
        context.set_default_timeout(PATIENCE_MILLISECONDS)
        context.on("request", lambda request: requests.append(request.url))
        context.on("weberror", lambda failure: errors.append(failure.error))
        page = context.new_page()
        page.goto(address)
        return page

    with ExitStack() as stack:
        yield open
    assert not errors
    assert all(re.match(r"http://127\.0\.0\.1:\d+/", url) for url in requests)


@pytest.fixture
def scripted_fit(monkeypatch):
    """Stands in for training, and runs until it is stopped or its `may_end` is set. `calls` has each one's photos."""
    fitting = pytest.importorskip("tmbsn.fitting", exc_type=tmbsn.TmbsnError)

    def fit(inputs, minutes, *, output, on_progress, should_stop):
        fit.calls.append([path.name for path in inputs])
        while not (should_stop() or fit.may_end.wait(0.02)):
            on_progress(0.25, "learning")
        fit.may_end.clear()
        model = tmbsn.load_model()
        model = replace(model, card=replace(model.card, description=f"Outcome {len(fit.calls)}.", outcome=fit.outcome))
        model.save(output)
        fitting.report_path(output).write_text("A report")
        return model

    fit.calls = []
    fit.outcome = {"verdict": "gain"}
    fit.may_end = threading.Event()
    monkeypatch.setattr(fitting, "fit", fit)
    return fit
