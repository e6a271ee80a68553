"""Time columns: their moments, the rate that they show, and the holes in them."""

import logging
import math
import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise
from typing import NamedTuple
from zoneinfo import ZoneInfo

import numpy as np
from numpy.typing import NDArray

from physio_stream.errors import FileError
from physio_stream.signals.stage import Floats
from physio_stream.sources.files import spill
from physio_stream.sources.files.channels import parse_label
from physio_stream.sources.files.table import Table, is_number

logger = logging.getLogger(__name__)

SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0}
UNIX_RANGE_S = (1e9, 4e9)  # 2001 to 2096
DAY_S = 86400.0

# In typical steps. Rounded or jittery stamps often step twice as far; exact ones only at a hole.
HOLE_STEPS = 1.6
ROUGH_HOLE_STEPS = 2.5
ROUGH_SHARE = 0.02
# How far stamps may stray from an even rate, beyond their rounding.
MAX_JITTER_S = 0.05
MAX_WANDER = 1e-3

_TIME_NAME = re.compile(
    r"(phone|sensor|unix|elapsed|utc|local)?"
    r"(t|ts|time|timestamps?|datetime|seconds?|secs?|ms|millis)(utc|unix)?"
)
_DAY_FIRST = re.compile(r"^(\d\d?)\.(\d\d?)\.(\d{4})")
_LOOSE_DATE = re.compile(
    r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)[ T_]+(\d\d?):(\d\d?)(?::(\d\d?)([.,]\d+)?)?"
    r" ?(Z|UTC|[-+]\d\d:?\d\d)?"
)
_TIME_OF_DAY = re.compile(r"(\d{1,2}):(\d\d):(\d\d(?:[.,]\d+)?)")


class Stamps(NamedTuple):
    """Each row's time from the first row's, which is `start_s` in Unix time if that is known."""

    times_s: Floats
    start_s: float | None
    unit_is_known: bool = True
    start_is_naive: bool = False


class Run(NamedTuple):
    """Evenly spaced rows."""

    rows: slice
    offset_s: float


def find_time_columns(names: list[str]) -> list[int]:
    """The best first: one with a unit is a sensor's own clock, and steadier than a phone's."""
    labels = [parse_label(name) for name in names]
    found = [i for i, label in enumerate(labels) if _TIME_NAME.fullmatch("".join(label.words))]
    found = found or [i for i, label in enumerate(labels) if label.words == ("date",)]
    return sorted(found, key=lambda column: labels[column].unit not in SECONDS_PER_UNIT)


def parse_date(text: str) -> datetime:
    """A date with the year first, or as 31.01.2025. It is naive unless it gives a zone."""
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        if (match := _LOOSE_DATE.fullmatch(_DAY_FIRST.sub(r"\3-\2-\1", text.upper()))) is None:
            raise
    year, month, day, hour, minute, second, fraction, zone = match.groups("")
    zone = "Z" if zone == "UTC" else zone
    return datetime.fromisoformat(
        f"{year}-{month:0>2}-{day:0>2}T{hour:0>2}:{minute:0>2}:{second:0>2}{fraction}{zone}"
    )


def unix_time(moment: datetime) -> float:
    """A naive moment is taken as UTC."""
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def parse_moment(text: str) -> float:
    """Unix time from a number of seconds or a date."""
    return float(text.replace(",", ".")) if is_number(text) else unix_time(parse_date(text))


def in_zone(moment: datetime, zone: str) -> datetime:
    """A naive moment as the clocks of an IANA time zone show it."""
    try:
        local = moment.replace(tzinfo=ZoneInfo(zone))
    except (KeyError, ValueError, OSError):
        raise FileError(f"unknown time zone {zone!r}; use a name such as Europe/Berlin") from None
    if local.utcoffset() != local.replace(fold=1).utcoffset():
        raise FileError(
            f"the clocks in {zone} skip or repeat {moment:%Y-%m-%d %H:%M}; give an offset instead"
        )
    return local


def read_stamps(table: Table, column: int) -> Stamps:
    first = table.cell(0, column)
    if is_number(first) or not first:
        unit = parse_label(table.names[column]).unit if table.names else None
        stamps = _from_numbers(table.numbers(column), SECONDS_PER_UNIT.get(unit or ""))
    else:
        stamps = _from_text(table, column, has_date=not _TIME_OF_DAY.fullmatch(first))
    check_order(table, column, stamps.times_s)
    return stamps


def check_order(table: Table, column: int, times: Floats) -> None:
    if len(missing := spill.rows_where(lambda part: ~np.isfinite(part), times)):
        raise table.fault(missing[0], "the time is missing")
    if len(backwards := _steps_where(lambda steps: steps < 0, times)):
        before, after = (table.cell(backwards[0] + step, column) for step in (0, 1))
        raise table.fault(backwards[0] + 1, f"time runs back, from {before} to {after}")


def unix_scale(value: float, unit_s: float | None) -> float | None:
    """The seconds in one unit of `value`, if it is a Unix time."""
    scales = [unit_s] if unit_s else [1.0, 1e-3, 1e-6, 1e-9]
    return next((s for s in scales if UNIX_RANGE_S[0] <= value * s <= UNIX_RANGE_S[1]), None)


def _from_numbers(values: Floats, unit_s: float | None) -> Stamps:
    first = float(values[0])
    origin, scale = first if math.isfinite(first) else 0.0, unix_scale(first, unit_s)
    times_s = spill.apply(lambda part: (part - origin) * (scale or unit_s or 1.0), values)
    if scale is not None:
        return Stamps(times_s, first * scale)
    return Stamps(times_s, None, unit_is_known=unit_s is not None)


