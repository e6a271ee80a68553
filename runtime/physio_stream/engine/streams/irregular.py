"""Streams that are not evenly spaced samples, and the choice of stream for a packet."""

import math
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from physio_stream import wire
from physio_stream.engine.clock import SPARSE_HZ
from physio_stream.engine.publisher import Publisher
from physio_stream.engine.streams.repetition import Mask, Repetition
from physio_stream.engine.streams.sampled import BREAK, Stream
from physio_stream.engine.streams.stages import StageOutput
from physio_stream.errors import PacketError
from physio_stream.signals.stage import Samples, TickMap


class IntervalStream(Stream):
    """Beat intervals: a tick is a millisecond, and beat times are the intervals' running sum."""

    __slots__ = ("_withheld_ms",)

    _LEAST_MS = 10.0

    def __init__(
        self, packet: wire.Packet, publisher: Publisher, history_s: Mapping[StageOutput, int]
    ) -> None:
        super().__init__(packet, publisher, history_s)
        self._tick_s = 1e-3
        self._withheld_ms = 0.0  # from the stage, whose count therefore lags the clock's

    def measure(self, data: bytes) -> tuple[float, float]:
        """Check `data`, and return its total in ms and its first interval in seconds."""
        if len(data) % wire.SAMPLE_BYTES:
            raise PacketError("bad_values", "rr values must be whole float32 numbers")
        intervals_ms = self._intervals_ms(data)
        total_ms, longest_ms = sum(intervals_ms), max(intervals_ms, default=0.0)
        if 0 < longest_ms < self._LEAST_MS:
            raise PacketError(
                "bad_unit",
                "rr values under 10 ms cannot be beats; they look like seconds, so send "
                'milliseconds or add "unit": "s"',
            )
        if self.scale > 1 and min(intervals_ms, default=0.0) > 2e5:
            raise PacketError("bad_unit", "rr values declared in seconds look like milliseconds")
        if total_ms > wire.MAX_PACKET_S * 1e3:
            raise PacketError("too_large", "a packet holds at most an hour of intervals")
        return total_ms, intervals_ms[0] / 1e3 if intervals_ms else 0.0

    def _intervals_ms(self, data: bytes) -> list[float]:
        """As the stage sees them: a missing interval takes no time."""
        values = memoryview(data).cast("f")
        if self.scale != 1.0:
            values = memoryview(wire.pack_values([x * self.scale for x in values])).cast("f")
        return [x if 0 < x < math.inf else 0.0 for x in values]

    def _is_repeated(self, start_s: float, data: bytes, ticks: float) -> bool:
        # Stamps are often coarser than beats, so a packet may seem to start before the last one.
        return (
            start_s <= self._last_start_s
            and (data == self.last_data or start_s < self._last_start_s - 1.0)
            and start_s + self.span_s(ticks) < self.passed_s + 1.0
        )

    def _first_jitter_s(self, ticks: float) -> float:
        return 0.6  # straps notify about once a second, whenever the beats fell

    def _from(self, time_s: float, start_s: float, data: bytes) -> tuple[float, bytes]:
        for interval_ms in self._intervals_ms(data):
            if start_s > time_s - 1e-3:
                break
            start_s, data = start_s + interval_ms / 1e3, data[wire.SAMPLE_BYTES :]
        return start_s, data

    def _find_stuck(self, repetition: Repetition, samples: Samples) -> Mask | None:
        return repetition.stuck(samples, 0.0, self.scale * self._tick_s)

    def _run_around(self, samples: Samples, stuck: Mask) -> None:
        beats_ms = np.cumsum([0.0, *self._intervals_ms(samples.tobytes())])
        beats_s = self._times_s(beats_ms, beats_ms[-1]).tolist()
        for first, stop in pairwise([0, *(np.flatnonzero(np.diff(stuck)) + 1), len(stuck)]):
            if stuck[first]:
                self._run_stage(np.frombuffer(BREAK, np.float32))
                self._withheld_ms += float(beats_ms[stop] - beats_ms[first])
                self._note_stuck(beats_s[first], beats_s[stop])
                self._add_gap(beats_s[first], beats_s[stop])
            else:
                self._run_stage(samples[first:stop])

    def _stage_map(self) -> TickMap:
        first_tick, first_s, tick_s, _ = self._map
        # An interval is what the device measured, however the clocks drift.
        return first_tick - self._withheld_ms, first_s, tick_s, self._tick_s

    def _note_missing(self, samples: Samples) -> None:
        """A missing interval has no known length: the next stamp shows the gap."""


