"""The packet decoder, with the engine behind it. No frame may reach the engine's catch-all."""

import json
from contextlib import suppress
from functools import cache
from unittest.mock import patch

import msgspec

from fuzz import SEPARATOR
from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.engine.streams import open_streams
from physio_stream.errors import PacketError
from physio_stream.models.model import Model, load_models
from tests.support import signals

_REPEATS = (0, 0, 0, 0, 2, 4, 12, 40)
_STEPS_S = (1.0, 2.0, 10.0, 400.0)
_MOST_PACKETS = 100


@cache
def _models() -> list[Model]:
    return list(load_models(None))


@patch.object(open_streams, "LEAST_STREAMS", 1)  # so that the kernel reads these frames too
def check(data: bytes) -> None:
    """Each step is a byte that says how to send a frame, then the frame."""
    engine, now_s, left = Engine("auto", None, _models()), signals.T0, _MOST_PACKETS
    engine.want_beats("e", len(data) % 2 == 0)
    for step in filter(None, data.split(SEPARATOR)):
        how, frame = step[0], step[1:]
        repeats, step_s = min(_REPEATS[how & 7], left), _STEPS_S[how >> 3 & 3]
        left -= repeats
        for each in [frame, *_later_copies(frame, repeats, step_s)]:
            now_s += step_s
            if how & 32:
                engine.feed(each)
            else:
                engine.feed_frames([each], now_s)
        if how & 64:
            now_s += 4000 if how & 128 else 20
            engine.expire(now_s)
    signals.feed(engine, [signals.event("end", wearer="e")])


def _later_copies(frame: bytes, count: int, step_s: float) -> list[bytes]:
    """Repeats let a short input fill the models' windows."""
    with suppress(PacketError):
        packet = wire.decode_packet(frame)
        times_s = (packet.t and packet.t + step_s * (index + 1) for index in range(count))
        return [wire.encode_packet(msgspec.structs.replace(packet, t=t)) for t in times_s]
    return []


def seeds() -> list[bytes]:
    samples = [
        {"signal": "rr", "values": [800.0, 830.0, 790.0, 850.0] * 3},
        {"signal": "rr", "values": [0.8, None], "unit": "s", "device": "b"},
        {"signal": "hr", "values": [70.0]},
        {"signal": "spo2", "rate": 1, "values": [97.0] * 10},
        {"signal": "eda", "rate": 2, "values": [2.0, 2.1] * 10},
        {"signal": "resp", "rate": 4, "values": [0.0, 1.0, 0.0, -1.0]},
        {"signal": "acc", "rate": 10, "values": [0.0, 0.0, 1.0] * 10},
        {"signal": "ecg", "rate": 100, "values": signals.ecg(2, 60, 100).round(2).tolist()},
        {"signal": "ppg", "rate": 25, "values": signals.ppg(2, 60, 25).round(2).tolist()},
    ]
    events = {
        "mode": "night",
        "end": None,
        "sensor": {"contact": False, "battery_percent": 9, "problem": "a", "advice": "b"},
        "marker": "rest",
        "baseline": "freeze",
        "night": {"sleep_min": 400, "efficiency": 0.9},
        "checkin": {"vigor": 0.5},
        "clock": None,
    }
    packets = [each | {"wearer": "e", "t": signals.T0} for each in samples]
    packets += [signals.event(name, value, "e", t=signals.T0) for name, value in events.items()]
    packets.append(samples[0] | {"wearer": "e", "arrived": signals.T0})
    packets.append(packets[0] | {"t": signals.T0 + 900, "values": [800.0]})
    packets.append(packets[7] | {"values": wire.pack_values(packets[7]["values"])})
    frames = [wire.encode_packet(packet) for packet in packets]
    frames += [json.dumps(packet).encode() for packet in packets[:-1]]
    lead = b"\x0d" + frames[0] + SEPARATOR
    nights = [b"\0" + frames[9] + SEPARATOR + b"\x17" + frames[0], b"\x17" + frames[0]]
    return nights + [b"\x0e" + each for each in frames] + [lead + b"\0" + each for each in frames]
