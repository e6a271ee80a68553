"""Packets and estimates: the contract between senders, the hub and subscribers, as types."""

import json
from array import array
from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple, TypeAlias, get_args

import msgspec

from physio_stream.errors import PacketError

DEFAULT_INPUT = "tcp://127.0.0.1:5555"
DEFAULT_OUTPUT = "tcp://127.0.0.1:5556"
VERSION = 1
MAX_PACKET_BYTES = 4 * 2**20
MAX_PACKET_S = 3600.0
MAX_TIME_S = 1e11  # the year 5138; a time in milliseconds is beyond it
MAX_NAME_LENGTH = 64
SAMPLE_BYTES = 4
LEAST_MSGPACK = b"\x80"  # a MessagePack map starts with a byte over 127, and JSON never does
SILENCE_S = 15.0
BOOKMARK = "bookmark"  # a kind that is published only when asked for, and never stored

Mode: TypeAlias = Literal["auto", "day", "night"]
MODES: tuple[Mode, ...] = get_args(Mode)
MOODS = ("tension", "anger", "fatigue", "depression", "vigor", "confusion", "esteem")
NIGHT_MEASURES = (
    *("in_bed_min", "sleep_min", "deep_min", "light_min", "rem_min", "wake_min"),
    *("deep_onset_min", "efficiency", "apnea_index"),
)
SENSOR_FRESH_S = 180  # a sensor's state is repeated about once a minute
SUPPLIED = "supplied"  # the source of a night that came in a `night` event
IMPORTED_RUN = "import"  # how the `run` of an imported message starts
_REPLAY_SUFFIX = " (replay)"


class SignalSpec(NamedTuple):
    """The sampling rates, units and channels that a signal may have.

    `units` maps each lower-case spelling to its size in the default unit, and None takes any unit.
    """

    min_rate_hz: float
    max_rate_hz: float
    units: dict[str, float] | None
    channels: int = 1


_CONDUCTANCE = {"us": 1.0, "microsiemens": 1.0, "ns": 1e-3, "ms": 1e3, "s": 1e6}
_CELSIUS = dict.fromkeys(("°c", "c", "degc", "celsius", "degreescelsius", "degrees celsius"), 1.0)
_G_PER_M_S2 = 1 / 9.80665
_ACCELERATION = {"g": 1.0, "mg": 1e-3} | dict.fromkeys(("m/s2", "m/s^2", "m/s²"), _G_PER_M_S2)

# Beat and breath detection go by shape, so they need no unit.
SIGNALS = {
    "ecg": SignalSpec(100, 2048, None),
    "ppg": SignalSpec(25, 2048, None),
    "rr": SignalSpec(0, 0, {"ms": 1.0, "s": 1e3}),
    "hr": SignalSpec(0, 4, {"bpm": 1.0}),
    "spo2": SignalSpec(0, 4, {"%": 1.0}),
    "eda": SignalSpec(2, 2048, _CONDUCTANCE),
    "eda_foot": SignalSpec(2, 2048, _CONDUCTANCE),
    "resp": SignalSpec(4, 2048, None),
    "acc": SignalSpec(10, 2048, _ACCELERATION, channels=3),
    "temp": SignalSpec(0, 32, _CELSIUS),
    "steps": SignalSpec(0, 4, {"steps": 1.0, "count": 1.0}),
}


