"""Time columns: which they are, and each row's time."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from physio_stream.errors import FileError
from physio_stream.signals.stage import Floats
from physio_stream.sources.files import disk_arrays
from physio_stream.sources.files.channels import fraction_s, parse_label, parse_unit
from physio_stream.sources.files.recording import ClockChanges
from physio_stream.sources.files.sampling_rate import steps_where
from physio_stream.sources.files.text import apps, dates, row_order, summer_time
from physio_stream.sources.files.text.cells import CLOCK, MISSING, is_number, parse_number
from physio_stream.sources.files.text.dates import DAY_S
from physio_stream.sources.files.text.table import LAYOUT_LINES, Table, split

logger = logging.getLogger(__name__)

SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0, "h": 3600.0}
UNIX_RANGE_S = (1e9, 4e9)  # 2001 to 2096
MAX_STAMP = 1e30  # beyond any clock in any unit, so it stands for a missing time
MAX_SPREADSHEET_SPAN = 10  # as seconds, too few for any estimate
MAX_STEP_BACK_S = 5.0  # a phone stamps a burst of samples by counting back from its arrival
MAX_STEP_BACK_SHARE = 0.1  # of all the time; beyond it, the clock starts again

_TIME_NAME = re.compile(
    r"(phone|sensor|unix|epoch|elapsed|utc|local)?"
    r"(t|ts|time|timestamps?|dateandtime|datetime|seconds?|secs?|ms|millis|zeit|uhrzeit)"
    r"(utc|unix|epoch|local)?"
)
_TIME_WORD = re.compile(r"time|stamp|epoch|unix|date")
_ROUNDED = re.compile(r"\d([.,]\d{1,5})?e\+\d\d", re.IGNORECASE)


class Stamps(NamedTuple):
    """Each row's time from the first row's, which is `start_s` in Unix time if that is known.

    Attributes:
        is_reversed: The table has its latest row first, and `times_s` run from its last row.
        is_rough: Some times step back a little, or were filled in between a frame's stamps.
    """

    times_s: Floats
    start_s: float | None
    unit_is_known: bool = True
    start_is_naive: bool = False
    clock_changes: ClockChanges = ()
    is_reversed: bool = False
    is_rough: bool = False


class _Clock(NamedTuple):
    """A column's times as they stand, with NaN where it is empty."""

    values: Floats
    unit_s: float | None = 1.0
    is_dated: bool = False
    is_local: bool = False
    wraps_s: float | None = None


def find_time_columns(names: list[str]) -> list[int]:
    """Return the time columns, best first: one with a unit is a sensor's own, steadier clock."""
    found = [column for column, name in enumerate(names) if _names_time(name)]
    return sorted(found, key=lambda column: _rank(names[column])) or _find_date_columns(names)


def find_by_content(table: Table) -> list[int]:
    """Return the first column, if any, of dates with times, or of Unix times under a like name."""
    for column, name in enumerate(table.names[:LAYOUT_LINES]):
        first, last = (table.cell(row, column) for row in (0, -1))
        with suppress(ValueError):
            if is_number(first):
                if _TIME_WORD.search(name.lower()) and unix_scale(parse_number(first), None):
                    return [column]
            elif first != last and CLOCK.search(first):
                dates.parse_date(first, is_day_first=True)
                return [column]
    return []


def with_date_column(names: list[str], clock_columns: list[int]) -> list[int]:
    """Return `clock_columns`, and the column of dates that completes them."""
    return clock_columns and [*clock_columns, *_find_date_columns(names)[:1]]


def _rank(name: str) -> int:
    """Minutes and hours beside another clock are rounded, and a bare `ms` may be its fraction."""
    if (_unit_s(name) or 1.0) > 1:
        return 2
    return 0 if parse_label(name).unit in SECONDS_PER_UNIT else 1


def _names_time(name: str) -> bool:
    words = parse_label(name).words
    # In `time_hr`, that is the heart rate.
    if len(words) > 1 and words[-1] != "hr" and parse_unit(words[-1]) in SECONDS_PER_UNIT:
        words = words[:-1]
    return _TIME_NAME.fullmatch("".join(words)) is not None


def _unit_s(name: str) -> float | None:
    """A unit may also be the name's last word, as in `time_min` and `millis`."""
    words, unit = parse_label(name)
    return fraction_s(unit) or SECONDS_PER_UNIT.get(unit or parse_unit("".join(words[-1:])) or "")


