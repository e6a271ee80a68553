"""`feed_frames` takes shortcuts, and must give what `feed` gives."""

from functools import cache
from operator import itemgetter

import msgspec
import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.engine.estimators.heart import HeartEstimator
from physio_stream.engine.streams import open_streams
from physio_stream.sources import simulator
from physio_stream.sources.replay.packetize import packets
from tests.support.signals import T0

SECONDS = 100
MISHAPS = {
    "lost": lambda packet: [],
    "twice": lambda packet: [packet, packet],
    "jitter": lambda packet: [replace(packet, t=packet.t + 0.02)],
    "leap": lambda packet: [replace(packet, t=packet.t + 500)],
    "unstamped": lambda packet: [replace(packet, t=None)],
    "cut": lambda packet: [replace(packet, values=packet.values[:-1])],
    "empty": lambda packet: [replace(packet, values=b"")],
    "missing": lambda packet: [replace(packet, values=b"\xff" * len(packet.values))],
    "replay": lambda packet: [replace(packet, replay=True)],
    "long": lambda packet: [replace(packet, values=packet.values * 4)],
    "device": lambda packet: [replace(packet, device="other")],
    "end": lambda packet: [packet, wire.Packet(packet.wearer, event="end")],
    "night": lambda packet: [wire.Packet(packet.wearer, event="mode", value="night"), packet],
}
replace = msgspec.structs.replace


@pytest.fixture(autouse=True, scope="module")
def _a_few_are_a_crowd():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(open_streams, "LEAST_STREAMS", 2)
        yield


@cache
def ward(packet_s=1.0):
    devices = simulator.chest_strap, simulator.wristband, simulator.sleeper
    return [
        (at_s, packet)
        for name, device in zip(("ana", "ben", "cy"), devices, strict=True)
        for at_s, packet in packets(device(SECONDS), name, T0, packet_s)
        if packet.event is None
    ]


def as_json(packet):
    if isinstance(packet.values, bytes) and len(packet.values) % 4 == 0:
        values = np.frombuffer(packet.values, "<f4").tolist()
        return msgspec.json.encode(replace(packet, values=values))
    return wire.encode_packet(packet)


def pairs_of(packet):
    fields = msgspec.msgpack.decode(wire.encode_packet(packet))
    return [(name, int(x) if name == "t" and x % 1 == 0 else x) for name, x in fields.items()]


def as_map(pairs):
    """Unlike a dictionary, `pairs` can hold a key twice."""
    items = (msgspec.msgpack.encode(item) for pair in pairs for item in pair)
    return bytes([0x80 + len(pairs)]) + b"".join(items)


def backwards(packet):
    return as_map(pairs_of(packet)[::-1])


def assert_alike(frames, batch, kinds=None):
    single, batched, found = Engine("day", kinds), Engine("day", kinds), []
    for first in range(0, len(frames), batch):
        some, arrival_s = frames[first : first + batch], T0 + SECONDS * first / len(frames)
        expected = [str(single.feed(frame, arrival_s)) for frame in some]
        assert list(map(str, batched.feed_frames(some, arrival_s))) == expected
        found += (expected := by_wearer(single))
        assert by_wearer(batched) == expected
    return batched, found


def by_wearer(engine):
    found = (replace(each, run="") for each in engine.collect())
    return sorted(found, key=lambda each: each.wearer)


@given(
    mishaps=st.dictionaries(st.integers(0, 400), st.sampled_from(list(MISHAPS)), max_size=12),
    packet_s=st.sampled_from([1.0, 5.0, 8.0]),
    motion_lag_s=st.sampled_from([0, 3, 9, 12]),
    batch=st.sampled_from([1, 7, 60, 1000]),
    encode=st.sampled_from([wire.encode_packet, backwards, as_json]),
)
def test_frames_in_batches_give_the_messages_of_single_ones(
    mishaps, packet_s, motion_lag_s, batch, encode
):
    lagged = [(at_s + motion_lag_s * (each.signal == "acc"), each) for at_s, each in ward(packet_s)]
    frames = [
        encode(each)
        for place, (_, packet) in enumerate(sorted(lagged, key=itemgetter(0)))
        for each in (MISHAPS[mishaps[place]](packet) if place in mishaps else [packet])
    ]
    _, found = assert_alike(frames, batch)
    assert any(each.status == "ok" for each in found if each.kind == "heart")


