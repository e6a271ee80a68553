"""What moving about looks like in the beats alone, for a wearer without a motion sensor.

The heart of someone who is up and about loses its variability, and rises and drops steeply whenever
they stand or sit. A logistic regression weighs those signs against seated stress.
"""

import math
from operator import mul

import numpy as np

from physio_stream.signals.stage import Floats, kernel

SIGNS = (
    *("rise over 5 minutes", "rise over the minutes before", "steepest fall", "steepest rise"),
    *("usual change", "lost RMSSD", "lost SDNN"),
)
# Printed by `python -m benchmarks.moving_about`.
WEIGHTS = (-16.7, -1.4, 1.15, 18.37, -4.47, 4.52, -0.79)
BIAS = -12.21

_SLOT_S = 10
_SLOTS, _FRESH_SLOTS, _EARLIER_SLOTS, _CHANGE_SLOTS = 60, 30, 42, 3
_FLOOR = 0.02  # under the logs, so that the least changes do not count the most
_FALL = SIGNS.index("steepest fall")
_LEAST_FALL = 0.04  # a heart that has been steadier than this belongs to someone who is settled
_MOST_LOSS = 0.8  # so that variability cannot decide alone
_KEPT_A_SLOT = 0.8  # of the signs so far, so that the answer does not flicker


class RateCourse:
    """The log of a wearer's heart rate over the last ten minutes, and the `signs` that it shows."""

    def __init__(self) -> None:
        self._logs = np.full(_SLOTS, np.nan)
        self.signs = np.zeros(len(SIGNS))
        self.end_s = -math.inf

    def add(
        self, end_s: float, rates_bpm: tuple[float, float], ratios: tuple[float, float]
    ) -> None:
        """Add the window up to `end_s`. Any of its numbers is NaN if it is unknown.

        `rates_bpm` are of its last 30 s and its whole, and `ratios` are its RMSSD and its SDNN
        against the wearer's recent ones.
        """
        slots = round(min(abs(end_s - self.end_s) / _SLOT_S, _SLOTS))
        _add(self._logs, self.signs, slots, *rates_bpm, *ratios)
        self.end_s = end_s

    def looks_active(self) -> bool:
        """Whether a raised heart rate with these `signs` cannot be told from moving about."""
        signs = self.signs.tolist()
        has_fallen = signs[_FALL] > math.log(_LEAST_FALL + _FLOOR)
        return bool(has_fallen and sum(map(mul, signs, WEIGHTS)) + BIAS > 0)


@kernel
def _add(
    logs: Floats,
    signs: Floats,
    slots: int,
    late_bpm: float,
    rate_bpm: float,
    rmssd_ratio: float,
    sdnn_ratio: float,
) -> None:
    for slot in range(_SLOTS):
        logs[slot] = logs[slot + slots] if slot + slots < _SLOTS else np.nan
    logs[-1] = np.log(late_bpm)
    fall = rise = total = count = 0.0
    for slot in range(_CHANGE_SLOTS, _SLOTS):
        change = logs[slot] - logs[slot - _CHANGE_SLOTS]
        if not np.isnan(change):
            fall, rise = max(fall, -change), max(rise, change)
            total, count = total + abs(change), count + 1
    now = (
        np.log(rate_bpm) - _known_mean(logs[-_FRESH_SLOTS:]),
        np.log(rate_bpm) - _known_mean(logs[:_EARLIER_SLOTS]),
        math.log(fall + _FLOOR),
        rise,
        math.log(total / max(count, 1.0) + _FLOOR),
        _MOST_LOSS * np.tanh(-np.log(rmssd_ratio) / _MOST_LOSS),
        _MOST_LOSS * np.tanh(-np.log(sdnn_ratio) / _MOST_LOSS),
    )
    kept = _KEPT_A_SLOT**slots
    for index, sign in enumerate(now):
        signs[index] = kept * signs[index] + (1 - kept) * (0.0 if np.isnan(sign) else sign)


@kernel
def _known_mean(values: Floats) -> float:
    total = count = 0.0
    for value in values:
        if not np.isnan(value):
            total, count = total + value, count + 1
    return total / count if count else math.nan
