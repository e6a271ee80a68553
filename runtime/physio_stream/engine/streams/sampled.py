"""One signal of one device: packets in, stage rows out.

Samples wait as bytes until a window needs them. Stages give the same rows for any chunking, so
this changes no result, and one call then serves many packets.
"""

import math
import sys
from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from physio_stream import wire
from physio_stream.engine.publisher import Publisher
from physio_stream.engine.streams.clock_steps import SenderClock
from physio_stream.engine.streams.gaps import Gaps, has_missing, holes
from physio_stream.engine.streams.pace import ArrivalProbe, OverlapProbe, RateProbe
from physio_stream.engine.streams.repetition import LIMITS, Mask, Repetition
from physio_stream.engine.streams.sample_clock import Placement, SampleClock
from physio_stream.engine.streams.stages import StageOutput, new_stages
from physio_stream.errors import PacketError
from physio_stream.signals.stage import Floats, Samples, TickMap

BREAK = wire.pack_values([None])
_SAMPLE = np.dtype(np.float32)
_STUCK_HOLDS_S = 60.0  # until windows no longer reach the repeats from before it was noticed
_RIVAL_LEAD_S = 0.25  # with two senders, a packet that starts this early is the other one's
_LONGEST_EVEN_TICK_S = 4.0  # so that no packet that fits a row can be longer than is allowed

StreamKey: TypeAlias = tuple[str, str, str | None, float | None, str | None, bool]


def stream_key(wearer: str, packet: wire.Packet) -> StreamKey:
    """All that `packet` of `wearer` must share with the one before it, to extend its stream."""
    return wearer, packet.device, packet.signal, packet.rate, packet.unit, packet.replay


