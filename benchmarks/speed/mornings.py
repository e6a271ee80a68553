"""Many nights end at one moment, while other wearers send at the pace of life.

The others' clocks are spread over a tick, so that one of their windows closes every 20 ms.
"""

from dataclasses import replace
from itertools import zip_longest
from operator import itemgetter

import msgspec
import numpy as np

from benchmarks.speed import crowds
from benchmarks.speed.contenders import hub
from benchmarks.speed.latency import delays_ms, pace
from physio_stream import wire
from physio_stream.engine.clock import LOOKAHEAD_S, TICK_S
from physio_stream.sources.replay.packetize import packets

_NIGHT_S, _PACKET_S = 8 * 3600, 300
_PATIENTS = 20
_OTHERS = 250
_LEAD_IN_S, _CALM_S = 63, 15
_MOST_S_A_NIGHT = 0.15
ENDINGS = {"`end`": {"event": "end"}, "`mode`": {"event": "mode", "value": "day"}}


def night_frames(sleepers):
    """Each sleeper has one of ucddb's nights, looped to eight hours. They advance together."""
    cut = []
    for index in range(_PATIENTS):
        recording = crowds.interval_strap(index, _NIGHT_S)
        (track,) = recording.tracks
        track = replace(track, values=track.values[track.values.cumsum() < 1e3 * _NIGHT_S])
        timed = packets(replace(recording, tracks=[track]), "", crowds.START_S, _PACKET_S)
        samples = [packet for _, packet in timed if packet.event is None]
        cut.append([wire.Packet("", event="mode", value="night"), *samples])
    for together in zip_longest(*cut):
        for number, name in enumerate(sleepers):
            if packet := together[number % _PATIENTS]:
                yield wire.encode_packet(msgspec.structs.replace(packet, wearer=name))


def measure(contender, count, ending):
    sleepers, crowd = [f"sleeper{number}" for number in range(count)], crowds.chest_straps()
    late_s = {f"w{number}": TICK_S * number / _OTHERS for number in range(_OTHERS)}
    morning_s = _LEAD_IN_S + _CALM_S
    paced = crowd.timed_frames(_OTHERS, _LEAD_IN_S, morning_s + 10 + _MOST_S_A_NIGHT * count)
    timed_frames = [(at_s + late_s[wearer], wearer, frame) for at_s, wearer, frame in paced]
    for name in sleepers:
        timed_frames.append((morning_s, name, wire.encode_packet(wire.Packet(name, **ending))))
    timed_frames.sort(key=itemgetter(0))

    contender.send(night_frames(sleepers))
    contender.finish()
    contender.send(crowd.frames(_OTHERS, 0, _LEAD_IN_S))
    contender.finish()
    sent, arrived = pace(contender, timed_frames)

    ended_s = sent[sleepers[0]][0][1]
    sent = {
        wearer: [(at_s - by_s, sent_s) for at_s, sent_s in sent[wearer]]
        for wearer, by_s in late_s.items()
    }
    others, nights_s = [], []
    for arrival_s, text in arrived:
        message = msgspec.json.decode(text)
        if message["wearer"] in late_s:
            others.append((arrival_s, text))
        elif message["kind"] == "night" and "is_provisional" not in message["values"]:
            nights_s.append(arrival_s - ended_s)
    delays = np.percentile(delays_ms(sent, others, LOOKAHEAD_S), [50, 99, 100])
    return *(f"{each:.1f}" for each in delays), f"{len(nights_s):,}", f"{max(nights_s):.1f}"


def table(sizes):
    yield (
        *("nights", "ended by", "others' median, ms", "99%, ms", "most, ms"),
        *("nights published", "last after, s"),
    )
    for count in sizes:
        for name, ending in ENDINGS.items():
            with hub() as contender:
                yield f"{count:,}", name, *measure(contender, count, ending)
