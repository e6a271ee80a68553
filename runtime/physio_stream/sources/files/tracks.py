"""From a file's numbers to tracks: rates and units checked, and the likely mistakes refused."""

import logging
import math
from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from physio_stream.errors import FileError, PacketError
from physio_stream.signals.stage import Floats, Samples
from physio_stream.sources.files import disk_arrays
from physio_stream.sources.files.channels import fold, fraction_s
from physio_stream.sources.files.dejitter import rolling_min
from physio_stream.sources.files.plausibility import (
    INTERVAL_RANGE_MS,
    impossible_share,
    why_implausible,
)
from physio_stream.sources.files.recording import Hints, Track
from physio_stream.sources.files.sampling_rate import SampleRun, spans_between, steps_where
from physio_stream.wire import SIGNALS, check_signal

logger = logging.getLogger(__name__)

READINGS = ("hr", "spo2", "temp", "steps")  # signals whose values may stand alone, without a rate
MOST_READINGS_HZ = 4  # each single reading costs a packet
MOST_SINGLE_TRACKS = 200_000  # each costs 400 bytes, and an export can hold years of readings
RATE_TOLERANCE = 0.01  # a sensor's clock may be this far from its nominal rate
MILLIVOLTS_PER_UNIT = {"uv": 1e-3, "v": 1e3}

# Beat times this close to the sum of the intervals are exact, and show a single lost beat.
EXACT_STAMP_S = 0.005
EXACT_HOLE_S = 0.2
ARRIVAL_HOLE_S = 2.0
BURST_BEATS = 20  # optical sensors send some 5 s of intervals at once, all with one stamp


class UnusableSignalError(FileError):
    """One signal cannot be used, though the file's others may be."""


def gather(
    signals: Collection[str], hints: Hints, read: Callable[[str, Hints], list[Track]]
) -> list[Track]:
    """Call `read` for each of `signals`, with the hints meant for it, and return all the tracks.

    An unusable signal is left out with a warning, unless it was asked for or none is usable. A
    temperature and steps give no result alone, so they neither refuse a file nor make it usable.
    """
    essential = [signal for signal in signals if signal not in ("temp", "steps")] or list(signals)
    described = _described_signals(essential, hints)
    tracks: list[Track] = []
    refusals: dict[str, FileError] = {}
    for signal in signals:
        try:
            tracks += read(signal, hints if signal in described else replace(hints, unit=None))
        except FileError as error:
            is_fatal = signal in essential and not isinstance(error, UnusableSignalError)
            if is_fatal or signal in (hints.signal, *dict(hints.channels).values()):
                raise
            refusals[signal] = error
    if refusals.keys() >= {*essential}:
        raise refusals[essential[0]]
    for signal, refusal in refusals.items():
        logger.warning("leaving out %s: %s", signal, refusal)
    return tracks


def _described_signals(signals: Collection[str], hints: Hints) -> Collection[str]:
    if hints.signal is not None:
        return [hints.signal]
    if hints.unit is None or len(signals) == 1:
        return signals
    unit = fold(hints.unit)
    fitting = [name for name in signals if name in SIGNALS and unit in (SIGNALS[name].units or ())]
    if len({name.removesuffix("_foot") for name in fitting}) != 1:
        raise FileError(
            f"it holds {', '.join(signals)}; say which is in {hints.unit} with --signal"
        )
    return fitting


def rates_agree(first_hz: float, second_hz: float) -> bool:
    """Tell whether two rates differ by no more than a sensor's clock can."""
    return math.isclose(first_hz, second_hz, rel_tol=RATE_TOLERANCE)


def check_stated_rate(rate_hz: float, hints: Hints, signal: str) -> None:
    """Refuse a `--rate` that is meant for `signal` and contradicts the file's `rate_hz`."""
    if hints.rate_hz is None or hints.signal not in (None, signal):
        return
    if not rates_agree(rate_hz, hints.rate_hz):
        raise FileError(
            f"--rate {hints.rate_hz:g} contradicts the file, which has {signal} at {rate_hz:g} Hz; "
            "leave --rate out"
        )


