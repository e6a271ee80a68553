"""Keep messages, profiles and epoch records in SQLite, written by a thread of its own."""

import logging
import math
import sqlite3
import threading
import time
from collections import defaultdict, deque
from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import Any

from physio_stream.errors import HubError
from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.store.packing import Packer, execute_rows
from physio_stream.store.reader import StoreReader
from physio_stream.store.retention import delete_old, keep_reserve, make_room, set_rows_aside
from physio_stream.store.schema import DAY_S, FILE_NAME, LARGEST_FILE
from physio_stream.store.upgrade import upgrade
from physio_stream.wire import Estimate

# Each statement with its number of columns, in the order of running. An epoch is never overwritten.
_STATEMENTS = {
    "epochs": ("INSERT OR IGNORE INTO pages VALUES {}", 3),
    # An update writes only the disk pages that differ, where a replacement writes them all.
    "profiles": (
        "INSERT INTO profiles VALUES {} ON CONFLICT (wearer) DO UPDATE "
        "SET night_is_open = excluded.night_is_open, profile = excluded.profile",
        3,
    ),
    "updates": ("INSERT OR REPLACE INTO lessons VALUES {}", 3),
    "outdated_updates": (
        "DELETE FROM lessons WHERE (wearer, number) IN (SELECT wearer, number FROM (VALUES {}) "
        "CROSS JOIN lessons ON wearer = column1 AND number < column2)",
        2,
    ),
}
# With the first three, a commit returns once it would survive a power cut. Without the fourth, each
# statement of many rows first copies the disk pages that it changes to a file. The last line
# keeps a page that changes often from being written again and again.
_PRAGMAS = f"""
PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;
PRAGMA temp_store = MEMORY; PRAGMA busy_timeout = 200;
PRAGMA wal_autocheckpoint = 16000; PRAGMA cache_spill = OFF; {LARGEST_FILE}
"""
_MOST_PROFILES = 16  # a cached statement keeps a copy of its last rows, and these are large
_WRITE_EVERY_S = 0.7  # a hub asks sooner, and two clocks would split its commits
_MOST_WAITING_ROWS = 250_000
_DELETE_EVERY_S, _DELETE_FOR_S = 3600.0, 0.05
_RETRY_DELETING_S = 10.0  # while the store cannot be written
_log = logging.getLogger(__name__)

_Cells = defaultdict[str, list[Any]]  # for each statement, the values of its rows end to end


