"""The store: its size, what it writes, its cost for a message, its ageing, and its upgrade.

It needs 7 GB of free disk space, in a temporary folder that is not in memory.
"""

import math
import shutil
import sqlite3
import tempfile
import time
from contextlib import closing
from itertools import groupby
from pathlib import Path

import msgspec
import psutil

from benchmarks.speed import crowds
from benchmarks.speed.contenders import HUB_LEAD_IN_S, hub
from benchmarks.speed.latency import pace
from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.hub.hub import Hub
from physio_stream.kinds import KINDS
from physio_stream.sources.files import Recording, Track
from physio_stream.sources.replay.packetize import packets
from physio_stream.store.queries import History
from physio_stream.store.schema import DAY_S, FILE_NAME
from physio_stream.store.upgrade import upgrade
from physio_stream.store.writer import Store
from tests.support.hubs import ANY
from tests.support.stores import old_store

_BEDTIME_S = 16 * 3600
_YEAR, _DECADE = 365, 3653
_WARD, _TICKS_PER_COMMIT = 1000, (12, 1)  # at full load, and at the pace of life
_PACED_S = 600  # so that it holds one save of the profile
_EARLIER_PAGES = "INSERT INTO pages SELECT wearer, epoch - :age * 2880, page FROM day.pages"
_EARLIER_DAY = (
    "INSERT INTO estimate_shapes SELECT id + :age * :shapes, topic, run, day - :age, {} "
    "FROM day.estimate_shapes",
    "INSERT INTO estimate_rows SELECT NULL, topic, shape + :age * :shapes, end - :age * 86400, "
    "content FROM day.estimate_rows",
    _EARLIER_PAGES,
)
_EARLIER_TEXTS = (
    "INSERT INTO main.estimates SELECT wearer, kind, end - :age * 86400, json_set(message, "
    "'$.start', start - :age * 86400, '$.end', end - :age * 86400) FROM texts",
    _EARLIER_PAGES,
)


def recordings():
    _, oxygen = crowds.ring(0, DAY_S).tracks
    return {
        "ECG": Recording([Track("ecg", crowds.long_ecg(24), crowds.ECG_HZ)]),
        "wristband": crowds.wristband(0, DAY_S),
        "strap and oximeter": Recording([*crowds.interval_strap(0, DAY_S).tracks, oxygen]),
    }


def written_mb():
    return psutil.Process().io_counters().write_bytes / 1e6 if psutil.LINUX else math.nan


def live_a_day(recording, folder):
    """Store 16 hours by day and 8 by night, and commit after each second that has anything."""
    with closing(Store(folder)) as store:
        engine = Engine("day")
        engine.use_storage(store)
        cut = packets(recording, "w0", crowds.START_S, 1)
        for second, some in groupby(cut, lambda timed: math.ceil(timed[0])):
            if second > DAY_S:
                break
            if second == _BEDTIME_S:
                engine.feed(wire.encode_packet(wire.Packet("w0", event="mode", value="night")))
            for _, packet in some:
                engine.feed(wire.encode_packet(packet))
            engine.expire(0.0)
            estimates = engine.collect()
            store.add(estimates, list(map(wire.encode_estimate, estimates)))
            store.flush()


def paced_mb():
    """What `serve` writes for one ECG wearer at the pace of life, scaled to a day."""
    crowd = crowds.chest_straps()
    with hub("--mode", "day") as contender:
        contender.send(crowd.frames(1, 0, HUB_LEAD_IN_S))
        contender.finish()
        before_mb = contender.written_mb()
        pace(contender, list(crowd.timed_frames(1, HUB_LEAD_IN_S, HUB_LEAD_IN_S + _PACED_S)))
        return (contender.written_mb() - before_mb) * DAY_S / _PACED_S


def message_us(day, folder, ticks_per_commit):
    """The CPU time of all threads for one heart message, once each wearer has 150 stored."""
    hearts = History(day).estimates("w0", 0, math.inf, ["heart"])[: 150 + 10 * ticks_per_commit]
    names, spent_s = [f"w{number}" for number in range(_WARD)], 0.0
    with closing(Store(folder)) as store:
        for first in (0, *range(150, len(hearts), ticks_per_commit)):
            ticks = hearts[first : first + ticks_per_commit if first else 150]
            lot = [msgspec.structs.replace(tick, wearer=name) for tick in ticks for name in names]
            messages, started_s = list(map(wire.encode_estimate, lot)), time.process_time()
            store.add(lot, messages)
            store.flush()
            spent_s += (time.process_time() - started_s) * (first > 0)
    return 1e6 * spent_s / (10 * ticks_per_commit * _WARD)


