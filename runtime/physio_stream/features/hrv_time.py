"""Time-domain features of heart rate and heart-rate variability (HRV) in one window."""

import math

import numpy as np

from physio_stream.features.heart import is_irregular, variability
from physio_stream.features.statistics import filled, mean_of, middle_of, range_of, variance_of
from physio_stream.signals.device_readings import RATE_BPM
from physio_stream.signals.rr_cleaning import GRADE, INTERVAL, NORMAL
from physio_stream.signals.stage import AT, Floats, Rows, kernel, window_of

HEART_FEATURES = (
    "hr_mean_bpm",
    "hr_sd_bpm",
    "hr_min_bpm",
    "hr_max_bpm",
    "hr_late_bpm",
    "nn_mean_ms",
    "nn_median_ms",
    "nn_range_ms",
    "rmssd_ms",
    "sdnn_ms",
    "cvnn",
    "sdsd_ms",
    "nn50",
    "pnn50",
    "nn20",
    "pnn20",
)
REPORTED_FEATURES = tuple(f"reported_{name}" for name in HEART_FEATURES[:4])
LEAST_COVERAGE = 0.33  # noise in the band of a pulse can give 10 s of normal intervals a minute
_LEAST_VALUES = 4
_ROUNDING_MS = 1e-3  # a step of exactly 20 or 50 ms is not over it, however it was stored


@kernel
def heart_features(
    all_beats: Rows, start_s: float, end_s: float, known_s: float, from_pulse: bool
) -> Floats:
    """Return `HEART_FEATURES` of the graded beats in a window, with NaN for those unmeasured.

    An irregular rhythm has rates but no variability. `from_pulse` says that the beats are from a
    PPG.
    """
    features = filled(len(HEART_FEATURES), np.nan)
    beats = window_of(all_beats, start_s, end_s, known_s)
    rmssd_ms, sdnn_ms, _, normal_s = variability(beats, from_pulse)
    if normal_s < LEAST_COVERAGE * (end_s - start_s):
        return features
    rates_bpm = np.empty(len(beats))
    count = early = 0
    for row in range(len(beats)):
        if beats[row, GRADE] == NORMAL:
            rates_bpm[count] = 60 / beats[row, INTERVAL]
            count += 1
            early += beats[row, AT] <= (start_s + end_s) / 2
    if count < _LEAST_VALUES:
        return features
    rates_bpm = rates_bpm[:count]
    _describe_rates(rates_bpm, features)
    if count - early >= _LEAST_VALUES:
        features[4] = mean_of(rates_bpm[early:])
    features[5] = 1e3 * normal_s / count
    lower_bpm, upper_bpm = middle_of(rates_bpm)
    features[6] = (6e4 / lower_bpm + 6e4 / upper_bpm) / 2
    if not (math.isnan(rmssd_ms) or is_irregular(beats)):
        features[7] = 6e4 / features[2] - 6e4 / features[3]
        features[8], features[9], features[10] = rmssd_ms, sdnn_ms, sdnn_ms / features[5]
        _describe_steps(beats, rmssd_ms, features[11:])
    return features


@kernel
def reported_features(rates: Rows, start_s: float, end_s: float, known_s: float, _: bool) -> Floats:
    """Return `REPORTED_FEATURES` of a device's `rates`. They are smoothed, so give no HRV."""
    features = filled(len(REPORTED_FEATURES), np.nan)
    rates_bpm = window_of(rates, start_s, end_s, known_s)[:, RATE_BPM]
    if len(rates_bpm) >= _LEAST_VALUES:
        _describe_rates(rates_bpm, features)
    return features


@kernel
def _describe_rates(rates_bpm: Floats, out: Floats) -> None:
    count = len(rates_bpm)
    out[0] = mean_of(rates_bpm)
    out[1] = math.sqrt(variance_of(rates_bpm, out[0]) * count / (count - 1))
    out[2], out[3] = range_of(rates_bpm)


@kernel
def _describe_steps(beats: Rows, rmssd_ms: float, out: Floats) -> None:
    pairs = over_50 = over_20 = 0
    total_ms = 0.0
    for row in range(1, len(beats)):
        if beats[row, GRADE] == NORMAL and beats[row - 1, GRADE] == NORMAL:
            step_ms = 1e3 * (beats[row, INTERVAL] - beats[row - 1, INTERVAL])
            pairs, total_ms = pairs + 1, total_ms + step_ms
            over_50 += abs(step_ms) > 50 + _ROUNDING_MS
            over_20 += abs(step_ms) > 20 + _ROUNDING_MS
    out[0] = math.sqrt(max(rmssd_ms**2 - (total_ms / pairs) ** 2, 0.0) * pairs / (pairs - 1))
    out[1], out[2], out[3], out[4] = over_50, 100 * over_50 / pairs, over_20, 100 * over_20 / pairs
