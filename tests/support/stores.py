"""Stores as earlier releases laid them out, and plain SQL on any store."""

import sqlite3
from contextlib import closing

from physio_stream.store.schema import FILE_NAME

_FORMAT_1 = """
PRAGMA journal_mode = WAL;
CREATE TABLE estimates (wearer TEXT NOT NULL, kind TEXT NOT NULL, end REAL NOT NULL,
    message TEXT NOT NULL);
CREATE INDEX estimates_by_topic ON estimates (wearer, kind, end);
CREATE TABLE pages (wearer TEXT NOT NULL, epoch INTEGER NOT NULL, page BLOB NOT NULL,
    PRIMARY KEY (wearer, epoch)) WITHOUT ROWID;
CREATE TABLE profiles (wearer TEXT PRIMARY KEY, night_is_open INTEGER NOT NULL,
    profile BLOB NOT NULL);
"""
_FORMAT_2 = """
CREATE TABLE lessons (wearer TEXT NOT NULL, number INTEGER NOT NULL, lessons BLOB NOT NULL,
    PRIMARY KEY (wearer, number)) WITHOUT ROWID;
"""


def old_store(folder, version, messages=(), epochs=()):
    """Make a store of format 1, 2 or 3 from rows of `estimates` and of `pages`."""
    folder.mkdir(exist_ok=True)
    with closing(sqlite3.connect(folder / FILE_NAME)) as database, database:
        database.executescript(f"{_FORMAT_1} {_FORMAT_2 * (version > 1)}")
        database.execute(f"PRAGMA user_version = {version}")
        database.executemany("INSERT INTO estimates VALUES (?, ?, ?, ?)", messages)
        database.executemany("INSERT INTO pages VALUES (?, ?, ?)", epochs)
    return folder / FILE_NAME


def query(folder, statement, *parameters):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database, database:
        return database.execute(statement, parameters).fetchall()


def script(folder, statements):
    with closing(sqlite3.connect(folder / FILE_NAME)) as database:
        database.executescript(statements)
