"""The view `estimates` gives back every message byte for byte, to plain SQLite."""

import math
import random
from contextlib import closing

import pytest

from physio_stream import wire
from physio_stream.store.writer import Store
from tests.support.signals import T0
from tests.support.stores import query

NAMES = ("ana", "%s 100% AA", 'a:1,"seq":2', "Zoë 😀\\", "")
ODD = (
    *(None, True, False, 0, 1, 60, 10**20, -0.0, -3.5, 1e-7, 1.2e-5, 1e16, 1e21, math.nan),
    *("light", "%d:12,[3.0,9", '":1.5,', "\0\n", "AB", [], [1.0, None, 99.0, 9], {}, {"a": 0.5}),
)


def any_estimate(dice, seq):
    """Mostly like the others, so that a remembered shape meets values that do not fit it."""

    def rarely(usual, *others):
        return dice.choice(others) if dice.random() < 0.05 else usual

    def number():
        size = dice.choice((0.0, 1.0, 1.05, 10.0, dice.random(), 200 * dice.random()))
        return rarely(round(size, dice.choice((0, 2, 3, 6, 17))), *ODD)

    end_s = rarely(T0 + 5.0 * seq, 0.0, -5.0, T0 + 0.25, int(T0), 9e10, 86_400.0)
    names = rarely(("hr_bpm", "spo2"), ("hr_bpm",), ("a:1", "b"), [f"v{n}" for n in range(12)])
    return wire.Estimate(
        *(1, rarely("ana", *NAMES), rarely("heart", "spo2", "notice"), rarely("9c41e0", "1"), seq),
        *(rarely(end_s - 60, end_s, end_s - 0.5, int(end_s) - 60, -0.0, end_s + 5), end_s, "ok"),
        values=rarely({name: number() for name in names}, None, {}),
        reason=rarely(None, "gap", "x:1"),
        quality=rarely(number(), None),
        source=rarely("ecg", None),
        model=rarely(None, "stress-heart@9de7e81f"),
        course=rarely(None, {}, {"percent": [dice.choice((None, 95.0, 89.5)) for _ in range(30)]}),
    )


def add(store, estimates):
    messages = list(map(wire.encode_estimate, estimates))
    store.add(estimates, messages)
    assert store.flush()
    return [(e.wearer, e.kind, e.end, m.decode()) for e, m in zip(estimates, messages, strict=True)]


@pytest.mark.parametrize("seed", range(3))
def test_any_message_comes_back_as_it_was(tmp_path, seed):
    dice, expected = random.Random(seed), []
    with closing(Store(tmp_path)) as store:
        for count in (1, 2, 20, 300, 10_000):
            expected += add(store, [any_estimate(dice, seq) for seq in range(count)])
    stored = query(tmp_path, "SELECT wearer, kind, end, message FROM estimates ORDER BY rowid")
    assert stored == expected
    ((packed,),) = query(tmp_path, "SELECT avg(typeof(content) = 'blob') FROM estimate_rows")
    assert packed > 0.75


def hearts(count, wearer="ana", start_s=T0):
    values = {"hr_bpm": 57.91, "rmssd_ms": 57.884, "sdnn_ms": 60.697, "rejected_share": 0.0}
    ends_s = [start_s + 5.0 * seq for seq in range(count)]
    return [
        wire.Estimate(1, wearer, "heart", "r", seq, end_s - 60, end_s, "ok", values, quality=1.0)
        for seq, end_s in enumerate(ends_s)
    ]


def test_a_heart_message_takes_under_55_bytes_with_its_index(tmp_path):
    with closing(Store(tmp_path)) as store:
        add(store, hearts(17_280))
    assert store.path.stat().st_size < 55 * 17_280


def test_messages_can_be_added_changed_and_deleted_through_the_view(tmp_path):
    with closing(Store(tmp_path)) as store:
        first, _, third = add(store, hearts(3))
    query(tmp_path, "INSERT INTO estimates (wearer, kind, end, message) VALUES ('b', 'c', 1, '{')")
    query(tmp_path, "DELETE FROM estimates WHERE wearer = 'ana' AND end = ?", T0 + 5)
    query(tmp_path, "UPDATE estimates SET wearer = 'bo' WHERE rowid = 3")
    assert query(tmp_path, "SELECT * FROM estimates ORDER BY rowid") == [
        (*first, 1),
        ("bo", *third[1:], 3),
        ("b", "c", 1, "{", 4),
    ]


def test_shapes_that_were_rolled_back_are_stored_again(tmp_path):
    with closing(Store(tmp_path)) as store:
        query(tmp_path, "ALTER TABLE pages RENAME TO away")
        estimates = hearts(3)
        store.save_epoch("ana", 0, b"record")
        store.add(estimates, messages := list(map(wire.encode_estimate, estimates)))
        assert not store.flush()
        query(tmp_path, "ALTER TABLE away RENAME TO pages")
        assert store.flush() and list(store.messages("ana")) == messages
