"""SpO2 in the night: alone, beside beats, as a model's input, and in the store."""

from contextlib import closing

import numpy as np
import pytest

from physio_stream import Engine, wire
from physio_stream.engine.night.epoch_cache import unpack_records
from physio_stream.engine.night.epoch_log import EpochLog
from physio_stream.engine.rescore import missed_night
from physio_stream.features.epochs import records
from physio_stream.features.oxygen import oxygen_measures
from physio_stream.models.card import SeriesInput, WindowSpec
from physio_stream.store.writer import Store
from tests.support.nights import HOUR, engine, stubs
from tests.support.signals import T0, cut, event, feed, merged, of, rr
from tests.support.stores import old_store

# About every four minutes, a fall of 6 points for 30 s.
PERCENT = np.full(3 * HOUR, 94.0)
for start in 240 * np.arange(45) + 2 * np.random.default_rng(0).integers(10, 80, 45):
    PERCENT[start : start + 30] = 88
BEATS_MS = np.random.default_rng(0).normal(1200, 20, 8990)
EXPECTED = {"desaturations_per_h": 15, "hypoxic_burden": 45, "lowest_spo2_percent": 88}


def ring(percent=PERCENT, every_s=1):
    return cut("spo2", percent[::every_s], 1 / every_s, 6 // every_s)


@pytest.mark.parametrize(("mode", "every_s"), [("night", 1), ("auto", 2)])
def test_an_oximeter_alone_gives_a_whole_night(mode, every_s):
    (night,) = of(feed(engine(mode), [*ring(every_s=every_s), event("end")]), "night")
    assert (night.source, night.start, night.end) == ("spo2", T0, T0 + 3 * HOUR)
    assert {name: night.values[name] for name in EXPECTED} == EXPECTED
    assert (night.values["under_90_min"], night.values["coverage"]) == (22.5, 1)
    assert "sleep_min" not in night.values


def test_the_nights_oxygen_is_stored_with_its_beats(tmp_path):
    hub = engine("night")
    with closing(Store(tmp_path)) as store:
        hub.use_storage(store)
        (night,) = of(feed(hub, [*merged(ring(), rr(BEATS_MS)), event("end")]), "night")
        store.add([], []), store.flush()
        again = missed_night(store, "ana", night.start, night.end, stubs())
    assert EXPECTED.items() < night.values.items()
    assert (night.source, again.values) == ("rr", night.values)


def test_a_store_of_format_2_gives_its_spo2_messages_to_its_epochs(tmp_path):
    beats = np.array([1, 3, 0, 500, 1000, -990], "<i2").tobytes()
    rows = [("ana", "spo2", 120, "damaged")]
    for end_s, course in ((30.0, [None] + [95.5] * 29), (60.0, [91] * 30), (90.0, None)):
        message = wire.Estimate(1, "ana", "spo2", "r", 0, end_s - 30, end_s, "ok")
        message.course = course and {"percent": course}
        rows.append(("ana", "spo2", end_s, wire.encode_estimate(message).decode()))
    old_store(tmp_path, 2, rows, [("ana", 0, beats)])
    with closing(Store(tmp_path)) as store:
        epoch_log = EpochLog(0, unpack_records(store.epochs("ana", 0, 9)))
    np.testing.assert_equal(epoch_log.oxygen(0, epoch_log.stop), [np.nan] + [95.5] * 29 + [91] * 30)
    record = epoch_log.record(0)
    assert [*record[: records.OXYGEN], *record[records.HEADER :]] == [1, 3, 0, 500, 1000, -990]


def test_a_model_can_read_oxygen_rate_and_movement():
    hub = Engine("night", ["notice"], [])
    inputs = tuple(SeriesInput(name, 60, name, 1) for name in ("spo2", "hr", "acc"))
    hub.hand_out_windows([WindowSpec(signals=("spo2", "hr", "acc"), inputs=inputs)], 60)
    percent = PERCENT[:240].copy()
    percent[90:96] = 0
    still = np.tile([0.0, 0.0, 1.0], (240 * 25, 1))
    acc = [
        {"wearer": "ana", "signal": "acc", "rate": 25, "t": T0 + s, "values": still[:25]}
        for s in range(240)
    ]
    packets = merged(cut("spo2", percent, 1, 1), cut("hr", np.full(60, 61), 0.25, 1), acc)
    assert not any(map(hub.feed, packets))
    (window,) = [each.values for each in hub.collect() if each.end == T0 + 120]
    assert window["spo2"][0, 36:].tolist() == PERCENT[96:120].tolist()
    assert np.flatnonzero(window["spo2"][1] == 0).tolist() == [34]
    assert window["hr"].tolist() == [[61] * 60, [1] * 60]
    assert window["acc"][0].max() < 0.01 < window["acc"][1].min()


def test_a_slipping_probe_is_not_the_lowest_oxygen():
    slipped = np.repeat([97.0, 77, np.nan, 97, 81, 96, 91, 96], [20, 5, 20, 20, 6, 20, 20, 20])
    assert oxygen_measures(slipped)["lowest_spo2_percent"] == 91


def test_a_fall_that_never_recovers_is_no_desaturation():
    measures = oxygen_measures(np.repeat([97.0, 92.0], HOUR))
    assert (measures["desaturations_per_h"], measures["hypoxic_burden"]) == (0, 0)
    assert oxygen_measures(np.full(3, 95.0)) == oxygen_measures(np.empty(0)) == {}
