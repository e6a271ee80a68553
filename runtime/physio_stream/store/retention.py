"""Delete what the user asks to have deleted: one wearer, or all that is older than a limit."""

import os
import shutil
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from physio_stream import wire
from physio_stream.data_folder import replacing
from physio_stream.errors import HubError
from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.store.packet_file import FOLDER, HEADER, SUFFIX, encode_batch, read_batches
from physio_stream.store.schema import DAY_S, LARGEST_FILE, WEARER_TABLES
from physio_stream.store.summaries import delete_summaries
from physio_stream.store.upgrade import upgrade

_ROWS_PER_STEP = 500
_PAGES_PER_STEP = 800
_RESERVE_FILE, _RESERVE_BYTES = "reserve", 4 * 2**20
_LOW_BYTES = 256 * 2**20
_NEXT_TOPIC = "SELECT min(id) FROM estimate_topics WHERE id > ?"
_NEXT_WEARER = "SELECT min(wearer) FROM pages WHERE wearer > ?"
# The newest row stays, or its number would be given out again as a cursor.
_OLD_MESSAGES = f"""
DELETE FROM estimate_rows WHERE id IN (SELECT id FROM estimate_rows WHERE topic = ? AND end < ?
AND id < (SELECT max(id) FROM estimate_rows) LIMIT {_ROWS_PER_STEP})
"""
_UNUSED_SHAPES = f"""
DELETE FROM estimate_shapes WHERE id IN (SELECT id FROM estimate_shapes WHERE topic = ?1 AND
day < (SELECT coalesce(CAST(min(end) / {DAY_S} AS INTEGER), 9e99) FROM estimate_rows
    WHERE topic = ?1) LIMIT {_ROWS_PER_STEP})
"""
_UNUSED_TOPIC = """
DELETE FROM estimate_topics WHERE id = ?1
AND NOT EXISTS (SELECT 1 FROM estimate_shapes WHERE topic = ?1)
AND NOT EXISTS (SELECT 1 FROM estimate_rows WHERE topic = ?1)
"""
_OLD_EPOCHS = f"""
DELETE FROM pages WHERE wearer = ?1 AND epoch IN
(SELECT epoch FROM pages WHERE wearer = ?1 AND epoch < ?2 LIMIT {_ROWS_PER_STEP})
"""


def keep_reserve(folder: Path) -> None:
    """As the disk of `folder` fills, put by the space that SQLite needs in order to delete rows."""
    with suppress(OSError):
        path, free_bytes = folder / _RESERVE_FILE, shutil.disk_usage(folder).free
        if 2 * _RESERVE_BYTES < free_bytes < _LOW_BYTES and not path.exists():
            path.write_bytes(os.urandom(_RESERVE_BYTES))  # zeros may be compressed


def make_room(folder: Path, keep_s: float) -> None:
    """Free what needs no database: packet files older than `keep_s`, and the reserve if need be."""
    with suppress(OSError):
        delete_summaries(folder, time.time() - keep_s)
    for path in _recordings(folder):
        with suppress(OSError):
            if path.stat().st_mtime < time.time() - keep_s:
                path.unlink()
    with suppress(OSError):
        if shutil.disk_usage(folder).free < _RESERVE_BYTES:
            (folder / _RESERVE_FILE).unlink()


def delete_old(database: sqlite3.Connection, folder: Path, keep_s: float) -> Iterator[bool]:
    """Delete the messages, epoch records and packet files that are older than `keep_s`.

    It yields after each short step, so that new messages can be written in between. What it
    yields is whether that step deleted shapes.
    """
    make_room(folder, keep_s)
    before_s, is_low = time.time() - keep_s, shutil.disk_usage(folder).free < _LOW_BYTES
    for statement, parameters in _deletions(database, before_s):
        deleted = _ROWS_PER_STEP
        while deleted == _ROWS_PER_STEP:
            with database:
                deleted = database.execute(statement, parameters).rowcount
            yield statement == _UNUSED_SHAPES and deleted > 0
            if is_low and deleted:
                # Give the pages back, and let the write-ahead log start over and not grow.
                database.executescript(f"PRAGMA incremental_vacuum({_PAGES_PER_STEP})")
                with suppress(sqlite3.OperationalError):
                    database.execute("PRAGMA wal_checkpoint(PASSIVE)")


