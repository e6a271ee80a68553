"""Features of electrodermal activity (EDA) in one window: its level and its responses."""

import math

import numpy as np

from physio_stream.features.statistics import filled, mean_of, variance_of
from physio_stream.signals.eda import CONDUCTANCE, LEVEL, RESPONSE, RISE_S, ROW_RATE_HZ
from physio_stream.signals.stage import AT, Floats, Rows, kernel, window_of
from physio_stream.signals.waveform import VALUE

# Each name follows its sensor's: `eda_` or `eda_foot_`.
EDA_FEATURES = (
    "mean_us",
    "sd_us",
    "slope_us_per_min",
    "responses_per_min",
    "response_us_per_min",
    "response_s_per_min",
    "response_area_us_s_per_min",
    "phasic_us",
    "rise_us_per_min",
    "rising_share",
    "late_mean_us",
    "late_phasic_us",
    "late_rise_us_per_min",
    "late_rising_share",
)
FILTERED_FEATURES = ("filtered_mean_us", "filtered_variance_us2")
_LEAST_COVERAGE = 0.3
_FINEST_US = 0.001  # finer than a wristband resolves, so that a smaller rise is noise or rounding
_ROWS_A_SECOND = int(ROW_RATE_HZ)


@kernel
def eda_features(eda: Rows, start_s: float, end_s: float, known_s: float, _: bool) -> Floats:
    """Return `EDA_FEATURES` of the `Eda` stage's rows in a window, or NaN if they are too few."""
    features = filled(len(EDA_FEATURES), np.nan)
    rows = _covered_window(eda, start_s, end_s, known_s)
    count = len(rows)
    if not count:
        return features
    features[0], features[7], features[8], features[9] = _activity(rows)
    late = _covered_window(rows, (start_s + end_s) / 2, end_s, known_s)
    if len(late):
        features[10], features[11], features[12], features[13] = _activity(late)
    mean_s = mean_of(rows[:, AT])
    squares = time_squares = products = responses = response_us = response_s = area_us_s = 0.0
    for row in range(count):
        off_us, off_s = rows[row, CONDUCTANCE] - features[0], rows[row, AT] - mean_s
        squares, time_squares = squares + off_us**2, time_squares + off_s**2
        products += off_us * off_s
        if rows[row, RESPONSE] > 0:
            responses += 1
            response_us += rows[row, RESPONSE]
            response_s += rows[row, RISE_S]
            area_us_s += rows[row, RESPONSE] * rows[row, RISE_S] / 2
    minutes = count / ROW_RATE_HZ / 60
    features[1], features[2] = math.sqrt(squares / count), 60 * products / time_squares
    features[3], features[4] = responses / minutes, response_us / minutes
    features[5], features[6] = response_s / minutes, area_us_s / minutes
    return features


@kernel
def filtered_features(eda: Rows, start_s: float, end_s: float, known_s: float, _: bool) -> Floats:
    """Return the mean and variance of the low-passed EDA waveform in a window, or NaN."""
    values_us = _covered_window(eda, start_s, end_s, known_s)[:, VALUE]
    features = np.empty(len(FILTERED_FEATURES))
    features[0] = mean_of(values_us)
    features[1] = variance_of(values_us, features[0])
    return features


@kernel
def _covered_window(eda: Rows, start_s: float, end_s: float, known_s: float) -> Rows:
    """The rows of a span, or none if they cover too little of it."""
    rows = window_of(eda, start_s, end_s, known_s)
    least = max(_LEAST_COVERAGE * (end_s - start_s) * ROW_RATE_HZ, 2 * _ROWS_A_SECOND)
    return rows if len(rows) >= least else rows[:0]


@kernel
def _activity(rows: Rows) -> tuple[float, float, float, float]:
    """The mean, its part above the tonic level, and the size and share of rises between seconds."""
    total_us = phasic_us = rise_us = 0.0
    for row in range(len(rows)):
        total_us += rows[row, CONDUCTANCE]
        phasic_us += rows[row, CONDUCTANCE] - rows[row, LEVEL]
    steps = rises = 0
    for last in range(len(rows) - 1, 2 * _ROWS_A_SECOND - 2, -_ROWS_A_SECOND):
        if rows[last, AT] - rows[last + 1 - 2 * _ROWS_A_SECOND, AT] > 2:
            continue  # a break lies between
        step_us = 0.0
        for row in range(last + 1 - _ROWS_A_SECOND, last + 1):
            step_us += rows[row, CONDUCTANCE] - rows[row - _ROWS_A_SECOND, CONDUCTANCE]
        steps, rises = steps + 1, rises + (step_us > _FINEST_US)
        rise_us += max(step_us, 0.0) / _ROWS_A_SECOND
    seconds = np.float64(steps)
    phasic_us = max(phasic_us, 0.0)
    return total_us / len(rows), phasic_us / len(rows), 60 * rise_us / seconds, rises / seconds
