import functools
import sys

import numpy as np
import pytest

from physio_stream import Engine, wire
from physio_stream.engine.state.storage import EpochCollector
from physio_stream.hub.rehearsal import rehearsals, rehearse
from physio_stream.signals.kernel_cache import Kernel
from physio_stream.sources import simulator
from physio_stream.sources.files import Recording, Track
from physio_stream.sources.replay.packetize import packets

EVENTS = {"checkin": {"tension": 0.5}, "baseline": "reset", "bed": None, "up": None}
NIGHT_S = 5 * 3600


@pytest.fixture
def called(monkeypatch):
    """The name and the argument types of each kernel that Python calls."""
    found = set()

    def call(kernel, *arguments):
        found.add((kernel, *map(shape_of, arguments)))
        return kernel(*arguments)

    modules = [each for name, each in sys.modules.items() if name.startswith("physio_stream")]
    for module in modules:
        for name, value in vars(module).items():
            if isinstance(value, Kernel):
                noting = functools.partial(call, value)
                noting._numba_type_ = value._numba_type_  # for the kernels that call it
                monkeypatch.setattr(module, name, noting)
    return found


def shape_of(value):
    if hasattr(value, "flags") and value.ndim:
        return value.dtype.str, value.ndim, value.flags.c_contiguous, value.flags.writeable
    return float if isinstance(value, float) else type(value)


@functools.cache
def tracks():
    wave = simulator.breathing(900, 1)
    readings = {"hr": wave + 60, "spo2": wave + 95, "temp": wave + 33, "steps": abs(wave)}
    found = [*simulator.chest_strap(900).tracks, *simulator.wristband(900).tracks]
    found += [Track(name, values, 1) for name, values in readings.items()]
    return {each.signal: each for each in [*found, *simulator.sleeper(900).tracks]}


def live(recording):
    for mode in ("auto", "night"):
        engine = Engine(mode)
        engine.want_beats("ana")
        for complete_s, packet in packets(recording, "ana", 0.0, 30.0):
            assert engine.feed(packet, complete_s) is None
        for name, value in EVENTS.items():
            engine.feed(wire.Packet("ana", event=name, value=value), complete_s)
        engine.collect()


def eventful():
    """Beats that are lost in noise, a morning, and then a return from the saved profile."""
    (beats,) = simulator.sleeper(900).tracks
    noise = Track("rr", np.tile(np.float32([100, 3000]), 20), None, beats.duration_s)
    engine = Engine("night")
    engine.use_storage(storage := OneProfile())
    for _, packet in packets(Recording([beats, noise]), "ana", 0.0, 5.0):
        if packet.event is None:
            engine.feed(packet)
    engine.feed(wire.Packet("ana", event="mode", value="day"))
    for _, packet in packets(Recording([beats]), "ana", 1000.0, 5.0):
        engine.feed(packet)
    returned = Engine()
    returned.use_storage(storage)
    returned.feed(wire.Packet("ana", event="up"))


class OneProfile(EpochCollector):
    def save_profile(self, wearer, profile, *_):
        self.profile = lambda _: profile


def names(calls):
    return sorted(kernel.__name__ for kernel, *_ in calls)


def test_rehearsals_call_the_kernels_of_noise_mornings_and_restarts(called):
    for each in rehearsals({"rr"}):
        rehearse(Engine(), each)
    prepared = set(called)
    called.clear()
    eventful()
    assert {"is_exercising", "_insert"} <= {*names(called)}
    assert names(called - prepared) == []


def test_rehearsals_call_every_kernel_that_a_wearer_with_their_signals_does(called):
    def rehearsed(signals):
        called.clear()
        for each in rehearsals(signals):
            rehearse(Engine(), each)
        return set(called)

    everything = rehearsed(set(wire.SIGNALS))
    devices = "ecg resp acc", "ecg steps", "ppg eda acc", "ppg eda", "hr spo2", "rr acc", "rr hr"
    recordings = [Recording([tracks()[s] for s in each.split()]) for each in (*tracks(), *devices)]
    for recording in [*recordings, simulator.sleeper(NIGHT_S)]:
        signals = {each.signal for each in recording.tracks}
        prepared = rehearsed(signals) & everything
        called.clear()
        live(recording)
        assert names(called - prepared) == [], signals
        if signals == {"rr"}:
            modules = {kernel.py_func.__module__ for kernel, *_ in prepared}
            assert not any(name in each for each in modules for name in ("ecg", "ppg", "eda"))
