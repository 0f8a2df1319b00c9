"""The page, in Chromium."""

import os
import re
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium")
MARKUP = "<img src=x onerror=document.title=1>"
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="chromium is not on PATH")


@pytest.fixture
def page(tmp_path):
    """Afterwards: nothing came from another host, no script failed, and no temporary file is left."""
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "tmbsn", "ui", "--no-browser"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=environment) as server:
        try:
            address = re.search(r"http://127\.0\.0\.1:\d+/", server.stdout.readline())[0]
            with sync_playwright() as playwright:
                page, requests, errors = playwright.chromium.launch(executable_path=CHROMIUM).new_page(), [], []
                page.on("request", lambda request: requests.append(request.url.removeprefix("blob:")))
                page.on("pageerror", lambda error: errors.append(error))
                page.goto(address)
                yield page
        finally:
            server.send_signal(signal.SIGINT)
    assert all(url.startswith(address) for url in requests) and not errors
    assert not list(scratch.glob("tmbsn*"))


def upload(page, name, contents):
    page.set_input_files("#upload", {"name": name, "mimeType": "image/jpeg", "buffer": contents})


def test_upload_slide_save_and_cancel_a_fit(page, tmp_path, noisy_scene, run_cli):
    upload(page, f"{MARKUP}.jpg", b"not a picture")
    expect(page.locator("#messages")).to_contain_text(f"{MARKUP}.jpg: cannot read", timeout=30_000)

    exif = Image.Exif()
    exif[0x112], exif[0x10F] = 6, "A camera maker"
    pixels = (noisy_scene(300, 400)[0].clip(0, 1) * 255).astype(np.uint8)
    Image.fromarray(pixels).save(source := tmp_path / "shot.jpg", quality=95, exif=exif)
    upload(page, f"{MARKUP}.jpg", source.read_bytes())
    expect(page.locator("#after")).to_have_js_property("naturalHeight", 400, timeout=30_000)
    expect(page.locator("#photo")).to_have_text(f"{MARKUP}.jpg")
    assert page.title() == "tmbsn"

    with page.expect_response(re.compile(r"/after\?.*luma=0\.5&chroma=0\.8")):
        page.fill("#strength", "0.8")
        page.fill("#luma", "0.5")
    page.fill("#split", "20")
    expect(page.locator("#divider")).to_have_css("left", "60px")
    with page.expect_download() as download:
        page.click("#save")
    run_cli("denoise", source, "-o", tmp_path / "command.jpg", "--strength", 0.8, "--luma", 0.5)
    assert download.value.path().read_bytes() == (tmp_path / "command.jpg").read_bytes()

    pytest.importorskip("torch")
    page.click("#fit")
    expect(page.locator("#activity")).not_to_be_empty()
    page.click("#cancel")
    expect(page.locator("#activity")).to_have_text("The fit was cancelled.", timeout=60_000)