class Store(StoreReader):
    """The store in `folder`, open for writing. It is the engine's `Storage`.

    What the engine saves waits for the next `add`, and shares a transaction with those messages. A
    write that fails is tried again, so a full disk or a lock loses nothing for a while;
    `is_failing` is true meanwhile. Messages and epoch records older than `keep_s` are deleted.
    """

    def __init__(self, folder: Path, keep_s: float = math.inf) -> None:
        self.path = folder / FILE_NAME
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            if keep_s < math.inf:
                make_room(folder, keep_s)
            upgrade(self.path)
            self._database = sqlite3.connect(self.path, check_same_thread=False)
            self._database.executescript(_PRAGMAS)
        except (OSError, sqlite3.Error) as error:
            raise HubError(
                f"cannot keep estimates in {self.path}: {error}. It is left as it is; mend that, "
                "move it away, or choose another --data-dir"
            ) from error
        super().__init__(folder)
        self._batches: deque[_Cells] = deque()
        self._gathered, self._unwritten = _Cells(list), _Cells(list)
        self._packer, self._cleared_s = Packer(), time.monotonic()
        self.is_failing = False
        self.lost_messages = 0
        self._keep_s, self._deleted_s = keep_s, -math.inf
        self._deleting: Iterator[bool] | None = None
        self._is_closing = False
        self._write_now, self._writing = threading.Event(), threading.Lock()
        self._writer = threading.Thread(target=self._keep_writing, name="store")
        self._writer.start()

    def save_epoch(self, wearer: str, epoch: int, record: bytes) -> None:
        """Save the `record` of an epoch, unless one is stored already."""
        self._gathered["epochs"].extend((wearer, epoch, record))

    def save_profile(
        self, wearer: str, profile: bytes, night_is_open: bool, next_update: int
    ) -> None:
        """Save a `profile`, in place of the baseline updates numbered below `next_update`."""
        self._gathered["profiles"].extend((wearer, night_is_open, profile))
        self._gathered["outdated_updates"].extend((wearer, next_update))

    def save_baseline_updates(self, wearer: str, number: int, baseline_updates: bytes) -> None:
        """Save the `baseline_updates` that follow the wearer's profile, under their `number`."""
        self._gathered["updates"].extend((wearer, number, baseline_updates))

    def set_aside(self, wearer: str, from_s: float, name: str) -> None:
        """Move what is saved of `wearer` after the Unix time `from_s` to `name`."""
        self.add([], [])
        with self._writing:
            self._write()
            try:
                with self._database:
                    set_rows_aside(self._database, wearer, from_s, name)
            except sqlite3.Error as error:
                _log.error("cannot move the replays of %r to %r: %s", wearer, name, error)

    def will_retain(self, epoch: int, for_s: float) -> bool:
        """Return whether a record of `epoch` will still be kept in `for_s` seconds."""
        return EPOCH_S * epoch + self._keep_s > time.time() + for_s

    def add(self, estimates: list[Estimate], messages: list[bytes]) -> None:
        """Queue the JSON `messages` of all `estimates` but beats, with what the engine saved.

        The estimates must not be changed afterwards.
        """
        self._gathered["estimates"] += estimates
        self._gathered["messages"] += messages
        if any(self._gathered.values()):
            self._batches.append(self._gathered)
            self._gathered = _Cells(list)

    def write_soon(self) -> None:
        """Have what was added written now, without waiting for it."""
        self._write_now.set()

    def flush(self) -> bool:
        """Write what was added, and return whether all of it is on disk."""
        with self._writing:
            self._write()
            return not self.is_failing

    def close(self) -> None:
        """Write what is left, and stop the thread."""
        self._is_closing = True
        self._write_now.set()
        self._writer.join()
        super().close()
        self._database.close()
        if lost := self.lost_messages + len(self._unwritten["messages"]) // 3:
            _log.error("%d messages could not be written to %s", lost, self.path)

    def _keep_writing(self) -> None:
        while not self._is_closing:
            self._write_now.wait(_WRITE_EVERY_S)
            self._write_now.clear()
            if self.flush() and self._deleting is None:
                keep_reserve(self.path.parent)
            if self._keep_s < math.inf:
                self._delete_some()
        self.flush()

    def _delete_some(self) -> None:
        started_s = time.monotonic()
        if self._deleting is None:
            every_s = _RETRY_DELETING_S if self.is_failing else _DELETE_EVERY_S
            if started_s < self._deleted_s + every_s:
                return
            self._deleting = delete_old(self._database, self.path.parent, self._keep_s)
        with self._writing:
            try:
                for has_deleted_shapes in self._deleting:
                    if has_deleted_shapes:
                        self._packer.clear()
                    if time.monotonic() - started_s > _DELETE_FOR_S:
                        return
            except (OSError, sqlite3.Error) as error:
                _log.error("cannot delete old messages from %s: %s", self.path, error)
                started_s -= _DELETE_EVERY_S - _RETRY_DELETING_S
        self._deleting, self._deleted_s = None, started_s

    def _write(self) -> None:
        self._take_batches()
        if not any(self._unwritten.values()):
            return
        try:
            with self._database:
                self._database.execute("BEGIN IMMEDIATE")
                self._packer.insert(self._database, self._unwritten["messages"])
                for name, (statement, columns) in _STATEMENTS.items():
                    most_rows = _MOST_PROFILES if name == "profiles" else math.inf
                    cells = self._unwritten[name]
                    execute_rows(self._database, statement, columns, cells, most_rows)
        except sqlite3.Error as error:
            if not self.is_failing:
                # As text: a handler that keeps the record would keep the rows in its traceback.
                _log.error("cannot write to %s: %s; live estimates go on", self.path, str(error))
            self.is_failing = True
            self._packer.clear()
            self._limit_unwritten()
        else:
            if self.is_failing:
                _log.info("%s can be written again", self.path)
            self.is_failing = False
            self._unwritten.clear()

    def _take_batches(self) -> None:
        if time.monotonic() > self._cleared_s + DAY_S:  # a shape serves for one day
            self._cleared_s = time.monotonic()
            self._packer.clear()
        estimates, messages = [], []
        for _ in range(len(self._batches)):
            batch = self._batches.popleft()
            estimates += batch.pop("estimates")
            messages += batch.pop("messages")
            for name, cells in batch.items():
                self._unwritten[name] += cells
        is_kept = [each.kind != "beat" for each in estimates]
        kept = list(compress(estimates, is_kept)), list(compress(messages, is_kept))
        self._unwritten["messages"] += self._packer.pack(*kept)

    def _limit_unwritten(self) -> None:
        """Keep only each wearer's newest profile, and the newest rows of each statement."""
        cells = self._unwritten["profiles"]
        newest = {cells[at]: cells[at : at + 3] for at in range(0, len(cells), 3)}
        cells[:] = [cell for row in newest.values() for cell in row]
        for name, (_, columns) in (_STATEMENTS | {"messages": ("", 3)}).items():
            excess = max(len(self._unwritten[name]) // columns - _MOST_WAITING_ROWS, 0)
            self.lost_messages += excess if name == "messages" else 0
            del self._unwritten[name][: excess * columns]
