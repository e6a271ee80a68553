"""Power in frequency bands, of heartbeat intervals and of breathing."""

import math

import numpy as np

from physio_stream.features.heart import is_irregular, variability
from physio_stream.features.statistics import filled, mean_of, variance_of
from physio_stream.signals import waveform
from physio_stream.signals.hints import plus
from physio_stream.signals.rr_cleaning import GRADE, INTERVAL, NORMAL
from physio_stream.signals.stage import AT, Floats, Rows, kernel, window_of

HEART_BAND_FEATURES = ("vlf_ms2", "lf_ms2", "hf_ms2", "vhf_ms2", "lf_hf_ratio", "lf_share")
RESP_FEATURES = (
    "resp_mean",
    "resp_variance",
    "resp_power_0_100mhz",
    "resp_power_100_200mhz",
    "resp_power_200_300mhz",
    "resp_power_300_400mhz",
)
_HEART_EDGES_HZ = np.array([0.0, 0.04, 0.15, 0.4, 0.5])
_RESP_EDGES_HZ = np.array([0.0, 0.1, 0.2, 0.3, 0.4])
_RESP_ROW_S = 1 / waveform.RESP.row_rate_hz
_TIME, _VALUE, _STEP, _POINT_ROWS = 0, 1, 2, 7  # rows of `points`; the others are scratch
_LEAST_COVERAGE = 0.9  # holes spread power across the bands
_LEAST_POWER_MS2 = 0.01  # less is finer than beats are timed, and a ratio to it is one of errors


@kernel
def heart_band_features(
    all_beats: Rows, start_s: float, end_s: float, known_s: float, from_pulse: bool
) -> Floats:
    """Return `HEART_BAND_FEATURES` of the graded beats in a window, or NaN if they are too few.

    An irregular rhythm gives NaN too. `from_pulse` says that the beats are from a PPG.
    """
    features = filled(len(HEART_BAND_FEATURES), np.nan)
    beats, span_s = window_of(all_beats, start_s, end_s, known_s), end_s - start_s
    rmssd_ms, _, _, normal_s = variability(beats, from_pulse)
    if math.isnan(rmssd_ms) or normal_s < _LEAST_COVERAGE * span_s or is_irregular(beats):
        return features
    points, count = np.empty((_POINT_ROWS, len(beats))), 0
    for row in range(len(beats)):
        if beats[row, GRADE] == NORMAL:
            points[_TIME, count] = beats[row, AT] - start_s
            points[_VALUE, count] = 1e3 * beats[row, INTERVAL]
            points[_STEP, count] = beats[row, INTERVAL]
            count += 1
    _band_powers(points, count, span_s, _HEART_EDGES_HZ, features)
    low, high = features[1], features[2]
    if high > _LEAST_POWER_MS2:
        features[4], features[5] = low / high, low / (low + high)
    return features


@kernel
def resp_features(resp: Rows, start_s: float, end_s: float, known_s: float, _: bool) -> Floats:
    """Return `RESP_FEATURES` of the waveform rows `resp` in a window, or NaN if it has holes."""
    features = filled(len(RESP_FEATURES), np.nan)
    rows = window_of(resp, start_s, end_s, known_s)
    if len(rows) * _RESP_ROW_S < _LEAST_COVERAGE * (end_s - start_s):
        return features
    features[0] = mean_of(rows[:, waveform.VALUE])
    features[1] = variance_of(rows[:, waveform.VALUE], features[0])
    points = np.empty((_POINT_ROWS, len(rows)))
    for row in range(len(rows)):
        points[_TIME, row], points[_STEP, row] = rows[row, AT] - start_s, _RESP_ROW_S
        points[_VALUE, row] = rows[row, waveform.VALUE]
    _band_powers(points, len(rows), end_s - start_s, _RESP_EDGES_HZ, features[2:])
    return features


@kernel
def _band_powers(points: Floats, count: int, span_s: float, edges_hz: Floats, out: Floats) -> None:
    """A Hann periodogram, summed over each band without its lower edge; NaN for one with no line.

    The transform is taken at the times of the first `count` of `points`, since interpolating
    between heartbeats would lose up to half of the power at the frequency of breathing.
    """
    area = total_s = taper_energy_s = 0.0
    for point in range(count):
        area += points[_VALUE, point] * points[_STEP, point]
        total_s += points[_STEP, point]
    cosines, sines, reals, imaginaries = points[3], points[4], points[5], points[6]
    for point in range(count):
        angle, step_s = math.tau * points[_TIME, point] / span_s, points[_STEP, point]
        cosines[point], sines[point] = math.cos(angle), math.sin(angle)
        taper = (1 - cosines[point]) / 2
        taper_energy_s += taper * taper * step_s
        reals[point] = taper * (points[_VALUE, point] - area / total_s) * step_s
        imaginaries[point] = 0.0
    for band in range(len(edges_hz) - 1):
        lines = _lines_up_to(edges_hz[band + 1], span_s) - _lines_up_to(edges_hz[band], span_s)
        out[band] = 0.0 if lines else np.nan
        for _ in range(lines):
            real_sum = imaginary_sum = 0.0
            for point in range(count):  # each line turns a point's term further by its angle
                real = reals[point] * cosines[point] - imaginaries[point] * sines[point]
                imaginary = reals[point] * sines[point] + imaginaries[point] * cosines[point]
                reals[point], imaginaries[point] = real, imaginary
                real_sum, imaginary_sum = plus(real_sum, real), plus(imaginary_sum, imaginary)
            power = real_sum * real_sum + imaginary_sum * imaginary_sum
            out[band] += 2 * power / (taper_energy_s * span_s)


@kernel
def _lines_up_to(edge_hz: float, span_s: float) -> int:
    """A line on the edge counts, however the product rounds."""
    return int(edge_hz * span_s + 1e-6)
