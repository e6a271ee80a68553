"""Start-up and queries of recent data take the same steps in SQLite, however old the store is."""

import sqlite3
from contextlib import closing

import pytest

from physio_stream import Engine, wire
from physio_stream.hub.hub import Hub
from physio_stream.kinds import KINDS
from physio_stream.store import retention, summaries
from physio_stream.store.queries import History
from physio_stream.store.reader import StoreReader
from physio_stream.store.schema import DAY_S
from physio_stream.store.writer import Store
from tests.support.hubs import ANY
from tests.support.signals import T0

TODAY = T0 // DAY_S * DAY_S
SPAN = TODAY, TODAY + DAY_S
VALUES = {
    "heart": {"hr_bpm": 60.0},
    "stress": {"probability": 0.5},
    "episode": {"state": "started", "peak_probability": 0.9},
    "attention": {"state": "no_signal"},
    "notice": {"code": "gap"},
    "night": {"sleep_min": 400.0},
}
OF_A_WEARER = "SELECT message FROM estimates WHERE wearer = 'ana' AND kind = 'heart'"


def start_hub(folder, _):
    with Hub(Engine(only=["heart"]), ANY, ANY, folder):
        pass


def delete_old(folder, store):
    with closing(sqlite3.connect(store.path)) as database:
        list(retention.delete_old(database, folder, 100 * 365 * DAY_S))


def sum_today(_, store):
    summaries.sum_days(store, "ana", range(int(TODAY // DAY_S), int(TODAY // DAY_S) + 1), 60)


JOBS = {
    "start": start_hub,
    "retention": delete_old,
    "summaries": sum_today,
    "wearers": lambda folder, _: History(folder).wearers(),
    "by id": lambda folder, _: History(folder).cursor_after("ana/heart/r0/1"),
    "by unknown id": lambda folder, _: History(folder).cursor_after("ana/heart/other/1"),
    "by unknown seq": lambda folder, _: History(folder).cursor_after("ana/heart/r0/99"),
    "by cursor": lambda folder, store: History(folder).messages(KINDS, store.cursor() - 9, None, 5),
    "a wearer's by cursor": lambda folder, store: History(folder).messages(
        KINDS, store.cursor() - 9, None, 5, wearer="ana"
    ),
    "a wearer's by time": lambda folder, _: History(folder).messages(
        KINDS, 0, None, 5, wearer="ana", start=TODAY
    ),
    "a day": lambda folder, _: History(folder).estimates("ana", *SPAN),
    "nights": lambda _, store: store.nights("ana", 0, 2e9, 2),
    "notices": lambda _, store: store.notices("ana", ["gap"], 0, 2e9, 2),
    "last end": lambda _, store: store.last_end("ana", [*KINDS]),
    "any messages": lambda _, store: store.has_messages("ana", [*KINDS], *SPAN),
    "any values": lambda _, store: store.has_values("ana", "stress", *SPAN),
    "epochs": lambda _, store: store.epochs("ana", int(TODAY // 30), 2**40),
    "a user's span": lambda _, store: store.rows(f"{OF_A_WEARER} AND end > ? ORDER BY end", TODAY),
    "a user's span by row": lambda _, store: store.rows(
        f"{OF_A_WEARER} AND end > ? ORDER BY rowid", TODAY
    ),
    "a user's last": lambda _, store: store.rows(f"{OF_A_WEARER} ORDER BY end DESC LIMIT 1"),
    "a user's kind": lambda _, store: store.rows(
        "SELECT message FROM estimates WHERE kind = 'night' AND end > ?", TODAY
    ),
    "a user's cursor": lambda _, store: store.rows(
        "SELECT message FROM estimates WHERE rowid > ? ORDER BY rowid", store.cursor() - 9
    ),
    "a user's newest": lambda _, store: store.rows("SELECT max(rowid) FROM estimates"),
}


def fill(folder, days):
    with closing(Store(folder)) as store:
        for age in reversed(range(days)):
            day_s = TODAY - age * DAY_S
            estimates = [
                wire.Estimate(1, wearer, kind, f"r{age}", seq, end_s - 60, end_s, "ok", values)
                for seq, end_s in enumerate((day_s + 60.0, day_s + 120.0, day_s + 180.0))
                for wearer in ("ana", "bo")
                for kind, values in VALUES.items()
            ]
            store.save_epoch("ana", int(day_s // 30), b"record")
            store.add(estimates, list(map(wire.encode_estimate, estimates)))
    return folder


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return [fill(tmp_path_factory.mktemp("store"), days) for days in (2, 3653)]


@pytest.mark.parametrize("job", JOBS)
def test_ten_years_take_no_more_steps_than_two_days(folders, job, monkeypatch):
    connect, steps = sqlite3.connect, []

    def count():
        steps[-1] += 1

    def counting(*arguments, **options):
        database = connect(*arguments, **options)
        database.set_progress_handler(count, 1)
        return database

    monkeypatch.setattr(sqlite3, "connect", counting)
    for folder in folders:
        steps.append(0)
        with closing(StoreReader(folder)) as store:
            for _ in range(2):  # the second time, there are summaries
                JOBS[job](folder, store)
    assert 0 < steps[1] <= 1.1 * steps[0]
