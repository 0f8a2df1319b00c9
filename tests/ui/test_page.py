"""The page in Chromium, against the real server."""

import base64
import io
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import zipfile
from functools import partial

import numpy as np
import pytest
import tifffile
from PIL import Image
from playwright.sync_api import expect
from typer.testing import CliRunner

import tmbsn
from tmbsn.cli import app
from tmbsn.ui import saving
from tmbsn.ui.workspace import Workspace

MARKUP = "<img src=x onerror=document.title=1>"


def add(page, files: dict[str, bytes]) -> None:
    payloads = [{"name": name, "mimeType": "image/png", "buffer": contents} for name, contents in files.items()]
    page.set_input_files("#upload", payloads)


def notice(page, topic: str):
    return page.locator(f".notice[data-topic={topic}]")


def photos(page):
    return page.locator("#strip [role=option]")


def shown(page) -> np.ndarray:
    """The screen's pixels that the photo covers, once all have come."""
    expect(page.locator("#marks")).to_be_visible()
    expect(page.locator("#stage")).to_have_attribute("aria-busy", "false")
    address = page.locator("#picture").evaluate("canvas => canvas.toDataURL()")
    screen = Image.open(io.BytesIO(base64.b64decode(address.partition(",")[2])))
    return np.array(screen.crop(screen.getbbox()).convert("RGB"))


def downloaded(page, press) -> tuple[str, bytes]:
    with page.expect_download() as download:
        press()
    return download.value.suggested_filename, download.value.path().read_bytes()


def pixels(path) -> np.ndarray:
    return np.array(Image.open(path))


def test_the_command_serves_previews_saves_fits_and_cleans_up(open_page, tmp_path, encoded):
    exif = Image.Exif()
    exif[0x112], exif[0x10F] = 6, "A camera maker"
    (source := tmp_path / "shot.jpg").write_bytes(encoded(300, 400, format="JPEG", quality=95, exif=exif))
    (scratch := tmp_path / "scratch").mkdir()
    command = [sys.executable, "-m", "tmbsn", "ui", "--no-browser"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    # A test run in the background ignores Ctrl-C, and so would the server.
    heed_sigint = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, text=True, env=environment, preexec_fn=heed_sigint
    ) as server:
        try:
            page = open_page(re.search(r"http\S+", server.stdout.readline())[0])
            add(page, {f"{MARKUP}.png": b"not a picture", f"{MARKUP}.jpg": source.read_bytes()})
            expect(notice(page, "adding")).to_contain_text(f"{MARKUP}.png: cannot read")
            expect(notice(page, "adding")).to_be_in_viewport(ratio=1)
            expect(page.locator("#name")).to_have_text(f"{MARKUP}.jpg")
            assert shown(page).shape == (400, 300, 3) and page.title() == "tmbsn"

            page.fill("#luma", "0.5")
            page.fill("#strength", "0.8")
            expect(page.locator("#luma")).to_have_value("0.5")
            tmbsn.denoise_files(source, tmp_path / "expected.jpg", luma=0.4, chroma=0.8)
            assert downloaded(page, page.locator("#save").click)[1] == (tmp_path / "expected.jpg").read_bytes()

            pytest.importorskip("torch")
            page.click("#fit")
            expect(notice(page, "fit")).to_contain_text("left")
            page.reload()
            notice(page, "fit").get_by_role("button", name="Cancel").click()
            expect(notice(page, "fit")).to_contain_text("The fit was stopped early.")
            (tmp_path / "best.tmbsn").write_bytes(downloaded(page, page.get_by_text("Save the model").click)[1])
            assert tmbsn.load_model(tmp_path / "best.tmbsn").card.description in notice(page, "fit").inner_text()
        finally:
            server.send_signal(signal.SIGINT)
    assert not list(scratch.glob("tmbsn*"))


def test_the_picture_is_the_original_or_the_result_as_labelled(open_page, start_server, tmp_path, encoded):
    (path := tmp_path / "a.png").write_bytes(encoded(300, 330))
    page = open_page(start_server(path).address)
    original, result = pixels(path), tmbsn.denoise(path)
    np.testing.assert_array_equal(shown(page)[:, :165], original[:, :165])
    assert np.abs(shown(page)[:, 165:] - result[:, 165:].astype(int)).max() <= 1

    page.locator("#split").press("End")
    assert np.abs(shown(page) - result.astype(int)).max() <= 1
    expect(page.locator("#marks span:visible")).to_have_text(["After"])
    page.keyboard.down("o")
    expect(page.locator("#marks span:visible")).to_have_text(["Before"])
    np.testing.assert_array_equal(shown(page), original)
    page.keyboard.up("o")

    for strength in (0.5, 0, 0.5):
        page.fill("#strength", str(strength))
        assert np.abs(shown(page) - tmbsn.denoise(path, strength=strength).astype(int)).max() <= 1
    page.fill("#exposure", "1")
    assert shown(page).mean() == pytest.approx(result.mean() * 2 ** (1 / 2.2), rel=0.02)


