"""From a file's numbers to tracks: rates and units checked, and the likely mistakes refused."""

import logging
import math
from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import pairwise

import numpy as np

from physio_stream.errors import FileError, PacketError
from physio_stream.signals.stage import Floats
from physio_stream.sources.files.recording import Hints, Track
from physio_stream.wire import SIGNALS, check_signal

logger = logging.getLogger(__name__)

RATE_TOLERANCE = 0.01  # a sensor's clock may be this far from its nominal rate
MAX_INTERVAL_S = 10.0
INTERVAL_RANGE_MS = (200.0, 3000.0)
HEART_RATE_RANGE_BPM = (25.0, 230.0)
MAX_TYPICAL_G = 4.0
MAX_TYPICAL_US = 100.0

# Beat times this close to the sum of the intervals are exact, and show a single lost beat.
EXACT_STAMP_S = 0.005
EXACT_HOLE_S = 0.2
ARRIVAL_HOLE_S = 2.0


class UnusableSignalError(FileError):
    """One signal cannot be used, though the file's others may be."""


def gather(
    signals: Collection[str], hints: Hints, read: Callable[[str, Hints], list[Track]]
) -> list[Track]:
    """Read each signal with the hints meant for it. Unusable ones go, unless asked for or alone."""
    described = _described_signals(signals, hints)
    tracks: list[Track] = []
    refusals: dict[str, UnusableSignalError] = {}
    for signal in signals:
        try:
            tracks += read(signal, hints if signal in described else replace(hints, unit=None))
        except UnusableSignalError as error:
            if signal == hints.signal:
                raise
            refusals[signal] = error
    if not tracks:
        raise next(iter(refusals.values()))
    for signal, refusal in refusals.items():
        logger.warning("leaving out %s: %s", signal, refusal)
    return tracks


def _described_signals(signals: Collection[str], hints: Hints) -> Collection[str]:
    if hints.signal is not None:
        return [hints.signal]
    if hints.unit is None or len(signals) == 1:
        return signals
    unit = hints.unit.casefold().replace("μ", "u")
    fitting = [name for name in signals if name in SIGNALS and unit in (SIGNALS[name].units or ())]
    if len({name.removesuffix("_foot") for name in fitting}) != 1:
        raise FileError(
            f"it holds {', '.join(signals)}; say which is in {hints.unit} with --signal"
        )
    return fitting


def rates_agree(first_hz: float, second_hz: float) -> bool:
    return math.isclose(first_hz, second_hz, rel_tol=RATE_TOLERANCE)


def check_stated_rate(rate_hz: float, hints: Hints, signal: str) -> None:
    """For formats that give each channel's rate. `--rate` is not meant for a companion signal."""
    if hints.rate_hz is None or hints.signal not in (None, signal):
        return
    if not rates_agree(rate_hz, hints.rate_hz):
        raise FileError(
            f"--rate {hints.rate_hz:g} contradicts the file, which has {signal} at {rate_hz:g} Hz; "
            "leave --rate out"
        )


def make_track(
    signal: str, values: Floats, rate_hz: float | None, unit: str | None, hints: Hints, origin: str
) -> Track:
    """`unit` is the one that the file states, if any."""
    try:
        check_signal(signal, rate_hz, None)
    except PacketError as error:
        raise UnusableSignalError(f"{origin}: {error}") from error
    with np.errstate(over="ignore"):
        scaled = (values * _scale(signal, rate_hz, unit, hints, origin)).astype(np.float32)
    finite = np.isfinite(scaled)
    if not finite.any():
        raise UnusableSignalError(f"{origin} holds no numbers")
    scaled[~finite] = np.nan
    if signal in _DOUBTS and (doubt := _DOUBTS[signal](scaled.astype(float), rate_hz or 0.0)):
        raise UnusableSignalError(f"{origin}: {doubt}")
    return Track(signal, scaled, rate_hz, origin=origin)


def _scale(
    signal: str, rate_hz: float | None, unit: str | None, hints: Hints, origin: str
) -> float:
    try:
        hinted = check_signal(signal, rate_hz, hints.unit)
    except PacketError as error:
        raise FileError(f"--unit: {error}") from error
    if signal == "ecg":
        return _MILLIVOLTS.get((hints.unit or unit or "").casefold().replace("μ", "u"), 1.0)
    try:
        stated = hinted if unit is None else check_signal(signal, rate_hz, unit)
    except PacketError as error:
        if hints.unit is None:
            raise UnusableSignalError(f"{origin}: {error}, with --unit") from error
        return hinted
    if hints.unit is not None and hinted != stated:
        raise FileError(f"--unit {hints.unit} contradicts {origin}, which is in {unit}")
    return stated


