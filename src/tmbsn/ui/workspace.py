"""What the user has dropped on the page and what has been made of it, in one temporary folder."""

import io
import secrets
import shutil
import threading
import zipfile
from collections import Counter
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path, PurePath
from typing import IO, Any

import numpy as np
from PIL import Image
from werkzeug.utils import secure_filename

import tmbsn
from tmbsn import TmbsnError

_OVERVIEW_SIDE, _RESIDUAL_GAIN = 480, 4


@dataclass(frozen=True)
class Item:
    """`name` is the user's own text. It is shown, and is never part of a path."""

    name: str
    path: Path


@dataclass
class Fit:
    """`state` is what the page is told."""

    state: dict[str, Any] = field(default_factory=lambda: {"spent": 0, "activity": "starting", "running": True})
    cancelled: threading.Event = field(default_factory=threading.Event)
    thread: threading.Thread | None = None


class _Cancelled(Exception):
    pass


class Workspace:
    """Items have random keys that are never listed, so another user of this computer cannot ask for them."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._items: dict[str, Item] = {}
        self._fits: dict[str, Fit] = {}
        self._preview = lru_cache(1)(lambda key: tmbsn.Preview(self.item(key).path))
        self._previewing = threading.Lock()

    def item(self, key: str) -> Item:
        if key not in self._items:
            raise TmbsnError("that file is no longer here; drop it on the page again")
        return self._items[key]

    def in_users_words(self, message: str) -> str:
        """The message with the user's file names in place of temporary ones."""
        for item in list(self._items.values()):
            message = message.replace(str(item.path), item.name)
        return message

    def add(self, name: str, contents: IO[bytes]) -> dict[str, Any]:
        """Take in a photo or a model file, and describe it."""
        path = self._new_path(PurePath(name).suffix)
        key = self._register(name, path)
        with path.open("wb") as file:
            shutil.copyfileobj(contents, file)
        if path.suffix.lower() in (".tmbsn", ".pth"):
            tmbsn.load_model(path)
            return {"model": key}
        with self._previewing:
            preview = self._preview(key)
        return {"photo": key, "width": preview.width, "height": preview.height}

    def picture(
        self, key: str, view: str, box: tuple[int, int, int, int], model: str, strengths: dict[str, Any]
    ) -> bytes:
        """A PNG of the `overview`, or of a region `before`, `after` or as what was `removed`."""
        with self._previewing:
            preview = self._preview(key)
            if view == "overview":
                shown = preview.overview(_OVERVIEW_SIDE)
            else:
                before, after = map(preview.for_display, preview.region(*box, self._model(model), **strengths))
                shown = {"before": before, "after": after, "removed": 0.5 + _RESIDUAL_GAIN * (before - after)}[view]
        levels, png = np.rint(shown.clip(0, 1) * 255).astype(np.uint8), io.BytesIO()
        image = Image.fromarray(levels if levels.shape[2] == 3 else levels[..., 0])
        image.save(png, "PNG", compress_level=0, icc_profile=preview.icc)
        return png.getvalue()

    def denoise(self, keys: list[str], model: str, strengths: dict[str, Any]) -> dict[str, Any]:
        """Denoise whole photos into one `file`, which is a zip if there are several."""
        photos = {item.path: item for item in map(self.item, keys)}
        results = tmbsn.denoise_files(list(photos), self._new_path(""), self._model(model), **strengths)
        problems = [self.in_users_words(result.error) for result in results if result.error]
        problems += [f"{photos[result.source].name}: {note}" for result in results for note in result.notes]
        names: Counter[str] = Counter()
        written = []
        for result in results:
            if result.status == "written":
                stem = PurePath(photos[result.source].name.replace("\\", "/")).stem + "-denoised"
                names[stem.casefold()] += 1
                number = f"-{names[stem.casefold()]}" * (names[stem.casefold()] > 1)
                written.append(Item(stem + number + result.target.suffix, result.target))
        if len(written) > 1:
            with zipfile.ZipFile(path := self._new_path(".zip"), "w") as archive:
                for item in written:
                    archive.write(item.path, item.name)
                    item.path.unlink()
            written = [Item("denoised.zip", path)]
        return {"file": self._register(written[0].name, written[0].path) if written else None, "problems": problems}

    def start_fit(self, keys: list[str], minutes: float) -> str:
        if any(fit.state["running"] for fit in self._fits.values()):
            raise TmbsnError("a fit is already running")
        fit, key = Fit(), secrets.token_hex(16)
        fit.thread = threading.Thread(target=self._fit, args=(fit, [self.item(key).path for key in keys], minutes))
        self._fits[key] = fit
        fit.thread.start()
        return key

    def fit(self, key: str) -> Fit:
        if key not in self._fits:
            raise TmbsnError("there is no such fit")
        return self._fits[key]

    def close(self) -> None:
        """Stop whatever would still write to the folder."""
        for fit in self._fits.values():
            fit.cancelled.set()
            if fit.thread:
                fit.thread.join()

    def _fit(self, fit: Fit, photos: list[Path], minutes: float) -> None:
        def report(spent: float, activity: str) -> None:
            if fit.cancelled.is_set():
                raise _Cancelled
            fit.state |= {"spent": spent, "activity": activity}

        output = self._new_path("") / "fitted.tmbsn"
        try:
            model = tmbsn.fit(photos, minutes, output=output, on_progress=report)
            report_file = self._register("fitted.report.html", output.with_suffix(".report.html"))
            fit.state |= {"model": self._register(output.name, output), "report": report_file}
            outcome = model.card.description
        except _Cancelled:
            outcome = "The fit was cancelled."
        except Exception as error:  # the page would wait for ever on a thread that had died
            outcome = self.in_users_words(str(error) or type(error).__name__)
        fit.state |= {"running": False, "activity": outcome}

    def _model(self, name: str) -> str | Path:
        return name if name in tmbsn.bundled_names() else self.item(name).path

    def _new_path(self, suffix: str) -> Path:
        return self._folder / secure_filename(secrets.token_hex(16) + suffix[:12])

    def _register(self, name: str, path: Path) -> str:
        self._items[key := secrets.token_hex(16)] = Item("".join(filter(str.isprintable, name)), path)
        return key
