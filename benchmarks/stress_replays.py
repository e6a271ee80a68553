"""Recordings for the stress benchmarks, and what the engine makes of them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

import numpy as np

from benchmarks.data import data_set
from benchmarks.sessions import root_of, sessions_of
from physio_stream.analysis.estimates import estimates
from physio_stream.engine import Engine
from physio_stream.kinds import LIKELY
from physio_stream.models.model import load_models
from physio_stream.sources.files import Recording, Track
from physio_stream.sources.files.tracks import split_intervals
from physio_training.datasets import mmash
from physio_training.datasets.labels import covered_s, stress_labels
from physio_training.datasets.rr_healthy import read_intervals
from physio_training.datasets.session import DataSet, Session

MODELS = load_models()
_HOLTERS = {"nsr2db": "derived/nsr*.txt", "rr-healthy": "[0-9]*.txt"}


class Replay(NamedTuple):
    """A session's `stress` windows after warm-up. `probability` is NaN where there is a reason."""

    session: Session
    end_s: np.ndarray
    probability: np.ndarray
    reason: np.ndarray
    model: np.ndarray
    episodes: int

    def within(self, label: str) -> np.ndarray:
        """Which windows lie wholly in spans with this label or condition."""
        spans = [replace(s, label=label) for s in self.session.spans if label == s.condition]
        return covered_s([*self.session.spans, *spans], {label}, self.end_s - 60, self.end_s) > 59.9

    def awake(self) -> np.ndarray:
        """By the actigraph if there was one. Otherwise, mode `auto` gives stress only by day."""
        return self.within("up") if self.session.spans else np.ones(len(self.end_s), bool)

    def labels(self) -> np.ndarray:
        return stress_labels(self.session.spans, self.end_s)


def replay(session: Session, mode: str = "day", tracks: Sequence[Track] | None = None) -> Replay:
    recording = Recording(list(session.read().tracks if tracks is None else tracks))
    found = list(estimates(recording, Engine(mode, ["stress", "episode"], MODELS), "wearer"))
    windows = [each for each in found if each.kind == "stress" and each.reason != "warming_up"]
    return Replay(
        session,
        np.array([each.end for each in windows]),
        np.array([each.values["probability"] if each.values else np.nan for each in windows]),
        np.array([each.reason or "" for each in windows], str),
        np.array([each.model or "" for each in windows], str),
        sum(each.kind == "episode" and each.values["state"] == "started" for each in found),
    )


def pooled(replays: Sequence[Replay], rows) -> np.ndarray:
    """The probabilities of the windows that `rows` picks from each replay."""
    return np.concatenate([each.probability[rows(each)] for each in replays])


def stressed(probability: np.ndarray) -> float:
    """The share of the answered windows that are called stressed."""
    return (probability >= LIKELY).sum() / max(np.isfinite(probability).sum(), 1)


def describe(probability: np.ndarray) -> str:
    return (
        f"{len(probability)} windows, {np.isfinite(probability).mean():.1%} answered, stressed in "
        f"{(probability >= LIKELY).mean():.1%} of all and {stressed(probability):.1%} of those"
    )


def days(name: str) -> Iterator[Session]:
    """A day of beats from each person in mmash, nsr2db or rr-healthy, children included."""
    if name == "mmash":
        yield from (session for session in sessions_of(mmash.DATA_SET) if session.spans)
        return
    for path in sorted(data_set(name).glob(_HOLTERS[name])):
        yield Session(name, path.stem, path.stem, partial(read_intervals, path), ())


@cache
def _steps(name: str, start_clock_s: float) -> Track:
    return mmash.read_steps(root_of(mmash.DATA_SET) / name, start_clock_s)


def steps(session: Session) -> Track:
    """The steps in each second of an mmash `session`."""
    return _steps(session.name, session.facts["start_clock_s"])


def steps_per_min(replayed: Replay, minutes: int = 5) -> np.ndarray:
    """Over the `minutes` up to the end of each window."""
    totals = np.r_[0, np.nancumsum(steps(replayed.session).values)]
    until = partial(np.interp, xp=np.arange(len(totals)), fp=totals)
    return (until(replayed.end_s) - until(replayed.end_s - 60 * minutes)) / minutes


def as_intervals(session: Session) -> Session:
    """A laboratory `session` with only its accepted beats, as a chest strap would send them."""
    recording = replace(session.read(), start_s=None)
    found = estimates(recording, Engine("day", ["beat"], ()), "wearer", with_beats=True)
    beats = [each for each in found if each.kind == "beat" and each.values["accepted"]]
    track = Track("rr", np.float32([each.values["interval_ms"] for each in beats]), None)
    tracks = split_intervals(track, np.array([each.end for each in beats])) if beats else []
    return replace(session, read=partial(Recording, tracks))


def after_a_day(session: Session, day: Replay, percentile: int) -> Session:
    """`session`, straight after the beats of `day` up to the middle of its longest waking stretch.

    They are scaled so that this `percentile` of their waking rate is the person's rate at rest.
    """
    tracks = session.read().tracks
    ends_s = np.concatenate([t.offset_s + np.cumsum(t.values) / 1e3 for t in tracks])
    rest_ms = np.median(
        np.concatenate([t.values for t in tracks])[stress_labels(session.spans, ends_s) == 0]
    )
    intervals_ms = day.session.read().tracks[0].values
    beats_s = np.cumsum(intervals_ms, dtype=float) / 1e3
    minutes_ms = 6e4 / np.maximum(np.diff(beats_s.searchsorted([day.end_s - 60, day.end_s]).T), 1)
    stretch_s = max(np.split(day.end_s, np.flatnonzero(np.diff(day.end_s) > 60) + 1), key=len)
    scale = rest_ms / np.percentile(minutes_ms, 100 - percentile)
    before = Track("rr", np.float32(scale * intervals_ms[beats_s < np.median(stretch_s)]), None)
    shift_s = 10 * np.ceil(before.duration_s / 10)
    tracks = [before, *(replace(each, offset_s=each.offset_s + shift_s) for each in tracks)]
    spans = (
        replace(s, start_s=s.start_s + shift_s, end_s=s.end_s + shift_s) for s in session.spans
    )
    return replace(session, read=partial(Recording, tracks), spans=tuple(spans))


def laboratory_beats(source: DataSet) -> list[Session]:
    """The sessions of `source` that have a task and beats, as intervals."""
    found = (as_intervals(each) for each in sessions_of(source) if each.has_any("stress"))
    return [each for each in found if each.read().tracks]


def after_days(laboratory: Sequence[Session], days: Sequence[Replay], percentile: int):
    """Each of the `laboratory` sessions after another of `days`."""
    return [
        after_a_day(each, days[index % len(days)], percentile)
        for index, each in enumerate(laboratory)
    ]
