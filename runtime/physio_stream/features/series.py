"""Resample a stage's rows to an even grid, as input for networks."""

import math

import numpy as np

from physio_stream.features.statistics import filled
from physio_stream.signals.device_readings import RATE_COLUMNS, READING
from physio_stream.signals.rr_cleaning import COLUMNS, GRADE, INTERVAL, NORMAL
from physio_stream.signals.stage import AT, KNOWN, Floats, Rows, Samples, kernel, window_of

HOLDS_S = 5
_MARGIN_S = 3.0  # rows this far outside a window still shape its ends


@kernel
def series(
    rows: Rows,
    column: int,
    reach_s: float,
    end_s: float,
    known_s: float,
    rate_hz: float,
    steps: int,
) -> Samples:
    """Resample one column of `rows` to an even grid.

    Values are joined by straight lines, and held before the first and after the last.

    Args:
        rows: A stage's rows, timed in seconds.
        column: The column to resample.
        reach_s: The time before a row that it measures. 0 means that the rows are graded beats,
            whose normal intervals measure their own span.
        end_s: The time of the grid's last step.
        known_s: Rows that became final after this time are left out.
        rate_hz: The grid's rate.
        steps: The grid's length.

    Returns:
        [2, steps]: the values, and 1 where they were measured or else 0.
    """
    grid = np.empty((2, steps), np.float32)
    first_s = end_s - (steps - 1) / rate_hz
    rows = window_of(rows, first_s - _MARGIN_S, end_s + _MARGIN_S, known_s)
    step, step_s, last_s, last = 0, 1 / rate_hz, np.nan, 0.0
    for row in range(len(rows)):
        if not reach_s and rows[row, GRADE] != NORMAL:
            continue
        at_s, value = rows[row, AT] - first_s, rows[row, column]
        measured_from_s = at_s - (reach_s or rows[row, INTERVAL])
        slope = (value - last) / (at_s - last_s) if at_s > last_s else 0.0
        stop, measured_from = min(math.floor(at_s * rate_hz) + 1, steps), measured_from_s * rate_hz
        while step < stop:
            grid[0, step] = value - slope * (at_s - step * step_s)
            grid[1, step] = step >= measured_from
            step += 1
        last_s, last = at_s, value
    for rest in range(step, steps):
        grid[0, rest], grid[1, rest] = last, 0.0
    return grid


@kernel
def by_second(readings: Rows, start_s: float, seconds: int, known_s: float) -> Floats:
    """Return the reading that holds in each of so many `seconds` from `start_s`, or NaN.

    A device's reading stands until its next one, for 5 s at most. `known_s` is as in `series`.
    """
    readings = window_of(readings, start_s - HOLDS_S, start_s + seconds, known_s)
    found, following = filled(seconds, np.nan), 0
    for second in range(seconds):
        middle_s = start_s + second + 0.5
        while following < len(readings) and readings[following, AT] < middle_s:
            following += 1
        if following and middle_s - readings[following - 1, AT] < HOLDS_S:
            found[second] = readings[following - 1, READING]
    return found


def second_rows(values: Floats, start_s: float) -> Rows:
    """Turn one of `values` a second, from `start_s`, into rows for `series` with a reach of 1 s."""
    measured = np.flatnonzero(np.isfinite(values))
    rows = np.empty((len(measured), RATE_COLUMNS))
    rows[:, AT] = rows[:, KNOWN] = start_s + 1 + measured
    rows[:, READING] = values[measured]
    return rows


@kernel
def expanded(earlier: Floats, beats: Rows) -> Rows:
    """Return graded beats: the normal ones whose time and interval are `earlier`, then `beats`."""
    found = np.zeros((len(earlier) + len(beats), COLUMNS))
    for row in range(len(earlier)):
        found[row, AT] = found[row, KNOWN] = earlier[row, 0]
        found[row, INTERVAL], found[row, GRADE] = earlier[row, 1], NORMAL
    for row in range(len(beats)):
        for column in range(COLUMNS):
            found[len(earlier) + row, column] = beats[row, column]
    return found
