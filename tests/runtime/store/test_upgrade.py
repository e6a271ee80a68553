"""An upgrade loses nothing, whatever the store holds and wherever it is stopped."""

import logging
import os
import random
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing

import pytest

from physio_stream import wire
from physio_stream.errors import HubError
from physio_stream.store import upgrade
from physio_stream.store.imports import ImportStore
from physio_stream.store.schema import FILE_NAME, FORMAT_VERSION
from physio_stream.store.writer import Store
from tests.runtime.store.test_packing import any_estimate
from tests.support.stores import old_store, query, script

ODD_MESSAGES = """
INSERT INTO estimates SELECT 'other', kind, end, message FROM estimates LIMIT 5;
INSERT INTO estimates SELECT wearer, kind, end + 1, message FROM estimates LIMIT 5;
INSERT INTO estimates SELECT wearer, kind, end, CAST(message AS BLOB) FROM estimates LIMIT 5;
INSERT INTO estimates SELECT wearer, kind, end, ' ' || message FROM estimates LIMIT 5;
INSERT INTO estimates VALUES ('ana', 'night', 1, 'damaged'), (x'00ff', 'heart', 'never', ''),
    ('ana', 'spo2', 9e999, CAST(x'7bff0031' AS TEXT)), ('ana', 'episode', 2, '{"run":[]}');
DELETE FROM estimates WHERE rowid % 7 = 0;
"""
USERS_OWN = """
CREATE TABLE "my ""notes" (text, size AS (length(text)));
INSERT INTO "my ""notes" (rowid, text) VALUES (5, 'coffee');
CREATE TABLE counted (id INTEGER PRIMARY KEY AUTOINCREMENT, name UNIQUE);
INSERT INTO counted VALUES (1, 'a'), (9, 'b'); DELETE FROM counted WHERE id = 9;
CREATE TABLE keyed (name PRIMARY KEY) WITHOUT ROWID; INSERT INTO keyed VALUES ('a');
CREATE VIRTUAL TABLE diary USING fts5 (text); INSERT INTO diary VALUES ('slept badly');
CREATE INDEX by_epoch ON pages (epoch);
CREATE INDEX by_end ON estimates (end);
CREATE VIEW hearts AS SELECT count(*) FROM estimates WHERE kind = 'heart';
CREATE TRIGGER noted AFTER INSERT ON counted BEGIN INSERT INTO keyed VALUES (NEW.id); END;
ANALYZE;
"""
# It kills itself at the Nth statement, or has a limit on the size of its files.
STOPPED = """
import os, resource, signal, sqlite3, sys, itertools, pathlib
from physio_stream.store.writer import Store
folder, how, limit = sys.argv[1:]
connect, count = sqlite3.connect, itertools.count()
def dying(*arguments, **options):
    database = connect(*arguments, **options)
    database.set_trace_callback(lambda _: next(count) == int(limit) and os.kill(os.getpid(), 9))
    return database
if how == "kill":
    sqlite3.connect = dying
else:
    resource.setrlimit(resource.RLIMIT_FSIZE, (int(limit), int(limit)))
Store(pathlib.Path(folder)).close()
"""
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals and file modes")


def fill(folder, version, count=5000):
    dice = random.Random(0)
    estimates = [any_estimate(dice, seq) for seq in range(count)]
    rows = [(e.wearer, e.kind, e.end, wire.encode_estimate(e).decode()) for e in estimates]
    return old_store(folder, version, rows, [("ana", epoch, b"record") for epoch in range(50)])


def contents(folder):
    columns = "rowid, hex(wearer), kind, end, hex(message), typeof(wearer), typeof(message)"
    messages = query(folder, f"SELECT {columns} FROM estimates ORDER BY rowid")
    return messages, query(folder, "SELECT * FROM pages WHERE epoch BETWEEN 0 AND 49 ORDER BY 1, 2")


@pytest.mark.parametrize("version", [1, 2, 3])
def test_every_message_keeps_its_bytes_and_its_number(tmp_path, version, monkeypatch, caplog):
    monkeypatch.setattr(upgrade, "_REPORT_EVERY_S", -1)
    caplog.set_level(logging.INFO)
    path = fill(tmp_path, version)
    script(tmp_path, ODD_MESSAGES)
    before, size = contents(tmp_path), path.stat().st_size
    upgrade.upgrade(path)
    assert contents(tmp_path)[0] == before[0]
    assert {*before[1]} <= {*contents(tmp_path)[1]}
    assert query(tmp_path, "PRAGMA user_version") == [(FORMAT_VERSION,)]
    assert path.stat().st_size < size and "100% of its messages" in caplog.text
    assert [each.name for each in tmp_path.iterdir()] == [FILE_NAME]


