"""The memory that each further wearer takes, through a day, a long night and the morning after."""

import gc
import tempfile
import time
import tracemalloc
from contextlib import closing
from itertools import groupby
from operator import itemgetter
from pathlib import Path

import msgspec

from benchmarks.speed import crowds
from benchmarks.speed.contenders import hub
from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.sources.files import Recording, Track
from physio_stream.sources.replay.packetize import packets
from physio_stream.store.writer import Store

_PHASES = (("day", 4), ("night", 10), ("day", 1))  # hours
_HOURS = sum(hours for _, hours in _PHASES)
_LOOK_EVERY_S = 290  # out of step with the hub's own rounds
_FEW, _CROWDS = 8, (100, 400)
_RELEASE_S = 11  # by then the hub has given back what the flood took


def stretches(recording):
    """The packets from one look at the memory to the next, and the number of their phase."""
    cut, until_s = packets(recording, "", crowds.START_S, 5), 0
    for phase, (mode, hours) in enumerate(_PHASES):
        stretch = [wire.Packet("", event="mode", value=mode)]
        for _ in range(3600 * hours // _LOOK_EVERY_S):
            until_s += _LOOK_EVERY_S
            for complete_s, packet in cut:
                stretch.append(packet)
                if complete_s >= until_s:
                    break
            yield phase, stretch
            stretch = []


def frames(stretch, numbers):
    for packet in stretch:
        for number in numbers:
            yield wire.encode_packet(msgspec.structs.replace(packet, wearer=str(number)))


def allocated_kb(recording):
    """The most that an engine with a store holds for a wearer in each phase."""
    most_kb, cut = [0.0] * len(_PHASES), list(stretches(recording))
    with tempfile.TemporaryDirectory() as folder, closing(Store(Path(folder))) as store:
        engine = Engine()
        engine.use_storage(store)

        def feed(stretch, numbers):
            for frame in frames(stretch, numbers):
                engine.feed(frame)
            engine.expire(0.0)
            engine.collect()
            store.add([], [])
            store.flush()

        for _, stretch in cut:  # what is loaded once is no wearer's
            feed(stretch, [_FEW])
        gc.freeze()
        tracemalloc.start()
        for phase, stretch in cut:
            feed(stretch, range(_FEW))
            gc.collect()
            most_kb[phase] = max(most_kb[phase], tracemalloc.get_traced_memory()[0] / 1e3 / _FEW)
        tracemalloc.stop()
    return most_kb


def grown_kb(recording, wearers):
    """The most by which `serve` has grown at the end of a phase."""

    def own_kb():
        """Without the libraries' pages, which the system drops and reads again as it likes."""
        contender.finish()
        time.sleep(_RELEASE_S)
        memory = contender.process.memory_full_info()
        return (memory.rss - memory.shared + memory.swap) / 1e3

    with hub() as contender:
        sizes_kb = [own_kb()]
        for _, phase in groupby(stretches(recording), itemgetter(0)):
            for _, stretch in phase:
                contender.send(frames(stretch, range(wearers)))
                list(contender.waiting())
            sizes_kb.append(own_kb())
    return max(sizes_kb) - sizes_kb[0]


def resident_kb(recording):
    """From one crowd to a larger, since a flood leaves some megabytes however many send it."""
    small, large = _CROWDS
    return (grown_kb(recording, large) - grown_kb(recording, small)) / (large - small)


def table(is_full):
    phases = [f"{hours} h of {mode}, KB" for mode, hours in _PHASES]
    yield "wearer", *phases, "in the size of `serve`, KB"
    recordings = {
        "intervals only": crowds.interval_strap(0, 3600 * _HOURS),
        "ECG": Recording([Track("ecg", crowds.long_ecg(_HOURS), crowds.ECG_HZ)]),
        "wristband": crowds.wristband(0, 3600 * _HOURS),
        "ring": crowds.ring(0, 3600 * _HOURS),
    }
    for name, recording in recordings.items():
        sizes = [f"{size_kb:.0f}" for size_kb in allocated_kb(recording)]
        yield name, *sizes, f"{resident_kb(recording):.0f}" if is_full else ""
