"""Nights that wait their turn are the nights that would have been scored at once."""

from contextlib import closing

import pytest

from physio_stream import Engine, Sender, wire
from physio_stream.engine.silence import IDLE_S
from physio_stream.models.model import load_models
from physio_stream.store.reader import StoreReader
from physio_stream.store.writer import Store
from tests.support.hubs import hub_on_a_thread
from tests.support.nights import ASLEEP, HOUR, UP, day, engine, stubs
from tests.support.signals import T0, assert_same, codes, event, of
from tests.support.storage import saved_profile

KINDS = ("sleep", "night", "trend")
NIGHT = day((30, UP), (250, ASLEEP), (5, UP))
AGAIN = day((30, UP), (200, ASLEEP), (5, UP), t=T0 + 24 * HOUR)
ENDINGS = {
    "end": [*NIGHT, event("end")],
    "up, and then end": [*NIGHT, event("up"), event("up"), event("end")],
    "mode": [event("mode", "night"), *NIGHT, event("mode", "day")],
    "detector": day((30, UP), (200, ASLEEP), (30, UP), (100, ASLEEP), (200, UP)),
    "two nights": [*NIGHT, *AGAIN, event("end")],
    "two runs": [*NIGHT, event("end"), *NIGHT[:200], event("end")],
    "a supplied night": [*NIGHT, event("end"), event("night", {"sleep_min": 99}, t=T0 + 30 * HOUR)],
}


def deferring(store=None):
    hub = engine(only=KINDS)
    hub.defer_nights()
    if store:
        hub.use_storage(store, 0.0)
    return hub


def live(hub, packets):
    for packet in packets:
        assert hub.feed(packet, 0.0) is None
    return hub.collect()


def score(hub):
    while hub.has_unscored_nights:
        hub.score_next()
    return hub.collect()


def nights(estimates):
    return [each for each in estimates if each.kind in ("night", "trend")]


def keep(store, estimates):
    store.add(estimates, list(map(wire.encode_estimate, estimates)))
    store.flush()
    return estimates


@pytest.mark.parametrize("packets", ENDINGS.values(), ids=ENDINGS)
def test_nights_that_wait_give_the_same_messages_and_leave_the_same_state(packets):
    plain, hub = engine(only=KINDS), deferring()
    expected, found = live(plain, packets), live(hub, packets) + score(hub)
    assert of(expected, "trend")
    assert_same(nights(found), nights(expected))
    assert_same(of(found, "sleep"), of(expected, "sleep"))
    profile, plain_profile = hub._wearers["ana"].profile, plain._wearers["ana"].profile
    assert (profile.night, profile.last_night) == (plain_profile.night, plain_profile.last_night)


def test_a_night_that_waits_belongs_to_the_run_that_ended():
    hub = deferring()
    before = live(hub, ENDINGS["up, and then end"])
    assert not nights(before)
    live(hub, AGAIN[:5])
    found = of(score(hub), "night")
    assert {each.run for each in found} == {before[0].run}
    assert [each.seq for each in found] == list(range(len(found)))


def test_wearers_take_their_turns_and_none_can_queue_many_nights():
    hub = deferring()
    for name in ("cy", "ana", "bo"):
        live(hub, [each | {"wearer": name} for each in ENDINGS["end"]])
    assert [each.wearer for each in of(score(hub), "night")][::2] == ["cy", "ana", "bo"]
    assert len(of(live(hub, [*AGAIN, *[event("up")] * 20]), "night")) >= 16


@pytest.mark.parametrize("steps", [0, 3, 12, 25])
@pytest.mark.parametrize("ending", ["up, and then end", "mode"])
def test_a_kill_before_or_during_scoring_loses_no_night_and_repeats_none(tmp_path, ending, steps):
    with closing(Store(tmp_path)) as store:
        hub = deferring(store)
        found = keep(store, live(hub, ENDINGS[ending]))
        for _ in range(steps):
            hub.score_next()
            found += keep(store, hub.collect())
    for _ in range(2):
        with closing(Store(tmp_path)) as store:
            hub = deferring(store)
            hub.expire(0.0)
            found += keep(store, score(hub))
    expected = nights(live(engine(only=KINDS), ENDINGS[ending]))
    assert [(each.values, each.course) for each in nights(found)] == [
        (each.values, each.course) for each in expected
    ]


def test_a_wearer_whose_night_ends_in_silence_stays_until_it_is_scored(tmp_path):
    with closing(Store(tmp_path)) as store:
        hub = deferring(store)
        keep(store, live(hub, NIGHT[:250]))
        assert hub.expire(2 * IDLE_S) == []
        assert len(of(score(hub), "night")) == 1
        assert hub.expire(2 * IDLE_S) == ["ana"]
        keep(store, [])
        assert not store.wearers_in_bed()
        assert saved_profile(hub, store).last_night.measures["in_bed_min"] == pytest.approx(
            220, 0.02
        )


def test_a_fault_in_scoring_drops_only_that_night(monkeypatch):
    hub = deferring()
    for name in ("ana", "bo"):
        live(hub, [each | {"wearer": name} for each in [event("mode", "night"), *ENDINGS["end"]]])
    with monkeypatch.context() as patch:
        patch.setattr("physio_stream.engine.night.epoch_log.summarise", None)
        hub.score_next()
    found = score(hub)
    assert codes(found) == ["internal_error"]
    assert [each.wearer for each in of(found, "night")] == ["bo"]


def mornings(wearers, pace, defers):
    """The last wearer's moods after a night in mode night, with samples at `pace` times life."""
    models = [*stubs(), *(each for each in load_models() if each.card.task == "mood")]
    hub, found = Engine("night", ["mood", "night"], models), []
    if defers:
        hub.defer_nights()
    for minute, packet in enumerate(day((30, ASLEEP), (20, UP))):
        now_s = 60 * minute / pace
        for name in wearers:
            if minute == 30:
                hub.feed(event("mode", "day", name), now_s)
            hub.feed(packet | {"wearer": name}, now_s)
        hub.expire(now_s)
        found += hub.collect()
    return of(found, "mood", wearers[-1])


@pytest.mark.parametrize(("wearers", "pace"), [(["ana"], 1), (["ana", "bo"], 100)])
def test_mood_has_the_night_of_a_lone_wearer_or_of_a_fast_replay(wearers, pace):
    found = mornings(wearers, pace, defers=True)
    assert found[-1].values["used_night"]
    assert_same(found, mornings(wearers, pace, defers=False))


def test_mood_in_a_crowd_does_without_the_night_and_says_so():
    assert not mornings(["ana", "bo"], 1, defers=True)[-1].values["used_night"]


def test_a_hub_has_stored_the_night_when_it_confirms_the_end(tmp_path):
    with hub_on_a_thread(tmp_path, web="off", only=KINDS, models=stubs()) as hub:
        with Sender("ana", hub.input_address) as sender:
            for packet in ENDINGS["mode"]:
                sender.send_packet(wire.convert_packet(packet))
            sender.flush()
        with closing(StoreReader(tmp_path)) as store:
            found = list(map(wire.decode_estimate, store.messages("ana")))
    assert_same(nights(found), nights(live(engine("day", KINDS), ENDINGS["mode"])))
