"""Tell when a sensor is stuck: it repeats one value, or a loop of old ones, bit for bit.

No samples are kept. A rolling hash sums up the last 64, and is noted as a mark at fixed steps, as
rsync does. A hash that equals a mark gives a lag, which every later mark must then bear out.
"""

import math
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from physio_stream.signals.hints import prefetch
from physio_stream.signals.stage import Samples, State, kernel

Mask: TypeAlias = NDArray[np.bool_]


class Limits(NamedTuple):
    """For how long a living signal may repeat itself exactly.

    Attributes:
        loop_s: If it moves by more than `step` again and again, among three values or more.
        constant_s: If it does not move at all, or only between two values.
        step: The flicker of a steady value between two of a device's steps.
        ceiling: It may rest at this or above, or at 0 or below, for ever.
    """

    loop_s: float
    constant_s: float
    step: float = 0.0
    ceiling: float = math.inf


# Signals of movement and temperature are left out: they rest for hours, and machines are periodic.
LIMITS = {
    "rr": Limits(60.0, 360.0, step=10.5),  # a paced heart, timed by a clock as coarse as 100 Hz
    "hr": Limits(120.0, 1800.0, step=1.0, ceiling=255.0),
    "spo2": Limits(120.0, 7200.0, step=1.0, ceiling=100.0),
    "ecg": Limits(120.0, 360.0),
    "ppg": Limits(120.0, 360.0),
    "resp": Limits(300.0, 360.0),
    "eda": Limits(300.0, 360.0),
    "eda_foot": Limits(300.0, 360.0),
}
_FLICKER_S = 1800.0  # two steady clocks beat against each other in a pattern, until they drift
_LEAST_MOVES = 20
_MARKS = 512  # one a second, but no more than one in `_LEAST_STRIDE` samples
_LEAST_STRIDE = 8
_SLOTS = 1024
_FEW_SAMPLES = 32
_MIXER = np.uint64(0x9E3779B97F4A7C15)

_STATE = np.dtype(
    [
        *((name, "f8") for name in Limits._fields),
        ("hash", "u8"),
        ("stride", "i8"),
        ("count", "i8"),
        ("next_mark", "i8"),
        ("next_check", "i8"),  # the count at which `expected` is due; 0 while nothing repeats
        ("expected", "i8"),  # the mark that should come again
        ("repeated_s", "f8"),
        ("changes", "i8"),
        ("moves", "i8"),
        ("has_third", "?"),
        ("last", "f8"),
        ("other", "f8"),  # the value that `last` changed from
        ("is_stuck", "?"),
        ("marks", "u4", _MARKS),
        ("slots", "u2", _SLOTS),  # from a hash to where its mark lies
    ],
    align=True,
)


class Repetition:
    """Follows a signal with these `limits`, at about `rate_hz`, in a unit that `scale` converts."""

    __slots__ = ("_states",)

    def __init__(self, limits: Limits, rate_hz: float, scale: float) -> None:
        self._states = np.zeros(1, _STATE)
        for name, value in limits._replace(step=limits.step / scale)._asdict().items():
            self._states[name] = value
        self._states["stride"] = self._states["next_mark"] = max(round(rate_hz), _LEAST_STRIDE)

    def stuck(self, samples: Samples, sample_s: float, unit_s: float = 0.0) -> Mask | None:
        """Take the next `samples`, and say which are stuck, or None if none is.

        Each lasts `sample_s`, plus its value times `unit_s`.
        """
        first = _take_while(self._states, samples, sample_s, unit_s, False)
        if first == len(samples):
            return None
        stuck, is_stuck = np.zeros(len(samples), np.bool_), True
        while first < len(samples):
            count = _take_while(self._states, samples[first + 1 :], sample_s, unit_s, is_stuck)
            stuck[first : first + 1 + count] = is_stuck
            first, is_stuck = first + 1 + count, not is_stuck
        return stuck


@kernel
def _take_while(
    states: State, samples: Samples, sample_s: float, unit_s: float, is_stuck: bool
) -> int:
    """Take samples up to the first for which `is_stuck` is wrong, and count those before it."""
    state, bits = states[0], samples.view(np.uint32)
    marks, slots = state.marks, state.slots
    rolling, count, taken = state.hash, state.count, len(samples)
    if taken > _FEW_SAMPLES:
        prefetch(states)
    busy_from = 0  # the count before which only a match needs more than the hash
    for index in range(len(samples)):
        if abs(samples[index]) < np.inf:
            mixed = np.uint64(bits[index]) * _MIXER
            rolling = (rolling << np.uint64(1)) + (mixed ^ (mixed >> np.uint64(32))) * _MIXER
            mark, slot = np.uint32(rolling >> np.uint64(32)), np.int64(rolling >> np.uint64(54))
            count += 1
            if count < busy_from and marks[slots[slot]] != mark:
                continue
            if state.next_check:
                _lengthen(state, samples[index], sample_s + max(samples[index], 0.0) * unit_s)
            elif marks[slots[slot]] == mark:
                state.next_check, state.expected = count, slots[slot]
                state.repeated_s, state.changes, state.moves = 0.0, 0, 0
                state.has_third, state.last = False, samples[index]
            if count == state.next_check:
                if marks[state.expected] == mark:
                    state.next_check += state.stride
                    state.expected = (state.expected + 1) % _MARKS
                    state.is_stuck = _is_too_long(state)
                else:
                    state.next_check, state.is_stuck = 0, False
            if count == state.next_mark:
                slots[slot] = count // state.stride % _MARKS
                marks[slots[slot]] = mark
                state.next_mark += state.stride
            busy_from = 0 if state.next_check else state.next_mark
        if state.is_stuck != is_stuck:
            taken = index
            break
    state.hash, state.count = rolling, count
    return taken


@kernel
def _lengthen(state: State, value: float, span_s: float) -> None:
    state.repeated_s += span_s
    if value != state.last:
        state.has_third |= state.changes > 0 and value != state.other
        state.changes += 1
        state.moves += abs(value - state.last) > state.step
        state.last, state.other = value, state.last


@kernel
def _is_too_long(state: State) -> bool:
    if state.moves >= _LEAST_MOVES:
        return bool(state.repeated_s >= (state.loop_s if state.has_third else state.constant_s))
    if state.changes:
        return bool(state.repeated_s >= _FLICKER_S and state.changes >= _LEAST_MOVES)
    return bool(state.repeated_s >= state.constant_s and 0 < state.last < state.ceiling)