class ReadingStream(Stream):
    """Readings with no rate or a very low one. Each marks only its own moment."""

    __slots__ = ()

    _HOLDS_S = 15.0
    _LONE_S = 1.0  # the presence of a reading that no other follows soon

    def measure(self, data: bytes) -> tuple[float, float]:
        """Check that `data` is a single value, unless there is a rate."""
        if len(data) == wire.SAMPLE_BYTES:
            return 1, 0.0  # however low the rate
        if not self.rate_hz and len(data) > wire.SAMPLE_BYTES:
            raise PacketError("bad_rate", f"{self.signal} with several values needs a rate, in Hz")
        return super().measure(data)

    def span_s(self, ticks: float) -> float:
        """The seconds from the first of so many readings to the last."""
        return max(ticks - 1, 0) * self._tick_s

    def accept(self, start_s: float, data: bytes, by_arrival: bool, late_s: float) -> None:
        """Take the readings from `start_s`, unless they are repeated or lie before `late_s`."""
        self._set_fault(self.sensor_fault)
        if by_arrival:
            start_s = max(start_s, self.passed_s)  # several may arrive at once
        for index, reading in enumerate(np.frombuffer(data, np.float32).reshape(-1, 1)):
            at_s = start_s + index * self._tick_s
            if at_s < max(late_s, self.passed_s):
                code = "late" if at_s < late_s else "duplicate"
                self._publisher.dropped(code, self.signal, reading.nbytes)
            else:
                self._take(at_s, reading)

    def _take(self, at_s: float, reading: Samples) -> None:
        self.first_s = min(self.first_s, at_s)
        from_s, self.passed_s = max(self.passed_s, self.first_s), at_s + 1e-3
        if at_s - from_s > self._HOLDS_S:
            self._add_gap(from_s + self._LONE_S, at_s)
        if self.sensor_fault:
            return
        # A pause in the readings is no time in which they were seen to repeat.
        lasts_s = min(at_s - from_s, self._HOLDS_S)
        if self._repetition and self._repetition.stuck(reading, lasts_s) is not None:
            self._note_stuck(from_s, self.passed_s)
            self._add_gap(from_s, self.passed_s)
        else:
            self._map = (self.sample_clock.ticks, at_s, 1.0, 1.0)
            self.sample_clock.ticks += 1
            self._run_stage(reading)


class CountStream(ReadingStream):
    """Counts, such as steps. That of a whole minute can only come late, and then counts late."""

    __slots__ = ()

    def accept(self, start_s: float, data: bytes, by_arrival: bool, late_s: float) -> None:
        """Take the counts from `start_s`, unless they are repeated or long before `late_s`."""
        super().accept(start_s, data, by_arrival, late_s - 2 * self._tick_s)

    def _take(self, at_s: float, reading: Samples) -> None:
        super()._take(max(at_s, self.closed_s + 1e-3), reading)


def open_stream(
    packet: wire.Packet, publisher: Publisher, history_s: Mapping[StageOutput, int]
) -> Stream:
    """A new stream of the right class for `packet`, which keeps the outputs in `history_s`."""
    if packet.signal == "rr":
        return IntervalStream(packet, publisher, history_s)
    is_sparse = packet.rate is None or packet.rate < SPARSE_HZ
    if is_sparse and packet.signal == "steps":
        return CountStream(packet, publisher, history_s)
    return (ReadingStream if is_sparse else Stream)(packet, publisher, history_s)
