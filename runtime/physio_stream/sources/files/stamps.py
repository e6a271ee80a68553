"""Time columns: which they are, and each row's time."""

import logging
import math
import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from physio_stream.errors import FileError
from physio_stream.signals.stage import Floats
from physio_stream.sources.files import moments, spill
from physio_stream.sources.files.channels import parse_label
from physio_stream.sources.files.runs import steps_where
from physio_stream.sources.files.table import Table, is_number

logger = logging.getLogger(__name__)

SECONDS_PER_UNIT = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9, "min": 60.0}
UNIX_RANGE_S = (1e9, 4e9)  # 2001 to 2096
DAY_S = 86400.0

_TIME_NAME = re.compile(
    r"(phone|sensor|unix|elapsed|utc|local)?"
    r"(t|ts|time|timestamps?|datetime|seconds?|secs?|ms|millis)(utc|unix)?"
)


class Stamps(NamedTuple):
    """Each row's time from the first row's, which is `start_s` in Unix time if that is known."""

    times_s: Floats
    start_s: float | None
    unit_is_known: bool = True
    start_is_naive: bool = False


def find_time_columns(names: list[str]) -> list[int]:
    """The best first: one with a unit is a sensor's own clock, and steadier than a phone's."""
    labels = [parse_label(name) for name in names]
    found = [i for i, label in enumerate(labels) if _TIME_NAME.fullmatch("".join(label.words))]
    found = found or [i for i, label in enumerate(labels) if label.words == ("date",)]
    return sorted(found, key=lambda column: labels[column].unit not in SECONDS_PER_UNIT)


def read_stamps(table: Table, column: int) -> Stamps:
    first = table.cell(0, column)
    if is_number(first) or not first:
        unit = parse_label(table.names[column]).unit if table.names else None
        stamps = _from_numbers(table.numbers(column), SECONDS_PER_UNIT.get(unit or ""))
    else:
        stamps = _from_text(table, column, has_date=not moments.TIME_OF_DAY.fullmatch(first))
    check_order(table, column, stamps.times_s)
    return stamps


def check_order(table: Table, column: int, times: Floats) -> None:
    if len(missing := spill.rows_where(lambda part: ~np.isfinite(part), times)):
        raise table.fault(missing[0], "the time is missing")
    if len(backwards := steps_where(lambda steps: steps < 0, times)):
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
    parse = moments.parse_moment if has_date else moments.parse_time_of_day
    times_s = np.empty(len(table.rows))
    for row, cell in enumerate(table.cells(column)):
        try:
            times_s[row] = parse(cell)
        except (ValueError, OverflowError):
            cause = f"{cell[:40]!r} is not a time in seconds, or in the form 2025-01-31 23:59:59"
            raise table.fault(row, cause) from None
    if has_date:
        is_naive = moments.parse_date(table.cell(0, column)).tzinfo is None
        return Stamps(times_s - times_s[0], float(times_s[0]), start_is_naive=is_naive)
    midnights = np.cumsum(np.diff(times_s, prepend=times_s[0]) < -DAY_S / 2)
    return Stamps(times_s + midnights * DAY_S - times_s[0], None)


def read_start(table: Table, column: int) -> Stamps:
    """The first row alone, with no start if this column does not tell it."""
    try:
        return read_stamps(replace(table, rows=table.rows[:1]), column)
    except FileError as error:
        logger.warning("leaving out the start time: %s", error)
        return Stamps(np.zeros(1), None)
