"""Make a store, or bring an older one to this release's format.

The new file is built beside the old one, and takes its place only when it is whole.
"""

import logging
import os
import shutil
import sqlite3
import time
from contextlib import closing, suppress
from pathlib import Path

import msgspec
import numpy as np

from physio_stream import wire
from physio_stream.data_folder import replacing
from physio_stream.errors import HubError
from physio_stream.features.epochs import records
from physio_stream.features.epochs.records import EPOCH_S, HEADER, OXYGEN
from physio_stream.store.packing import Packer
from physio_stream.store.schema import FILE_SETTINGS, FORMAT_VERSION, TABLES, WEARER_TABLES

_OLDEST_SQLITE = (3, 32)  # for `iif`, and for 32,766 parameters in a statement
_ROWS_PER_STEP = 4096
_REPORT_EVERY_S = 5.0
_OLD_MESSAGES = """
SELECT rowid, wearer, kind, end, typeof(wearer) || typeof(kind) || typeof(message), message
FROM old.estimates ORDER BY rowid
"""
_COPY_WHOLE = """
INSERT INTO main.estimates SELECT wearer, kind, end, message, rowid FROM old.estimates
WHERE rowid = ?
"""
_OTHERS = "FROM old.sqlite_master WHERE tbl_name != 'estimates' COLLATE NOCASE AND sql NOT NULL"
_ON_MESSAGES = """
FROM old.sqlite_master WHERE tbl_name = 'estimates' COLLATE NOCASE
AND name NOT IN ('estimates', 'estimates_by_topic')
"""
_ADD_OXYGEN = f"""
INSERT INTO pages
SELECT wearer, CAST(round(end / {EPOCH_S}) AS INTEGER) - 1, oxygen_record(CAST(message AS BLOB))
FROM estimates WHERE kind = 'spo2' AND oxygen_record(CAST(message AS BLOB)) NOT NULL
ON CONFLICT (wearer, epoch) DO UPDATE SET page = with_oxygen(CAST(page AS BLOB), excluded.page)
"""
_log = logging.getLogger(__name__)


