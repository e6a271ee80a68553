"""The times of a recording's heartbeats."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from physio_stream.analysis.files import Shifts, Source, group_files, only_one
from physio_stream.engine.streams.repetition import LIMITS, Repetition
from physio_stream.engine.streams.stages import StageOutput, new_stages
from physio_stream.engine.streams.stream_set import HEART_RANK
from physio_stream.errors import FileError
from physio_stream.signals.stage import AT, CLEAR_BEAT, SQI, Floats, Rows, Samples, TickMap
from physio_stream.sources.files import Hints, Recording, Track
from physio_stream.wire import pack_values

BEAT_SIGNALS = [signal for signal in HEART_RANK if signal != "hr"]  # the most trusted first
_RUN_BEATS = 4  # noise gives a clear beat now and then, but seldom this many in a row
_REACH_S = 15.0


def file_beats(
    paths: Sequence[Source], hints: Hints, is_joined: bool = False, shifts: Shifts = ()
) -> Floats:
    """Read the files of one recording, as `group_files` takes them, and give its beat times."""
    return recording_beats(only_one(group_files(paths, hints, is_joined, shifts)).read())


def recording_beats(recording: Recording) -> Floats:
    """Give the beat times, in seconds from its start, from a recording's most trusted signal."""
    tracks = recording.tracks
    for source in BEAT_SIGNALS:
        if found := [track_beats(track) for track in tracks if track.signal == source]:
            return np.sort(np.concatenate(found))
    held = ", ".join(dict.fromkeys(track.signal for track in tracks))
    raise FileError(f"the file holds {held}; beats need ecg, rr or ppg")


def track_beats(track: Track) -> Floats:
    """Give the beat times of `track`, less those that lie far from any run of clear beats."""
    stage, _ = new_stages(track.signal, track.rate_hz or 1.0, {"beats": 0})["beats"]
    rows = stage.process(_with_break(track))
    times_s: Floats = track.offset_s + rows[:, AT] * _tick_s(track)
    if track.signal == "rr":
        return times_s
    return times_s[_is_near_clear_run(times_s, rows[:, SQI] >= CLEAR_BEAT)]


def track_rows(track: Track, output: StageOutput) -> Rows:
    """Give all the engine's rows of `output` for `track`, timed from the recording's start."""
    stage, buffer = new_stages(track.signal, track.rate_hz or 1.0, {output: 0})[output]
    ticks: TickMap = (0.0, float(track.offset_s), _tick_s(track), _tick_s(track))
    buffer.append(stage.process(_with_break(track)), ticks, -np.inf)
    return buffer.rows


def is_stuck(track: Track, times_s: Floats) -> NDArray[np.bool_]:
    """Tell at which of `times_s` the engine leaves `track` out, since it repeats itself exactly."""
    repetition = Repetition(LIMITS[track.signal], track.rate_hz or 1.0, 1.0)
    tick_s, samples = _tick_s(track), _with_break(track)[:-1]
    if track.signal == "rr":
        stuck = repetition.stuck(samples, 0.0, tick_s)
        places = (track.offset_s + tick_s * np.nancumsum(samples, dtype=float)).searchsorted(
            times_s
        )
    else:
        stuck = repetition.stuck(samples, tick_s)
        places = ((times_s - track.offset_s) / tick_s).astype(int)
    return np.zeros(len(times_s), bool) if stuck is None else stuck.take(places, mode="clip")


def _is_near_clear_run(times_s: Floats, is_clear: NDArray[np.bool_]) -> NDArray[np.bool_]:
    clear_so_far = np.cumsum(np.r_[0, is_clear])
    firsts = np.flatnonzero(clear_so_far[_RUN_BEATS:] - clear_so_far[:-_RUN_BEATS] == _RUN_BEATS)
    begun = np.searchsorted(times_s[firsts] - _REACH_S, times_s)
    over = np.searchsorted(times_s[firsts + _RUN_BEATS - 1] + _REACH_S, times_s)
    return begun > over


def _with_break(track: Track) -> Samples:
    """The samples and then a break, which makes a stage give out what it still holds."""
    data = track.values.astype(np.float32).tobytes() + pack_values([None])
    return np.frombuffer(data, np.float32)


def _tick_s(track: Track) -> float:
    return 1 / (track.rate_hz or 1e3)
