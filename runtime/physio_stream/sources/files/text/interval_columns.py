"""Columns of beat intervals, which apps log a beat, a packet or a tick of their clock at a time."""

import logging
import re
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from physio_stream.signals.stage import Floats
from physio_stream.sources.files import tracks
from physio_stream.sources.files.recording import Track
from physio_stream.sources.files.sampling_rate import ROUGH_HOLE_STEPS
from physio_stream.sources.files.text.row_order import are_even, by_time
from physio_stream.sources.files.text.table import Table
from physio_stream.sources.files.text.time_columns import Stamps

logger = logging.getLogger(__name__)

MIN_STAMPED_SHARE = 0.5  # of the time that intervals add up to
MAX_INTERVAL_DRIFT = 0.03
MIN_JUDGED = 20
STRAP_TICK_MS = 1000 / 1024  # Bluetooth's unit, which some apps take for a millisecond
TICK_TOLERANCE = 0.003
TICK_BEATS = 200

MIN_HELD_SHARE = 0.45
MIN_FITTING_SHARE = 0.8
HELD_BEATS = (0.5, 1.6)  # how long a value stays, in its own lengths
MIN_STEP_QUANTA = 1.5
_SET = re.compile(r"true|1([.,]0+)?", re.IGNORECASE)


def rows_of_beats(intervals: Floats) -> NDArray[np.intp] | None:
    """Return one row for each beat, if the rows repeat the latest interval until the next comes.

    A steady heart repeats intervals too, but for uneven stretches, and between close values.
    """
    if len(intervals) < MIN_JUDGED or np.mean(np.diff(intervals) == 0) < MIN_HELD_SHARE:
        return None
    firsts = np.flatnonzero(np.diff(intervals, prepend=np.nan) != 0)
    lengths = np.diff(firsts, append=len(intervals))
    is_beat = intervals[firsts] > 0
    firsts, lengths = firsts[is_beat], lengths[is_beat]
    if len(firsts) < MIN_JUDGED:
        return None
    values = intervals[firsts]
    is_usual = lengths <= 2 * np.median(lengths)
    beats = lengths * values[is_usual].sum() / lengths[is_usual].sum() / values
    quantum, typical = np.percentile(np.abs(np.diff(values)), [5, 50])
    fitting = np.mean((beats >= HELD_BEATS[0]) & (beats <= HELD_BEATS[1]))
    if fitting < MIN_FITTING_SHARE or typical < MIN_STEP_QUANTA * quantum:
        return None
    logger.warning("its rows repeat the latest interval, so each is counted once for each beat")
    return np.repeat(firsts, np.clip(np.round(beats), 1, lengths).astype(int))


def find_blockers(table: Table) -> list[int]:
    """Return the columns in which a Polar sensor flags the intervals that motion spoiled."""
    return [column for column, name in enumerate(table.names) if name.lower() == "blocker"]


def blocked_rows(table: Table) -> NDArray[np.bool_]:
    """Tell for each row whether it has such a flag."""
    is_blocked = np.zeros(len(table.rows), bool)
    for column in find_blockers(table):
        is_blocked |= [bool(_SET.fullmatch(cell)) for cell in table.cells(column)]
    return is_blocked


