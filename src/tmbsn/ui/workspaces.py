"""Who may see which work. Every user of a computer can reach its loopback, so work is found only by a secret key."""

import secrets
import threading
from pathlib import Path

from flask import abort

from tmbsn.errors import TmbsnError
from tmbsn.ui.photos import Opened
from tmbsn.ui.workspace import Workspace

MOST_WORKSPACES = 100
_KEY_BYTES = 16


class Workspaces:
    """Only `first_key` leads to what the command `opened`. A browser without it can start with nothing."""

    def __init__(self, folder: Path, opened: Opened) -> None:
        self._folder = folder
        self._by_key: dict[str, Workspace] = {}
        self._lock = threading.Lock()
        self.has_inputs = bool(opened.inputs or opened.output)
        self.first_key = self._start(opened)
        # A browser is started with this, since its command line is there for all to read.
        self.ticket: str | None = secrets.token_hex(_KEY_BYTES)

    def start_empty(self) -> str:
        return self._start(Opened())

    def find(self, key: str) -> Workspace:
        if key not in self._by_key:
            abort(410)
        return self._by_key[key]

    def redeem(self, ticket: str) -> str | None:
        """The first key, once."""
        with self._lock:
            if self.ticket is None or not secrets.compare_digest(ticket.encode(), self.ticket.encode()):
                return None
            self.ticket = None
            return self.first_key

    def close(self) -> None:
        for workspace in list(self._by_key.values()):
            workspace.close()

    def _start(self, opened: Opened) -> str:
        with self._lock:
            if len(self._by_key) >= MOST_WORKSPACES:
                raise TmbsnError("Too many browsers have used this server. Open the address that tmbsn ui printed.")
            key = secrets.token_hex(_KEY_BYTES)
            # Not named after the key, which a message with a path in it would give away.
            self._by_key[key] = Workspace(self._folder / str(len(self._by_key)), opened)
            return key