def within_limits(signal: str, measured_hz: float) -> float:
    """Clamp `measured_hz` to the rates that `signal` allows, if it lies only just outside."""
    spec = SIGNALS[signal]
    nearest_hz = min(max(measured_hz, spec.min_rate_hz), spec.max_rate_hz)
    return float(nearest_hz) if math.isclose(nearest_hz, measured_hz, rel_tol=1e-3) else measured_hz


def make_track(
    signal: str,
    values: Floats | Iterator[Floats],
    rate_hz: float | None,
    unit: str | None,
    hints: Hints,
    origin: str,
) -> Track:
    """Check a signal's values, and convert them to a track in its default unit.

    Args:
        signal: The signal's name.
        values: The file's numbers, whole or in blocks.
        rate_hz: Their rate, or None for intervals and single readings.
        unit: The unit that the file states, if any.
        hints: What the user says of this signal.
        origin: Where in the file the values are, for messages.

    Raises:
        UnusableSignalError: The rate, the unit or the values are not plausible.
        FileError: The hinted unit is unknown, or contradicts the file.
    """
    try:
        check_signal(signal, rate_hz, None)
    except PacketError as error:
        cause = str(error).replace("the signal is hr", "use --signal hr")
        raise UnusableSignalError(f"{origin}: {cause}") from error
    scale = _scale(signal, rate_hz, unit, hints, origin)
    parts = disk_arrays.blocks(values) if isinstance(values, np.ndarray) else values
    scaled = disk_arrays.joined(_scaled(part, scale) for part in parts)
    has_numbers = [np.isfinite(part).any(axis=0) for part in disk_arrays.blocks(scaled)]
    if not np.any(has_numbers, axis=0).all():
        raise UnusableSignalError(f"{origin}: a column holds no numbers")
    if signal == "spo2" and 0.5 < np.nanmax(disk_arrays.excerpt(scaled), initial=0) <= 1:
        scaled = disk_arrays.apply(lambda part: part * np.float32(100), scaled)  # as fractions
    judged = (scaled if signal == "rr" else disk_arrays.excerpt(scaled)).astype(float)
    if problem := why_implausible(signal, judged, rate_hz):
        raise UnusableSignalError(f"{origin}: {problem}")
    if (share := impossible_share(signal, judged)) > 0.5:
        logger.warning("%s: %.0f%% of its values are impossible as %s", origin, 100 * share, signal)
    return Track(signal, scaled, rate_hz, origin=origin, unit=hints.unit or unit)


def _scaled(values: Floats, scale: float) -> Samples:
    scaled = (values * scale).astype(np.float32)
    scaled[~np.isfinite(scaled)] = np.nan
    return scaled


def _scale(
    signal: str, rate_hz: float | None, unit: str | None, hints: Hints, origin: str
) -> float:
    try:
        hinted = _unit_size(signal, rate_hz, hints.unit)
    except PacketError as error:
        raise FileError(f"--unit: {error}") from error
    if signal == "ecg":  # any other unit is taken as converter counts
        return MILLIVOLTS_PER_UNIT.get(fold(hints.unit or unit or ""), 1.0)
    try:
        stated = hinted if unit is None else _unit_size(signal, rate_hz, unit)
    except PacketError as error:
        if hints.unit is None:
            raise UnusableSignalError(f"{origin}: {error}, with --unit") from error
        return hinted
    if hints.unit is not None and hinted != stated:
        raise FileError(f"--unit {hints.unit} contradicts {origin}, which is in {unit}")
    return stated


def _unit_size(signal: str, rate_hz: float | None, unit: str | None) -> float:
    tick_s = fraction_s(unit) if signal == "rr" else None
    return 1e3 * tick_s if tick_s else check_signal(signal, rate_hz, unit)


def single_readings(track: Track, times_s: Floats) -> list[Track]:
    """Make a track of each reading at its time, but no more than `MOST_READINGS_HZ`."""
    if len(times_s) > MOST_SINGLE_TRACKS:
        return [_with_times(track, times_s)]
    rows = np.flatnonzero(np.isfinite(track.values))
    slots = np.floor(times_s[rows] * MOST_READINGS_HZ)
    return [
        replace(track, values=track.values[row : row + 1], offset_s=float(times_s[row]))
        for row in rows[np.unique(slots, return_index=True)[1]]
    ]


