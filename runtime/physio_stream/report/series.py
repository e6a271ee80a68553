"""Each quantity over time, gathered from estimates and thinned for drawing."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from physio_stream.engine.night.history import reported_nights
from physio_stream.kinds import KINDS, LETTERS, STAGES, Value
from physio_stream.wire import Estimate

_STAGE_NUMBERS = {stage: float(number) for number, stage in enumerate(STAGES)}


class Point(NamedTuple):
    """The mean and the range of a series from `start` to `end`, in Unix seconds."""

    start: float
    end: float
    mean: float
    low: float
    high: float


class Gap(NamedTuple):
    """A stretch of a series without values, and the most common reason for that."""

    start: float
    end: float
    reason: str


@dataclass
class Series:
    """One value of one kind over time.

    Attributes:
        value: What is measured.
        period_s: The time from one window to the next.
        windows: Each window's number, or the reason why it has none, by the window's end. A sleep
            stage is given as its index in `STAGES`.
        with_hindsight: The ends of the windows that were scored after their night.
    """

    value: Value
    period_s: int
    windows: dict[float, float | str] = field(default_factory=dict)
    with_hindsight: set[float] = field(default_factory=set)

    def values(self) -> list[float]:
        """Return the numbers of the windows that have one."""
        return [each for each in self.windows.values() if not isinstance(each, str)]

    def reasons_s(self) -> list[tuple[str, float]]:
        """Return each reason for a missing number with its total time, the longest first."""
        counts = Counter(each for each in self.windows.values() if isinstance(each, str))
        return [(reason, count * self.period_s) for reason, count in counts.most_common()]

    def thinned(self, step_s: float) -> tuple[list[Point], list[Gap]]:
        """Merge the windows into steps of at least `step_s`, and return the points and the gaps.

        A step has a point only if half of it or more has values, so that a few isolated values
        never bridge a gap.
        """
        size = max(math.ceil(step_s / self.period_s), 1)
        step_s = float(size * self.period_s)
        steps: dict[int, list[float | str]] = defaultdict(list)
        for end_s, found in self.windows.items():
            steps[math.ceil(end_s / step_s)].append(found)
        points: list[Point] = []
        gaps: list[Gap] = []
        for number, held in sorted(steps.items()):
            start_s, end_s = (number - 1) * step_s, number * step_s
            values = [each for each in held if not isinstance(each, str)]
            if 2 * len(values) >= size:
                points.append(Point(start_s, end_s, fmean(values), min(values), max(values)))
            elif reasons := Counter(each for each in held if isinstance(each, str)):
                ((reason, _),) = reasons.most_common(1)
                if gaps and gaps[-1][1:] == (start_s, reason):
                    start_s = gaps.pop().start
                gaps.append(Gap(start_s, end_s, reason))
        return points, gaps


def gather(estimates: Iterable[Estimate], start_s: float, end_s: float) -> dict[str, Series]:
    """Return the series, named KIND.VALUE, of the windows that end from `start_s` to `end_s`.

    A window that was published again counts once, and a scored night replaces live values. Of
    nights that overlap, only the reported one counts.
    """
    by_kind = {
        kind.name: [Series(v, kind.period_s) for v in kind.shown().values() if v.form != "text"]
        for kind in KINDS.values()
        if kind.period_s
    }
    found = {f"{kind}.{each.value.name}": each for kind in by_kind for each in by_kind[kind]}
    nights = []
    for estimate in estimates:
        if estimate.kind == "night":
            nights.append(estimate)
        elif start_s < estimate.end <= end_s:
            for series in by_kind.get(estimate.kind, ()):
                series.windows[estimate.end] = _number_or_reason(estimate, series.value)
    for night in reported_nights(nights):
        course = night.course or {}
        stages = [LETTERS.index(letter) for letter in course.get("stages", "")]
        for name, values in (
            ("sleep.stage", [stage if stage < len(STAGES) else None for stage in stages]),
            ("apnea.probability", course.get("apnea", ())),
        ):
            series = found[name]
            for number, value in enumerate(values, math.ceil(night.start / series.period_s) + 1):
                if start_s < (at_s := number * series.period_s) <= end_s:
                    series.windows[at_s] = "unscored" if value is None else value
                    series.with_hindsight.add(at_s)
    return {name: series for name, series in found.items() if series.windows}


def _number_or_reason(estimate: Estimate, value: Value) -> float | str:
    if value.name in (estimate.values or {}).get("checkins_needed", ()):
        return "checkins_needed"
    if (found := value.read(estimate.values)) is None:
        return estimate.reason or "withheld"
    return _STAGE_NUMBERS.get(found, "withheld") if isinstance(found, str) else float(found)