def repeat(day, folder, days, statements, preparation):
    """Fill the store in `folder` with copies of `day`, each a day later than the last."""
    with closing(sqlite3.connect(folder / FILE_NAME)) as database:
        database.execute("ATTACH ? AS day", (str(day / FILE_NAME),))
        database.executescript(f"PRAGMA main.journal_mode = OFF; {preparation}")
        (shapes,) = database.execute("SELECT max(id) FROM day.estimate_shapes").fetchone()
        columns = database.execute("SELECT name FROM pragma_table_info('estimate_shapes', 'day')")
        copied = ", ".join(name for (name,) in columns.fetchall()[4:])
        with database:
            for age in reversed(range(days)):
                for statement in statements:
                    database.execute(statement.format(copied), {"age": age, "shapes": shapes})
        database.execute("PRAGMA main.journal_mode = WAL")


def recent_ms(folder):
    """The least CPU time of five, for a start and for each query of recent data."""
    history, end_s = History(folder), crowds.START_S + DAY_S
    (last,) = history.estimates("w0", end_s - 65, end_s - 60, ["heart"])
    with history.open() as store:
        cursor = store.cursor()
        jobs = {
            "starting a hub": lambda: Hub(Engine(only=["heart"]), ANY, ANY, folder).__exit__(),
            "the list of wearers": history.wearers,
            "the last hour": lambda: history.estimates("w0", end_s - 3600, end_s),
            "the last day": lambda: history.estimates("w0", end_s - DAY_S, end_s),
            "the last 1,000 by cursor": lambda: history.messages(KINDS, cursor - 1000, None, 1000),
            "a message by its id": lambda: history.cursor_after(f"w0/heart/{last.run}/{last.seq}"),
            "a night's epochs": lambda: store.epochs("w0", (end_s - 28_800) // 30, end_s // 30),
        }
        return {name: 1e3 * min(cpu_s(job) for _ in range(5)) for name, job in jobs.items()}


def cpu_s(job):
    started_s = time.process_time()
    job()
    return time.process_time() - started_s


def size_mb(folder):
    return (folder / FILE_NAME).stat().st_size / 1e6


def table():
    yield "measure", "result"
    with tempfile.TemporaryDirectory() as name:
        root = Path(name)
        for wearer, recording in recordings().items():
            before_mb = written_mb()
            live_a_day(recording, root / wearer)
            yield f"{wearer}: the file after a day", f"{size_mb(root / wearer):.2f} MB"
            yield f"{wearer}: written in that day", f"{written_mb() - before_mb:.0f} MB"
        day = root / "ECG"
        for ticks in _TICKS_PER_COMMIT:
            spent_us = message_us(day, root / f"ward-{ticks}", ticks)
            yield f"a heart message, {ticks * _WARD:,} to a commit", f"{spent_us:.1f} µs"

        Store(decade := root / "decade").close()
        topics = "INSERT INTO estimate_topics SELECT * FROM day.estimate_topics"
        repeat(day, decade, _DECADE, _EARLIER_DAY, topics)
        yield "ten years of ECG", f"{size_mb(decade):,.0f} MB"
        young_ms, old_ms = recent_ms(day), recent_ms(decade)
        for job, spent_ms in young_ms.items():
            yield f"{job}: one day, ten years", f"{spent_ms:.2f} ms, {old_ms[job]:.2f} ms"
        shutil.rmtree(decade)

        path = old_store(year := root / "year", 2)
        texts = "SELECT *, json_extract(message, '$.start') AS start FROM day.estimates"
        repeat(
            day, year, _YEAR, _EARLIER_TEXTS, f"CREATE TEMP TABLE texts AS {texts} ORDER BY rowid"
        )
        before_mb, started_s = size_mb(year), time.monotonic()
        spent_s = cpu_s(lambda: upgrade(path))
        yield "upgrading a year", f"{time.monotonic() - started_s:.0f} s, {spent_s:.0f} s of CPU"
        yield "that year, before and after", f"{before_mb:,.0f} MB, {size_mb(year):,.0f} MB"
    yield f"ECG: written by `serve` in {_PACED_S} s, as a day", f"{paced_mb():.0f} MB"
