"""Judge whether a heart's rhythm is irregular. Every kind of estimate reads this one judgement.

A rhythm is irregular when most intervals touch an ectopic beat, or when they vary without a
pattern, as in atrial fibrillation. Breathing can swing intervals as far, but then they follow or
repeat one another. Evidence is summed over time, so that one odd half minute does not begin an
episode, and one calm half minute does not end it.
"""

import math

import numpy as np

from physio_stream.signals.hints import plus
from physio_stream.signals.stage import Floats, State, kernel

_INTERVALS = 64  # the latest, which are judged together
_LEAST_INTERVALS = 16
_EVERY_INTERVALS = 8
_MEMORY_S = 60.0  # after a longer hole, the rhythm is judged afresh
_MOST_ECTOPIC = 0.5
_LONGEST_LAG = 8
# Steps are between the logarithms of intervals, and so about a share of one.
_SMALL_STEP, _LEAST_LARGER_STEPS = 0.03, 0.25
_ALTERNATING_STEP = 0.15
_STEADY_EVIDENCE = -12.0
_ENOUGH_EVIDENCE, _MOST_EVIDENCE = 4.0, 50.0
_LEAST_PULSE_SQI = 0.75
_SQI_MEMORY_BEATS = 32

FIELDS = [
    ("log_intervals", "f4", _INTERVALS),  # these three are rings
    ("is_normal", "u1", _INTERVALS),
    ("is_ectopic", "u1", _INTERVALS),
    ("intervals_seen", "i8"),
    ("interval_at_s", "f8"),
    ("from_pulse", "?"),
    ("mean_sqi", "f8"),
    ("evidence", "f8"),  # summed log odds of fibrillation
    ("is_patternless", "?"),
    ("is_irregular", "?"),
]


@kernel
def is_unsteady_pulse(state: State) -> bool:
    """Whether these are pulses so unclear that their jumps show a moving sensor, not the heart."""
    return bool(state.from_pulse and state.mean_sqi < _LEAST_PULSE_SQI)


@kernel
def note_beat(state: State, at_s: float, sqi: float) -> None:
    """Take any beat, clear or not. `state` has `FIELDS`."""
    state.mean_sqi += (sqi - state.mean_sqi) / _SQI_MEMORY_BEATS
    if is_unsteady_pulse(state) or at_s - state.interval_at_s > _MEMORY_S:
        state.intervals_seen, state.evidence = 0, 0.0
        state.is_patternless = state.is_irregular = False


@kernel
def note_interval(
    state: State, at_s: float, interval_s: float, normal: bool, ectopic: bool
) -> None:
    """Take a graded interval of a plausible length, and bring `state.is_irregular` up to date."""
    slot = state.intervals_seen % _INTERVALS
    state.log_intervals[slot] = math.log(interval_s)
    state.is_normal[slot], state.is_ectopic[slot] = normal, ectopic
    state.intervals_seen += 1
    state.interval_at_s = at_s
    if state.intervals_seen >= _LEAST_INTERVALS and state.intervals_seen % _EVERY_INTERVALS == 0:
        _judge(state)


@kernel
def _judge(state: State) -> None:
    count = min(state.intervals_seen, _INTERVALS)
    logs = np.empty(count)
    normal = ectopic = alternating = larger_steps = 0
    normal_steps, pairs = 0.3, 1  # so that the mean is large when hardly any beat is normal
    for index in range(count):
        slot = (state.intervals_seen - count + index) % _INTERVALS
        logs[index] = state.log_intervals[slot]
        normal += state.is_normal[slot]
        ectopic += state.is_ectopic[slot]
        if index:
            step = abs(logs[index] - logs[index - 1])
            larger_steps += step > _SMALL_STEP
            if index > 1 and step > _ALTERNATING_STEP:  # as in bigeminy
                alternating += abs(logs[index] - logs[index - 2]) < step / 3
            if state.is_normal[slot] and state.is_normal[(slot - 1) % _INTERVALS]:
                normal_steps, pairs = normal_steps + step, pairs + 1
    evidence = _STEADY_EVIDENCE
    if larger_steps >= _LEAST_LARGER_STEPS * (count - 1):
        evidence = _log_odds(logs, normal_steps / pairs, 1 - (normal + ectopic) / count)
    state.evidence = min(max(state.evidence + evidence, 0.0), _MOST_EVIDENCE)
    state.is_patternless = state.evidence > (0.0 if state.is_patternless else _ENOUGH_EVIDENCE)
    state.is_irregular = state.is_patternless or max(ectopic, alternating) > _MOST_ECTOPIC * count


@kernel
def _log_odds(logs: Floats, normal_step: float, artefact_share: float) -> float:
    """The log odds of fibrillation, by a logistic regression (see docs/validation/heart.md)."""
    least, total = math.inf, 0.0
    for lag in range(1, _LONGEST_LAG + 1):
        roots = 0.0  # of differences, so that a few ectopic or missed beats count for little
        later = logs[lag:]
        for index in range(len(later)):
            roots = plus(roots, math.sqrt(abs(later[index] - logs[index])))
        difference = (roots / (len(logs) - lag)) ** 2 + 0.003
        least, total = min(least, difference), total + difference
    product, power = 0.0, 1e-9
    for index in range(1, len(logs)):
        step = logs[index] - logs[index - 1]
        power += step * step
        if index > 2:
            product += step * (logs[index - 2] - logs[index - 3])
    return float(
        18.25
        + 2.75 * math.log(normal_step + 0.005)  # even the accepted intervals jump
        + 4.79 * math.log(least)  # no earlier interval predicts the next
        + 4.98 * math.log(least * _LONGEST_LAG / total)  # and none does so better than another
        + 4.52 * product / power  # quick breathing reverses a step two beats later
        - 4.98 * logs.mean()  # a slow heart swings further with each breath
        - 16.4 * artefact_share  # missed and extra beats are the sensor's doing
    )
