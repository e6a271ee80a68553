"""Keep messages, profiles and diaries in SQLite, written by a thread of its own."""

import logging
import math
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from physio_stream.errors import HubError
from physio_stream.features.pages import EPOCH_S
from physio_stream.sinks.erasing import delete_old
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
CREATE TABLE pages (
    wearer TEXT NOT NULL,
    epoch INTEGER NOT NULL,
    page BLOB NOT NULL,
    PRIMARY KEY (wearer, epoch)
) WITHOUT ROWID;
CREATE TABLE profiles (
    wearer TEXT PRIMARY KEY,
    night_is_open INTEGER NOT NULL,
    profile BLOB NOT NULL
);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
# How each table's rows are written, and their columns. A stored page is never overwritten.
_INSERTS = (
    ("INSERT INTO estimates VALUES {}", 4),
    ("INSERT OR IGNORE INTO pages VALUES {}", 3),
    # An update writes only the disk pages that differ, where a replacement writes them all.
    (
        "INSERT INTO profiles VALUES {} ON CONFLICT (wearer) DO UPDATE "
        "SET night_is_open = excluded.night_is_open, profile = excluded.profile",
        3,
    ),
)
# Many rows to a statement: the writer must win Python's lock back from the hub after each one.
_ROWS_PER_STATEMENT = (2048, 256, 16, 1)
_WRITE_EVERY_S = 0.5
_MOST_WAITING_ROWS = 250_000
_LOCK_WAIT_MS = 200
_DELETE_EVERY_S, _DELETE_FOR_S = 3600.0, 0.05
_log = logging.getLogger(__name__)


class _Cells(NamedTuple):
    estimates: list[object]
    pages: list[object]
    profiles: list[object]


class StoreReader:
    """What a store holds of each wearer. It can be read while a hub writes it."""

    def __init__(self, folder: Path) -> None:
        self.path = folder / FILE_NAME
        try:
            self._reading = sqlite3.connect(
                f"{self.path.absolute().as_uri()}?mode=ro", uri=True, check_same_thread=False
            )
        except sqlite3.Error as error:
            raise HubError(f"cannot read {self.path}: {error}; check --data-dir") from error

    def profile(self, wearer: str) -> bytes | None:
        rows = self._rows("SELECT CAST(profile AS BLOB) FROM profiles WHERE wearer = ?", wearer)
        return rows[0][0] if rows else None

    def pages(self, wearer: str, first: int, stop: int) -> list[tuple[int, bytes]]:
        return self._rows(
            "SELECT epoch, CAST(page AS BLOB) FROM pages "
            "WHERE wearer = ? AND epoch >= ? AND epoch < ? ORDER BY epoch",
            *(wearer, first, stop),
        )

    def wearers_in_bed(self) -> list[str]:
        return [name for (name,) in self._rows("SELECT wearer FROM profiles WHERE night_is_open")]

    def cursor(self) -> int:
        """The number of the newest message."""
        return self._rows("SELECT max(rowid) FROM estimates")[0][0] or 0

    def messages(self, wearer: str) -> Iterator[bytes]:
        """In the order of publishing."""
        query = "SELECT CAST(message AS BLOB) FROM estimates WHERE wearer = ? ORDER BY rowid"
        return (message for (message,) in self._each_row(query, wearer))

    def close(self) -> None:
        self._reading.close()

    def _rows(self, query: str, *parameters: object) -> list[Any]:
        return list(self._each_row(query, *parameters))

    def _each_row(self, query: str, *parameters: object) -> Iterator[Any]:
        try:
            yield from self._reading.execute(query, parameters)
        except sqlite3.Error as error:
            raise HubError(f"cannot read {self.path}: {error}") from error