def test_a_fit_outlasts_reloads_and_every_model_can_be_saved(open_page, start_server, shoot, scripted_fit, tmp_path):
    server = start_server(shoot)
    page = open_page(server.address)
    page.fill("#minutes", "0")
    page.click("#fit")
    expect(notice(page, "error")).to_contain_text("more than 0 minutes")
    page.fill("#minutes", "2")
    page.fill("#strength", "0.6")
    photos(page).nth(1).click()
    page.uncheck("#included")
    page.dblclick("#fit")
    expect(notice(page, "fit")).to_contain_text("learning; at most 0:01:30 left")

    page.reload()
    page.goto("about:blank")
    page.go_back()
    expect(notice(page, "fit")).to_contain_text("learning")
    scripted_fit.may_end.set()
    expect(notice(page, "fit")).to_contain_text("Outcome 1.")
    expect(notice(page, "fit")).to_be_in_viewport(ratio=1)

    page.reload()
    second_tab = page.context.new_page()
    second_tab.goto(server.root)
    for tab in (page, second_tab):
        expect(tab.locator("#model")).to_have_value("fitted.tmbsn")
        expect(tab.locator("#strength")).to_have_value("0.6")
        expect(notice(tab, "fit")).to_contain_text("Outcome 1.")
        expect(photos(tab)).to_have_text(["a.png", "b.pngleft out", "c.png"])
    expect(page.locator("#name")).to_have_text("b.png")

    page.click("#fit")
    notice(second_tab, "fit").get_by_role("button", name="Cancel").click()
    expect(notice(page, "fit")).to_contain_text("stopped early. Outcome 2.")
    assert scripted_fit.calls == [["a.png", "c.png"]] * 2
    for index in range(2):
        name, contents = downloaded(page, page.get_by_text("Save the model").nth(index).click)
        (tmp_path / name).write_bytes(contents)
        assert tmbsn.load_model(tmp_path / name).card.description == f"Outcome {index + 1}."


def test_save_all_waits_for_the_photos_that_are_still_being_read(open_page, start_server, encoded, monkeypatch):
    may_go_on, really_add = threading.Event(), Workspace.add

    def add_slowly(workspace, name, contents):
        assert name != "5.png" or may_go_on.wait(60)
        return really_add(workspace, name, contents)

    monkeypatch.setattr(Workspace, "add", add_slowly)
    page = open_page(start_server().address)
    names = [f"{number}.png" for number in range(40)]
    add(page, dict.fromkeys(names, encoded(8, 8)))
    expect(notice(page, "adding")).to_contain_text("Adding 6 of 40")
    page.click("#save-all")
    expect(notice(page, "save")).to_contain_text("when all photos have been added")
    assert zipfile.ZipFile(io.BytesIO(downloaded(page, may_go_on.set)[1])).namelist() == names
    expect(notice(page, "save")).to_contain_text("Saved 40 of 40 photos")


def test_saving_shows_progress_and_can_be_cancelled(open_page, start_server, shoot, monkeypatch):
    may_go_on, run_jobs = threading.Event(), saving.run_jobs

    def run_slowly(*arguments):
        def pause(done, total):
            arguments[-1](done, total)
            assert done != 1 or may_go_on.wait(60)

        return run_jobs(*arguments[:-1], pause)

    monkeypatch.setattr(saving, "run_jobs", run_slowly)
    page = open_page(start_server(shoot).address)
    page.click("#save-all")
    expect(notice(page, "save")).to_contain_text("Saving 2 of 3")
    notice(page, "save").get_by_role("button", name="Cancel").click()
    expect(notice(page, "save")).to_contain_text("Cancelling")
    may_go_on.set()
    expect(notice(page, "save")).to_contain_text("Cancelled. Saved 1 of 3 photos")
    assert [path.name for path in (shoot / "denoised").rglob("*.png")] == ["a.png"]


