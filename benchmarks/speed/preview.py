"""Time the page in Chromium, on Linux. The baseline is `tmbsn.denoise` on one megapixel.

python -m benchmarks.speed.preview
"""

import os
import re
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import imagecodecs
import numpy as np
from playwright.sync_api import Browser, Page, sync_playwright

import tmbsn
from benchmarks.common import arguments, header, row, timed
from tmbsn.images import find_images, read_series

WINDOWS = [(1366, 650), (1920, 1080)]
PHOTOS = 500
VISITED = 8
# The page has drawn a piece by the time that it asks for the next, or is no longer busy.
COUNT_RESULTS = """
const realFetch = fetch;
window.asked = 0;
window.fetch = (url, options) => (window.asked += url.includes("/after?"), realFetch(url, options));
window.isComplete = () => window.asked > 0 && document.getElementById("stage").ariaBusy === "false";
"""
BEGUN, COMPLETE = "asked > 1 || isComplete()", "isComplete()"
POLL_MILLISECONDS = 20


class Server:
    """`tmbsn ui`, in a process of its own."""

    def __init__(self, process: subprocess.Popen[str]) -> None:
        self._process = Path(f"/proc/{process.pid}")
        self.address = re.findall(r"http\S+", process.stdout.readline())[0]

    @property
    def cpu_seconds(self) -> float:
        user, system = (self._process / "stat").read_text().rpartition(")")[2].split()[11:13]
        return (int(user) + int(system)) / os.sysconf("SC_CLK_TCK")

    @property
    def peak_bytes(self) -> int:
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", (self._process / "status").read_text())[0])


@contextmanager
def serving(*inputs: Path) -> Iterator[Server]:
    command = [sys.executable, "-m", "tmbsn", "ui", "--no-browser", *inputs]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.terminate()


def new_page(browser: Browser, width: int, height: int) -> Page:
    page = browser.new_page(bypass_csp=True, viewport={"width": width, "height": height})
    page.set_default_timeout(0)
    page.add_init_script(COUNT_RESULTS)
    return page


def wait(page: Page, condition: str) -> None:
    page.wait_for_function(condition, polling=POLL_MILLISECONDS)


def time_step(label: str, page: Page, server: Server, baseline: float, act: Callable[[], object]) -> None:
    page.wait_for_timeout(1000)
    wait(page, "document.getElementById('stage').ariaBusy === 'false'")
    while True:  # until the server has finished what the page fetches in advance
        spent = server.cpu_seconds
        page.wait_for_timeout(700)
        if server.cpu_seconds - spent < 0.02:
            break
    page.evaluate("asked = 0")
    started, spent = time.perf_counter(), server.cpu_seconds
    act()
    wait(page, BEGUN)
    begun = time.perf_counter() - started
    wait(page, COMPLETE)
    complete = time.perf_counter() - started
    row(label, begun, complete, complete / baseline, server.cpu_seconds - spent, server.peak_bytes / 1e9)


def time_photo(browser: Browser, photo: Path, width: int, height: int, baseline: float) -> None:
    with serving() as server, new_page(browser, width, height) as page:
        page.goto(server.address)
        steps = {
            "add a 24 MP JPEG": lambda: page.set_input_files("#upload", photo),
            "change Noise": lambda: page.locator("#noise").press("PageUp"),
            "change Strength": lambda: page.locator("#strength").press("PageDown"),
        }
        for label, act in steps.items():
            if label != "change Noise" or page.is_enabled("#noise"):
                time_step(f"{label}, {width}x{height}", page, server, baseline, act)


def time_folder(browser: Browser, folder: Path, baseline: float) -> None:
    with new_page(browser, *WINDOWS[0]) as page:
        started = time.perf_counter()
        with serving(folder) as server:
            page.goto(server.address)
            wait(page, f"document.getElementById('strip').children.length === {PHOTOS}")
            listed = time.perf_counter() - started
            wait(page, COMPLETE)
            complete = time.perf_counter() - started
            label = f"start on a folder of {PHOTOS} of them"
            row(label, listed, complete, complete / baseline, server.cpu_seconds, server.peak_bytes / 1e9)
            for _ in range(VISITED - 2):
                page.keyboard.press("n")
                wait(page, COMPLETE)
            time_step(f"step to its photo {VISITED}", page, server, baseline, lambda: page.keyboard.press("n"))


def report(data: Path) -> None:
    camera_file = read_series(find_images(data / "photos")[0])[0].read()
    pixels = np.tile(camera_file, (3, 3, 1))[:4000, :6000].copy()
    baseline = timed(lambda: tmbsn.denoise(pixels[:1000, :1000]))
    with TemporaryDirectory() as name, sync_playwright() as playwright:
        (photo := Path(name, "0.jpg")).write_bytes(imagecodecs.jpeg8_encode(pixels, 95, subsampling="422"))
        for number in range(1, PHOTOS):
            Path(name, f"{number}.jpg").hardlink_to(photo)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        header("step", "first shown, s", "complete, s", "x baseline", "server's CPU, s", "server's peak, GB")
        for width, height in WINDOWS:
            time_photo(browser, photo, width, height, baseline)
        time_folder(browser, Path(name), baseline)
    print(f"\nThe baseline took {baseline:.2f} s.")


if __name__ == "__main__":
    report(arguments(__doc__).parse_args().data)
