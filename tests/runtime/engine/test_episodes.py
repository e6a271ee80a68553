"""Episodes of stress: the rule, and that each one that starts also ends."""

import threading
from datetime import UTC

import numpy as np
import pytest

from physio_stream import wire
from physio_stream.cli.output.summary import summary
from physio_stream.cli.output.text import in_words
from physio_stream.engine import Engine
from physio_stream.engine.clock import RunClock
from physio_stream.engine.episodes import EpisodeTracker
from physio_stream.engine.inference.batches import Batches
from physio_stream.engine.publisher import Publisher, withdraw
from physio_stream.hub.hub import Hub
from physio_stream.report.document import Reporter
from physio_stream.sinks.observer import Observer
from physio_stream.sources import simulator
from physio_stream.store.queries import History
from tests.support.models import feature_card
from tests.support.signals import T0, assert_same, cut, event, feed, of, rr


def episodes_of(probabilities):
    """The messages for a window every 10 s, of which None is one that is not answered."""
    published = []
    publisher = Publisher("ana", published, RunClock())
    tracker = EpisodeTracker(publisher, Batches())
    for index, probability in enumerate(probabilities):
        end_s = T0 + 60 + 10 * index
        stress = publisher.publish("stress", end_s - 60, end_s, {"probability": probability})
        if probability is None:
            withdraw(stress, "active")
        tracker.note(stress)
    tracker.close()
    return of(published, "episode")


def states(estimates):
    return [each.values["state"] for each in of(estimates, "episode")]


def test_an_episode_spans_its_stressed_windows_and_has_their_peak():
    started, ended = episodes_of([0.1] * 6 + [0.9] * 29 + [0.97] + [0.1] * 30)
    assert started.values == {"state": "started", "peak_probability": 0.9}
    assert ended.values == {"state": "ended", "peak_probability": 0.97}
    assert (started.start, ended.start, ended.end) == (T0 + 60, T0 + 60, T0 + 410)


@pytest.mark.parametrize(
    ("between", "count"),
    [([None] * 24, 1), ([0.2] * 6, 1), ([0.45] * 24, 1), ([None] * 36, 2), ([0.1] * 24, 2)],
)
def test_only_a_long_break_splits_an_episode(between, count):
    assert states(episodes_of([0.9] * 30 + between + [0.9] * 30)) == ["started", "ended"] * count


def test_brief_or_doubtful_stress_is_no_episode():
    assert not episodes_of(([1.0] * 6 + [0.1] * 12) * 20 + [0.55] * 200)
    assert not episodes_of(([1.0] * 6 + [None] * 40) * 20)


def test_any_windows_give_pairs_that_do_not_overlap():
    random = np.random.default_rng(0)
    levels = random.choice([None, 0.0, 0.3, 0.55, 0.8, 1.0], 600)
    found = episodes_of(np.repeat(levels, random.integers(1, 25, 600)).tolist())
    assert states(found) == ["started", "ended"] * (len(found) // 2) != []
    pairs = zip(found[::2], found[1::2], strict=True)
    times_s = [time_s for one, other in pairs for time_s in (other.start, one.end, other.end)]
    assert times_s == sorted(times_s)


class QuickIsStressed:
    """A stress model that goes by the heart rate alone."""

    id = provider = "quick"
    card = feature_card(during_exercise=True)

    def predict(self, inputs):
        stressed = np.where(inputs["features"][:, 0] > 85, 0.95, 0.05)
        return np.stack([1 - stressed, stressed], 1)


def new_engine(only=("stress", "episode")):
    return Engine("day", only, [QuickIsStressed()])


def strap(seconds, bpm=95, t=T0, **fields):
    return rr(1e3 * np.diff(simulator.beat_times(seconds, lambda _: bpm, int(t))), t=t, **fields)


ENDINGS = {
    "calm": lambda: strap(240, 60, T0 + 480),
    "end": lambda: [event("end")],
    "night": lambda: [event("mode", "night"), *strap(400, t=T0 + 480)],
    "other signals alone": lambda: cut("temp", np.linspace(33, 34, 420), 1, t=T0 + 480),
    "a gap": lambda: strap(30, t=T0 + 3000),
    "the clock goes back": lambda: strap(30, t=T0 - 9000),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_an_episode_ends_in_its_own_run_however_often_it_is_collected(ending):
    packets, engine = strap(480) + ENDINGS[ending](), new_engine()
    started, ended = found = of(feed(new_engine(["episode"]), packets), "episode")
    assert states(found) == ["started", "ended"]
    assert (ended.run, ended.seq, ended.start) == (started.run, 1, started.start)
    assert ended.end == pytest.approx(T0 + 480, abs=40)
    assert_same(found, of([each for p in packets for each in feed(engine, [p])], "episode"))


def test_a_long_silence_ends_an_episode_and_a_short_one_does_not():
    engine = new_engine()
    assert states(feed(engine, strap(480), T0 + 480)) == ["started"]
    for silent_s, expected in ((20, []), (200, []), (310, ["ended"]), (320, [])):
        engine.expire(T0 + 480 + silent_s)
        assert states(engine.collect()) == expected


def test_a_replays_episode_ends_when_the_wearer_goes_live():
    engine = new_engine()
    assert states(feed(engine, strap(480, replay=True))) == ["started"]
    assert states(of(feed(engine, strap(5)), "episode", "ana")) == ["ended"]


@pytest.mark.parametrize("is_killed", [False, True])
def test_an_episode_ends_once_when_the_hub_stops(tmp_path, is_killed):
    stop = threading.Event()
    stop.set()
    for packets in (strap(480), [], []):
        with Hub(new_engine(), "tcp://127.0.0.1:*", "tcp://127.0.0.1:*", tmp_path) as hub:
            hub.process([wire.encode_packet(packet) for packet in packets])
            if not is_killed:
                hub.run(stop)
        found = History(tmp_path).estimates("ana", 0, 2 * T0, ["episode"])
        assert states(found) == ["started"] + ["ended"] * (not (is_killed and packets))
    assert (found[1].start, found[1].end) == (found[0].start, T0 + 470)


def test_an_episode_that_waits_for_the_disk_keeps_its_place_for_observers(tmp_path):
    seen = []

    class Follower(Observer):
        def publish(self, estimates, messages):
            seen.extend(messages)

    with Hub(new_engine(), "tcp://127.0.0.1:*", "tcp://127.0.0.1:*", tmp_path) as hub:
        hub.attach(Follower())
        hub.process([wire.encode_packet(packet) for packet in strap(480)], chores_s=0.0)
        hub.process([])
        hub.store.flush()
        assert seen == list(hub.store.messages("ana"))
    assert states(map(wire.decode_estimate, seen)) == ["started"]


def test_each_episode_is_told_once():
    found = episodes_of(([0.9] * 25 + [0.1] * 35) * 2)
    reporter = Reporter([], UTC)
    for text in (
        "\n".join(summary(found, UTC)),
        reporter.report([reporter.period("Day", "ana", found, T0, T0 + 3600)]),
    ):
        assert "2 episodes of sustained stress, 10 min in all" in text
        assert text.count("00:10 to 00:15, 5 min, peak probability 90%") == 1
    assert in_words(found[0]) == "sustained stress started, peak probability 90%"
