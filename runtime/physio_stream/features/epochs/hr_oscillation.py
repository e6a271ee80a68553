"""Oscillation of the heart rate over the last 3.5 minutes.

Quiet sleep is a plateau with short surges; waking and REM wander; apnea swings about once a minute.
"""

import math

import numpy as np

from physio_stream.features.epochs.records import SLOTS
from physio_stream.features.statistics import filled, mean_of, range_of, sum_of, variance_of
from physio_stream.signals.stage import Floats, kernel

NAMES = (
    *("wave_size", "waves_120s", "waves_60s", "waves_35s", "waves_20s", "waves_12s"),
    *("wave_focus", "wave_skew", "turn_skew", "turn_evenness", "calm"),
)
RESOLUTION = 0.004  # variability below this share is the beat detector's, and not the heart's

_LENGTH = 7 * SLOTS
_SINCE_SURGE = _LENGTH  # after the slots, the state holds the epochs since the last surge
_LEAST_SLOTS = _LENGTH // 3
_BAND_EDGES = (1, 3, 5, 8, 13, 22)  # in cycles per window
_BINS = _BAND_EDGES[-1]
_APNEA_BINS = (3, 10)
_SURGE = 0.12
_MOST_SINCE_SURGE = 60.0
_ANGLES = math.tau * np.outer(np.arange(_LENGTH), np.arange(_BINS)) / _LENGTH
_TAPER = np.hanning(_LENGTH + 2)[1:-1, None] / _LENGTH
_COSINES, _SINES = _TAPER * np.cos(_ANGLES), _TAPER * np.sin(_ANGLES)


def new_state() -> Floats:
    """Return the state of a wearer with no epochs yet."""
    return np.append(np.full(_LENGTH, np.nan), 0.0)


@kernel
def log_size(power: float) -> float:
    """Return the log of the amplitude that has this `power`, with `RESOLUTION` as its floor."""
    return math.log(power + RESOLUTION**2) / 2


@kernel
def add_slots(state: Floats, log_intervals: Floats, counts: Floats) -> None:
    """Shift an epoch into `state`: its sum of `log_intervals` and their `counts` by 5 s slot."""
    for slot in range(_LENGTH - SLOTS):
        state[slot] = state[slot + SLOTS]
    for slot in range(SLOTS):
        state[_LENGTH - SLOTS + slot] = log_intervals[slot] / counts[slot]


@kernel
def describe(state: Floats, out: Floats) -> None:
    """Write the summaries `NAMES` into `out`, unless too few slots of `state` were measured."""
    scratch = filled(_LENGTH + 2 * _BINS, 0.0)
    deviations = scratch[:_LENGTH]
    if _interpolate(state, deviations) < _LEAST_SLOTS:
        return
    mean = mean_of(deviations)
    for slot in range(_LENGTH):
        deviations[slot] -= mean
    _bands(deviations, scratch[_LENGTH:-_BINS], scratch[-_BINS:], out)
    out[7] = _skew(deviations)
    surged = range_of(deviations[-SLOTS:])[0] < -_SURGE
    steps, size = deviations[:-1], 0.0
    for slot in range(len(steps)):
        steps[slot] = deviations[slot + 1] - deviations[slot]
        size += abs(steps[slot])
    size /= len(steps)
    out[8], out[9] = _skew(steps), log_size(size * size) - log_size(variance_of(steps, 0.0))
    state[_SINCE_SURGE] = 0.0 if surged else min(state[_SINCE_SURGE] + 1, _MOST_SINCE_SURGE)
    out[10] = math.log1p(state[_SINCE_SURGE])


@kernel
def _interpolate(state: Floats, values: Floats) -> int:
    """Write the slots, with straight lines over those that are missing, and count the others."""
    last, count = -1, 0
    for slot in range(_LENGTH):
        if not math.isnan(state[slot]):
            slope = (state[slot] - state[last]) / (slot - last) if count else 0.0
            for between in range(last + 1, slot + 1):
                values[between] = state[slot] - slope * (slot - between)
            last, count = slot, count + 1
    for slot in range(last + 1, _LENGTH):
        values[slot] = state[last]
    return count


@kernel
def _bands(deviations: Floats, real: Floats, imaginary: Floats, out: Floats) -> None:
    """`real` and `imaginary` hold a zero for each bin, and are scratch."""
    for slot in range(_LENGTH):
        deviation = deviations[slot]
        for index in range(len(real)):
            real[index] += deviation * _COSINES[slot, index]
            imaginary[index] += deviation * _SINES[slot, index]
    power = real
    for index in range(len(real)):
        # Makes up for the taper and the negative frequencies, so that RESOLUTION keeps its scale.
        power[index] = 16 * (real[index] * real[index] + imaginary[index] * imaginary[index])
    total = sum_of(power[1:])
    out[0] = log_size(total)
    for band in range(len(_BAND_EDGES) - 1):
        out[1 + band] = log_size(sum_of(power[_BAND_EDGES[band] : _BAND_EDGES[band + 1]])) - out[0]
    out[6] = range_of(power[_APNEA_BINS[0] : _APNEA_BINS[1]])[1] / (total + RESOLUTION**2)


@kernel
def _skew(values: Floats) -> float:
    cubes = 0.0
    for index in range(len(values)):
        cubes += values[index] * values[index] * values[index]
    return float(cubes / len(values) / (variance_of(values, 0.0) + RESOLUTION**2) ** 1.5)