def test_what_a_user_added_to_the_file_goes_on_working(tmp_path, caplog):
    fill(tmp_path, 2, 50)
    script(tmp_path, USERS_OWN)
    hearts = query(tmp_path, "SELECT * FROM hearts")
    Store(tmp_path).close()
    query(tmp_path, "INSERT INTO counted (name) VALUES ('c')")
    assert query(tmp_path, "PRAGMA integrity_check") == [("ok",)]
    assert query(tmp_path, "SELECT * FROM hearts") == hearts
    assert query(tmp_path, 'SELECT rowid, * FROM "my ""notes"') == [(5, "coffee", 6)]
    assert query(tmp_path, "SELECT * FROM keyed") == [(10,), ("a",)]
    assert query(tmp_path, "SELECT text FROM diary('badly')") == [("slept badly",)]
    assert query(tmp_path, "SELECT epoch FROM pages INDEXED BY by_epoch WHERE epoch = 3") == [(3,)]
    retired = query(tmp_path, "SELECT * FROM retired_definitions")
    assert retired == [("by_end", "CREATE INDEX by_end ON estimates (end)")]
    assert "by_end" in caplog.text


def test_it_works_where_the_schema_cannot_be_made_writable(tmp_path, monkeypatch):
    """The SQLite of macOS is in defensive mode, which ignores that pragma."""

    def defensive(*arguments, connect=sqlite3.connect, **options):
        database = connect(*arguments, **options)
        database.set_authorizer(
            lambda _, name, *__: sqlite3.SQLITE_IGNORE * (name == "writable_schema")
        )
        return database

    path = fill(tmp_path, 2, 50)
    script(tmp_path, "CREATE VIEW counted AS SELECT count(*) FROM estimates")
    monkeypatch.setattr(sqlite3, "connect", defensive)
    upgrade.upgrade(path)
    assert query(tmp_path, "SELECT * FROM counted") == [(50,)]


def test_too_old_an_sqlite_is_named_before_the_store_is_touched(tmp_path, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    with pytest.raises(HubError, match=r"needs SQLite 3\.32"):
        Store(tmp_path)
    assert not list(tmp_path.iterdir())


def test_it_is_refused_until_other_programs_close_the_store(tmp_path):
    path = fill(tmp_path, 2, 50)
    with closing(sqlite3.connect(path)) as other:
        with other:
            other.execute("INSERT INTO estimates VALUES ('bo', 'heart', 0, 'only in the log')")
        for opening in (Store, ImportStore):
            with pytest.raises(HubError, match="another program"):
                opening(tmp_path)
        shutil.copytree(tmp_path, killed := tmp_path / "killed")
    for folder in (tmp_path, killed):
        with closing(Store(folder)) as store:
            assert list(store.messages("bo")) == [b"only in the log"]


@posix_only
def test_the_file_keeps_its_mode_and_its_link(tmp_path):
    (path := fill(tmp_path / "disk", 2, 50)).chmod(0o640)
    (tmp_path / FILE_NAME).symlink_to(path)
    Store(tmp_path).close()
    assert query(path.parent, "PRAGMA user_version") == [(FORMAT_VERSION,)]
    assert path.stat().st_mode & 0o777 == 0o640


@posix_only
@pytest.mark.parametrize(("how", "first", "factor"), [("kill", 1, 3), ("full", 4096, 4)])
def test_a_kill_or_a_full_disk_loses_nothing(tmp_path, how, first, factor):
    fill(tmp_path, 3)
    before, limit, stops = contents(tmp_path), first, 0
    command = [sys.executable, "-c", STOPPED, tmp_path, how]
    while (ran := subprocess.run([*command, str(limit)], capture_output=True)).returncode:
        assert ran.returncode == -9 if how == "kill" else b"left as it is" in ran.stderr
        assert contents(tmp_path) == before
        limit, stops = limit * factor, stops + 1
    assert stops >= 4 and contents(tmp_path) == before
    assert query(tmp_path, "PRAGMA user_version") == [(FORMAT_VERSION,)]
    assert not list(tmp_path.glob("*.draft*"))