class Store(StoreReader):
    """The engine's memory, and the keeper of every message but beats.

    What the engine keeps waits for the next `add`, and shares a transaction with those messages.
    A write that fails is tried again, so a full disk or a lock loses nothing for a while.
    Messages and pages older than `keep_s` are deleted.
    """

    def __init__(self, folder: Path, keep_s: float = math.inf) -> None:
        self.path = folder / FILE_NAME
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if not self.path.exists():
                self.path.touch(mode=0o600)
            self._database = sqlite3.connect(self.path, check_same_thread=False)
            self._prepare()
        except (OSError, sqlite3.Error) as error:
            raise HubError(
                f"cannot keep estimates in {self.path}: {error}. It is left as it is; mend that, "
                "move it away, or choose another --data-dir"
            ) from error
        super().__init__(folder)
        self._batches: deque[_Cells] = deque()
        self._gathered, self._unwritten = _Cells([], [], []), _Cells([], [], [])
        self.is_failing = False
        self.lost_messages = 0
        self._keep_s, self._delete_at_s = keep_s, -math.inf if keep_s < math.inf else math.inf
        self._deleting: Iterator[None] = iter(())
        self._is_closing = False
        self._hurry, self._writing = threading.Event(), threading.Lock()
        self._writer = threading.Thread(target=self._keep_writing, name="store")
        self._writer.start()

    def keep_page(self, wearer: str, epoch: int, page: bytes) -> None:
        self._gathered.pages.extend((wearer, epoch, page))

    def keep_profile(self, wearer: str, profile: bytes, night_is_open: bool) -> None:
        self._gathered.profiles.extend((wearer, night_is_open, profile))

    def will_keep(self, epoch: int, for_s: float) -> bool:
        return EPOCH_S * epoch + self._keep_s > time.time() + for_s

    def add(self, estimates: list[Estimate], messages: list[bytes]) -> None:
        cells = self._gathered.estimates
        for estimate, message in zip(estimates, messages, strict=True):
            if estimate.kind != "beat":
                cells += estimate.wearer, estimate.kind, estimate.end, message.decode()
        if any(self._gathered):
            self._batches.append(self._gathered)
            self._gathered = _Cells([], [], [])

    def hurry(self) -> None:
        """Have what was added written now, without waiting for it."""
        self._hurry.set()

    def flush(self) -> bool:
        """Wait for the disk. Return whether it has all that was added."""
        with self._writing:
            self._write()
            return not self.is_failing

    def close(self) -> None:
        self._is_closing = True
        self._hurry.set()
        self._writer.join()
        super().close()
        self._database.close()
        if lost := self.lost_messages + len(self._unwritten.estimates) // _INSERTS[0][1]:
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
        # With these, a commit returns once it would survive a power cut.
        for pragma in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON"):
            self._database.execute(f"PRAGMA {pragma}")
        # Otherwise each statement of many rows first copies the pages that it changes to a file.
        self._database.execute("PRAGMA temp_store = MEMORY")
        self._database.execute(f"PRAGMA busy_timeout = {_LOCK_WAIT_MS}")

    def _keep_writing(self) -> None:
        while not self._is_closing:
            self._hurry.wait(_WRITE_EVERY_S)
            self._hurry.clear()
            if self.flush():
                self._delete_some()
        self.flush()

    def _delete_some(self) -> None:
        started_s = time.monotonic()
        if started_s >= self._delete_at_s:
            self._delete_at_s = math.inf
            self._deleting = delete_old(self._database, self.path.parent, self._keep_s)
        with self._writing:
            try:
                for _ in self._deleting:
                    if time.monotonic() - started_s > _DELETE_FOR_S:
                        return
            except sqlite3.Error as error:
                _log.error("cannot delete old messages from %s: %s", self.path, error)
        if self._keep_s < math.inf:
            self._delete_at_s = min(self._delete_at_s, started_s + _DELETE_EVERY_S)

    def _write(self) -> None:
        while self._batches:
            for cells, more in zip(self._unwritten, self._batches.popleft(), strict=True):
                cells += more
        tables = list(zip(self._unwritten, _INSERTS, strict=True))
        try:
            with self._database:
                for cells, (insert, columns) in tables:
                    self._insert(insert, columns, cells)
        except sqlite3.Error as error:
            if not self.is_failing:
                # As text: a handler that keeps the record would keep the rows in its traceback.
                _log.error("cannot write to %s: %s; live estimates go on", self.path, str(error))
            self.is_failing = True
            self._drop_outdated_profiles()
            for cells, (_, columns) in tables:
                excess = max(len(cells) // columns - _MOST_WAITING_ROWS, 0)
                self.lost_messages += excess if cells is self._unwritten.estimates else 0
                del cells[: excess * columns]
        else:
            if self.is_failing:
                _log.info("%s can be written again", self.path)
            self.is_failing = False
            self._unwritten = _Cells([], [], [])

    def _drop_outdated_profiles(self) -> None:
        cells = self._unwritten.profiles
        newest = {cells[at]: cells[at : at + 3] for at in range(0, len(cells), 3)}
        cells[:] = [cell for row in newest.values() for cell in row]

    def _insert(self, insert: str, columns: int, cells: list[object]) -> None:
        done, row = 0, f"({','.join('?' * columns)})"
        for rows in _ROWS_PER_STATEMENT:
            size = rows * columns
            while len(cells) - done >= size:
                statement = insert.format(",".join([row] * rows))
                self._database.execute(statement, cells[done : done + size])
                done += size