def forget_rows(path: Path, wearer: str) -> int:
    """Delete every row of `wearer` and their replays from the store at `path`, and count them.

    SQLite's free pages and write-ahead log are cleared of them too.
    """
    try:
        delete_summaries(path.parent)
        upgrade(path)
        with closing(sqlite3.connect(path)) as database:
            database.executescript(f"{LARGEST_FILE} PRAGMA secure_delete = ON")
            with database:
                newest = database.execute("SELECT max(id) FROM estimate_rows").fetchone()[0]
                names = (wearer, wire.replay_name(wearer))
                topics = "topic IN (SELECT id FROM estimate_topics WHERE wearer IN (?, ?))"
                rows = database.execute(f"DELETE FROM estimate_rows WHERE {topics}", names).rowcount
                database.execute(f"DELETE FROM estimate_shapes WHERE {topics}", names)
                database.execute("DELETE FROM estimate_topics WHERE wearer IN (?, ?)", names)
                for table in WEARER_TABLES:
                    statement = f"DELETE FROM {table} WHERE wearer IN (?, ?)"
                    rows += database.execute(statement, names).rowcount
                if rows and newest:
                    _hold_cursor(database, newest)
            database.execute("VACUUM")
            if database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                raise sqlite3.OperationalError("another program is reading it")
    except (OSError, sqlite3.Error) as error:
        raise HubError(f"traces may be left in {path}: {error}; mend that and repeat") from error
    return rows


def _hold_cursor(database: sqlite3.Connection, rowid: int) -> None:
    """Put a notice in the place of a deleted newest row, or its number would be given out again."""
    now_s, values = time.time(), {"code": "forgotten", "message": "a wearer was deleted"}
    notice = wire.Estimate(
        wire.VERSION, "", "notice", f"{rowid:06x}", 0, now_s, now_s, "ok", values
    )
    database.execute(
        "INSERT INTO estimates SELECT '', 'notice', ?2, ?3, ?1 "
        "WHERE NOT EXISTS (SELECT 1 FROM estimate_rows WHERE id = ?1)",
        (rowid, now_s, wire.encode_estimate(notice).decode()),
    )


def set_rows_aside(database: sqlite3.Connection, wearer: str, from_s: float, name: str) -> None:
    """Give the messages and epoch records of `wearer` after Unix time `from_s` to `name`."""
    database.execute(
        "UPDATE estimates SET wearer = ?1, message = json_set(message, '$.wearer', ?1) "
        "WHERE wearer = ?2 AND end > ?3",
        (name, wearer, from_s),
    )
    database.execute(
        "UPDATE OR REPLACE pages SET wearer = ? WHERE wearer = ? AND epoch >= ?",
        (name, wearer, from_s // EPOCH_S),
    )


def forget_packets(folder: Path, wearer: str) -> int:
    """Rewrite the packet files in `folder` without `wearer`, and count the packets removed.

    A torn tail is dropped too, since it may hold some of theirs.
    """
    packets = 0
    for path in _recordings(folder):
        try:
            written = path.stat()
            with replacing(path) as file:
                file.write(HEADER)
                for batch in read_batches(path):
                    kept = [f for f in batch.frames if wire.decode_packet(f).wearer != wearer]
                    packets += len(batch.frames) - len(kept)
                    batch.frames = kept
                    file.write(encode_batch(batch))
            os.utime(path, (written.st_atime, written.st_mtime))  # its age decides its deletion
        except OSError as error:
            raise HubError(f"cannot rewrite {path}: {error.strerror}") from error
    return packets


def _recordings(folder: Path) -> list[Path]:
    return sorted((folder / FOLDER).glob(f"*{SUFFIX}"))


def _deletions(
    database: sqlite3.Connection, before_s: float
) -> Iterator[tuple[str, tuple[object, ...]]]:
    for wearer in _distinct(database, _NEXT_WEARER, ""):
        yield _OLD_EPOCHS, (wearer, before_s // EPOCH_S)
    for topic in _distinct(database, _NEXT_TOPIC, 0):
        yield _OLD_MESSAGES, (topic, before_s)
        yield _UNUSED_SHAPES, (topic,)
        yield _UNUSED_TOPIC, (topic,)


def _distinct(database: sqlite3.Connection, next_after: str, value: object) -> Iterator[object]:
    """Yield a column's values, with one step down its index for each and no walk over all rows."""
    while (value := database.execute(next_after, (value,)).fetchone()[0]) is not None:
        yield value
