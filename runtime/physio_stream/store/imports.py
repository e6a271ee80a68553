"""Add past messages and epoch records to a store, beside a hub that may be writing it."""

import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice
from pathlib import Path

import msgspec

from physio_stream import wire
from physio_stream.data_folder import locked
from physio_stream.errors import HubError
from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.store.packing import Packer
from physio_stream.store.schema import FILE_NAME, FORMAT_VERSION, LARGEST_FILE
from physio_stream.store.writer import Store

_ROWS_PER_STEP = 1000  # so that a hub never waits long for the lock
_LIVE_S = 86_400.0  # a night that is still open may read the epochs of so long
_STORED = "SELECT CAST(message AS BLOB) FROM estimates WHERE wearer = ? AND kind = ? AND end = ?"


class ImportStore:
    """The store in `folder`, which is made if there is none. Nothing in it is ever replaced."""

    def __init__(self, folder: Path) -> None:
        with ExitStack() as held:
            try:
                held.enter_context(locked(folder, ""))
            except HubError:
                pass  # a hub that has the lock has made and upgraded the store
            else:
                Store(folder).close()
        self.path = folder / FILE_NAME
        try:
            self._database = sqlite3.connect(
                f"{self.path.absolute().as_uri()}?mode=rw", 60, uri=True
            )
            self._database.execute(LARGEST_FILE)
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
        except sqlite3.Error as error:
            raise HubError(f"cannot open {self.path}: {error}; check --data-dir") from error
        if version != FORMAT_VERSION:
            self.close()
            raise HubError(f"{self.path} belongs to another release; stop its hub, or upgrade")

    def add_messages(self, estimates: Iterable[wire.Estimate]) -> int:
        """Store those of `estimates` that are not there yet, and count them."""
        added, left = 0, iter(estimates)
        while some := list(islice(left, _ROWS_PER_STEP)):
            with self._writing():
                packer = Packer()  # a hub may delete shapes between two transactions
                cells = packer.pack(*self._new(some))
                self._database.execute("BEGIN IMMEDIATE")
                packer.insert(self._database, cells)
            added += len(cells) // 3
        return added

    def add_epochs(self, wearer: str, records: Iterable[tuple[int, bytes]]) -> None:
        """Store the numbered `records` of `wearer` where there are none, but the last day's."""
        stop = (time.time() - _LIVE_S) // EPOCH_S
        rows = ((wearer, epoch, record) for epoch, record in records if epoch < stop)
        while some := list(islice(rows, _ROWS_PER_STEP)):
            started_s = time.monotonic()
            with self._writing():
                self._database.executemany("INSERT OR IGNORE INTO pages VALUES (?, ?, ?)", some)
            time.sleep(time.monotonic() - started_s)  # a waiting hub only tries now and then

    def close(self) -> None:
        """Close the connection."""
        self._database.close()

    def _new(self, estimates: list[wire.Estimate]) -> tuple[list[wire.Estimate], list[bytes]]:
        """Those of `estimates` that are to be stored, and their JSON."""
        new, messages = [], []
        stored: dict[tuple[str, str, float], list[bytes]] = {}
        for each in estimates:
            place, message = (each.wearer, each.kind, each.end), wire.encode_estimate(each)
            if place not in stored:
                stored[place] = [other for (other,) in self._database.execute(_STORED, place)]
            if not any(_stands_for(other, message) for other in stored[place]):
                stored[place].append(message)
                new.append(each)
                messages.append(message)
        return new, messages

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            with self._database:
                yield
        except (sqlite3.Error, msgspec.DecodeError) as error:
            raise HubError(f"cannot write to {self.path}: {error}; import it again") from error


def _stands_for(stored: bytes, message: bytes) -> bool:
    """A live window keeps its place. Nights are all kept, and their readers choose among them."""
    old, new = wire.decode_estimate(stored), wire.decode_estimate(message)
    if old.kind != "night" and not old.run.startswith(wire.IMPORTED_RUN):
        return True
    for each in (old, new):
        each.run, each.seq = "", 0
        (each.values or {}).pop("origin", None)
    return old == new
