"""Each value's count, sum and extremes in steps of time, so that a year is drawn at once.

SQLite does the summing, which leaves Python's lock to the hub. Days that are over are kept in a
file of their own. It holds nothing that the store does not, so it may be deleted at any time.
"""

import sqlite3
import time
from collections import Counter, defaultdict
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from physio_stream.kinds import KINDS, Kind
from physio_stream.signals.stage import Floats
from physio_stream.store.reader import StoreReader
from physio_stream.store.schema import DAY_S

FILE_NAME = "summaries.sqlite"
STEP_S = 900
COUNT, TOTAL, LOW, HIGH = range(4)
_NO_VALUES = (0.0, 0.0, np.inf, -np.inf)
_STEPS = DAY_S // STEP_S
_TABLES = """
PRAGMA synchronous = OFF; PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS days (wearer TEXT, day INTEGER, sums BLOB, PRIMARY KEY (wearer, day));
CREATE TABLE IF NOT EXISTS cursors (wearer TEXT PRIMARY KEY, cursor INTEGER);
"""
_DAY_OF = f"CAST((end - 0.001) / {DAY_S} AS INTEGER)"


class Steps(NamedTuple):
    """The `sums` [step, COUNT to HIGH] of each value by name, and why windows had none, by step."""

    sums: dict[str, Floats]
    reasons: dict[int, Counter[str]]


def summed_kinds() -> list[Kind]:
    """The periodic kinds, but those of the night, whose live values hindsight replaces."""
    return [
        each for each in KINDS.values() if each.period_s and each.name not in ("sleep", "apnea")
    ]


def no_sums(count: int) -> Floats:
    """The sums of `count` steps without values."""
    return np.tile(_NO_VALUES, (count, 1))


def merged(sums: Floats, steps: NDArray[Any], count: int) -> Floats:
    """Merge the rows of `sums` into `count` steps, given the step of each. Others are left out."""
    is_used = (steps >= 0) & (steps < count) & (sums[:, COUNT] > 0)
    found, sums, places = no_sums(count), sums[is_used], steps[is_used].astype(int)
    for column, merge in enumerate((np.add, np.add, np.minimum, np.maximum)):
        merge.at(found[:, column], places, sums[:, column])
    return found


def sum_steps(
    store: StoreReader, wearer: str, kind: Kind, start_s: float, step_s: float, count: int
) -> Steps:
    """Sum the windows of `kind` that end in `count` steps from `start_s`. A repeat counts once."""
    values = [each for each in kind.shown().values() if each.form not in ("text", "stage")]
    paths = [".".join(filter(None, ("$.values", each.name, each.field))) for each in values]
    read = "".join(f", json_extract(message, ?) AS v{n}" for n in range(len(values)))
    summed = "".join(
        f", count(v{n}), total(v{n}), min(v{n}), max(v{n})" for n in range(len(values))
    )
    rows = store.rows(
        f"SELECT CAST((end - ? - 0.001) / ? AS INTEGER) AS step, reason, count(*){summed} FROM ("
        f"SELECT max(rowid), end, json_extract(message, '$.reason') AS reason{read} FROM estimates "
        "WHERE wearer = ? AND kind = ? AND end > ? AND end <= ? GROUP BY end) "
        "GROUP BY step, reason",
        *(start_s, step_s, *paths, wearer, kind.name, start_s, start_s + count * step_s),
    )
    reasons: dict[int, Counter[str]] = defaultdict(Counter)
    for step, reason, windows, *_ in rows:
        reasons[step][reason or "withheld"] += windows
    if not rows:
        return Steps({}, {})
    table = np.array([(row[0], *row[3:]) for row in rows], float)
    sums = {
        value.name: merged(table[:, 1 + 4 * n : 5 + 4 * n], table[:, 0], count)
        for n, value in enumerate(values)
    }
    return Steps(sums, reasons)