def _find_date_columns(names: list[str]) -> list[int]:
    return [i for i, name in enumerate(apps.plain_names(names)) if name in ("date", "datum")]


def read_stamps(table: Table, column: int, zone: str | None = None) -> Stamps:
    """Read each row's time from a `column` of numbers, dates or times of day in `zone`."""
    clock = _read_clock(table, column)
    times = clock.values
    if clock.wraps_s:
        stamped = np.isfinite(times)
        times[stamped] = np.unwrap(times[stamped], period=clock.wraps_s)
    missing = disk_arrays.rows_where(lambda part: ~(np.abs(part) < MAX_STAMP), times)
    if len(missing) and not 2 <= len(times) - len(missing) <= len(missing):
        raise table.row_error(missing[0], "the time is missing")
    if len(missing):
        times = row_order.fill_frames(times, missing)
    _check_distinct(table, column, times)
    # Over an hour of rows may seem to fall in autumn, so the steps decide and not the ends.
    steps = np.diff(disk_arrays.excerpt(times))
    if is_reversed := bool(np.sum(steps < 0) > 1 + 10 * np.sum(steps > 0)):
        times = times[::-1]
    changes: ClockChanges = ()
    if clock.is_local:
        times, changes = summer_time.without_changes(times, clock.is_dated, zone)
    first, unit_s = float(times[0]), clock.unit_s or 1.0
    times_s = disk_arrays.apply(lambda part: (part - first) * unit_s, times)
    steps_back = _check_steps_back(table, column, times_s, is_reversed)
    start_s = first * unit_s if clock.is_dated else None
    is_naive, is_rough = clock.is_dated and clock.is_local, steps_back or len(missing) > 0
    unit_is_known = clock.unit_s is not None
    return Stamps(times_s, start_s, unit_is_known, is_naive, changes, is_reversed, is_rough)


def _check_distinct(table: Table, column: int, times: Floats) -> None:
    first, steps = table.cell(0, column), np.diff(disk_arrays.excerpt(times))
    if len(steps) < 2:
        return
    if _ROUNDED.fullmatch(first) and abs(times[0]) >= UNIX_RANGE_S[0] and np.median(steps) == 0:
        raise table.row_error(
            0,
            f"the times are all equal, or nearly, since a spreadsheet rounded them to {first}; "
            "use the file as it was exported",
        )
    if not steps.any() and len(steps) > LAYOUT_LINES // 10:
        raise table.row_error(
            0, f"all times are equal, at {first[:40]}; remove that column and give --rate"
        )


def _check_steps_back(table: Table, column: int, times_s: Floats, is_reversed: bool) -> bool:
    """Refuse times that run back by more than a little, and tell whether any do at all."""
    if not len(steps_where(lambda steps: steps < 0, times_s)):
        return False
    behind_s = np.maximum.accumulate(times_s) - times_s
    allowed_s = min(MAX_STEP_BACK_S, MAX_STEP_BACK_SHARE * np.ptp(times_s))
    if len(late := np.flatnonzero(behind_s > allowed_s)):
        raise _runs_back(table, column, len(times_s) - late[0] if is_reversed else late[0])
    return True


def _runs_back(table: Table, column: int, row: int) -> FileError:
    before, after = (table.cell(row + step, column)[:40] for step in (-1, 0))
    return table.row_error(row, f"time runs back, from {before} to {after}")


def check_order(table: Table, column: int, times: Floats) -> None:
    """Raise FileError at the first row of `column` whose time is missing or runs backwards."""
    if len(missing := disk_arrays.rows_where(lambda part: ~np.isfinite(part), times)):
        raise table.row_error(missing[0], "the time is missing")
    if len(backwards := steps_where(lambda steps: steps < 0, times)):
        raise _runs_back(table, column, backwards[0] + 1)


def unix_scale(value: float, unit_s: float | None) -> float | None:
    """Return the seconds in one unit of `value` if it is a Unix time, trying units if unknown."""
    scales = [unit_s] if unit_s else [1.0, 1e-3, 1e-6, 1e-9]
    return next((s for s in scales if UNIX_RANGE_S[0] <= value * s <= UNIX_RANGE_S[1]), None)


def _read_clock(table: Table, column: int) -> _Clock:
    first = next((cell for cell in table.cells(column) if cell.lower() not in MISSING), "")
    if is_number(first) or not first:
        return _from_numbers(table, column)
    if clock := CLOCK.fullmatch(first):
        return _from_times_of_day(table, column, clock)
    return _from_dates(table, lambda: table.cells(column))


