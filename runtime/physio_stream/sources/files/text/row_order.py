"""Stamps that come a frame at a time, are rounded, or are a little out of order."""

import logging

import numpy as np
from numpy.typing import NDArray

from physio_stream.errors import FileError
from physio_stream.signals.stage import Floats
from physio_stream.sources.files import dejitter, disk_arrays, sampling_rate
from physio_stream.sources.files.sampling_rate import ROUGH_HOLE_STEPS, SampleRun

logger = logging.getLogger(__name__)

STEADY_TOLERANCE = 0.1
MIN_KEPT_SHARE = 0.8
ROUNDED_STEPS_S = (30.0, 90.0)
# Holes this often come of how the samples were stamped, if stamps repeat or cover little time.
MANY_HOLES = 5
MAX_BURST_S = 10.0
MIN_REPEATED_SHARE = 0.05
MAX_COVERED_SHARE = 0.25


def are_even(steps_s: Floats) -> bool:
    """Tell whether time advances by equal steps, holes aside."""
    if not len(steps_s) or not (typical_s := np.median(steps_s)) > 0:
        return False
    steps = steps_s / typical_s
    return bool(((np.abs(steps - 1) < STEADY_TOLERANCE) | (steps > ROUGH_HOLE_STEPS)).all())


def fill_frames(times: Floats, missing: NDArray[np.intp]) -> Floats:
    """Give a time to each row of frames that are stamped only at their first row, or their last."""
    rows = np.arange(len(times))
    stamped = np.delete(rows, missing)
    period = np.median(np.diff(times[stamped]) / np.diff(stamped))
    if stamped[0] == 0:
        own = stamped[np.searchsorted(stamped, rows, "right") - 1]
    else:
        own = stamped[np.minimum(np.searchsorted(stamped, rows), len(stamped) - 1)]
    return np.asarray(times[own] + (rows - own) * period)


def order_readings(times_s: Floats) -> tuple[Floats, NDArray[np.intp]]:
    """Return rising times for readings, and the rows that they belong to.

    A spreadsheet may drop the seconds, so the readings of one minute are spread over it. Otherwise,
    the first reading at each time counts.
    """
    stamps_s, rows, counts = np.unique(times_s, return_index=True, return_counts=True)
    step_s = np.median(np.diff(stamps_s)) if len(stamps_s) > 1 else 0.0
    if not ROUNDED_STEPS_S[0] <= step_s <= ROUNDED_STEPS_S[1] or 2 * len(rows) > len(times_s):
        return stamps_s, rows
    logger.warning("its times are rounded to %g s, so the rows between are spaced evenly", step_s)
    slots = np.maximum(counts, np.median(counts))
    firsts = np.cumsum(counts) - counts
    firsts[0] -= int(slots[0] - counts[0])  # the recording began within its first minute
    places = np.arange(len(times_s)) - np.repeat(firsts, counts)
    spread_s = np.repeat(stamps_s, counts) + places * np.repeat(step_s / slots, counts)
    return spread_s, np.argsort(times_s, kind="stable")


def by_time(times_s: Floats) -> NDArray[np.intp]:
    """Return the rows in order of time, without those that come back to a stamp.

    Neighbours that share a stamp are all kept: they came in one burst, or their times are rounded.
    """
    bursts = np.cumsum(np.diff(times_s, prepend=times_s[0]) != 0)
    _, firsts, stamps = np.unique(times_s, return_index=True, return_inverse=True)
    rows = np.flatnonzero(bursts == bursts[firsts][stamps])
    return rows[np.argsort(times_s[rows], kind="stable")]


def sort_samples(times_s: Floats) -> NDArray[np.intp] | None:
    """Return the rows in order of time, if that makes their steps far more even."""
    if len(times_s) < 2 or not (period_s := np.median(np.diff(times_s))) > 0:
        return None
    stamps_s = times_s[rows := by_time(times_s)]
    before, after = (np.sum(np.abs(np.diff(t) / period_s - 1) > 0.5) for t in (times_s, stamps_s))
    return rows if len(rows) >= MIN_KEPT_SHARE * len(times_s) and 2 * after < before else None


def find_runs(times_s: Floats, is_rough: bool) -> tuple[float, list[SampleRun]]:
    """Return a waveform's rate in Hz and its runs, whether its stamps are exact or arrivals."""
    if not is_rough:
        rate_hz, runs = sampling_rate.find_runs(times_s)
        span_s = times_s[-1] - times_s[0]
        if len(runs) <= max(MANY_HOLES, span_s / MAX_BURST_S):
            return rate_hz, runs
        repeats = np.mean(np.diff(disk_arrays.excerpt(times_s)) == 0)
        if repeats < MIN_REPEATED_SHARE and len(times_s) / rate_hz > MAX_COVERED_SHARE * span_s:
            return rate_hz, runs
    try:
        return dejitter.find_runs(times_s, 0.0)
    except FileError as error:
        raise FileError(f"{error}; if the samples are even, remove them and give --rate") from error