def _from_text(table: Table, column: int, has_date: bool) -> Stamps:
    parse = parse_moment if has_date else parse_time_of_day
    times_s = np.empty(len(table.rows))
    for row, cell in enumerate(table.cells(column)):
        try:
            times_s[row] = parse(cell)
        except (ValueError, OverflowError):
            cause = f"{cell[:40]!r} is not a time in seconds, or in the form 2025-01-31 23:59:59"
            raise table.fault(row, cause) from None
    if has_date:
        is_naive = parse_date(table.cell(0, column)).tzinfo is None
        return Stamps(times_s - times_s[0], float(times_s[0]), start_is_naive=is_naive)
    midnights = np.cumsum(np.diff(times_s, prepend=times_s[0]) < -DAY_S / 2)
    return Stamps(times_s + midnights * DAY_S - times_s[0], None)


def parse_time_of_day(text: str) -> float:
    match = _TIME_OF_DAY.fullmatch(text)
    if match is None:
        raise ValueError(text)
    return 3600 * int(match[1]) + 60 * int(match[2]) + float(match[3].replace(",", "."))


def find_runs(times_s: Floats) -> tuple[float, list[Run]]:
    """The rate in Hz that stamps show, and the runs between their holes."""
    typical_s = _typical_step_s(times_s)
    hole_steps = ROUGH_HOLE_STEPS if _is_rough(times_s, typical_s) else HOLE_STEPS
    holes = _steps_where(lambda steps_s: steps_s / typical_s > hole_steps, times_s) + 1
    spans = spans_between(holes, len(times_s))
    rate_hz = _fit_rate([times_s[span] for span in spans], typical_s)
    return rate_hz, [Run(span, float(times_s[span.start])) for span in spans]


def spans_between(cuts: Iterable[int], count: int) -> list[slice]:
    return [slice(first, stop) for first, stop in pairwise([0, *cuts, count])]


def _steps_where(test: Callable[[Floats], NDArray[np.bool_]], times: Floats) -> NDArray[np.intp]:
    return spill.rows_where(lambda part: test(np.diff(part)), times, overlap=1)


def _typical_step_s(times_s: Floats) -> float:
    """The median of those that advance. Stamps have few digits, and so few different steps."""
    tallies = [np.unique(np.diff(part), return_counts=True) for part in spill.blocks(times_s, 1)]
    steps_s, counts = map(np.concatenate, zip(*tallies, strict=True))
    if not (advances := steps_s > 0).any():
        raise FileError("the time column never advances; remove it and give --rate")
    weights = counts[advances]
    return float(np.quantile(steps_s[advances], 0.5, weights=weights, method="inverted_cdf"))


def _is_rough(times_s: Floats, typical_s: float) -> bool:
    """Double steps come from jitter if they are common, and from rounding if they are regular."""

    def is_double(steps_s: Floats) -> NDArray[np.bool_]:
        return (steps_s / typical_s > HOLE_STEPS) & (steps_s / typical_s <= ROUGH_HOLE_STEPS)

    doubles = _steps_where(is_double, times_s)
    spacings = np.diff(doubles)
    is_regular = len(spacings) > 1 and np.ptp(spacings) <= 1 + ROUGH_SHARE * spacings.mean()
    return bool(is_regular or len(doubles) > ROUGH_SHARE * (len(times_s) - 1))


def fit_period(runs_s: list[Floats]) -> tuple[float, float]:
    """One least-squares slope through all runs, and the furthest that a stamp strays from it."""
    sums = [((rows * times_s).sum(), (rows * rows).sum()) for rows, times_s in _centred(runs_s)]
    period_s = float(np.divide(*np.sum(sums, axis=0)))
    strays_s = [np.abs(times_s - rows * period_s).max() for rows, times_s in _centred(runs_s)]
    return period_s, float(np.max(strays_s))


def _centred(runs_s: list[Floats]) -> Iterator[tuple[Floats, Floats]]:
    """Blocks of row numbers and of times, each from the middle of its run."""
    for run_s in runs_s:
        mean_s = sum(part.sum() for part in spill.blocks(run_s)) / len(run_s)
        first = (1 - len(run_s)) / 2
        for part in spill.blocks(run_s):
            yield first + np.arange(len(part), dtype=float), part - mean_s
            first += len(part)


def _fit_rate(runs_s: list[Floats], typical_step_s: float) -> float:
    period_s, stray_s = fit_period(runs_s)
    if not 1e-9 < period_s < math.inf:
        raise FileError("the time column shows no even rate; remove it and give --rate")
    reach = (max(map(len, runs_s)) - 1) / 2
    if stray_s > typical_step_s + MAX_JITTER_S + MAX_WANDER * reach * period_s:
        raise FileError(
            f"the time column strays {stray_s:.2g} s from an even rate; "
            "if the samples are evenly spaced, remove it and give --rate"
        )
    whole_hz = max(1, round(1 / period_s))
    if abs(period_s - 1 / whole_hz) * reach <= stray_s + 1e-9:
        return float(whole_hz)
    return 1 / period_s


def read_start(table: Table, column: int) -> Stamps:
    """The first row alone, with no start if this column does not tell it."""
    try:
        return read_stamps(replace(table, rows=table.rows[:1]), column)
    except FileError as error:
        logger.warning("leaving out the start time: %s", error)
        return Stamps(np.zeros(1), None)