def _from_numbers(table: Table, column: int) -> _Clock:
    values, unit_s = table.numbers(column), _unit_s(table.labels[column])
    known = (excerpt := disk_arrays.excerpt(values))[np.isfinite(excerpt)]
    first = float(known[0]) if len(known) else 0.0
    if (scale := unix_scale(first, unit_s)) is not None:
        return _Clock(values, scale, is_dated=True)
    low, high = dates.SPREADSHEET_DAYS
    if unit_s is None and low <= first < high and 0 < np.ptp(known) < MAX_SPREADSHEET_SPAN:
        logger.warning("taking times such as %s as a spreadsheet's day numbers", first)
        times_s = np.round((values - dates.SPREADSHEET_UNIX_DAY) * DAY_S, 3)
        return _Clock(times_s, is_dated=True, is_local=True)
    return _Clock(values, unit_s)


def _from_dates(table: Table, cells: Callable[[], Iterator[str]]) -> _Clock:
    first = next(filter(None, cells()), "")
    is_day_first = apps.find_app(table.names).is_day_first
    if not re.match(r"\d{4}", first):
        shown = dates.find_day_order(cells(), are_successive=True)
        is_day_first = is_day_first if shown is None else shown
    times_s = table.parsed(cells(), lambda c: dates.unix_time(dates.parse_date(c, is_day_first)))
    is_local = bool(first) and dates.parse_date(first, is_day_first).tzinfo is None
    return _Clock(times_s, is_dated=True, is_local=is_local)


def _from_times_of_day(table: Table, column: int, first: re.Match[str]) -> _Clock:
    times_s = table.parsed(table.cells(column), dates.parse_time_of_day)
    if first["fraction"] and not first["second"]:  # minutes and seconds alone
        return _Clock(times_s, wraps_s=3600.0)
    if (start_s := _stated_start_s(table)) is not None:
        return _Clock(times_s + start_s, is_dated=True, is_local=True)
    undated = _Clock(times_s, is_local=True, wraps_s=DAY_S)
    if not (date_columns := _find_date_columns(table.names)):
        if not (first["second"] or first["half"]):
            cause = f"{first[0]} may be hours and minutes, or minutes and seconds; write 23:59:59"
            raise table.row_error(0, cause)
        return undated

    def days() -> Iterator[str]:
        return map(_day_text, table.cells(date_columns[0]))

    distinct = set(days()) - {""}
    try:
        midnights = _from_dates(table, days)
    except FileError as error:
        if len(distinct) > 2:
            raise
        logger.warning("leaving out the dates: %s", error)
        return undated
    if len(distinct) == 1:  # it is the session's, even past midnight
        return undated._replace(values=times_s + np.nanmax(midnights.values), is_dated=True)
    return midnights._replace(values=midnights.values + times_s) if distinct else undated


def _day_text(cell: str) -> str:
    """A spreadsheet may add midnight to a date, or show its day number."""
    low, high = dates.SPREADSHEET_DAYS
    if len(cell) == len(str(low)) and cell.isdecimal() and low <= int(cell) < high:
        return str(dates.of_day_number(int(cell)).date())
    return CLOCK.sub("", cell).strip()


def _stated_start_s(table: Table) -> float | None:
    app = apps.find_app(table.names)
    if app.start is None or len(table.title) < 2:
        return None
    names, cells = (split(line, table.separator) for line in table.title[-2:])
    stated = dict(zip(apps.plain_names(names), cells, strict=False))
    text = " ".join(stated.get(name, "") for name in app.start)
    # Slashes come of a spreadsheet, which may have changed the order.
    is_day_first = None if "/" in text else app.is_day_first
    try:
        return dates.unix_time(dates.parse_date(text, is_day_first))
    except ValueError as error:
        logger.warning("leaving out the start time: %s", dates.why_no_time(text, error))
        return None


def read_start(table: Table, column: int, is_reversed: bool) -> Stamps:
    """Read the earliest row's time alone. It has no start if `column` does not give one."""
    row = slice(-1, None) if is_reversed else slice(1)
    try:
        return read_stamps(
            replace(table, rows=table.rows[row], line_numbers=table.line_numbers[row]), column
        )
    except FileError as error:
        logger.warning("leaving out the start time: %s", error)
        return Stamps(np.zeros(1), None)
