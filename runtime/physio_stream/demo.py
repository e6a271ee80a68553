"""Feed a hub with simulated wearers, for ever."""

import heapq
import itertools
import time
from collections.abc import Iterator
from operator import itemgetter

from physio_stream.client import Sender
from physio_stream.keys import KeyLike
from physio_stream.sources import simulator
from physio_stream.sources.files.recording import Recording
from physio_stream.sources.pacing import paced
from physio_stream.sources.playback import packets
from physio_stream.wire import Packet

_LOOP_S = 1680
_HEAD_START_S = 300  # of past signal, so that every kind has a value at once
_SLEEPER = "simulated-sleeper"


def simulate(address: str, key: KeyLike = None) -> None:
    wearers = {
        "simulated-strap": simulator.chest_strap(_LOOP_S),
        "simulated-wrist": simulator.wristband(_LOOP_S),
        _SLEEPER: simulator.sleeper(_LOOP_S),
    }
    start_s = time.time() - _HEAD_START_S
    loops = [_looped(recording, name, start_s) for name, recording in wearers.items()]
    with Sender(_SLEEPER, address, key=key) as sender:
        # A made-up heart is steadier than a waking one, so auto would take it for asleep.
        for name in wearers:
            mode = "night" if name == _SLEEPER else "day"
            sender.send_packet(Packet(name, event="mode", value=mode))
        for packet in paced(heapq.merge(*loops, key=itemgetter(0)), 1.0, _HEAD_START_S):
            sender.send_packet(packet)


def _looped(recording: Recording, wearer: str, start_s: float) -> Iterator[tuple[float, Packet]]:
    for loop_s in itertools.count(0, _LOOP_S):
        for complete_s, packet in packets(recording, wearer, start_s + loop_s, 0.5):
            if packet.event is None:
                yield loop_s + complete_s, packet