class Stream:
    """Evenly spaced samples. Times are seconds since the run's origin.

    `passed_s` is how far the stream has come, and `fault` a reason why its samples are not used.
    Each wanted output is kept for its `history_s` before `closed_s`, where the last window ended.

    Attributes:
        period_s: How often its outputs are read.
        unreported_stamp_s: The stamp of the last packet that extended it, until its wearer has
            taken note of that packet and of `arrived_s`.
        earlier_stamp_s: The stamp of the packet before that one, if it too went unreported.
        report_at_s: The wearer must take note once it has passed this.
        is_even: Whether its ticks go by its bytes alone, at a rate that suits a `FrameTable`.
        row: Its row in such a table, or 0.
        decoded: How many frames have extended it without a row, since it was opened or had one.
    """

    # With so many attributes, each stream would get a dictionary, which every packet pays for.
    __slots__ = (
        *("_arrivals", "_channels", "_gaps", "_intake_fault", "_last_start_s", "_longest_s"),
        *("_map", "_overlaps", "_pending", "_probe", "_probed_s", "_publisher", "_repetition"),
        *("_running", "_stages", "_stuck", "_tick_s", "_usual_bytes", "_usual_ticks", "arrived_s"),
        *("buffers", "closed_s", "device", "fault", "first_s", "is_even", "key", "last_data"),
        *("origin_s", "passed_s", "period_s", "rate_hz", "report_at_s", "row", "sample_clock"),
        *("scale", "sender_clock", "sensor_fault", "signal", "tick_bytes", "unit"),
        *("decoded", "earlier_stamp_s", "unreported_stamp_s"),
    )

    def __init__(
        self, packet: wire.Packet, publisher: Publisher, history_s: Mapping[StageOutput, int]
    ) -> None:
        self.signal, self.device = sys.intern(packet.signal or ""), packet.device
        self.rate_hz, self.unit = packet.rate, packet.unit
        self.scale = wire.check_signal(self.signal, packet.rate, packet.unit)
        self.first_s = math.inf
        self.passed_s = self.closed_s = -math.inf
        self.fault: str | None = None
        self.sensor_fault: str | None = None
        stages = new_stages(self.signal, packet.rate or 1.0, history_s)
        self.buffers = {output: buffer for output, (_, buffer) in stages.items()}
        self._stages = [(*pair, history_s[output]) for output, pair in stages.items()]
        self._longest_s = max(history_s.values(), default=0)
        self.last_data = b""
        self._publisher = publisher
        self._tick_s = 1 / (packet.rate or 1.0)
        self._channels = wire.SIGNALS[self.signal].channels
        self.tick_bytes = self._channels * wire.SAMPLE_BYTES
        self.sample_clock = SampleClock(self._tick_s, math.nan, 0.0)
        self._map = self.sample_clock.map
        self._probe, self._overlaps = RateProbe(), OverlapProbe()
        self._arrivals: ArrivalProbe | None = None
        self._repetition = None
        if stages and (limits := LIMITS.get(self.signal)):
            self._repetition = Repetition(limits, packet.rate or 1.0, self.scale)
        self._stuck: Gaps | None = None
        self._intake_fault: str | None = None
        self._last_start_s = -math.inf
        self._probed_s = math.nan
        self._running = False
        self._pending: list[bytes] = []
        self._gaps: Gaps | None = None
        self._usual_bytes, self._usual_ticks = 0, 0.0  # of the last packet that was measured
        self.sender_clock: SenderClock | None = None
        self.key = stream_key(publisher.wearer, packet)
        self.origin_s, self.period_s, self.report_at_s = 0.0, 0, -math.inf
        self.unreported_stamp_s: float | None = None
        self.earlier_stamp_s: float | None = None
        self.arrived_s: float | None = None
        self.is_even = type(self) is Stream and self._tick_s <= _LONGEST_EVEN_TICK_S
        self.row = self.decoded = 0

    def measure(self, data: bytes) -> tuple[float, float]:
        """Check `data`, and return its ticks and the seconds by which it begins before `t`."""
        ticks, spare = divmod(len(data), self.tick_bytes)
        if spare:
            whole = "x, y, z triples" if self._channels == 3 else "float32 numbers"
            raise PacketError("bad_values", f"{self.signal} values must be whole {whole}")
        if ticks * self._tick_s > wire.MAX_PACKET_S:
            raise PacketError("too_large", "a packet holds at most an hour of signal")
        self._usual_bytes, self._usual_ticks = len(data), float(ticks)
        return ticks, 0.0

    def span_s(self, ticks: float) -> float:
        """The seconds that so many `ticks` last."""
        return ticks * self._tick_s

    def extend(self, data: bytes, stamp_s: float, arrival_s: float | None) -> bool:
        """Take `data` if its stamp is just where the last ended, and say if it did.

        Nearly every packet's is, and this is all that it costs until a window falls due.
        """
        if len(data) == self._usual_bytes:
            ticks, start_s = self._usual_ticks, stamp_s - self.origin_s
        else:
            try:
                ticks, lead_s = self.measure(data)
            except PacketError:
                return False
            start_s = stamp_s - self.origin_s - lead_s
        sample_clock = self.sample_clock
        if abs(start_s - self.passed_s) < sample_clock.exact_s and self._running and ticks:
            sample_clock.exact_run += 1
            self._pending.append(data)
            self._last_start_s, self.last_data = start_s, data
            self.earlier_stamp_s = self.unreported_stamp_s
            self.unreported_stamp_s, self.arrived_s = stamp_s, arrival_s
            self.passed_s = sample_clock.add(ticks)
            return True
        return False

    def take_exact(self, data: bytes, gathered: tuple[int, int, float, float, float]) -> None:
        """Take the `data` of packets, each of which `extend` would have taken.

        `gathered` holds their number, the byte at which the last began, the last two stamps, and
        the last arrival.
        """
        sample_clock, (packets, last_from, earlier_s, stamp_s, arrival_s) = (
            self.sample_clock,
            gathered,
        )
        self.earlier_stamp_s = earlier_s if packets > 1 else self.unreported_stamp_s
        sample_clock.exact_run += packets
        self._pending.append(data)
        self._last_start_s, self.last_data = stamp_s - self.origin_s, data[last_from:]
        self.unreported_stamp_s, self.arrived_s = stamp_s, arrival_s
        self.passed_s = sample_clock.add(len(data) // self.tick_bytes)

    def accept(self, start_s: float, data: bytes, by_arrival: bool, late_s: float) -> None:
        """Take any other `data` from `start_s`, less repeats and what lies before `late_s`.

        `by_arrival` says that it has no stamp, and was timed by its arrival.
        """
        ticks, _ = self.measure(data)
        if not by_arrival and self._is_repeated(start_s, data, ticks):
            self._publisher.dropped("duplicate", self.signal, len(data))
            return
        span_s = self.span_s(ticks)
        rate_fault = (
            self._arrival_fault(start_s, span_s) if by_arrival else self._stamp_fault(start_s)
        )
        if self._set_fault(self.sensor_fault or rate_fault):
            self._skip(start_s, data, ticks)
            return
        if not by_arrival and self._is_rival(start_s, span_s):
            self._publisher.dropped("overlap", self.signal, len(data))
            self._last_start_s, self.last_data = start_s, data
            return

        placement = Placement.AFTER_GAP
        if self._running:
            placement = self.sample_clock.place(start_s, ticks, by_arrival)
        if placement is Placement.CONTINUES and self.passed_s >= late_s:
            if self.sample_clock.map is not self._map:
                self.advance()
                self._map = self.sample_clock.map
            self._append(start_s, data, ticks)
            return

        self.interrupt()
        placed_s = max(start_s, self.passed_s) if by_arrival else start_s
        kept_s, kept = self._from(max(late_s, self.passed_s), placed_s, data)
        if len(kept) < len(data):
            code = "late" if late_s > self.passed_s else "duplicate"
            self._publisher.dropped(code, self.signal, len(data) - len(kept))
        if kept:
            self._resume(kept_s, kept)
        # The next packet is compared with this one as it was sent, not with what was kept of it.
        self._last_start_s, self.last_data = start_s, data

    def interrupt(self) -> None:
        """End the unbroken run, so that nothing is measured across what follows."""
        if self._running:
            self.advance()
            self._running = False
            self._run_stage(np.frombuffer(BREAK * self._channels, np.float32))
            self.sample_clock.add(self.measure(BREAK * self._channels)[0])

    def advance(self) -> None:
        """Run the stage over the samples that wait."""
        if pending := self._pending:
            samples = np.frombuffer(b"".join(pending), _SAMPLE)
            pending.clear()
            stuck = None
            if self._repetition is not None:
                stuck = self._find_stuck(self._repetition, samples)
            if stuck is None:
                self._run_whole(samples)
            else:
                self._run_around(samples, stuck)
        if self._stuck is not None:
            self._set_fault(self._intake_fault)

    def present_s(self, start_s: float, end_s: float) -> float:
        """How many of the seconds from `start_s` to `end_s` have samples."""
        passed_s, first_s = self.passed_s, self.first_s
        present_s = end_s if end_s < passed_s else passed_s
        present_s -= start_s if start_s > first_s else first_s
        if self._gaps is not None:
            present_s -= self._gaps.missing_s(start_s, end_s)
        return present_s if present_s > 1e-6 else 0.0

    def resumes_s(self, after_s: float) -> float:
        """The first time from `after_s` on that has samples, or how far the stream has come."""
        after_s = max(after_s, self.first_s)
        return after_s if self._gaps is None else self._gaps.past(after_s)

    def _append(self, start_s: float, data: bytes, ticks: float) -> None:
        self._pending.append(data)
        self._last_start_s, self.last_data = start_s, data
        self.passed_s = self.sample_clock.add(ticks)

    def _is_repeated(self, start_s: float, data: bytes, ticks: float) -> bool:
        if start_s > self._last_start_s:
            return False
        if start_s == self._last_start_s:
            return data == self.last_data  # coarse stamps can be equal
        return start_s + self.span_s(ticks) < self.passed_s + self._tick_s / 2

    def _set_fault(self, intake_fault: str | None) -> str | None:
        """Note and return why packets are not taken. `fault` also covers a stuck window."""
        self.fault = self._intake_fault = intake_fault
        if not intake_fault and self._stuck is not None:
            # By the window's end and not the latest sample, so that chunking changes nothing.
            end_s = min(self.closed_s, self.passed_s)
            self.fault = "stuck" if self._stuck.missing_s(end_s - _STUCK_HOLDS_S, end_s) else None
        return intake_fault

    def _is_rival(self, start_s: float, span_s: float) -> bool:
        """Whether a packet is that of a second sender, whose time the first has already filled."""
        overlaps = self._overlaps
        was_crowded = overlaps.is_crowded
        if self.last_data and overlaps.last_s != self._last_start_s:  # an exact packet came between
            overlaps.observe(self._last_start_s, self.passed_s - self._last_start_s)
        overlaps.observe(start_s, span_s)
        if overlaps.is_crowded and not was_crowded:
            self.interrupt()  # what was joined so far may be of both
            self.sample_clock.forget_drift()
        return overlaps.is_crowded and start_s < self.passed_s - min(_RIVAL_LEAD_S, span_s / 2)

    def _arrival_fault(self, start_s: float, span_s: float) -> str | None:
        if self._arrivals is None:
            self._arrivals = ArrivalProbe(may_lack=not wire.SIGNALS[self.signal].min_rate_hz)
        if span_s:
            self._arrivals.observe(start_s + span_s, span_s)
        return self._rate_fault(self._arrivals.taken_per_declared, "arrivals")

    def _stamp_fault(self, start_s: float) -> str | None:
        if not self.last_data or not self.rate_hz:
            return None
        if self._probed_s != self._last_start_s:
            self._probe.forget()  # exact packets came between
        self._probed_s = start_s
        declared_s = self.span_s(len(self.last_data) // self.tick_bytes)
        self._probe.observe(start_s - self._last_start_s, declared_s)
        return self._rate_fault(self._probe.stamped_per_declared, "time stamps")

    def _rate_fault(self, ratio: float | None, witness: str) -> str | None:
        """Report that the `witness` shows samples to take `ratio` times as long as declared."""
        if ratio is None:
            return None
        message = f"{self.signal} holds {1 / ratio:.2g} s of beats for each second of its {witness}"
        if self.rate_hz:
            message = (
                f"{self.signal} declares {self.rate_hz:g} Hz, but its {witness} show about "
                f"{self.rate_hz / ratio:.4g} Hz"
            )
        message += "; its samples are not used until the two agree"
        if ratio < 1:
            message += ". A second sensor needs a `device`, and a recording that is sent fast `t`"
        self._publisher.notice("rate_mismatch", message, about=self.signal)
        return "rate_mismatch"

    def _skip(self, start_s: float, data: bytes, ticks: float) -> None:
        self.interrupt()
        self._last_start_s, self.last_data = start_s, data
        if self.first_s == math.inf:
            self.first_s = self.passed_s = start_s
        if start_s > self.passed_s:
            self._add_gap(self.passed_s, start_s)
            self.passed_s = start_s

    def _resume(self, start_s: float, data: bytes) -> None:
        ticks, _ = self.measure(data)
        if self.first_s == math.inf:
            self.first_s = start_s
            self.sample_clock = SampleClock(self._tick_s, start_s, self._first_jitter_s(ticks))
        else:
            self.sample_clock.restart(start_s)
            self._note_gap(self.passed_s, start_s)
        self._map, self._running = self.sample_clock.map, True
        self._append(start_s, data, ticks)

    def _first_jitter_s(self, ticks: float) -> float:
        # Small enough that one lost packet shows.
        return min(max(self.span_s(ticks) / 5, 0.015), 0.1)

    def _from(self, time_s: float, start_s: float, data: bytes) -> tuple[float, bytes]:
        """The part of a packet from `time_s` on, and when that starts."""
        skipped = math.ceil(max(time_s - start_s, 0.0) / self._tick_s - 1e-3)
        return start_s + skipped * self._tick_s, data[skipped * self.tick_bytes :]

    def _find_stuck(self, repetition: Repetition, samples: Samples) -> Mask | None:
        return repetition.stuck(samples, self._tick_s)

    def _run_whole(self, samples: Samples) -> None:
        if has_missing(samples):
            self._note_missing(samples)
        self._run_stage(samples)

    def _run_around(self, samples: Samples, stuck: Mask) -> None:
        """Run the stage as if the `stuck` ones of `samples` were missing."""
        times_s = self._times_s(np.flatnonzero(stuck), len(samples))
        for from_s, to_s in holes(times_s, self._map[2]):
            self._note_stuck(from_s, to_s)
        blanked = np.where(stuck, np.float32(np.nan), samples)
        blanked.flags.writeable = False
        self._run_whole(blanked)

    def _note_stuck(self, from_s: float, to_s: float) -> None:
        self._stuck = self._stuck or Gaps()
        if not self._stuck.missing_s(from_s - 1.0, from_s):
            message = f"{self.signal} repeats itself exactly; it is not used until that ends"
            self._publisher.notice("stuck", message, about=self.signal)
        self._stuck.add(from_s, to_s, min(self.closed_s, from_s) - _STUCK_HOLDS_S)

    def _stage_map(self) -> TickMap:
        return self._map

    def _run_stage(self, samples: Samples) -> None:
        if self.scale != 1.0:
            with np.errstate(over="ignore"):
                samples = samples * np.float32(self.scale)
            samples.flags.writeable = False  # or numba compiles each stage a second time
        ticks = self._stage_map()
        for stage, buffer, history_s in self._stages:
            buffer.append(stage.process(samples), ticks, self.closed_s - history_s)

    def _note_missing(self, samples: Samples) -> None:
        missing = np.flatnonzero(~np.isfinite(samples)) // self._channels
        times_s = self._times_s(missing, len(samples) // self._channels)
        for from_s, to_s in holes(times_s, self._map[2]):
            self._add_gap(from_s, to_s)

    def _times_s(self, ticks: NDArray[Any], latest: float) -> Floats:
        """The times of `ticks`, which count from the start of the `latest` so many."""
        first_tick, first_s, tick_s, _ = self._map
        times_s: Floats = (
            first_s + (ticks + (self.sample_clock.ticks - latest - first_tick)) * tick_s
        )
        return times_s

    def _note_gap(self, from_s: float, to_s: float) -> None:
        if to_s - from_s > self._tick_s / 2:
            self._add_gap(from_s, to_s)
            self._publisher.gap(self.signal, from_s, to_s)

    def _add_gap(self, from_s: float, to_s: float) -> None:
        self._gaps = self._gaps or Gaps()
        self._gaps.add(from_s, to_s, self.closed_s - self._longest_s)