def upgrade(path: Path) -> None:
    """See that the file at `path` is a store of this release's format. Hold its folder's lock."""
    if sqlite3.sqlite_version_info < _OLDEST_SQLITE:
        raise HubError(
            f"the store needs SQLite {'.'.join(map(str, _OLDEST_SQLITE))} or later, and this "
            f"Python has {sqlite3.sqlite_version}; use a newer Python"
        )
    if not path.exists():
        path.touch(mode=0o600)
    with closing(sqlite3.connect(path)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise HubError(
                f"{path} has store format {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade physio-stream"
            )
        if version == 0:
            database.executescript(f"{FILE_SETTINGS} BEGIN; {TABLES} COMMIT")
    if 0 < version < FORMAT_VERSION:
        _log.info("upgrading %s; if this is stopped, it starts over and nothing is lost", path)
        _rebuild(path.resolve(), version)
        _log.info("upgraded %s", path)


def _rebuild(path: Path, version: int) -> None:
    _end_log(path)
    with replacing(path) as draft:
        with closing(sqlite3.connect(draft.name, isolation_level=None)) as database:
            database.executescript(f"{FILE_SETTINGS} PRAGMA journal_mode = OFF; {TABLES}")
            database.execute("ATTACH ? AS old", (str(path),))
            database.execute("PRAGMA old.journal_mode = WAL")  # so that `_end_log` sees readers
            database.execute("BEGIN IMMEDIATE")  # nobody may change what was copied
            _copy_tables(database)
            _copy_messages(database)
            if version < 3:
                _complete_epochs(database)
                _complete_nights(database)
            _copy_definitions(database)
            database.execute("COMMIT")
        _end_log(path)
        shutil.copymode(path, draft.name)
        if os.name == "posix" and os.getuid() == 0:
            os.chown(draft.name, path.stat().st_uid, path.stat().st_gid)


def _end_log(path: Path) -> None:
    """Merge and remove the write-ahead log, which would ruin a new file of the same name."""
    with closing(sqlite3.connect(path)) as database:
        try:
            database.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise HubError(f"cannot upgrade {path} while another program has it open") from error


def _copy_tables(database: sqlite3.Connection) -> None:
    """Copy every table but the messages, the user's own included, with its row numbers."""
    query = f"SELECT name, sql {_OTHERS} AND type = 'table' AND rootpage AND name NOT GLOB ?"
    for name, definition in database.execute(query, ("sqlite_*",)).fetchall():
        if name not in WEARER_TABLES:
            database.execute(definition)
        query = (  # only a table WITHOUT ROWID is also an index
            "SELECT name FROM pragma_table_info(?1, 'old') UNION ALL "
            "SELECT '_rowid_' WHERE NOT EXISTS (SELECT 1 FROM pragma_index_info(?1, 'old'))"
        )
        columns = ", ".join(_quoted(column) for (column,) in database.execute(query, (name,)))
        table = _quoted(name)
        database.execute(f"INSERT INTO main.{table} ({columns}) SELECT {columns} FROM old.{table}")
    if database.execute(
        "SELECT 1 FROM main.sqlite_master WHERE name = 'sqlite_sequence'"
    ).fetchall():
        database.execute("DELETE FROM main.sqlite_sequence")
        database.execute("INSERT INTO main.sqlite_sequence SELECT * FROM old.sqlite_sequence")


def _copy_definitions(database: sqlite3.Connection) -> None:
    """Copy the user's indexes, views, triggers and virtual tables."""
    query = f"SELECT sql {_OTHERS} AND type != 'table' ORDER BY type = 'trigger', rowid"
    for (definition,) in database.execute(query).fetchall():
        database.execute(definition)
    if names := [name for (name,) in database.execute(f"SELECT name {_ON_MESSAGES}")]:
        database.execute(
            f"CREATE TABLE main.retired_definitions AS SELECT name, sql {_ON_MESSAGES}"
        )
        _log.warning(
            "`estimates` is now a view, which cannot have the indexes or triggers %s; their SQL is "
            "kept in the table `retired_definitions`",
            ", ".join(names),
        )
    # As VACUUM does, since their contents are there already. Only if need be: macOS forbids it.
    virtual = f"SELECT * {_OTHERS} AND type = 'table' AND NOT rootpage"
    if database.execute(virtual).fetchall():
        database.execute("PRAGMA writable_schema = ON")
        database.execute(f"INSERT INTO main.sqlite_master {virtual}")


def _copy_messages(database: sqlite3.Connection) -> None:
    """Pack each message that is just as a hub would write it, and keep any other as it is."""
    query = "SELECT (SELECT min(rowid) FROM old.estimates), (SELECT max(rowid) FROM old.estimates)"
    first, last = database.execute(query).fetchone()
    packer, reported_s = Packer(), time.monotonic()
    database.text_factory = bytes  # damaged text need not be UTF-8
    stored = database.execute(_OLD_MESSAGES)
    while rows := stored.fetchmany(_ROWS_PER_STEP):
        rowids, estimates, messages = [], [], []
        for rowid, wearer, kind, end, types, message in rows:
            try:
                each = wire.decode_estimate(message)
                is_usual = (
                    (each.wearer.encode(), each.kind.encode(), each.end) == (wearer, kind, end)
                    and types == b"texttexttext"
                    and abs(end) < wire.MAX_TIME_S
                    and wire.encode_estimate(each) == message
                )
            except (ValueError, TypeError, RecursionError, msgspec.DecodeError):
                is_usual = False
            if is_usual:
                rowids.append(rowid)
                estimates.append(each)
                messages.append(message)
            else:
                database.execute(_COPY_WHOLE, (rowid,))
        packer.insert(database, packer.pack(estimates, messages), rowids)
        if time.monotonic() > reported_s + _REPORT_EVERY_S:
            reported_s = time.monotonic()
            share = (rows[-1][0] - first + 1) / (last - first + 1)
            _log.info("upgrading the store: %d%% of its messages are done", 100 * share)
    database.text_factory = str


def _complete_epochs(database: sqlite3.Connection) -> None:
    """Give the epoch records their SpO2, which was in messages alone before format 3."""
    database.create_function("oxygen_record", 1, _oxygen_record, deterministic=True)
    database.create_function("with_oxygen", 2, _with_oxygen, deterministic=True)
    database.execute(_ADD_OXYGEN)


def _quoted(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def _complete_nights(database: sqlite3.Connection) -> None:
    """Give the stored nights their heart, breathing and oxygen, if their epochs are kept."""
    from physio_stream.engine.rescore import later_measures

    nights = "SELECT rowid, CAST(message AS BLOB) FROM estimates WHERE kind = 'night'"
    epochs = (
        "SELECT epoch, CAST(page AS BLOB) FROM pages "
        "WHERE wearer = ? AND epoch >= ? AND epoch < ? ORDER BY epoch"
    )
    for rowid, message in database.execute(nights).fetchall():
        with suppress(ValueError, msgspec.DecodeError):  # a damaged message stays as it is
            night = wire.decode_estimate(message)
            stored = database.execute(
                epochs, (night.wearer, night.start / EPOCH_S, night.end / EPOCH_S)
            )
            if night.values and (measures := later_measures(night, stored)):
                night.values |= measures
                row = wire.encode_estimate(night).decode(), rowid
                database.execute("UPDATE estimates SET message = ? WHERE rowid = ?", row)


def _oxygen_record(message: bytes) -> bytes | None:
    record = np.zeros(HEADER, np.int16)
    try:
        percent = (wire.decode_estimate(message).course or {})["percent"]
        records.set_oxygen(record, np.array(percent, float))
    except (ValueError, KeyError, TypeError, msgspec.DecodeError):
        return None
    return records.packed(record) or None


def _with_oxygen(content: bytes, oxygen: bytes) -> bytes:
    if not records.is_record(record := records.unpacked(content)):
        return content
    record[OXYGEN:HEADER] = records.unpacked(oxygen)[OXYGEN:HEADER]
    return records.packed(record)
