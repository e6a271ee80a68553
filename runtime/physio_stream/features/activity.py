"""How much a wearer walks about, and what that does to their heart.

A rise of the heart rate is the natural log of a ratio.
"""

import math

import msgspec

from physio_stream.features.statistics import sum_of
from physio_stream.signals.device_readings import READING
from physio_stream.signals.motion import CADENCE_HZ, INTENSITY, RHYTHM
from physio_stream.signals.stage import Rows, kernel, window_of

STRAY_PER_MIN = 2.0  # gestures pass for a load of this many steps
WALKING_PER_MIN = 25.0  # a load from which the wearer is plainly on the move
_LOAD_S = 120.0  # the heart follows steps with about this time constant
_UPRIGHT_PER_MIN = 10.0  # the first steps raise the heart most, since they mean standing

_STEP_G, _STEP_RHYTHM, _STEP_HZ = 0.05, 0.35, (0.6, 3.2)  # a second of walking
_STEPS_PER_S = 1.7

_USUAL_GAIN, _GAINS = 0.2, (0.05, 0.5)
_USUAL_GAIN_WEIGHT = 50.0  # about half an hour of mixed sitting and walking
_GAIN_MEMORY_WINDOWS = 3 * 8640
_STRESS_RISE = 0.055  # from about here on, a rise reads as stress
_DOUBT_PER_GAIN = 3.0  # steps do not show stairs or a load that is carried


class HeartResponse(msgspec.Struct):
    """A running regression of a wearer's heart rate on their effort, over about three days."""

    windows: float = 0.0
    mean_effort: float = 0.0
    mean_log_rate: float = 0.0
    squares: float = 0.0
    products: float = 0.0

    def learn(self, load_per_min: float, rate_bpm: float) -> None:
        """Add a window's `load_per_min` and heart rate."""
        keep, log_rate = 1 - 1 / _GAIN_MEMORY_WINDOWS, math.log(rate_bpm)
        self.windows = keep * self.windows + 1
        off = _effort(load_per_min) - self.mean_effort
        self.mean_effort += off / self.windows
        self.mean_log_rate += (log_rate - self.mean_log_rate) / self.windows
        self.squares = keep * self.squares + off * (_effort(load_per_min) - self.mean_effort)
        self.products = keep * self.products + off * (log_rate - self.mean_log_rate)

    def rise(self, load_per_min: float) -> float:
        """The rise of the heart rate that `load_per_min` explains."""
        gain = (self.products + _USUAL_GAIN * _USUAL_GAIN_WEIGHT) / (
            self.squares + _USUAL_GAIN_WEIGHT
        )
        return min(max(gain, _GAINS[0]), _GAINS[1]) * _effort(load_per_min)

    def may_explain(self, load_per_min: float, further_rise: float) -> bool:
        """Whether `load_per_min` may also be behind a `further_rise`, which is NaN if unknown."""
        if math.isnan(further_rise):
            return load_per_min > _UPRIGHT_PER_MIN
        beyond = max(load_per_min - STRAY_PER_MIN, 0.0)
        return further_rise < _STRESS_RISE + _DOUBT_PER_GAIN * self.rise(beyond)


def _effort(load_per_min: float) -> float:
    return math.log1p(load_per_min / _UPRIGHT_PER_MIN)


def load_after(load_per_min: float, steps: float, elapsed_s: float) -> float:
    """Return the load, a fading mean of the steps a minute, after `steps` in `elapsed_s` more."""
    return load_per_min * math.exp(-elapsed_s / _LOAD_S) + 60 * steps / _LOAD_S


@kernel
def steps_counted(readings: Rows, start_s: float, end_s: float, known_s: float) -> float:
    """Return the sum of a pedometer's `readings` in a span."""
    return sum_of(window_of(readings, start_s, end_s, known_s)[:, READING])


@kernel
def steps_felt(motion: Rows, start_s: float, end_s: float, known_s: float) -> float:
    """Estimate the steps in a span from its seconds of rhythmic `motion`, which gestures lack."""
    seconds, walking = window_of(motion, start_s, end_s, known_s), 0
    for row in range(len(seconds)):
        is_rhythmic = seconds[row, RHYTHM] > _STEP_RHYTHM and seconds[row, INTENSITY] > _STEP_G
        walking += is_rhythmic and _STEP_HZ[0] < seconds[row, CADENCE_HZ] < _STEP_HZ[1]
    return walking * _STEPS_PER_S
