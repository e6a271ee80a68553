"""All the beats and EDA of a recording, less what the engine would not trust."""

from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from physio_stream.analysis.beats import BEAT_SIGNALS, is_stuck, track_rows
from physio_stream.analysis.estimates import AnalysisOptions, run_recording
from physio_stream.engine.streams.stages import StageOutput
from physio_stream.features.contact import CONTACT_WINDOW_S
from physio_stream.features.heart import RATE_WINDOW_S, VARIABILITY_WINDOW_S, is_irregular
from physio_stream.signals import rr_cleaning
from physio_stream.signals.rr_cleaning import ARTEFACT, BEAT_SQI, ECTOPIC, GRADE, NORMAL, UNMEASURED
from physio_stream.signals.stage import AT, Floats, Rows
from physio_stream.sources.files import Recording, Track
from physio_stream.wire import Estimate

EDA_SIGNALS: tuple[StageOutput, ...] = ("eda", "eda_foot")
VERDICTS = {NORMAL: "normal", ECTOPIC: "ectopic", ARTEFACT: "artefact", UNMEASURED: "unmeasured"}
_RUN_PULSES, _RUN_REJECTED, _RUN_SQI = 20, 1, 0.9


class Measured(NamedTuple):
    """A recording's estimates, and the rows of each signal that it has, the most trusted first.

    All are in order of time. The rows are timed from the recording's start, which lies at
    `origin_s` for the estimates.
    """

    origin_s: float
    heart: list[Estimate]
    stress: list[Estimate]
    beats: dict[str, Rows]
    eda: dict[str, Rows]


def measure(recording: Recording, wearer: str, options: AnalysisOptions) -> Measured:
    """Run `recording` through the engine, and through its stages for their rows."""
    origin_s = recording.start_s or 0.0
    published = list(run_recording(recording, wearer, options._replace(only=("heart", "stress"))))
    published.sort(key=attrgetter("end"))
    heart, stress = ([e for e in published if e.kind == kind] for kind in ("heart", "stress"))
    beats = {signal: _all_rows(recording, signal, "beats") for signal in BEAT_SIGNALS}
    # A pulse counts in minutes for which a hub gives its variability, and in shorter clear runs
    # that the hub does not put down to something else, such as exercise.
    trusted = [e for e in heart if e.source == "ppg" and "rmssd_ms" in (e.values or {})]
    is_trusted = _within(origin_s + beats["ppg"][:, AT], trusted, VARIABILITY_WINDOW_S)
    refused = [each for each in heart if each.reason not in (None, "warming_up", "poor_signal")]
    is_refused = _within(origin_s + beats["ppg"][:, AT], refused, RATE_WINDOW_S)
    is_trusted |= _in_clear_run(beats["ppg"]) & ~is_refused
    beats["ppg"][~is_trusted, GRADE] = UNMEASURED
    eda = {str(signal): _all_rows(recording, signal, signal) for signal in EDA_SIGNALS}
    off_skin = [each for each in stress if each.reason == "no_contact"]
    present = {name: rows for name, rows in eda.items() if len(rows)}
    if "eda" in present:
        is_off = _within(origin_s + eda["eda"][:, AT], off_skin, CONTACT_WINDOW_S)
        present["eda"] = eda["eda"][~is_off]
    return Measured(origin_s, heart, stress, {k: x for k, x in beats.items() if len(x)}, present)


def reject_irregular(beats: Rows) -> None:
    """Grade no beat as normal in a minute of irregular rhythm, or one would hide in a long span."""
    if len(beats):
        first_s, last_s = beats[0, AT], beats[-1, AT]
        minutes = max(round((last_s - first_s) / VARIABILITY_WINDOW_S), 1)
        edges = beats[:, AT].searchsorted(np.linspace(first_s, last_s, minutes + 1), "right")
        for first, stop in pairwise([0, *edges[1:]]):
            if is_irregular(minute := beats[first:stop]):
                minute[:, GRADE] = np.minimum(minute[:, GRADE], ECTOPIC)


def _all_rows(recording: Recording, signal: str, output: StageOutput) -> Rows:
    tracks = sorted((t for t in recording.tracks if t.signal == signal), key=lambda t: t.offset_s)
    parts = [_live_rows(track, output) for track in tracks]
    return np.concatenate(parts) if parts else np.empty((0, rr_cleaning.COLUMNS))


def _live_rows(track: Track, output: StageOutput) -> Rows:
    """A stuck sensor's beats are unmeasured, and its EDA is left out."""
    rows = track_rows(track, output)
    stuck = is_stuck(track, rows[:, AT])
    if output != "beats":
        return rows[~stuck]
    rows[stuck, GRADE] = UNMEASURED
    return rows


def _in_clear_run(pulses: Rows) -> NDArray[np.bool_]:
    if len(pulses) < _RUN_PULSES:
        return np.zeros(len(pulses), bool)
    run = np.ones(_RUN_PULSES)
    is_clear = np.convolve(pulses[:, BEAT_SQI], run, "valid") >= _RUN_SQI * _RUN_PULSES
    is_clear &= np.convolve(pulses[:, GRADE] != NORMAL, run, "valid") <= _RUN_REJECTED
    return np.convolve(is_clear, run) > 0


def _within(times_s: Floats, windows: list[Estimate], last_s: float) -> NDArray[np.bool_]:
    """Which of `times_s` lie in the last seconds of any of `windows`."""
    is_inside = np.zeros(len(times_s), bool)
    for first, stop in times_s.searchsorted([(each.end - last_s, each.end) for each in windows]):
        is_inside[first:stop] = True
    return is_inside
