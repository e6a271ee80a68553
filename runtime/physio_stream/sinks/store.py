"""Keep every published message but beats in SQLite, written by a thread of its own."""

import logging
import sqlite3
import threading
from collections import deque
from pathlib import Path

from physio_stream.errors import HubError
from physio_stream.wire import Estimate

FILE_NAME = "estimates.sqlite"
FORMAT_VERSION = 1
_SCHEMA = f"""
BEGIN;
CREATE TABLE estimates (
    wearer TEXT NOT NULL,
    kind TEXT NOT NULL,
    end REAL NOT NULL,
    message TEXT NOT NULL
);
CREATE INDEX estimates_by_topic ON estimates (wearer, kind, end);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_COLUMNS = 4
# Many rows to a statement: the writer must win Python's lock back from the hub after each one.
_ROWS_PER_STATEMENT = (2048, 256, 16, 1)
_WRITE_EVERY_S = 0.5
_MOST_WAITING_ROWS = 1_000_000
_log = logging.getLogger(__name__)


class Store:
    """A write that fails is tried again, so a full disk or a lock loses nothing for a while."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            self._database = sqlite3.connect(self.path, check_same_thread=False)
            self._prepare()
        except (OSError, sqlite3.Error) as error:
            raise HubError(
                f"cannot keep estimates in {self.path}: {error}; choose another --data-dir"
            ) from error
        self._batches: deque[list[object]] = deque()
        self._unwritten: list[object] = []
        self._failing = False
        self._lost_rows = 0
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._keep_writing, name="store")
        self._writer.start()

    def add(self, estimates: list[Estimate], messages: list[bytes]) -> None:
        cells: list[object] = []
        for estimate, message in zip(estimates, messages, strict=True):
            if estimate.kind != "beat":
                cells += estimate.wearer, estimate.kind, estimate.end, message.decode()
        if cells:
            self._batches.append(cells)

    def close(self) -> None:
        self._closing.set()
        self._writer.join()
        self._database.close()
        if lost := self._lost_rows + len(self._unwritten) // _COLUMNS:
            _log.error("%d messages could not be written to %s", lost, self.path)

    def _prepare(self) -> None:
        (version,) = self._database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise HubError(
                f"{self.path} has store format {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade physio-stream"
            )
        if version == 0:
            self._database.executescript(_SCHEMA)
        self._database.execute("PRAGMA journal_mode = WAL")

    def _keep_writing(self) -> None:
        while not self._closing.wait(_WRITE_EVERY_S):
            self._write()
        self._write()

    def _write(self) -> None:
        cells = self._unwritten
        while self._batches:
            cells += self._batches.popleft()
        try:
            with self._database:
                self._insert(cells)
        except sqlite3.Error as error:
            if not self._failing:
                _log.error("cannot write to %s: %s; live estimates go on", self.path, error)
            self._failing = True
            excess = max(len(cells) // _COLUMNS - _MOST_WAITING_ROWS, 0)
            self._lost_rows += excess
            del cells[: excess * _COLUMNS]
        else:
            self._failing = False
            cells.clear()

    def _insert(self, cells: list[object]) -> None:
        done = 0
        for rows in _ROWS_PER_STATEMENT:
            size = rows * _COLUMNS
            while len(cells) - done >= size:
                statement = "INSERT INTO estimates VALUES " + ",".join(["(?,?,?,?)"] * rows)
                self._database.execute(statement, cells[done : done + size])
                done += size
