"""Run recordings through the engine, as a hub would have run them live."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from physio_stream import wire
from physio_stream.engine import Engine
from physio_stream.engine.products import new_stages
from physio_stream.errors import FileError
from physio_stream.signals.stage import AT, Floats
from physio_stream.sources.files import read_recording
from physio_stream.sources.files.recording import Hints, Recording, Track
from physio_stream.sources.playback import packets, wearer_name

_PACKET_S = 5.0
_PACKETS_PER_BATCH = 512
_BEAT_SIGNALS = ("ecg", "rr", "ppg")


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
) -> list[wire.Estimate]:
    """The messages that a hub would publish for a file; `beat` only when `only` names it.

    `signal`, `rate` (Hz) and `unit` say what the file leaves unsaid.
    """
    kinds = None if only is None else wire.check_kinds(only)
    recording = read_recording(Path(path), Hints(signal, rate, unit))
    engine = Engine(mode, kinds, models)
    return list(estimates(recording, engine, wearer or wearer_name(Path(path)), kinds is not None))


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
