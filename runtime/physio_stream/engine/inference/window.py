"""Turn one window of a wearer's stage outputs into a model's inputs."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import cast

import numpy as np

from physio_stream.engine.clock import LOOKAHEAD_S
from physio_stream.engine.inference.inputs import LAYOUTS, InputPlan, Layout
from physio_stream.engine.state.profile import BaselineKey, Baselines
from physio_stream.engine.streams.sampled import Stream
from physio_stream.engine.streams.stages import StageOutput
from physio_stream.engine.streams.stream_set import StreamSet
from physio_stream.features.baseline import Baseline, gather, quantile
from physio_stream.features.catalog import FEATURES, FeatureGroup
from physio_stream.features.heart import judge_beats
from physio_stream.features.series import by_second, second_rows, series
from physio_stream.models.card import FeatureInput, SeriesInput, WindowSpec
from physio_stream.signals.stage import Floats, Samples, window_of

_GOOD_COVERAGE = 0.5
_LEAST_RISE = 1e-3  # less is not worth computing
_OF_THE_HEART = ("beats", "ecg", "ppg", "hr")
_empty_baseline = cache(Baseline)  # shared by all wearers who lack the signal


@dataclass(slots=True)
class Source:
    """The best stream for a signal in a window, and the share of the window that it measured."""

    stream: Stream
    coverage: float = 0.0
    irregular: bool = False
    is_from_a_desk: bool = False


@dataclass(slots=True)
class _Group:
    """A group of features in a window. Without a `source`, they are all NaN."""

    key: BaselineKey
    source: Source | None
    values: Floats | None = None
    is_learnt: bool = False


class Window:
    """The `span_s` seconds up to `end_s` of one wearer. Each thing is computed once, on demand.

    `movement_rise` is the log of the ratio by which movement raises the heart rate. That part is
    taken out of the features.
    """

    __slots__ = (
        *("_baselines", "_end_s", "_groups", "_reasons", "_sources", "_span_s", "_stream_set"),
        "movement_rise",
    )

    def __init__(
        self,
        stream_set: StreamSet,
        baselines: Baselines,
        end_s: float,
        span_s: int,
        movement_rise: float = 0.0,
    ) -> None:
        self._stream_set, self._baselines = stream_set, baselines
        self._end_s, self._span_s, self.movement_rise = end_s, span_s, movement_rise
        self._sources: dict[str, Source | None] = {}
        self._reasons: dict[tuple[str, float], str | None] = {}
        self._groups: dict[tuple[FeatureGroup, int], _Group] = {}

    def source(self, signal: str) -> Source | None:
        """The best stream for `signal`, as a card names it, or None if the wearer has none."""
        if signal in self._sources:
            return self._sources[signal]
        best, layout = None, LAYOUTS[signal]
        for stream in self._stream_set.by_output.get(layout.output, ()):
            source = self._judge(stream, layout)
            if source.coverage >= _GOOD_COVERAGE or source.irregular:
                best = source
                break
            if best is None or source.coverage > best.coverage:
                best = source
        self._sources[signal] = best
        return best

    def unusable_reason(self, spec: WindowSpec) -> str | None:
        """Why the signals cannot serve `spec` in this window, or None if they can."""
        for signal in spec.signals:
            if reason := self._reason(signal, spec.least_coverage):
                return reason
        return None

    def has_run_long_enough(self, plan: InputPlan) -> bool:
        """Whether each signal that `plan` needs has run for its warm-up time."""
        for signal in plan.spec.signals:
            source = self.source(signal)
            if source is None or self._end_s - source.stream.first_s < plan.spec.warm_up_s:
                return False
        return True

    def baselines(self, plan: InputPlan) -> list[Baseline]:
        """The baselines that `plan` compares with, of the signals that it needs."""
        found = []
        for each in plan.baselined:
            if each[0].signal in plan.spec.signals:
                found.append(self._baseline(self._groups.get(each) or self._group(each)))
        return found

    def feature(self, name: str) -> float:
        """The feature `name` of this window, or NaN."""
        group, index = FEATURES[name]
        return self._values(self._group((group, self._span_s))).item(index)

    def usual(self, name: str, recently: bool = False) -> float:
        """The wearer's median of the feature `name`, over days or only `recently`, or NaN."""
        group, index = FEATURES[name]
        baseline = self._baseline(self._group((group, self._span_s)))
        return quantile(baseline.recent_centres if recently else baseline.centres, index, 0.5)

    def against_recent(self, name: str) -> float:
        """The feature `name` as a multiple of its recent median, or NaN."""
        group, index = FEATURES[name]
        found = self._group((group, self._span_s))
        median = quantile(self._baseline(found).recent_centres, index, 0.5)
        return self._values(found).item(index) / (median or math.nan)

    def baseline_updates(self, plan: InputPlan) -> list[tuple[BaselineKey, Floats]]:
        """The features for the baselines of `plan`, once, of each signal that is itself usable."""
        updates = []
        for each in plan.baselined:
            found = self._groups.get(each) or self._group(each)
            if not (found.is_learnt or self._reason(each[0].signal, plan.spec.least_coverage)):
                found.is_learnt = True
                updates.append((found.key, self._values(found)))
        return updates

    def inputs(self, plan: InputPlan, night: Mapping[str, float]) -> list[Samples]:
        """An array for each input of `plan`. `night` holds last night's measures."""
        ahead_s, inputs = plan.spec.lookahead_s, []
        for spec in plan.inputs:
            if isinstance(spec, FeatureInput):
                inputs.append(values := np.empty(len(spec.features), np.float32))
                for group, picks in plan.picks[spec.name].items():
                    found = self._group((group, spec.window_s))
                    features = self._compute(found, ahead_s) if ahead_s else self._values(found)
                    baseline = self._baseline(found)
                    gather(features, baseline.centres, baseline.recent_centres, picks, values)
            elif isinstance(spec, SeriesInput):
                inputs.append(self._series(spec, self._end_s + ahead_s))
            else:
                inputs.append(np.array([night.get(m, np.nan) for m in spec.measures], np.float32))
        return inputs

    def _reason(self, signal: str, least_coverage: float) -> str | None:
        if (key := (signal, least_coverage)) not in self._reasons:
            self._reasons[key] = self._find_reason(signal, least_coverage)
        return self._reasons[key]

    def _find_reason(self, signal: str, least_coverage: float) -> str | None:
        source, start_s = self.source(signal), self._end_s - self._span_s
        if source is None or source.stream.first_s >= self._end_s:
            return "no_signal"
        stream = source.stream
        if stream.fault:
            return stream.fault
        if self._end_s - stream.first_s < self._span_s:
            return "warming_up"
        if signal in _OF_THE_HEART and (beats := self.source("beats")) and beats.irregular:
            return "irregular_rhythm"
        if source.coverage < least_coverage:
            if self._stream_set.contact.was_off(stream, start_s):
                return "no_contact"
            present_s = stream.present_s(start_s, self._end_s)
            return "gap" if present_s < _GOOD_COVERAGE * self._span_s else "poor_signal"
        return None

    def _judge(self, stream: Stream, layout: Layout) -> Source:
        end_s, span_s = self._end_s, self._span_s
        start_s, known_s = end_s - span_s, end_s + LOOKAHEAD_S
        # A band off the skin gives no clear beats, so those that it gives are real.
        is_off = layout.output != "beats" and self._stream_set.contact.was_off(stream, start_s)
        if stream.fault or is_off:
            return Source(stream, is_from_a_desk=is_off)
        rows = stream.buffers[layout.output].rows
        if layout.output == "beats":
            normal_s, irregular = judge_beats(rows, start_s, end_s, known_s)
            return Source(stream, normal_s / span_s, irregular)
        if layout.output == "oxygen":
            percent = by_second(rows, start_s, span_s, known_s)
            return Source(stream, np.count_nonzero(np.isfinite(percent)) / span_s)
        count = len(window_of(rows, start_s, end_s, known_s))
        if layout.row_rate_hz:
            return Source(stream, count / layout.row_rate_hz / span_s)
        return Source(stream, stream.present_s(start_s, end_s) / span_s if count else 0.0)

    def _group(self, wanted: tuple[FeatureGroup, int]) -> _Group:
        if (found := self._groups.get(wanted)) is None:
            source = self.source(wanted[0].signal)
            is_pulse = source is not None and source.stream.signal == "ppg"
            found = self._groups[wanted] = _Group((*wanted, is_pulse), source)
        return found

    def _baseline(self, found: _Group) -> Baseline:
        """The wearer's baseline, or else a shared empty one that must not be updated."""
        return self._baselines.get(found.key) or _empty_baseline(found.key[0])

    def _values(self, found: _Group) -> Floats:
        if found.values is None:
            found.values = self._compute(found, 0)
        return found.values

    def _compute(self, found: _Group, ahead_s: int) -> Floats:
        (group, window_s, is_pulse), end_s = found.key, self._end_s + ahead_s
        if found.source is None or found.source.is_from_a_desk:
            return np.full(len(group.names), np.nan)
        rows = found.source.stream.buffers[cast(StageOutput, group.output)].rows
        values = group.compute(rows, end_s - window_s, end_s, end_s + LOOKAHEAD_S, is_pulse)
        if self.movement_rise > _LEAST_RISE:
            values *= np.exp(-self.movement_rise * group.rate_powers)
        return values

    def _series(self, spec: SeriesInput, end_s: float) -> Samples:
        source, layout = self.source(spec.signal), LAYOUTS[spec.signal]
        if source is None or source.is_from_a_desk:
            return np.zeros((2, spec.steps), np.float32)
        rows = source.stream.buffers[layout.output].for_series()
        reach_s = 1.5 / layout.row_rate_hz if layout.row_rate_hz else 0.0
        known_s = end_s + LOOKAHEAD_S
        if layout.output in ("oxygen", "rates"):
            start_s, reach_s = end_s - spec.window_s, 1.0
            rows = second_rows(by_second(rows, start_s, spec.window_s, known_s), start_s)
        return series(rows, layout.column, reach_s, end_s, known_s, spec.rate_hz, spec.steps)
