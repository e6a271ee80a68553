"""Carry out a wearer's events."""

import math
from typing import Any, Literal

import msgspec

from physio_stream import wire
from physio_stream.engine.checkins import take_checkin_event
from physio_stream.engine.night.external import take_night
from physio_stream.engine.wearer import Wearer
from physio_stream.errors import PacketError

_MAX_MARKER_LENGTH = 200
_WORDS = {"bed": "went to bed", "up": "got up"}
_BaselineCommand = Literal["reset", "freeze", "follow"]


def take_event(wearer: Wearer, packet: wire.Packet, arrival_s: float | None) -> None:
    """Carry out the event in `packet` for `wearer`. It arrived at `arrival_s`, if that is known."""
    publisher = wearer.publisher
    wire.check_stamp(packet.t)
    if packet.values is not None:
        raise PacketError("malformed", "a packet holds `values` or an `event`, not both")
    if packet.event == "clock":
        if arrival_s is not None:
            wearer.pass_time(arrival_s)
        return
    if packet.event != "sensor":  # those come at any moment, and say nothing of the samples
        wearer.settle_jump()
    time_s = wearer.clock.latest_unix_s if packet.t is None else packet.t
    shown_s = time_s if time_s > -math.inf else arrival_s or 0.0
    # A night or a check-in may come days after the last sample, and is not about that time.
    silence_s = wearer.silence.silent_for_s(arrival_s) if packet.t is None else 0.0
    if packet.event == "mode":
        mode: wire.Mode = _value(packet, wire.Mode, "auto, day or night")
        if wearer.profile.set_mode(mode, time_s, packet.replay):
            publisher.announce("mode", f"the mode is now {mode}", shown_s)
            wearer.apply_mode(mode, time_s)
    elif packet.event == "end":
        wearer.end()
    elif packet.event in _WORDS:
        _take_word(wearer, packet, arrival_s)
    elif packet.event == "sensor":
        expected = "any of connected, contact and battery_percent"
        wearer.update_sensor(packet.device, _value(packet, wire.SensorState, expected), shown_s)
    elif packet.event == "marker":
        name: str = _value(packet, str, "a name")
        publisher.announce("marker", name[:_MAX_MARKER_LENGTH], shown_s)
    elif packet.event == "baseline":
        command: str = _value(packet, _BaselineCommand, "reset, freeze or follow")
        wearer.profile.command_baseline(command, time_s)
    elif packet.event == "night":
        end_s = time_s + silence_s if time_s > -math.inf else None
        wearer.score_nights()
        night = take_night(wearer.profile, publisher, packet, end_s, shown_s)
        if night and wearer.history:
            wearer.history.add(night, publisher)
    elif packet.event == "checkin":
        wearer.context.batches.run()  # a window that closed before it must not depend on it
        wearer.score_nights()
        take_checkin_event(wearer.profile, publisher, packet.value, shown_s + silence_s)
    else:
        raise PacketError(
            "bad_event",
            f"unknown event {str(packet.event)[:80]!r}; "
            "use mode, bed, up, end, sensor, marker, baseline, night or checkin",
        )
    wearer.silence.note_event(arrival_s)
    if packet.event not in ("sensor", "marker"):
        wearer.save()


def _take_word(wearer: Wearer, packet: wire.Packet, arrival_s: float | None) -> None:
    now_s = wearer.clock.latest_unix_s + wearer.silence.silent_for_s(arrival_s)
    if now_s == -math.inf and arrival_s is not None:
        now_s = arrival_s
    said_s = packet.t if packet.t is not None or now_s == -math.inf else now_s
    word = str(packet.event)
    wearer.publisher.announce(word, f"noted that the wearer {_WORDS[word]}", said_s or 0.0)
    wearer.take_word(word == "bed", said_s, now_s)


def _value(packet: wire.Packet, shape: object, expected: str) -> Any:
    try:
        return msgspec.convert(packet.value, shape)
    except msgspec.ValidationError as error:
        message = f"the value of a {packet.event} event is {expected}: {error}"
        raise PacketError("bad_event", message) from error