def sum_days(
    store: StoreReader, wearer: str, days: range, within_s: float
) -> tuple[dict[str, Floats], int]:
    """Sum each KIND.VALUE in steps of `STEP_S` over `days`, which count from 1970 in UTC.

    Days that are not yet kept are summed from the last backwards, for about `within_s`. The number
    of those that are still left out is returned too.
    """
    until_s, cursor, today = time.monotonic() + within_s, store.cursor(), time.time() // DAY_S
    found: dict[str, Floats] = defaultdict(lambda: no_sums(len(days) * _STEPS))
    left_out = 0
    with closing(_open(store.path.parent)) as kept:
        with kept:
            _drop_outdated(kept, store, wearer, cursor)
        query = "SELECT day, sums FROM days WHERE wearer = ? AND day >= ? AND day < ?"
        known = dict(kept.execute(query, (wearer, days.start, days.stop)))
        for day in reversed(days):
            if day not in known:
                if not store.has_messages(wearer, _summed_names(), day * DAY_S, (day + 1) * DAY_S):
                    continue
                if time.monotonic() > until_s:
                    left_out += 1
                    continue
                known[day] = _sum_day(store, wearer, day)
                if day < today:
                    with suppress(sqlite3.Error), kept:  # on a full disk, it is summed again
                        kept.execute(
                            "REPLACE INTO days VALUES (?, ?, ?)", (wearer, day, known[day])
                        )
            first = (day - days.start) * _STEPS
            for name, sums in msgspec.msgpack.decode(known[day]).items():
                found[name][first : first + _STEPS] = np.frombuffer(sums, "<f4").reshape(-1, 4)
    return found, left_out


def delete_summaries(folder: Path, before_s: float | None = None) -> None:
    """Delete the summaries of the days that begin before `before_s`, or else all of them."""
    path = folder / FILE_NAME
    if before_s is not None and path.exists():
        with suppress(sqlite3.Error), closing(_open(folder)) as kept:
            with kept:
                kept.execute("DELETE FROM days WHERE day < ?", (before_s / DAY_S,))
            return
    for each in (path, folder / f"{FILE_NAME}-journal"):
        each.unlink(missing_ok=True)


def _summed_names() -> list[str]:
    return [each.name for each in summed_kinds()]


def _open(folder: Path) -> sqlite3.Connection:
    """Open the kept summaries. A damaged file is deleted, and memory stands in for this once."""
    path = folder / FILE_NAME
    with suppress(OSError, sqlite3.Error):
        path.touch(mode=0o600)
        kept = sqlite3.connect(path)
        try:
            return kept.executescript(_TABLES).connection
        except sqlite3.Error:
            kept.close()
            path.unlink()
    return sqlite3.connect(":memory:").executescript(_TABLES).connection


def _sum_day(store: StoreReader, wearer: str, day: int) -> bytes:
    return msgspec.msgpack.encode(
        {
            f"{kind.name}.{name}": sums.astype("<f4").tobytes()
            for kind in summed_kinds()
            for name, sums in sum_steps(store, wearer, kind, day * DAY_S, STEP_S, _STEPS)[0].items()
            if sums[:, COUNT].any()
        }
    )


def _drop_outdated(kept: sqlite3.Connection, store: StoreReader, wearer: str, cursor: int) -> None:
    """Drop the days that got messages since they were summed, as by an import or a replay."""
    (seen,) = kept.execute("SELECT max(cursor) FROM cursors WHERE wearer = ?", (wearer,)).fetchone()
    if seen is None or seen > cursor:  # the store is another one
        kept.execute("DELETE FROM days WHERE wearer = ?", (wearer,))
    else:
        # Among many wearers, this one's part of the index is shorter than the newer rows.
        query = "SELECT count(*) FROM (SELECT 1 FROM estimates WHERE wearer = ? LIMIT ?)"
        is_shorter = store.rows(query, wearer, cursor - seen)[0][0] < cursor - seen
        tests = "wearer = ? AND +rowid > ?" if is_shorter else "+wearer = ? AND rowid > ?"
        query = f"SELECT DISTINCT +wearer, {_DAY_OF} FROM estimates WHERE {tests}"
        changed = store.rows(query, wearer, seen)
        kept.executemany("DELETE FROM days WHERE wearer = ? AND day = ?", changed)
    kept.execute("REPLACE INTO cursors VALUES (?, ?)", (wearer, cursor))