def _doubt_intervals(intervals_ms: Floats, _: float) -> str | None:
    positive_ms = intervals_ms[intervals_ms > 0]
    typical_ms = float(np.median(positive_ms)) if len(positive_ms) else 0.0
    if (
        len(positive_ms) > 10
        and (np.diff(positive_ms) > 0).all()
        and positive_ms[-1] > (5 * positive_ms[0])
    ):
        return "the values only ever rise; if they are beat times, use --signal beats"
    if (intervals_ms < 0).any():
        return f"an interval cannot be {np.nanmin(intervals_ms):g} ms; check --signal"
    if INTERVAL_RANGE_MS[0] <= typical_ms <= INTERVAL_RANGE_MS[1]:
        return None
    came = f"intervals of about {typical_ms:g} ms are no heartbeats"
    if 0 < typical_ms < MAX_INTERVAL_S:
        return f"{came}; if they are in seconds, use --unit s"
    if HEART_RATE_RANGE_BPM[0] <= typical_ms <= HEART_RATE_RANGE_BPM[1]:
        return f"{came}; if they are heart rates in bpm, use --signal hr"
    return f"{came}; check --signal and --unit"


def _doubt_pulse(values: Floats, rate_hz: float) -> str | None:
    """A pulse wave can lie in the range of heart rates too, but it swings within a second."""
    present = values[values != 0]
    present = present[np.isfinite(present)]
    if len(present) < 2:
        return None
    low, high = np.percentile(present, [1, 99])
    if low == high or low < HEART_RATE_RANGE_BPM[0] or high > HEART_RATE_RANGE_BPM[1]:
        return None
    if _has_pulse_or_noise(present, rate_hz):
        return None
    return "these look like heart rates in bpm, not a pulse wave; use --signal hr"


def _has_pulse_or_noise(values: Floats, rate_hz: float) -> bool:
    """Whether changes over a fifth of a second are white noise, or come back as beats do."""
    values = values[: int(PULSE_TEST_S * rate_hz)]
    lag = max(1, round(PULSE_RISE_S * rate_hz))
    if np.var(np.diff(values)) > WHITE_NOISE_STEP_VARIANCE * np.var(values):
        return True
    rises = values[lag:] - values[:-lag]
    lags = np.linspace(*PULSE_PERIOD_RANGE_S, 60) * rate_hz
    return any(
        rises[shift:] @ rises[:-shift] > MIN_PULSE_REPEAT * (rises @ rises)
        for shift in lags.astype(int)
    )


def _doubt_acceleration(values_g: Floats, _: float) -> str | None:
    sizes_g = np.linalg.norm(np.nan_to_num(values_g), axis=1)
    typical_g = np.median(sizes_g)
    if typical_g <= MAX_TYPICAL_G:
        return None
    return f"no wearer stays at {typical_g:.3g} g; give the unit with --unit m/s2 or --unit mg"


def _doubt_conductance(values_us: Floats, _: float) -> str | None:
    typical_us = np.nanmedian(values_us)
    if typical_us <= MAX_TYPICAL_US:
        return None
    return f"{typical_us:.4g} uS is too much for skin; give the unit with --unit, such as nS"


PULSE_TEST_S = 120.0
PULSE_RISE_S = 0.15
PULSE_PERIOD_RANGE_S = (0.3, 2.0)
MIN_PULSE_REPEAT = 0.3
WHITE_NOISE_STEP_VARIANCE = 1.5
_MILLIVOLTS = {"uv": 1e-3, "v": 1e3}
_DOUBTS = {
    "rr": _doubt_intervals,
    "ppg": _doubt_pulse,
    "acc": _doubt_acceleration,
    "eda": _doubt_conductance,
    "eda_foot": _doubt_conductance,
}


def track_of_beats(times_s: Floats, origin: str) -> Track:
    """The intervals between beat times that never decrease."""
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


def split_intervals(track: Track, ends_s: Floats, hole_s: float | None = None) -> list[Track]:
    """One track for each run of intervals that fills the time between its stamps."""
    intervals_s = track.values.astype(float) / 1e3
    unexplained_s = np.diff(ends_s) - intervals_s[1:]
    if hole_s is None:
        is_exact = 2 * np.sum(np.abs(unexplained_s) < EXACT_STAMP_S) > len(unexplained_s)
        hole_s = EXACT_HOLE_S if is_exact else ARRIVAL_HOLE_S
    holes = np.flatnonzero(unexplained_s > hole_s) + 1
    tracks = []
    free_s = -math.inf
    for first, stop in pairwise([0, *holes, len(ends_s)]):
        offset_s = max(float(ends_s[first] - intervals_s[first]), free_s)
        tracks.append(replace(track, values=track.values[first:stop], offset_s=offset_s))
        free_s = offset_s + float(intervals_s[first:stop].sum())
    return tracks
