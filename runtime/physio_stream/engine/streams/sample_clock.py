"""Place one stream's packets in time: duplicates, gaps, jitter and drift.

Samples are counted, and the count is mapped to time. Stamps that agree with the count never change
the map, which is why chunking cannot change an estimate. Stamps that drift steer it gently.
"""

import math
from enum import Enum, auto

from physio_stream.engine.streams.pace import MOST_DRIFT
from physio_stream.signals.stage import TickMap

_EXACT_S = 0.001
_EXACT_RUN = 3  # this many exact stamps in a row show a sender without jitter
_LEAST_TOLERANCE_S = 0.005
_ARRIVAL_TOLERANCE_S = 2.0
_USUAL_DRIFT = 0.005
_JITTERS_TOLERATED = 2.5
_MOST_JITTER_S = 1.0
_JITTER_MEMORY_S = 60.0
_OFFSET_MEMORY_S = 2.0
_MOST_OFFSET_S = 3.0
_DEAD_BAND_S = 0.02
_STEER_EVERY_S = 5.0
_STEER_OVER_S = 30.0


class Placement(Enum):
    """Where a packet lies against the end of the one before it."""

    CONTINUES = auto()
    AFTER_GAP = auto()
    OVERLAPS = auto()


class SampleClock:
    """Maps a stream's count of ticks to seconds. `next_s` is where the next tick is due.

    A tick is a sample, or a millisecond of intervals. It lasts `tick_s`, and the first lies at
    `start_s`. Stamps may be off by `first_jitter_s` until their own jitter is known.

    Attributes:
        exact_s: A packet that starts this close to `next_s` is exact, and needs no placing.
        exact_run: The exact packets since the last that was placed.
    """

    __slots__ = (
        "_jitter_s",
        "_offset_s",
        "_run_start",
        "_steer_at_s",
        "_tick_s",
        "exact_run",
        "exact_s",
        "map",
        "next_s",
        "ticks",
    )

    def __init__(self, tick_s: float, start_s: float, first_jitter_s: float) -> None:
        self._tick_s = tick_s
        self.exact_s = min(_EXACT_S, 0.4 * tick_s)
        self._jitter_s = first_jitter_s
        self.exact_run = 0
        self.ticks = 0.0
        self.map: TickMap = (0.0, start_s, tick_s, tick_s)
        self.restart(start_s)

    def restart(self, start_s: float) -> None:
        """Begin an unbroken run of ticks at `start_s`."""
        self.map = (self.ticks, start_s, self.map[3], self.map[3])
        self.next_s = start_s
        self._offset_s = 0.0
        self._run_start = (self.ticks, start_s)
        self._steer_at_s = start_s + _STEER_EVERY_S

    def forget_drift(self) -> None:
        """Go on at the declared rate, since what seemed to be drift was something else."""
        if self.map[2:] != (self._tick_s, self._tick_s):
            self.map = (self.ticks, self.next_s, self._tick_s, self._tick_s)
            self.restart(self.next_s)

    def add(self, ticks: float) -> float:
        """Count so many more `ticks`, and return the new `next_s`."""
        self.ticks += ticks
        first_tick, first_s, tick_s, _ = self.map
        self.next_s = next_s = first_s + (self.ticks - first_tick) * tick_s
        return next_s

    def place(self, start_s: float, ticks: float, by_arrival: bool) -> Placement:
        """Judge a packet of `ticks` at `start_s` that is not exact, but later than the last.

        `by_arrival` says that it has no stamp, and was timed by its arrival.
        """
        if self.exact_run >= _EXACT_RUN:
            self._jitter_s = self._offset_s = 0.0
        self.exact_run = 0
        span_s = ticks * self._tick_s
        deviation_s = start_s - self.next_s - self._offset_s
        least_s = _ARRIVAL_TOLERANCE_S if by_arrival else _LEAST_TOLERANCE_S
        tolerance_s = max(least_s, 0.75 * self._tick_s) + _USUAL_DRIFT * span_s
        tolerance_s += _JITTERS_TOLERATED * self._jitter_s
        if deviation_s > tolerance_s and start_s > self.next_s:
            return Placement.AFTER_GAP
        early = deviation_s < -tolerance_s and start_s < self.next_s
        # The offset follows the stamps, so the count could otherwise run ahead without bound.
        early |= self.next_s - start_s > tolerance_s + (0.0 if by_arrival else _MOST_OFFSET_S)
        if early and by_arrival:
            self.forget_drift()
            return Placement.CONTINUES  # a backlog, or a file sent faster than it was recorded

        remembered_s = self._jitter_s * math.exp(-span_s / _JITTER_MEMORY_S)
        self._jitter_s = min(max(abs(deviation_s), remembered_s), _MOST_JITTER_S)
        if early:
            return Placement.OVERLAPS
        self._offset_s += deviation_s * span_s / (span_s + _OFFSET_MEMORY_S)
        if start_s > self._steer_at_s:
            self._steer()
        return Placement.CONTINUES

    def _steer(self) -> None:
        self._steer_at_s = self.next_s + _STEER_EVERY_S
        if abs(self._offset_s) < _DEAD_BAND_S and self.map[2] == self._tick_s:
            return
        first_tick, first_s = self._run_start
        # Until the run is long against its jitter, trust the rate known so far.
        prior_ticks = (1 + 200 * self._jitter_s) / self._tick_s
        run_s = self.next_s + self._offset_s - first_s + prior_ticks * self.map[3]
        true_tick_s = self._near_nominal(run_s / (self.ticks - first_tick + prior_ticks))
        steered_tick_s = true_tick_s * (1 + self._offset_s / _STEER_OVER_S)
        self.map = (self.ticks, self.next_s, self._near_nominal(steered_tick_s, 2), true_tick_s)

    def _near_nominal(self, tick_s: float, drifts: float = 1) -> float:
        reach_s = drifts * MOST_DRIFT * self._tick_s
        return min(max(tick_s, self._tick_s - reach_s), self._tick_s + reach_s)
