"""Features of arousal in one window, from beats and from skin conductance."""

import math

import numpy as np

from physio_stream.features.heart import variability
from physio_stream.signals.intervals import GRADE, INTERVAL, NORMAL
from physio_stream.signals.skin import CONDUCTANCE, RESPONSE, ROW_RATE_HZ
from physio_stream.signals.stage import AT, Floats, Rows, kernel, window_of

HEART_FEATURES = ("hr_mean_bpm", "hr_sd_bpm", "hr_late_bpm", "rmssd_ms", "sdnn_ms")
SKIN_FEATURES = (
    "eda_mean_us",
    "eda_sd_us",
    "eda_slope_us_per_min",
    "eda_responses_per_min",
    "eda_response_us_per_min",
)
_LEAST_BEATS = 4


@kernel
def heart_features(
    log: Rows, start_s: float, end_s: float, known_s: float, from_pulse: bool
) -> Floats:
    features = np.empty(len(HEART_FEATURES))
    beats = window_of(log, start_s, end_s, known_s)
    features[0], features[1] = _rate_moments(beats)
    features[2], _ = _rate_moments(window_of(beats, (start_s + end_s) / 2, end_s, known_s))
    features[3], features[4], _, _ = variability(beats, from_pulse)
    return features


@kernel
def _rate_moments(beats: Rows) -> tuple[float, float]:
    count, total, squares = 0, 0.0, 0.0
    for row in range(len(beats)):
        if beats[row, GRADE] == NORMAL:
            rate_bpm = 60 / beats[row, INTERVAL]
            count, total, squares = count + 1, total + rate_bpm, squares + rate_bpm**2
    if count < _LEAST_BEATS:
        return np.nan, np.nan
    return total / count, math.sqrt(max(squares - total**2 / count, 0.0) / (count - 1))


@kernel
def skin_features(log: Rows, start_s: float, end_s: float, known_s: float, _: bool) -> Floats:
    rows = window_of(log, start_s, end_s, known_s)
    count = len(rows)
    mean_us = mean_s = 0.0
    for row in range(count):
        mean_us += rows[row, CONDUCTANCE] / count
        mean_s += (rows[row, AT] - end_s) / count
    squares = time_squares = products = responses = response_us = 0.0
    for row in range(count):
        off_us, off_s = rows[row, CONDUCTANCE] - mean_us, rows[row, AT] - end_s - mean_s
        squares, time_squares = squares + off_us**2, time_squares + off_s**2
        products += off_us * off_s
        responses += rows[row, RESPONSE] > 0
        response_us += rows[row, RESPONSE]
    minutes = count / ROW_RATE_HZ / 60
    features = np.empty(len(SKIN_FEATURES))
    features[0] = mean_us if count else np.nan
    features[1] = math.sqrt(squares / np.float64(count))
    features[2] = 60 * products / time_squares
    features[3], features[4] = responses / minutes, response_us / minutes
    return features