def _with_times(track: Track, times_s: Floats) -> Track:
    values = track.values
    if len(steps_where(lambda steps_s: steps_s < 0, times_s)):
        order = np.argsort(times_s, kind="stable")
        values, times_s = values[order], times_s[order]

    def kept(of: NDArray[Any]) -> Iterator[NDArray[Any]]:
        last_slot = -math.inf
        for part, readings, at_s in zip(
            *map(disk_arrays.blocks, (of, values, times_s)), strict=True
        ):
            is_present = np.isfinite(readings)
            slots = np.floor(at_s[is_present] * MOST_READINGS_HZ)
            yield part[is_present][np.diff(slots, prepend=last_slot) > 0]
            last_slot = slots.max(initial=last_slot)

    first_s = float(next(part[0] for part in kept(times_s) if len(part)))
    offsets_s = disk_arrays.joined(part - first_s for part in kept(times_s))
    joined = disk_arrays.joined(kept(values))
    return replace(track, values=joined, offset_s=first_s, times_s=offsets_s)


def split_samples(track: Track, runs: list[SampleRun]) -> list[Track]:
    """Split `track` into one for each of `runs`, delaying any that would overlap the last."""
    pieces = []
    free_s = -math.inf
    for run in runs:
        offset_s = max(run.offset_s, free_s)
        pieces.append(replace(track, values=track.values[run.rows], offset_s=offset_s))
        free_s = offset_s + pieces[-1].duration_s
    return pieces


def track_of_beats(times_s: Floats, origin: str) -> Track:
    """Make a track of the intervals between beat times that never decrease."""
    if len(times_s) < 2:
        raise FileError(f"{origin} holds fewer than two beats")
    intervals_ms = np.diff(times_s) * 1e3
    typical_ms = np.median(intervals_ms)
    if not INTERVAL_RANGE_MS[0] <= typical_ms <= INTERVAL_RANGE_MS[1]:
        raise FileError(
            f"{origin}: beats {typical_ms / 1e3:g} s apart are no heartbeats; "
            "for times in ms use --unit ms, and for sample numbers give --rate"
        )
    return Track("rr", intervals_ms.astype(np.float32), None, float(times_s[0]), origin)


def split_intervals(
    track: Track, ends_s: Floats, hole_s: float | None = None, is_rough: bool = False
) -> list[Track]:
    """Split a `track` of intervals wherever their stamps show that beats were lost.

    `ends_s` is the time of the beat that ends each interval. `hole_s` is the least unexplained time
    that is a loss; by default it depends on how exact the stamps are. Stamps that are known to be
    arrivals are `is_rough`, even if an app counted most of them back from the last.
    """
    rows = np.flatnonzero(np.isfinite(track.values))
    intervals_ms, ends_s = track.values[rows], ends_s[rows]
    intervals_s = intervals_ms.astype(float) / 1e3
    unexplained_s = np.diff(ends_s) - intervals_s[1:]
    # By how much each stamp is later than the intervals explain.
    lags_s = ends_s - np.cumsum(intervals_s)
    is_exact = 2 * np.sum(np.abs(unexplained_s) < EXACT_STAMP_S) > len(unexplained_s)
    is_exact = is_exact and not is_rough
    width = 1 if is_exact or hole_s is not None else BURST_BEATS
    hole_s = hole_s or (EXACT_HOLE_S if is_exact else ARRIVAL_HOLE_S)
    is_hole = (np.diff(rolling_min(lags_s, width)) > hole_s) | (np.diff(rows) > 1)
    runs = []
    for span in spans_between(np.flatnonzero(is_hole) + 1, len(rows)):
        early_s = lags_s[span.start] - lags_s[span][:width].min()
        runs.append(SampleRun(span, float(ends_s[span.start] - intervals_s[span.start] - early_s)))
    return split_samples(replace(track, values=intervals_ms), runs)


def drop_intervals(track: Track, is_dropped: NDArray[np.bool_]) -> list[Track]:
    """Split a `track` of intervals around those that are dropped, keeping the others' times."""
    starts_s = track.offset_s + (np.cumsum(track.values, dtype=float) - track.values) / 1e3
    spans = spans_between(np.flatnonzero(np.diff(is_dropped)) + 1, len(is_dropped))
    return [
        replace(track, values=track.values[span], offset_s=float(starts_s[span.start]))
        for span in spans
        if not is_dropped[span.start]
    ]
