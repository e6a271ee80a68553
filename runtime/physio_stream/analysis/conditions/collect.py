"""What a recording holds within each segment, for the measures to pool."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from physio_stream.analysis.conditions.segments import TimedSegment, segments_of
from physio_stream.analysis.estimates import AnalysisOptions, Rest, UnusableRestError
from physio_stream.analysis.files import RecordingFiles
from physio_stream.analysis.measured import Measured, measure, reject_irregular
from physio_stream.engine.clock import TICK_S
from physio_stream.errors import FileError
from physio_stream.features.eda import EDA_FEATURES, eda_features
from physio_stream.features.heart import RATE_WINDOW_S, VARIABILITY_WINDOW_S
from physio_stream.kinds import KINDS
from physio_stream.signals import eda, rr_cleaning
from physio_stream.signals.rr_cleaning import INTERVAL, UNMEASURED
from physio_stream.signals.stage import AT, Rows, window_of
from physio_stream.sources.files import Recording
from physio_stream.wire import Estimate

_ROUNDING_S = 1e-6


class Answers(NamedTuple):
    """The values of a segment's windows, how many windows fit in it, and the others' reasons."""

    values: list[float]
    windows: int
    reasons: Counter[str]


class EdaSummary(NamedTuple):
    """For how long EDA was measured in a segment, and its features there."""

    measured_s: float
    features: dict[str, float]


class SegmentData(NamedTuple):
    """What was measured in one segment, by signal or by the name of the value.

    Each of `beats` starts with a break, so that those of several segments can be put end to end.
    """

    segment: TimedSegment
    beats: dict[str, Rows]
    eda_summaries: dict[str, EdaSummary]
    answers: dict[str, Answers]
    models: set[str]


def segment_data(
    options: AnalysisOptions,
    zone: str | None,
    rest: str | None,
    files: RecordingFiles,
    recording: Recording,
) -> list[SegmentData]:
    """Measure each segment of `recording`.

    `zone` is the time zone of the table's dates. If `rest` names a condition, each person's stress
    is judged against their longest segment of it.
    """
    segments = segments_of(files, recording, zone)
    if rest is None:
        measured = measure(recording, files.wearer, options)
        return list(_data(measured, segments))
    if files.segments is None and rest not in (names := [each.condition for each in segments]):
        listed = ", ".join(dict.fromkeys(names))
        raise FileError(f"--baseline {rest!r} is no file, and none of the markers {listed:.200}")
    found: list[SegmentData] = []
    for person in dict.fromkeys(each.person for each in segments):
        rest_files = files.rests.get(person, files)
        resting = recording if rest_files is files else rest_files.read(lambda *_: None)
        own = [
            each for each in segments_of(rest_files, resting, zone) if each[:2] == (person, rest)
        ]
        spans_s = max((each[2:] for each in own), key=lambda s: s[1] - s[0], default=(0.0, 0.0))
        try:
            baseline = Rest(resting, *spans_s)
            measured = measure(recording, files.wearer, options._replace(baseline=baseline))
        except UnusableRestError:
            measured = measure(recording, files.wearer, options)
            for each in measured.stress:
                each.values, each.reason = None, "no_usable_rest"
        found += _data(measured, [each for each in segments if each.person == person])
    return found


def _data(measured: Measured, segments: list[TimedSegment]) -> Iterator[SegmentData]:
    origin_s, heart, stress = measured[:3]
    stress_window_s = max((e.end - e.start for e in stress), default=VARIABILITY_WINDOW_S)
    models = {each.model for each in stress if each.model}
    for segment in segments:
        answers = partial(_answers, origin_s + segment.start_s, origin_s + segment.end_s)
        by_name = {
            "hr_bpm": answers(heart, "hr_bpm", RATE_WINDOW_S, TICK_S),
            "breaths_per_min": answers(heart, "breaths_per_min", VARIABILITY_WINDOW_S, TICK_S),
            "stress": answers(stress, "probability", stress_window_s, KINDS["stress"].period_s),
        }
        beats = {name: _beats(rows, segment) for name, rows in measured.beats.items()}
        edas = {name: _eda(rows, segment) for name, rows in measured.eda.items()}
        yield SegmentData(segment, beats, edas, by_name, models)


def _beats(rows: Rows, segment: TimedSegment) -> Rows:
    inside = window_of(rows, segment.start_s, segment.end_s + _ROUNDING_S, math.inf)
    inside = inside[inside[:, AT] - inside[:, INTERVAL] > segment.start_s - _ROUNDING_S]
    reject_irregular(inside)
    return np.concatenate([np.full((1, rr_cleaning.COLUMNS), UNMEASURED), inside])


def _eda(rows: Rows, segment: TimedSegment) -> EdaSummary:
    measured_s = len(window_of(rows, segment.start_s, segment.end_s, math.inf)) / eda.ROW_RATE_HZ
    features = eda_features(rows, segment.start_s, segment.end_s, math.inf, False).tolist()
    return EdaSummary(measured_s, dict(zip(EDA_FEATURES, features, strict=True)))


def _answers(
    start_s: float, end_s: float, found: list[Estimate], name: str, window_s: float, period_s: float
) -> Answers:
    # Counted from the clock, since a long gap gives one message and then none.
    first, last = math.ceil((start_s + window_s) / period_s), math.floor(end_s / period_s)
    if first > last and end_s - start_s >= window_s - _ROUNDING_S:  # it lies between two windows
        first = last = round(end_s / period_s)
    place = partial(bisect_left, found, key=lambda each: round(each.end / period_s))
    inside = found[place(first) : place(last + 1)]
    values = [each.values[name] for each in inside if each.values and name in each.values]
    reasons = Counter(each.reason for each in inside if each.reason)
    return Answers(values, max(last - first + 1, 0), reasons)