class Packet(msgspec.Struct, omit_defaults=True, gc=False):
    """What a sender gives a hub: samples of one signal, or one event.

    Attributes:
        wearer: The person's name: 1 to 64 printable characters, without a slash.
        signal: One of `ecg`, `ppg`, `rr`, `hr`, `spo2`, `eda`, `eda_foot`, `resp`, `acc`, `temp`
            and `steps`.
        values: The samples, as a list of numbers or as bytes of little-endian float32. A missing
            one is None or NaN. For `acc`, x, y and z are interleaved.
        t: The Unix time of the first sample or of the event; for `rr`, of the beat that ends the
            first interval. Without it, samples are timed by their arrival, and an event by the
            latest sample.
        rate: The rate in Hz. It is optional for `hr`, `spo2`, `temp` and `steps`; `rr` has none.
        unit: The unit of `values`, if it is not the signal's default.
        device: A name for the sensor, which tells apart two that send the same signal.
        event: In place of a signal, one of `mode`, `bed`, `up`, `end`, `sensor`, `marker`,
            `baseline`, `night` and `checkin`.
        value: What the event needs, such as the mode or the marker's name.
        arrived: In a recorded packet, the Unix time at which its first hub got it. That stands in
            for the hub's clock.
        replay: Whether it comes from a recording, and so must not affect a wearer who is live.
    """

    wearer: str
    signal: str | None = None
    values: bytes | list[float | None] | None = None
    t: float | None = None
    rate: float | None = None
    unit: str | None = None
    device: str = ""
    event: str | None = None
    value: Any = None
    arrived: float | None = None
    replay: bool = False


class SensorState(msgspec.Struct):
    """The `value` of a `sensor` event. `problem` is a code, and is empty once it is solved."""

    connected: bool | None = None
    contact: bool | None = None
    battery_percent: Annotated[float, msgspec.Meta(ge=0, le=100)] | None = None
    problem: Annotated[str, msgspec.Meta(pattern=r"^[a-z_]{0,40}\Z")] | None = None
    advice: Annotated[str, msgspec.Meta(max_length=1000)] | None = None


class Estimate(msgspec.Struct, omit_defaults=True, gc=False):
    """One published message: an estimate, the reason why there is none, or a notice.

    Attributes:
        v: The version of the wire format, which is 1.
        wearer: Whom it is about. It is empty in a message that belongs to no wearer.
        kind: What it estimates, such as `heart`, `stress` or `sleep`; or `notice`.
        run: An identifier that is renewed when the hub starts, and when the wearer's state is
            rebuilt, as after an `end` event.
        seq: The message's number within its wearer, kind and run, from 0.
        start: The Unix time at which the span that it describes starts.
        end: The Unix time at which that span ends.
        status: Either `ok` or `unavailable`.
        values: When the status is `ok`, the results by name, such as `hr_bpm`.
        reason: When the status is `unavailable`, a code that says why, such as `warming_up`.
        quality: How much of the window was measured, from 0 to 1, where that applies.
        source: The signal that it came from, such as `ecg`, where that applies.
        model: The model that gave it, as `name@hash`, if any did.
        course: The detail over time: a night's stages and apnea minutes, or SpO2 by the second.
    """

    v: int
    wearer: str
    kind: str
    run: str
    seq: int
    start: float
    end: float
    status: str
    values: dict[str, Any] | None = None
    reason: str | None = None
    quality: float | None = None
    source: str | None = None
    model: str | None = None
    course: dict[str, Any] | None = None


class Bookmark(msgspec.Struct, omit_defaults=True):
    """The `values` of a bookmark message, by which a subscriber fetches what it missed.

    Attributes:
        cursor: The number of the newest stored message.
        first_cursor: What that number was when the hub started.
        uptime_s: How long the hub has been running.
        port: The port of the history API, if the hub serves one.
        proxy: The origin of the reverse proxy in front of that API, if any.
        certificate: The API's TLS certificate as PEM, if any.
        token: A token that opens the history alone, for subscribers that showed a key.
        attention: The `attention` messages that still hold.
    """

    cursor: int
    first_cursor: int
    uptime_s: float
    port: int | None = None
    proxy: str | None = None
    certificate: str | None = None
    token: str | None = None
    attention: list[Estimate] = []


class JsonPacket(Packet):
    """A packet in JSON, which has no binary type, so `values` must be a list."""

    values: list[float | None] | None = None


