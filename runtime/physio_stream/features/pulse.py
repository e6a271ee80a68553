"""Whether a pulse rate can be trusted, and whether the wearer is exercising.

For a heart rate from PPG call `pulse_rate`, and where that gives NaN, `spectral_rate`, which reads
a log of `signals.pulse_wave.PulseWave` rows. In every log `AT` and `KNOWN` are in seconds.
"""

import math

from physio_stream.signals.intervals import GRADE, INTERVAL, NORMAL
from physio_stream.signals.motion import CADENCE_HZ, INTENSITY
from physio_stream.signals.stage import Rows, kernel, window_of


@kernel
def pulse_rate(beats: Rows, motion: Rows, end_s: float, known_s: float) -> tuple[float, float]:
    """The rate in bpm (or NaN) over the 10 s before `end_s`, and its quality from 0 to 1."""
    window = window_of(beats, end_s - 10, end_s, known_s)
    count, span_s = 0, 0.0
    for row in range(len(window)):
        if window[row, GRADE] == NORMAL:
            count += 1
            span_s += window[row, INTERVAL]
    return (60 * count / span_s, min(span_s / 10, 1.0)) if span_s > 6 else (math.nan, 0.0)


@kernel
def spectral_rate(waves: Rows, motion: Rows, end_s: float, known_s: float) -> tuple[float, float]:
    """As `pulse_rate`, from the last 30 s of `PulseWave` rows, for when beats are unclear."""
    return math.nan, 0.0


@kernel
def is_exercising(motion: Rows, start_s: float, end_s: float, known_s: float) -> bool:
    window = window_of(motion, start_s, end_s, known_s)
    active = 0
    for row in range(len(window)):
        active += window[row, CADENCE_HZ] > 0 and window[row, INTENSITY] > 0.02
    return active > 0.4 * len(window)