def crowd(names, from_s=0, to_s=30):
    return [
        wire.Packet(name, "hr", wire.pack_values([60.0 + place + second % 7]), T0 + second, rate=1)
        for second in range(from_s, to_s)
        for place, name in enumerate(names)
    ]


def test_a_growing_crowd_is_gathered_and_no_one_gets_anothers_samples():
    names = [f"w{number}" for number in range(100)] + ["n" * 40, "é" * 30]
    growing = crowd(names[:3], 0, 10) + crowd(names[:30], 10, 20) + crowd(names, 20, 40)
    engine, found = assert_alike([*map(wire.encode_packet, growing)], 200, ["heart"])
    assert len({each.values["hr_bpm"] for each in found if each.end == T0 + 35}) > 95
    assert sum(map(bool, engine.config.open_streams.table.streams)) > 95


@pytest.mark.parametrize("batch", [1, 2, 4, 6])
@pytest.mark.parametrize("last_s", range(36, 41))
@pytest.mark.parametrize(("leap_s", "code"), [(60.5, "gap"), (61.5, "clock_jump")])
def test_a_leap_is_judged_by_the_last_two_stamps_wherever_in_a_tick_it_falls(
    batch, last_s, leap_s, code
):
    engine, sent = Engine("day", ["heart"]), crowd("ab", 0, last_s + 1)
    for first in range(0, len(sent), batch):
        some = sent[first : first + batch]
        engine.feed_frames([*map(wire.encode_packet, some)], some[-1].t)
    engine.feed(replace(sent[-1], t=sent[-1].t + leap_s), sent[-1].t + 1)
    codes = [each.values["code"] for each in engine.collect() if each.kind == "notice"]
    assert codes == [code]


ODD_VALUES = st.sampled_from([None, True, 1, -1, 2**40, T0 + 9, "", "t", b"", b"\0\0pB", [61], {}])


@given(
    extra=st.lists(
        st.tuples(st.sampled_from(["t", "values", "unit", "x", 7]), ODD_VALUES), max_size=2
    ),
    place=st.integers(0, 6),
)
@example(extra=[("values", b"\0\0pB")], place=0)
@example(extra=[("x", b"\0\0pB")], place=6)
@example(extra=[("t", T0 + 9)], place=0)
def test_further_or_repeated_keys_mean_the_same_to_the_kernel(extra, place):
    all_pairs = map(pairs_of, crowd("abc"))
    assert_alike([as_map(p[:place] + extra + p[place:]) for p in all_pairs], 9, ["heart"])


@given(damage=st.lists(st.tuples(*map(st.integers, (9, 0, -1), (89, 70, 255))), max_size=20))
def test_a_damaged_frame_means_the_same_to_the_kernel(damage):
    frames = [*map(wire.encode_packet, crowd("abc"))]
    for index, at, byte in damage:
        frame = frames[index]
        frames[index] = frame[:at] if byte < 0 else frame[:at] + bytes([byte]) + frame[at + 1 :]
    assert_alike(frames, 9, ["heart"])


def test_a_fault_in_one_wearers_window_spares_those_who_are_due_with_them(monkeypatch):
    estimate = HeartEstimator.estimate

    def failing(self, end_s):
        if self.wearer.publisher.wearer == "ben" and end_s == 50:
            raise RuntimeError("a bug")
        estimate(self, end_s)

    monkeypatch.setattr(HeartEstimator, "estimate", failing)
    engine = Engine("day", ["heart"])
    engine.feed_frames([wire.encode_packet(p) for _, p in sorted(ward(), key=itemgetter(0))], T0)
    found = engine.collect()
    notices = [(e.wearer, e.values["code"]) for e in found if e.kind == "notice"]
    assert notices == [("ben", "internal_error")]
    ends_s = [e.end - T0 for e in found if (e.wearer, e.kind) == ("ana", "heart")]
    assert ends_s == list(range(5, SECONDS, 5))


def test_a_long_packet_is_a_slice_of_its_own():
    def frames(t, count):
        beats = wire.pack_values([1000.0] * count)
        return [wire.encode_packet(wire.Packet(name, "rr", beats, t)) for name in "abc"]

    engine = Engine("day", ["heart"])
    engine.feed_frames(frames(T0, 5) + frames(T0 + 5, 5), T0)  # the second opens the stream
    assert engine.feed_frames(frames(T0 + 10, 100), T0, lambda: False) == [None]