class PlainPacket(msgspec.Struct, forbid_unknown_fields=True, gc=False):
    """A packet of stamped samples and nothing more, which leaves the least to check."""

    wearer: str
    signal: str
    values: Annotated[bytes, msgspec.Meta(max_length=MAX_PACKET_BYTES // 2)]
    t: float
    rate: float | None = None
    unit: str | None = None
    device: str = ""
    replay: bool = False


class _PlainJsonPacket(PlainPacket):
    values: list[float | None]  # type: ignore[assignment]


class _WearerOnly(msgspec.Struct):
    wearer: str


def _from_numpy(value: Any) -> Any:
    if not hasattr(value, "ndim"):
        raise TypeError(f"a packet cannot hold a {type(value).__name__}")
    return pack_array(value) if value.ndim else value.item()


encode_packet = msgspec.msgpack.Encoder(enc_hook=_from_numpy).encode
encode_estimate = msgspec.json.Encoder().encode
decode_estimate = msgspec.json.Decoder(Estimate).decode
decode_plain_msgpack = msgspec.msgpack.Decoder(PlainPacket).decode
_decode_plain_json = msgspec.json.Decoder(_PlainJsonPacket).decode
_decode_msgpack = msgspec.msgpack.Decoder(Packet).decode
_decode_json = msgspec.json.Decoder(JsonPacket).decode


def topic(wearer: str, kind: str) -> bytes:
    """Return the ZeroMQ topic of the messages of one `wearer` and `kind`."""
    return f"{wearer}/{kind}/".encode()


def decode_packet(frame: bytes) -> Packet:
    """Read a MessagePack or JSON `frame`, or raise a `PacketError`. Only types are checked here."""
    if len(frame) > MAX_PACKET_BYTES:
        raise PacketError("too_large", f"a packet of {len(frame)} bytes is over the limit of 4 MiB")
    is_msgpack = frame >= LEAST_MSGPACK
    try:
        if is_msgpack:
            return _decode_msgpack(frame)
        if b"NaN" in frame or b"Infinity" in frame:
            # Not strict JSON, but what Python's json module writes for a missing sample.
            return _decode_msgpack(encode_packet(json.loads(frame)))
        return _decode_json(frame)
    except (msgspec.DecodeError, ValueError, OverflowError, RecursionError) as error:
        message = f"not a valid {'MessagePack' if is_msgpack else 'JSON'} packet: {error}"
        raise PacketError("malformed", message, _named_wearer(frame, is_msgpack)) from error


def decode_plain_json(frame: bytes) -> PlainPacket:
    """Read a JSON `frame` as `decode_plain_msgpack` reads others: raise unless it is plain."""
    if len(frame) > MAX_PACKET_BYTES:
        raise msgspec.ValidationError("too large")
    packet: PlainPacket = _decode_plain_json(frame)
    packet.values = pack_values(packet.values)  # type: ignore[arg-type]
    return packet


def convert_packet(fields: Mapping[str, Any]) -> Packet:
    """Make a packet from its `fields`, where numbers may be NumPy's and `values` an array."""
    return decode_packet(encode_checked(dict(fields) if isinstance(fields, Mapping) else fields))


def encode_checked(packet: object) -> bytes:
    """Encode `packet` as MessagePack, or raise a `PacketError`."""
    try:
        return encode_packet(packet)
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise PacketError("malformed", f"not a valid packet: {error}") from error


def _named_wearer(frame: bytes, is_msgpack: bool) -> str:
    try:
        codec = msgspec.msgpack if is_msgpack else msgspec.json
        wearer: str = codec.decode(frame, type=_WearerOnly).wearer
    except (msgspec.DecodeError, ValueError, RecursionError):
        return ""
    return wearer if is_wearer_name(wearer) else ""


def is_wearer_name(name: str) -> bool:
    """Return whether `name` is 1 to 64 printable characters without a slash."""
    return 0 < len(name) <= MAX_NAME_LENGTH and name.isprintable() and "/" not in name


def replay_name(wearer: str) -> str:
    """Return the name under which a hub keeps the replays for a `wearer` who has been live."""
    return wearer[: MAX_NAME_LENGTH - len(_REPLAY_SUFFIX)] + _REPLAY_SUFFIX


def check_wearer(name: str) -> None:
    """Raise a `PacketError` unless `name` is valid for a wearer."""
    if not is_wearer_name(name):
        raise PacketError(
            "bad_wearer",
            f"a wearer's name is 1 to 64 printable characters without '/', not {name[:80]!r}",
        )


def check_device(device: str) -> None:
    """Raise a `PacketError` unless `device` is at most 64 printable characters."""
    if len(device) > MAX_NAME_LENGTH or not device.isprintable():
        raise PacketError("malformed", "a device's name is at most 64 printable characters")


def check_stamp(stamp_s: float | None) -> None:
    """Raise a `PacketError` unless `stamp_s` is None or a plausible Unix time in seconds."""
    if stamp_s is not None and not abs(stamp_s) < MAX_TIME_S:
        raise PacketError("bad_time", "`t` is Unix time in seconds, not in ms or ns, and not NaN")


def check_ratings(value: object) -> dict[str, float]:
    """Return the ratings in the `value` of a `checkin` event, or raise a `PacketError`."""
    if not isinstance(value, dict) or not value or value.keys() - MOODS:
        raise PacketError("bad_event", f"a check-in rates any of {', '.join(MOODS)}")
    for mood, rating in value.items():
        if type(rating) not in (int, float) or not 0 <= rating <= 1:
            raise PacketError("bad_event", f"a rating of {mood} is a number from 0 to 1")
    return {mood: float(value[mood]) for mood in MOODS if mood in value}


def check_signal(signal: str, rate_hz: float | None, unit: str | None) -> float:
    """Check the rate and unit of `signal`, and return the factor from `unit` to its default."""
    spec = SIGNALS.get(signal)
    if spec is None:
        raise PacketError(
            "bad_signal", f"unknown signal {signal[:80]!r}; use one of {', '.join(SIGNALS)}"
        )
    _check_rate(signal, spec, rate_hz)
    if unit is None or spec.units is None:
        return 1.0
    scale = spec.units.get(unit.casefold().replace("μ", "u"))
    if scale is None:
        raise PacketError(
            "bad_unit", f"unknown unit {unit[:80]!r} for {signal}; use {', '.join(spec.units)}"
        )
    return scale


def _check_rate(signal: str, spec: SignalSpec, rate_hz: float | None) -> None:
    if rate_hz is None:
        if spec.min_rate_hz:
            raise PacketError("bad_rate", f"{signal} needs a rate, in Hz")
    elif not spec.max_rate_hz:
        raise PacketError("bad_rate", f"{signal} has no rate: each interval takes its own time")
    elif not (spec.min_rate_hz <= rate_hz <= spec.max_rate_hz and rate_hz > 0):
        message = (
            f"{signal} needs a rate of {spec.min_rate_hz:g} to {spec.max_rate_hz:g} Hz, "
            f"not {rate_hz:g}"
        )
        if signal in ("ecg", "ppg") and 0 < rate_hz <= SIGNALS["hr"].max_rate_hz:
            message += "; if these are heart rates in bpm, the signal is hr"
        raise PacketError("bad_rate", message)


def pack_values(values: list[float | None]) -> bytes:
    """Return a list of samples as float32 bytes, so that the encoding never alters a result."""
    try:
        return array("f", values).tobytes()  # type: ignore[type-var]
    except (TypeError, OverflowError):
        return pack_array(values)


def pack_array(values: Any) -> bytes:
    """Return an array of samples as float32 bytes. None becomes NaN, and rows are interleaved."""
    import numpy as np

    try:
        with np.errstate(over="ignore"):
            return np.asarray(values, "<f4").tobytes()
    except (TypeError, ValueError, OverflowError) as error:
        raise PacketError("bad_values", f"values must be numbers: {error}") from error
