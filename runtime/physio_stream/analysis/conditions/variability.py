"""Frequency and nonlinear measures of a run of intervals, in NeuroKit2's conventions."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from physio_stream.analysis.conditions.spline import quadratic_spline
from physio_stream.signals.stage import Floats, kernel

BANDS_HZ = {"lf": (0.04, 0.15), "hf": (0.15, 0.4)}
GRID_HZ = 4
LEAST_BEATS = 16  # under this, the methods themselves break down
_LONGEST_WELCH_S = 2000
_ENTROPY_TOLERANCE_SDS = 0.2
_SHORT_SCALES = range(4, 12)
_MOST_LONG_SCALES = 200


def successive(earlier_ms: Floats, later_ms: Floats, count: int) -> dict[str, float]:
    """Measure pairs of neighbouring intervals, out of `count` intervals in all."""
    steps_ms = later_ms - earlier_ms
    return {
        # A step of just 50 ms is common in whole milliseconds, and must not count by its rounding.
        "pnn50_percent": 100 * np.count_nonzero(np.abs(steps_ms) > 50.001) / count,
        "sd1_ms": float(np.std(steps_ms, ddof=1)) / math.sqrt(2),
        "sd2_ms": float(np.std(later_ms + earlier_ms, ddof=1)) / math.sqrt(2),
    }


def spectrum(times_s: Floats, intervals_ms: Floats) -> dict[str, float]:
    """Each band's power and peak, by Welch's method with Hann windows of half the span."""
    grid_s = np.arange(times_s[0], times_s[-1], 1 / GRID_HZ)
    series = quadratic_spline(times_s, intervals_ms, grid_s)
    size = min(len(series) // 4 * 2, _LONGEST_WELCH_S * GRID_HZ)  # even, so that three fit
    taper = np.hanning(size + 1)[:-1]
    windows = sliding_window_view(series - series.mean(), size)[:: size // 2]
    power = np.abs(np.fft.rfft(windows * taper, 2 * size)) ** 2
    density = 2 * power.mean(0) / (GRID_HZ * taper @ taper)
    lines_hz, found = np.fft.rfftfreq(2 * size, 1 / GRID_HZ), {}
    for band, (low_hz, high_hz) in BANDS_HZ.items():
        inside = (low_hz <= lines_hz) & (lines_hz < high_hz)
        if inside.sum() > 1:
            values = density[inside]
            found[f"{band}_ms2"] = float(np.diff(lines_hz[inside]) @ (values[1:] + values[:-1]) / 2)
            found[f"{band}_peak_hz"] = float(lines_hz[inside][values.argmax()])
    return found


def sample_entropy(intervals_ms: Floats) -> float:
    """Richman and Moorman (2000), for templates of 2 and a tolerance of 0.2 SD, or NaN."""
    tolerance_ms = _ENTROPY_TOLERANCE_SDS * float(np.std(intervals_ms, ddof=1))
    templates = sliding_window_view(intervals_ms, 3)
    twos, threes = _matches(templates[np.argsort(templates[:, 0])], tolerance_ms)
    return math.log(twos / threes) if threes else math.nan


@kernel
def _matches(templates: Floats, tolerance: float) -> tuple[int, int]:
    """`templates` are sorted by their first value, so each is compared only with its neighbours."""
    twos = threes = 0
    for one in range(len(templates)):
        for other in range(one + 1, len(templates)):
            if templates[other, 0] - templates[one, 0] > tolerance:
                break
            if abs(templates[other, 1] - templates[one, 1]) <= tolerance:
                twos += 1
                threes += abs(templates[other, 2] - templates[one, 2]) <= tolerance
    return twos, threes


def dfa_alpha(intervals_ms: Floats, is_long: bool) -> float:
    """Peng and others (1995), over 4 to 11 beats, or from 12 to a tenth of them if `is_long`."""
    most = (len(intervals_ms) + 1) / 10
    count = min(int(most - 11), _MOST_LONG_SCALES)
    scales = np.linspace(12, most, max(count, 0)).astype(int) if is_long else _SHORT_SCALES
    walk = np.cumsum(intervals_ms - intervals_ms.mean())
    variances = [_detrended_variance(walk, int(size)) for size in scales]
    if len(variances) < 2 or not all(each > 0 for each in variances):
        return math.nan
    return float(np.polyfit(np.log(scales), np.log(variances) / 2, 1)[0])


@kernel
def _detrended_variance(walk: Floats, size: int) -> float:
    """The mean over windows of `size` that overlap by half, less those that are straight lines."""
    places = np.arange(size) - (size - 1) / 2
    total = count = 0.0
    for first in range(0, len(walk) - size, size // 2):
        window = walk[first : first + size] - walk[first : first + size].mean()
        slope = (window * places).sum() / (places * places).sum()
        variance = ((window - slope * places) ** 2).mean()
        if variance > 1e-8:
            total, count = total + variance, count + 1
    return total / count if count else 0.0
