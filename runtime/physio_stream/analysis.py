"""Run recordings through the engine, as a hub would have run them live."""

import math
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.engine.products import new_stages
from physio_stream.errors import FileError, PhysioError
from physio_stream.signals.stage import AT, Floats
from physio_stream.sources.files import read_recording
from physio_stream.sources.files.recording import Hints, Recording, Track
from physio_stream.sources.playback import packets, wearer_name

_PACKET_S = 5.0
_PACKETS_PER_BATCH = 512
_BEAT_SIGNALS = ("ecg", "rr", "ppg")
_SPAN = re.compile(r"(\d+\.?\d*)[:-](\d+\.?\d*)")


def analyze(
    path: Path | str,
    *,
    mode: wire.Mode = "auto",
    only: Iterable[str] | None = None,
    signal: str | None = None,
    rate: float | None = None,
    unit: str | None = None,
    wearer: str | None = None,
    models: Path | str | None = None,
    baseline: tuple[float, float] | Path | str | None = None,
) -> list[wire.Estimate]:
    """The messages that a hub would publish for a file; `beat` only when `only` names it.

    `signal`, `rate` (Hz) and `unit` say what the file leaves unsaid. `baseline` pins the
    stress baseline to a rest: a start and an end in seconds into the file, or a file of its own.
    """
    kinds = None if only is None else wire.check_kinds(only)
    hints = Hints(signal, rate, unit)
    recording = read_recording(Path(path), hints)
    engine, wearer = Engine(mode, kinds, models), wearer or wearer_name(Path(path))
    if baseline is not None:
        pin_baseline(engine, wearer, *find_rest(baseline, recording, hints))
    return list(estimates(recording, engine, wearer, kinds is not None))


def find_rest(
    baseline: tuple[float, float] | Path | str, recording: Recording, hints: Hints
) -> tuple[Recording, float, float]:
    """The recording and the span of it that `baseline` names; as text, a span is START:END."""
    if isinstance(baseline, str) and (span := _SPAN.fullmatch(baseline)):
        baseline = (float(span[1]), float(span[2]))
    if isinstance(baseline, tuple):
        if not 0 <= baseline[0] < baseline[1]:
            raise PhysioError("--baseline START:END needs a start, from 0 on, before its end")
        return recording, *baseline
    if not Path(baseline).exists():
        raise PhysioError(f"--baseline is START:END in seconds, or a file, not {str(baseline)!r}")
    return read_recording(Path(baseline), hints), 0.0, math.inf


def pin_baseline(engine: Engine, wearer: str, rest: Recording, from_s: float, to_s: float) -> None:
    """Teach the wearer's baseline from one rest and freeze it, in a run that is not published."""
    wire.check_wearer(wearer)
    start_s = rest.start_s or 0.0
    engine.feed(wire.Packet(wearer, t=start_s + from_s, event="baseline", value="reset"))
    if to_s < math.inf:
        engine.feed(wire.Packet(wearer, t=start_s + to_s, event="baseline", value="freeze"))
    found = [each for each in estimates(rest, engine, wearer) if each.start >= start_s + from_s]
    if not any(each.kind == "stress" and each.status == "ok" for each in found):
        raise PhysioError(
            "--baseline needs 90 s or more of rest with a usable heart or skin signal, and stress "
            "to be computed; check the span, --mode and --only"
        )
    engine.feed(wire.Packet(wearer, event="baseline", value="freeze"))


def estimates(
    recording: Recording, engine: Engine, wearer: str, with_beats: bool = False
) -> Iterator[wire.Estimate]:
    wire.check_wearer(wearer)
    engine.want_beats(wearer, with_beats)
    cut = packets(recording, wearer, recording.start_s or 0.0, _PACKET_S)
    for count, (_, packet) in enumerate(cut, 1):
        engine.feed(packet)
        if count % _PACKETS_PER_BATCH == 0:
            yield from engine.collect()
    yield from engine.collect()


def beats(
    path: Path | str,
    *,
    signal: str | None = None,
    rate: float | None = None,
    unit: str | None = None,
) -> Floats:
    """Beat times in seconds from a file's start, from its ECG, else its intervals, else its PPG."""
    return recording_beats(read_recording(Path(path), Hints(signal, rate, unit)))


def recording_beats(recording: Recording) -> Floats:
    tracks = recording.tracks
    for source in _BEAT_SIGNALS:
        if found := [track_beats(track) for track in tracks if track.signal == source]:
            return np.sort(np.concatenate(found))
    held = ", ".join(dict.fromkeys(track.signal for track in tracks))
    raise FileError(f"the file holds {held}; beats need ecg, rr or ppg")


def track_beats(track: Track) -> Floats:
    stage, _ = new_stages(track.signal, track.rate_hz or 1.0, ["beats"])["beats"]
    ended = track.values.astype(np.float32).tobytes() + wire.pack_values([None])
    ticks = stage.process(np.frombuffer(ended, np.float32))[:, AT]
    times_s: Floats = track.offset_s + ticks / (track.rate_hz or 1e3)
    return times_s
