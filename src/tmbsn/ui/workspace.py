"""One person's work: photos, settings, models and running tasks. The page only shows it."""

import os
import shutil
import threading
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path, PurePosixPath
from typing import IO, Any

from tmbsn.errors import TmbsnError
from tmbsn.images.files import identify, naming
from tmbsn.images.signatures import ARRAY_FORMATS, SUFFIXES
from tmbsn.ui import fitting, saving
from tmbsn.ui.commands import commands
from tmbsn.ui.controls import Controls
from tmbsn.ui.models import MODEL_SUFFIXES, Models
from tmbsn.ui.names import free_name, safe_name
from tmbsn.ui.photos import Opened, Photo
from tmbsn.ui.tasks import Task

_PRIVATE = 0o600  # a result is as readable as its source, and nothing tells how readable an added one was
_FORMATS = [suffixes[0].removeprefix(".") for name, suffixes in SUFFIXES.items() if name not in ("raw", *ARRAY_FORMATS)]


class Workspace:
    """Whatever is added or made, but for results that are saved to the output, lies in the temporary `folder`."""

    def __init__(self, folder: Path, opened: Opened) -> None:
        self._copies = folder / "photos"
        self._model_files = folder / "models"
        self._downloads = folder / "downloads"
        self._opened = opened
        self._numbers = count(1)
        self._photos = {next(self._numbers): photo for photo in opened.photos}
        self._taken_names = {_folded(photo.name) for photo in opened.photos}
        self._revision = 0  # of the list of photos, which is too long to send every time
        self._shared = Controls()
        self._format: str | None = None
        self._prefers_downloads = False
        self._notes = list(opened.notes)
        self._tasks: dict[str, Task] = {}
        self._lock = threading.RLock()
        self.models = Models()

    def describe(self, known_revision: int | None = None) -> dict[str, Any]:
        with self._lock:
            state: dict[str, Any] = {
                # Before the models, so that a fit that has ended is seen with its model.
                "tasks": {kind: task.describe(self.in_users_words) for kind, task in self._tasks.items()},
                "revision": self._revision,
                "controls": asdict(self._shared),
                "models": self.models.describe(),
                "output": self._opened.output and str(self._opened.output),
                "downloads": self._prefers_downloads,
                "format": self._format,
                "formats": _FORMATS,
                "notes": self._notes,
            }
            if known_revision != self._revision:
                state["photos"] = [_described(number, photo) for number, photo in self._photos.items()]
            return state

    def in_users_words(self, message: str) -> str:
        """Without the temporary folders, in which files have the user's own names."""
        for folder in (self._copies, self._model_files, self._downloads / saving.RESULTS):
            message = message.replace(f"{folder}{os.sep}", "")
        return message

    def dismiss_notes(self) -> None:
        self._notes = []

    def photo(self, number: int) -> Photo:
        if number not in self._photos:
            raise TmbsnError("That photo is no longer on the page.")
        return self._photos[number]

    def add(self, name: str, contents: IO[bytes]) -> int | None:
        """Keep a copy of a photo, and return its number; or of a model, and use it."""
        wanted = safe_name(name)
        if wanted.suffix.lower() in MODEL_SUFFIXES:
            with self._copied(contents, self._model_files, PurePosixPath(wanted.name)) as reserved:
                self.change_shared({"model": self.models.add(self._model_files / reserved).name})
            return None
        with self._copied(contents, self._copies, wanted) as reserved, naming(Path(wanted), "read"):
            path = self._copies / reserved
            identify(path)
        with self._lock:
            number = next(self._numbers)
            self._photos[number] = Photo(path, reserved, is_copy=True)
            self._revision += 1
        return number

    def remove(self, number: int) -> None:
        """From the page. Only the page's own copy of a file is ever deleted."""
        with self._lock:
            photo = self.photo(number)
            del self._photos[number]
            self._revision += 1
            if photo.is_copy and not any(task.is_running for task in self._tasks.values()):
                self._discard(self._copies, photo.name)

    def change_photo(self, number: int, changes: Mapping[str, Any]) -> None:
        """`included` says whether Save all and Fit take it. `controls` become its own, or None for the shared ones."""
        with self._lock:
            photo = self.photo(number)
            if "controls" in changes:
                own = changes["controls"]
                photo.controls = None if own is None else self._changed(photo.controls or self._shared, own)
            photo.is_included = bool(changes.get("included", photo.is_included))
            self._revision += 1

    def change_shared(self, changes: Mapping[str, Any]) -> None:
        with self._lock:
            self._shared = self._changed(self._shared, changes)

    def change_saving(self, changes: Mapping[str, Any]) -> None:
        """`format` is an extension, or empty for each input's own. `downloads` passes over the output folder."""
        format = changes.get("format", self._format) or None
        if format not in (None, *_FORMATS):
            raise TmbsnError(f"cannot write the format {format}")
        self._format = format
        self._prefers_downloads = bool(changes.get("downloads", self._prefers_downloads))

    def command(self, number: int | None) -> dict[str, Any]:
        """For one photo, or for all that are included. Of a file that was added, only the name is known."""
        chosen = self._chosen(number)
        names_added_files = any(photo.is_copy or self.models[controls.model].path for photo, controls in chosen)
        return {"command": commands(chosen, self._opened, self._format), "namesAddedFiles": names_added_files}

    def start_saving(self, number: int | None) -> None:
        """One photo, or all that are included."""
        with self._lock:
            controls = {photo.path: controls for photo, controls in self._chosen(number)}
            copies = [photo for photo in self._photos.values() if photo.is_copy]
            order = saving.Order(controls, [*self._opened.photos, *copies], self.models, self._format)
        output = self._opened.output
        if self._prefers_downloads or output is None:
            self._start("save", "Saving", lambda task: saving.save_for_download(task, order, self._downloads))
        else:
            self._start("save", "Saving", lambda task: saving.save_into(task, order, output))

    def start_fit(self, minutes: float) -> None:
        fitting.check_minutes(minutes)
        paths = [photo.path for photo, _ in self._chosen(None)]

        def fit(task: Task) -> str:
            output = self._model_files / self._reserve(PurePosixPath("fitted.tmbsn"))
            outcome, is_new = fitting.fit(task, paths, minutes, output, self.models)
            if is_new:
                self.change_shared({"model": output.name})
            return outcome

        self._start("fit", "Fitting: starting", fit)

    def task(self, kind: str) -> Task:
        if kind not in self._tasks:
            raise TmbsnError(f"There is no {kind} to speak of.")
        return self._tasks[kind]

    def dismiss(self, kind: str) -> None:
        """Forget a task that has ended."""
        with self._lock:
            if kind in self._tasks and not self._tasks[kind].is_running:
                del self._tasks[kind]

    def close(self) -> None:
        """Stop whatever would still write."""
        tasks = list(self._tasks.values())
        for task in tasks:
            task.cancel()
        for task in tasks:
            task.wait()

    def _start(self, kind: str, activity: str, work: Callable[[Task], str]) -> None:
        with self._lock:
            if kind in self._tasks and self._tasks[kind].is_running:
                raise TmbsnError(f"A {kind} is already running.")
            self._tasks[kind] = Task(next(self._numbers), activity, work)

    def _chosen(self, number: int | None) -> list[tuple[Photo, Controls]]:
        with self._lock:
            photos = [photo for photo in self._photos.values() if photo.is_included]
            if number is not None:
                photos = [self.photo(number)]
            if not photos:
                raise TmbsnError("No photo is included.")
            return [(photo, self.models.applied(photo.controls or self._shared)) for photo in photos]

    def _changed(self, controls: Controls, changes: Mapping[str, Any]) -> Controls:
        changed = controls.changed(changes)
        return replace(changed, model=self.models[changed.model].name)

    def _reserve(self, name: PurePosixPath) -> PurePosixPath:
        with self._lock:
            name = free_name(name, lambda each: _folded(each) in self._taken_names)
            self._taken_names.add(_folded(name))
            return name

    @contextmanager
    def _copied(self, contents: IO[bytes], folder: Path, wanted: PurePosixPath) -> Iterator[PurePosixPath]:
        """The name of a new file in `folder`, which stays only if the block ends without an exception."""
        name = self._reserve(wanted)
        try:
            with naming(Path(wanted), "add"):
                _copy(contents, folder / name)
            yield name
        except Exception:
            self._discard(folder, name)
            raise

    def _discard(self, folder: Path, name: PurePosixPath) -> None:
        with suppress(OSError):  # it may never have been made
            (folder / name).unlink()
        self._taken_names.discard(_folded(name))


def _copy(contents: IO[bytes], path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(_PRIVATE, exist_ok=False)
    with path.open("wb") as file:
        shutil.copyfileobj(contents, file)


def _folded(name: PurePosixPath) -> str:
    return unicodedata.normalize("NFC", str(name)).casefold()


def _described(number: int, photo: Photo) -> dict[str, Any]:
    controls = photo.controls and asdict(photo.controls)
    return {"number": number, "name": str(photo.name), "included": photo.is_included, "controls": controls}
