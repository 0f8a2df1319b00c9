"""The page in Chromium."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.common import row, seconds_of

SHOWN = "() => document.getElementById('after').naturalWidth"


def report(photo: Path) -> None:
    command = [sys.executable, "-m", "tmbsn", "ui", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server, sync_playwright() as playwright:
        try:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(bypass_csp=True, viewport={"width": 1440, "height": 900})
            page.goto(re.findall(r"http\S+", server.stdout.readline())[0], wait_until="networkidle")
            seconds = seconds_of(lambda: (page.set_input_files("#upload", photo), page.wait_for_function(SHOWN)))
            row("`ui`, from choosing a 24 MP JPEG to its preview", seconds, "")
        finally:
            server.terminate()
