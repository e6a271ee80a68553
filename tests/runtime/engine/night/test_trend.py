"""The night's heart measures, and the trend over nights."""

import json
from contextlib import closing

import numpy as np
import pytest

from physio_stream import Engine, wire
from physio_stream.cli.output.text import in_words
from physio_stream.store.queries import History
from physio_stream.store.writer import Store
from tests.support.nights import engine
from tests.support.signals import T0, event, feed, of, rr
from tests.support.stores import old_store, query

DAY_S = 86400


def sleeper(minutes, breaths_per_min=15):
    """Intervals of about 1.2 s that sway with the breath."""
    times_s = 1.2 * np.arange(minutes * 50)
    noise_ms = np.random.default_rng(0).normal(0, 2, len(times_s))
    return 1200 + 30 * np.sin(2 * np.pi * breaths_per_min / 60 * times_s) + noise_ms


def supplied(days, device="ring", **measures):
    wobble = np.random.default_rng(1).normal(1, 0.05, 400)
    values = [{name: value * wobble[day] for name, value in measures.items()} for day in days]
    return [
        event("night", value, t=T0 + DAY_S * day, device=device)
        for day, value in zip(days, values, strict=True)
    ]


def trends(packets):
    return of(feed(Engine(only=["trend"], models=[]), packets), "trend")


@pytest.mark.parametrize("loses_beats", [False, True])
def test_a_nights_heart_is_that_of_its_sleep(loses_beats):
    asleep_ms, awake_ms = sleeper(30), np.random.default_rng(2).normal(700, 5, 3400)
    packets = rr(np.concatenate([awake_ms, asleep_ms]))
    packets = [each for each in packets if not loses_beats or each["t"] % 33 > 7]
    (night,) = of(feed(engine("night"), [*packets, event("end")]), "night")
    expected = {"hr_bpm": 50, "lowest_hr_bpm": 50, "breaths_per_min": 15, "irregular_share": 0}
    expected["rmssd_ms"] = np.sqrt(np.mean(np.diff(asleep_ms) ** 2))
    assert {name: night.values[name] for name in expected} == pytest.approx(expected, rel=0.04)


def test_a_stored_night_of_format_2_gets_its_heart_from_its_beats(tmp_path):
    hub = engine("night")
    with closing(Store(tmp_path)) as store:
        hub.use_storage(store)
        (night,) = of(feed(hub, [*rr(sleeper(20)), event("end")]), "night")
        old = json.loads(wire.encode_estimate(night))
        old["values"] = {name: old["values"][name] for name in ("in_bed_min", "sleep_min")}
        store.add([], [])
    folder, row = tmp_path / "old", ("ana", "night", night.end, json.dumps(old))
    old_store(folder, 2, [row], query(tmp_path, "SELECT * FROM pages"))
    Store(folder).close()
    (stored,) = History(folder).estimates("ana", 0, 2e9, ["night"])
    assert stored.values.items() <= night.values.items()
    assert {"sleep_min", "hr_bpm", "rmssd_ms"} < stored.values.keys()


def test_it_learns_and_then_shows_a_lasting_fall_within_a_week():
    found = trends(supplied(range(40), rmssd_ms=50) + supplied(range(40, 47), rmssd_ms=35))
    statuses = [each.values["rmssd_ms"]["status"] for each in found]
    assert statuses[:40] == ["learning"] * 20 + ["normal"] * 20
    assert (statuses[40], statuses[-1], found[-1].values["nights"]) == ("normal", "low", 47)
    assert in_words(found[0]).startswith("Still learning your normal, from 1 night with")
    assert in_words(found[39]) == "This week is within your normal range."
    assert in_words(found[-1]).startswith("Variability is below your normal this week: 34 ms")


def test_another_tracker_is_not_compared_with_the_first():
    found = trends(supplied(range(30), rmssd_ms=50) + supplied(range(30, 37), "watch", rmssd_ms=25))
    assert (found[-1].values["rmssd_ms"]["status"], found[-1].values["nights"]) == ("learning", 7)


def test_bedtimes_either_side_of_midnight_are_close_and_scattered_ones_are_not():
    shifts_h = [0.2, -0.2] * 15 + [3, -3] * 4
    ends_s = [T0 + DAY_S * day + 3600 * (8 + shift_h) for day, shift_h in enumerate(shifts_h)]
    found = trends([event("night", {"in_bed_min": 480}, t=end_s) for end_s in ends_s])
    calm, scattered = (found[day].values["bedtime_shift_min"] for day in (29, -1))
    assert (calm["week"], calm["status"], scattered["status"]) == (12, "normal", "high")


def test_restarts_change_no_trend(tmp_path):
    packets = supplied(range(25), hr_bpm=55, sleep_min=400)
    for some in (packets[:10], packets[10:]):
        hub = Engine(only=["night", "trend"], models=[])
        with closing(Store(tmp_path)) as store:
            hub.use_storage(store)
            estimates = feed(hub, some)
            store.add(estimates, list(map(wire.encode_estimate, estimates)))
    assert estimates[-1].values == trends(packets)[-1].values