def test_the_keyboard_alone_does_the_whole_job(open_page, start_server, tmp_path, encoded):
    (folder := tmp_path / "it's $here").mkdir()
    for name, size in {"a.png": (48, 64), "b.png": (200, 400), "c.png": (48, 64)}.items():
        (folder / name).write_bytes(encoded(*size))
    page = open_page(start_server(folder).address, permissions=["clipboard-read", "clipboard-write"])
    expect(photos(page)).to_have_count(3)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    def tab_to(selector, key="Tab"):
        for _ in range(40):
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
            press(key)
        pytest.fail(f"Tab does not reach {selector}")

    for name in ("Noise", "Strength", "Luma", "Chroma", "Viewing exposure", "shows the result"):
        expect(page.get_by_role("slider", name=name)).to_have_count(1)
    tab_to("#strip > *", "Shift+Tab")
    press("End", "Delete")
    expect(photos(page).last).to_be_focused()
    expect(page.locator("#name")).to_have_text("b.png")
    tab_to("#stage", "Shift+Tab")
    shown(page)
    press("+", "+", "o", *["ArrowLeft"] * 3, *["Shift+ArrowUp"] * 2)
    expect(page.locator("#zoom")).to_have_value("4")
    np.testing.assert_array_equal(shown(page)[:80:4, :80:4], pixels(folder / "b.png")[:20, :20])

    tab_to("#own", "Shift+Tab")
    press("Space")
    tab_to("#strength")
    press("ArrowLeft", "ArrowLeft")
    tab_to("#save-all")
    press("Enter")
    expect(notice(page, "save")).to_contain_text("Saved 2 of 2 photos")
    expect(page.locator("#save-all")).to_be_focused()
    saved = {path.name: path.read_bytes() for path in (folder / "denoised").glob("*.png")}
    np.testing.assert_array_equal(pixels(folder / "denoised/a.png"), tmbsn.denoise(folder / "a.png"))
    np.testing.assert_array_equal(pixels(folder / "denoised/b.png"), tmbsn.denoise(folder / "b.png", strength=0.9))

    tab_to("#copy")
    press("Enter")
    expect(page.locator("#copy")).to_have_text("Copied")
    (folder / "denoised").rename(tmp_path / "by the page")
    for line in page.evaluate("navigator.clipboard.readText()").splitlines():
        assert CliRunner().invoke(app, shlex.split(line)[1:]).exit_code == 0
    assert {path.name: path.read_bytes() for path in (folder / "denoised").glob("*.png")} == saved


def test_a_restarted_server_gets_one_message_and_works(open_page, start_server, encoded):
    server = start_server()
    page = open_page(server.address)
    files = {"x.ome\u3000y.png": encoded(), "b.png": encoded()}
    add(page, files)
    shown(page)
    server.close()
    for strength in ("0.9", "0.8", "0.7"):
        page.fill("#strength", strength)
    expect(page.locator(".notice p")).to_have_text([re.compile("not running")])

    start_server(port=server.port)
    add(page, files)
    assert zipfile.ZipFile(io.BytesIO(downloaded(page, page.locator("#save-all").click)[1])).namelist() == list(files)
    expect(page.locator(".notice p")).to_have_text([re.compile("was restarted"), re.compile("Saved 2 of 2")])
    assert downloaded(page, page.locator("#save").click)[0] == "x.ome\u3000y.png"


def test_a_dropped_folder_gives_its_photos(open_page, start_server, shoot):
    (shoot / "notes.txt").write_text("not a photo")
    (shoot / ".hidden.png").write_text("not a photo")
    page = open_page(start_server().address)
    browser_tools = page.context.new_cdp_session(page)
    for stage in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": [str(shoot)], "dragOperationsMask": 1}
        browser_tools.send("Input.dispatchDragEvent", {"type": stage, "x": 700, "y": 300, "data": data})
    expect(photos(page)).to_have_text(["a.png", "b.png", "c.png"])
    expect(notice(page, "adding").locator("li")).to_have_text(["1 file in formats that are not read"])


def test_a_small_stack_is_enlarged_and_its_pages_and_channels_are_shown(open_page, start_server, tmp_path):
    stack = np.random.default_rng(0).integers(0, 256, (3, 2, 40, 50), np.uint8)
    tifffile.imwrite(path := tmp_path / "stack.tif", stack, imagej=True, metadata={"axes": "TCYX"})
    page = open_page(start_server(path).address, device_scale_factor=2)
    page.fill("#split", "0")
    np.testing.assert_array_equal(shown(page)[::4, ::4, 0], stack[0, 0])
    expect(page.locator("#chroma")).to_be_disabled()
    page.fill("#page", "3")
    page.select_option("#channel", label="channel 2")
    expect(page.locator("#position")).to_have_text("3 of 3, T 3")
    np.testing.assert_array_equal(shown(page)[::4, ::4, 0], stack[2, 1])
    page.select_option("#zoom", label="100%")
    assert shown(page).shape == (40, 50, 3)
