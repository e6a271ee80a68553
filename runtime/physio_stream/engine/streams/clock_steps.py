"""Carry a live sender's time on across a step of its clock, such as that of summer time.

Stamps alone cannot tell a step from a gap or from data that is sent again. Arrivals can: after a
step the packets keep their pace, and only their lag, from stamp to arrival, has changed.
"""

import math
from dataclasses import dataclass

import msgspec

from physio_stream import wire
from physio_stream.engine.clock import RunClock
from physio_stream.engine.publisher import Publisher

LONGEST_BACK_S = 3660.0  # summer time's hour, with room to spare. Beyond it a new run starts.
_STEADY_LAG_S = 5.0
_LIVE_AFTER_S = 30.0
_SAME_LAG_S = 2.0
_PROOF_S = 8.0  # short of a silence
_LONGEST_BATCH_S = 120.0
_LEAST_AHEAD_S = 60.0
_RIGHT_WITHIN_S = 30.0
_MOST_SENDERS = 64


@dataclass(slots=True)
class SenderClock:
    """The clock of one signal of one device. Its stamps here have `shift_s` added."""

    shift_s: float
    stamp_s: float
    arrival_s: float
    steady_lag_s: float = math.inf
    steady_since_s: float = math.inf
    spacing_s: float = 0.0
    suspect: tuple[float, float] | None = None  # the first stamp after a step, and its arrival

    def note(self, stamp_s: float, arrival_s: float, earlier_s: float | None = None) -> None:
        """Take the shifted stamp of a packet that is no step.

        `earlier_s` is the stamp before it, if that was not noted.
        """
        if not -_STEADY_LAG_S < arrival_s - stamp_s - self.steady_lag_s < _STEADY_LAG_S:
            self.steady_lag_s, self.steady_since_s = arrival_s - stamp_s, arrival_s
        self.spacing_s = stamp_s - (self.stamp_s if earlier_s is None else earlier_s)
        self.stamp_s, self.arrival_s, self.suspect = stamp_s, arrival_s, None


class ClockSteps:
    """Shifts the stamps of one wearer's senders by the steps that their clocks have made."""

    __slots__ = ("_clock", "_publisher", "_senders")

    def __init__(self, clock: RunClock, publisher: Publisher) -> None:
        self._clock, self._publisher = clock, publisher
        self._senders: dict[tuple[str, str | None], SenderClock] = {}

    def reset(self) -> None:
        """Forget all steps, so that the next run takes each clock as it is."""
        self._senders.clear()

    def unshifted(self, packet: wire.Packet) -> SenderClock | None:
        """The clock of the sender of `packet`, if it is known and its stamps hold as they are."""
        sender = self._senders.get((packet.device, packet.signal))
        return None if sender is None or sender.shift_s else sender

    def corrected(self, packet: wire.Packet, data: bytes, arrival_s: float) -> wire.Packet | None:
        """The `packet` of `data` in the run's time, or None if it is dropped for a leap ahead."""
        if (sent_s := packet.t) is None:
            return packet
        sender = self._senders.get((packet.device, packet.signal))
        if sender is None and (sender := self._admit(packet, sent_s, arrival_s)) is None:
            return packet
        if not abs(arrival_s - sent_s - sender.shift_s - sender.steady_lag_s) < _STEADY_LAG_S:
            wire.check_stamp(sent_s)
            shift_s = self._shift_s(sender, sent_s, arrival_s)
            if shift_s is None and sent_s + sender.shift_s > sender.stamp_s:
                self._publisher.dropped("clock_jump", packet.signal or "", len(data))
                return None
            if shift_s is None:  # its stream drops it as a repeat
                return _shifted(packet, sent_s, sender.shift_s)
            if shift_s != sender.shift_s:
                self._announce(packet, sender.shift_s - shift_s, shift_s)
                sender.shift_s = shift_s
                sender.steady_lag_s = math.inf
        sender.note(sent_s + sender.shift_s, arrival_s)
        return _shifted(packet, sent_s, sender.shift_s) if sender.shift_s else packet

    def _admit(self, packet: wire.Packet, sent_s: float, arrival_s: float) -> SenderClock | None:
        wire.check_stamp(sent_s)
        if packet.signal not in wire.SIGNALS or len(self._senders) >= _MOST_SENDERS:
            return None
        # It may share a clock that has already stepped.
        shifts_s = [0.0, *(each.shift_s for each in self._senders.values())]
        shift_s = min(shifts_s, key=lambda each: abs(sent_s + each - self._clock.latest_unix_s))
        sender = SenderClock(shift_s, sent_s + shift_s, arrival_s)
        self._senders[packet.device, packet.signal] = sender
        return sender

    def _shift_s(self, sender: SenderClock, sent_s: float, arrival_s: float) -> float | None:
        """The shift for a packet whose lag is new, or None while it may be the start of a step."""
        moved_s, waited_s = sent_s + sender.shift_s - sender.stamp_s, arrival_s - sender.arrival_s
        bridging_s = sender.shift_s + max(waited_s, 0.0) - moved_s
        if abs(bridging_s) < _STEADY_LAG_S:
            bridging_s = 0.0  # it has stepped back to where it was
        if -LONGEST_BACK_S < moved_s < 0:
            return bridging_s if _keeps_pace(sender, sent_s, arrival_s, _PROOF_S) else None
        was_live = sender.arrival_s - sender.steady_since_s >= _LIVE_AFTER_S
        if not was_live or moved_s - max(waited_s, sender.spacing_s) < _LEAST_AHEAD_S:
            return sender.shift_s
        if abs(arrival_s - sent_s) < _RIGHT_WITHIN_S:
            return max(bridging_s, 0.0)  # a clock that was put right, or a backlog given up
        if sender.suspect is None:
            sender.suspect = sent_s, arrival_s
            return None
        return bridging_s if _keeps_pace(sender, sent_s, arrival_s, 0.0) else sender.shift_s

    def _announce(self, packet: wire.Packet, step_s: float, shift_s: float) -> None:
        way = "ahead" if step_s > 0 else "back"
        self._publisher.notice(
            "clock_step",
            f"the clock of {packet.signal} went {way} by {abs(step_s):.0f} s; so that the run "
            f"goes on, {shift_s:+.0f} s are added to its stamps",
            about=packet.signal or "",
        )


def _keeps_pace(sender: SenderClock, sent_s: float, arrival_s: float, for_s: float) -> bool:
    """Whether stamps and arrivals have advanced alike since the suspect packet, for `for_s`."""
    first_sent_s, first_arrival_s = sender.suspect or (math.inf, math.inf)
    moved_s, waited_s = sent_s - first_sent_s, arrival_s - first_arrival_s
    if abs(moved_s - waited_s) < _SAME_LAG_S:
        return waited_s >= for_s
    if not 0 <= moved_s < _LONGEST_BATCH_S:
        sender.suspect = sent_s, arrival_s
    return False


def _shifted(packet: wire.Packet, sent_s: float, shift_s: float) -> wire.Packet:
    return msgspec.structs.replace(packet, t=sent_s + shift_s)