def place(
    track: Track,
    rows: NDArray[np.intp],
    times: Stamps,
    is_blocked: NDArray[np.bool_],
    may_count_rows: bool,
) -> list[Track]:
    """Split a `track` of intervals by the `times` of the `rows` that they stand in.

    Those in a row that `is_blocked` are left out, and still take their time.

    Raises:
        UnusableSignalError: The intervals do not add up to their times, or are all blocked.
    """
    is_present = np.isfinite(track.values)
    # An empty cell is no lost beat beside a faster signal, or in rows that a clock writes.
    if 2 * is_present.sum() <= len(rows) or _is_ticking(times.times_s):
        track, rows = replace(track, values=track.values[is_present]), rows[is_present]
    stamps_s = times.times_s[rows]
    if not times.unit_is_known and np.ptp(rows):
        step = np.median(np.diff(stamps_s)[np.diff(rows) != 0])
        stamps_s = stamps_s / 1e3 if step > np.nanmedian(track.values) / 2 else stamps_s
    is_clock = times.unit_is_known or not may_count_rows
    if is_clock and not _is_ticking(stamps_s) and _is_in_ticks(track, stamps_s):
        logger.warning("by the time column, %s is in 1/1024 s and is read so", track.origin)
        track = replace(track, values=track.values * np.float32(STRAP_TICK_MS), unit="1/1024 s")
    # A row's stamp is that of its last beat.
    sums_s = np.nancumsum(track.values, dtype=float) / 1e3
    lasts = np.flatnonzero(np.diff(rows, append=-1))
    ends_s = stamps_s - (np.repeat(sums_s[lasts], np.diff(lasts, prepend=-1)) - sums_s)
    stamped_s, total_s = ends_s[-1] - ends_s[0], sums_s[-1] - sums_s[0]
    if stamped_s + tracks.ARRIVAL_HOLE_S < MIN_STAMPED_SHARE * total_s:
        raise tracks.UnusableSignalError(
            f"{track.origin} adds up to {total_s:.0f} s, but the time column spans "
            f"{stamped_s:.3g} s; write times in seconds, or remove that column"
        )
    if is_clock and _is_resampled(track.values / 1e3, ends_s):
        raise tracks.UnusableSignalError(
            f"{track.origin} has a row every {np.median(np.diff(ends_s)):.3g} s and not one for "
            "each beat, so its variability would be wrong; export the intervals beat by beat"
        )
    is_rough = times.is_rough or len(lasts) < len(rows)
    if times.is_rough and (order := _beat_order(track, ends_s)) is not None:
        track, rows, ends_s = replace(track, values=track.values[order]), rows[order], ends_s[order]
        is_rough = False
    runs = tracks.split_intervals(track, ends_s, is_rough=is_rough)
    return _without_blocked(runs, is_blocked[rows][np.isfinite(track.values)])


def _without_blocked(runs: list[Track], is_blocked: NDArray[np.bool_]) -> list[Track]:
    if is_blocked.all():
        raise tracks.UnusableSignalError("the sensor marked every interval as spoiled by motion")
    flags = np.split(is_blocked, np.cumsum([len(run.values) for run in runs[:-1]], dtype=int))
    return [part for pair in zip(runs, flags, strict=True) for part in tracks.drop_intervals(*pair)]


def _beat_order(track: Track, ends_s: Floats) -> NDArray[np.intp] | None:
    """The rows by their stamps, if those explain the intervals better so: the rows were swapped."""

    def misfit_share(order: NDArray[np.intp]) -> float:
        errors_s = np.diff(ends_s[order]) - track.values[order][1:] / 1e3
        count = np.isfinite(track.values[order]).sum()
        return float(np.sum(np.abs(errors_s) > tracks.EXACT_STAMP_S) / count) if count else 1.0

    order = by_time(ends_s)
    return order if 2 * misfit_share(order) < misfit_share(np.arange(len(ends_s))) else None


def _is_ticking(times_s: Floats) -> bool:
    """Most steps are the same, as a heart's are not."""
    steps_s = np.diff(times_s)
    return len(steps_s) > MIN_JUDGED and bool(np.median(np.abs(np.diff(steps_s))) < 1e-4)


def _is_in_ticks(track: Track, stamps_s: Floats) -> bool:
    if len(stamps_s) < MIN_JUDGED:
        return False
    lag = min(len(stamps_s) // 2, TICK_BEATS)
    sums_s = np.nancumsum(track.values, dtype=float) / 1e3
    ratio = np.median((stamps_s[lag:] - stamps_s[:-lag]) / (sums_s[lag:] - sums_s[:-lag]))
    return bool(abs(ratio - STRAP_TICK_MS) < TICK_TOLERANCE)


def _is_resampled(intervals_s: NDArray[np.floating], ends_s: Floats) -> bool:
    """Rows at an even pace, which the intervals in them do not keep."""
    steps_s = np.diff(ends_s)
    if not are_even(steps_s):
        return False
    is_usual = steps_s <= ROUGH_HOLE_STEPS * np.median(steps_s)
    drifts_s = np.nancumsum((steps_s - intervals_s[1:])[is_usual])
    allowed_s = tracks.ARRIVAL_HOLE_S + MAX_INTERVAL_DRIFT * steps_s[is_usual].sum()
    return bool(np.ptp(drifts_s) > allowed_s)
