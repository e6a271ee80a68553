"""Find the kernels that some signals need, by feeding simulated wearers to an engine."""

import functools
from collections.abc import Set
from typing import NamedTuple

import numpy as np

from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.engine.streams.frame_table import FrameTable, join
from physio_stream.features.baseline import Baseline
from physio_stream.features.catalog import GROUPS
from physio_stream.features.heart import variability
from physio_stream.signals.kernel_cache import NotCompiled, loading_only
from physio_stream.sources import simulator
from physio_stream.sources.files.recording import Recording, Track
from physio_stream.sources.replay.packetize import packets

CROWD = "many wearers"  # stands among the signals, for the kernel that reads their frames
EVERYTHING = (*wire.SIGNALS, CROWD)
_HEART_SIGNALS = ("ecg", "ppg", "rr", "hr")  # an engine reads only the best that a wearer sends
_DAY_S = 320  # long enough for a mood
_READINGS = {"hr": 60, "spo2": 95, "temp": 33, "steps": 1}


class Rehearsal(NamedTuple):
    """A simulated wearer. One who `is_flat` sends the same value throughout, as off the skin."""

    signals: tuple[str, ...]
    mode: wire.Mode = "day"
    seconds: int = _DAY_S
    is_flat: bool = False


def rehearsals(signals: Set[str]) -> list[Rehearsal]:
    """List the wearers who call every kernel that a wearer with any of `signals` can.

    Those who share the fewest kernels come first, so that several processes can begin at once.
    """
    hearts = tuple(each for each in _HEART_SIGNALS if each in signals)
    others = tuple(sorted(signals - {*_HEART_SIGNALS, CROWD}))
    found = [Rehearsal((each,)) for each in hearts]
    if hearts or "spo2" in signals:
        # Long enough for the night detector to be asked, and for a night to be scored.
        found += (
            Rehearsal(("rr",), "auto", 400),
            Rehearsal(("rr",)),
            Rehearsal(("rr",), "night", 800),
        )
    found += [Rehearsal((each,)) for each in (*others, *signals & {CROWD})]
    for together in filter(None, [*((each, *others) for each in hearts), hearts + others]):
        found += Rehearsal(together), Rehearsal(together, seconds=40, is_flat=True)
    return list(dict.fromkeys(found))


def rehearse(template: Engine, rehearsal: Rehearsal) -> None:
    """Feed one simulated wearer to a new engine with the kinds and models of `template`."""
    signals, mode, seconds, is_flat = rehearsal
    if signals == (CROWD,):
        FrameTable(0).take(join([]), 0, 0.0)
        return
    engine = Engine(mode, template.kinds, template.models)
    engine.want_beats("rehearsal")
    recording = Recording([_track(each, seconds, is_flat) for each in signals])
    for _, packet in packets(recording, "rehearsal", 0.0, 10.0):
        engine.feed(packet)
    engine.collect()
    if mode == "night":
        _rehearse_morning()


def load_compiled(template: Engine) -> set[str]:
    """Return the signals that have all their kernels in the cache, and load those kernels."""

    @functools.cache
    def is_compiled(rehearsal: Rehearsal) -> bool:
        try:
            with loading_only():
                rehearse(template, rehearsal)
        except NotCompiled:
            return False
        return True

    ready = set(EVERYTHING)
    if not all(map(is_compiled, rehearsals(ready))):
        ready.clear()
        for signal in EVERYTHING:
            if all(map(is_compiled, rehearsals(ready | {signal}))):
                ready.add(signal)
    _track.cache_clear()
    return ready


def _rehearse_morning() -> None:
    """Call the kernels that only a whole night, the hour after it and a saved profile reach."""
    variability(np.empty((0, 1)), False)
    baseline = Baseline(group := GROUPS[0])
    baseline.learn(np.zeros(len(group.names)), is_morning=True)
    baseline.restore(0, baseline.packed()[0], 1)


@functools.cache
def _track(signal: str, seconds: int, is_flat: bool) -> Track:
    if is_flat:
        track = _track(signal, seconds, False)
        value = 3000 if signal == "rr" else 90  # too long an interval to give a rate
        return Track(signal, np.full_like(track.values, value), track.rate_hz)
    if signal == "rr":
        return simulator.sleeper(seconds).tracks[0]
    if signal in _READINGS:
        return Track(signal, simulator.breathing(seconds, 1) + _READINGS[signal], 1)
    if signal == "eda_foot":
        return Track(signal, (eda := _track("eda", seconds, False)).values, eda.rate_hz)
    device = simulator.chest_strap if signal in ("ecg", "resp") else simulator.wristband
    return next(each for each in device(seconds).tracks if each.signal == signal)
