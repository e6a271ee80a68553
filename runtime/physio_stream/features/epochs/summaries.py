"""The summaries of each epoch record, which are the features that sleep and night models read.

Sizes are logarithms of a share of the mean interval, so that they compare across people.
"""

import math
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from physio_stream.features.epochs import hr_oscillation, records
from physio_stream.features.epochs.hr_oscillation import RESOLUTION, log_size
from physio_stream.features.epochs.records import EPOCH_S, HEADER, SLOT_S, SLOTS, EpochRecord
from physio_stream.features.statistics import filled, sum_of
from physio_stream.signals.rr_cleaning import GRADE, INTERVAL, NORMAL
from physio_stream.signals.stage import AT, Floats, Rows, kernel

# Those that a watch's heart rate gives too, and those that need beats.
RATE_SUMMARIES = ("level", "drift", "slope", "surge", "lull", "level_change", *hr_oscillation.NAMES)
BEAT_SUMMARIES = (
    *("spread", "steps", "step_skew", "step_echo", "rejected"),
    *("slow_power", "breath_power", "breath_hz", "breath_focus", "breath_change"),
)
SUMMARIES = ("coverage", "moving", "irregular", "oximetry", *RATE_SUMMARIES, *BEAT_SUMMARIES)
COVERAGE, MOVING, IRREGULAR, OXIMETRY, LEVEL = range(5)
SPREAD = SUMMARIES.index("spread")
OSCILLATION = SUMMARIES.index("wave_size")  # missing when a watch reports too seldom for the models
# [epoch, summary], in steps of 1 / STEPS_PER_UNIT.
SummaryTable: TypeAlias = NDArray[np.int16]
STEPS_PER_UNIT = 2000.0
MISSING = -32768
LEAST_OXIMETRY = STEPS_PER_UNIT / 2  # for an epoch to count as measured by an oximeter

_COUNT = len(SUMMARIES)
_LEVEL_CHANGE = SUMMARIES.index("level_change")
BREATH_HZ = SUMMARIES.index("breath_hz")
_BREATH_CHANGE = SUMMARIES.index("breath_change")
_LEAST_COVERAGE = 0.25
_LEAST_PAIRS = 6
_BIN_HZ = 0.02
_SLOW_BINS, _BREATH_BINS, _BINS = 2, 8, 24  # from 0.04, from 0.16, and up to 0.46 Hz


@kernel
def summarise(record: EpochRecord, oscillation: Floats, table: SummaryTable, row: int) -> None:
    """Write a record's `SUMMARIES` into a `row` of `table`, after that of the epoch before.

    `oscillation` is the state from `hr_oscillation.new_state`, which this updates.
    """
    found = filled(_COUNT, np.nan)
    found[COVERAGE] = records.coverage(record)
    found[MOVING], found[IRREGULAR] = record[records.MOVING_S] / EPOCH_S, record[records.IRREGULAR]
    oximetry_s = 0
    for second in range(records.OXYGEN, HEADER):
        oximetry_s += record[second] != 0
    found[OXIMETRY] = oximetry_s / EPOCH_S
    beats = records.record_beats(record, EPOCH_S)
    scratch = filled(2 * SLOTS + len(beats), 0.0)
    sums, counts, log_intervals = scratch[:SLOTS], scratch[SLOTS : 2 * SLOTS], scratch[2 * SLOTS :]
    _fill_slots(record, beats, log_intervals, sums, counts)
    hr_oscillation.add_slots(oscillation, sums, counts)
    if found[COVERAGE] >= _LEAST_COVERAGE:
        _rate(sums, counts, found)
        hr_oscillation.describe(oscillation, found[OSCILLATION:])
        for beat in range(len(beats)):
            log_intervals[beat] -= found[LEVEL]
        if not record[records.IRREGULAR] and _variability(beats, log_intervals, found):
            _spectrum(beats, log_intervals, found)
        found[_LEVEL_CHANGE] = log_size((found[LEVEL] - _before(table, row, LEVEL)) ** 2)
        change_hz = found[BREATH_HZ] - _before(table, row, BREATH_HZ)
        found[_BREATH_CHANGE] = math.sqrt(abs(change_hz))
    for index in range(_COUNT):
        steps = min(max(found[index] * STEPS_PER_UNIT, -32e3), 32e3)
        table[row, index] = MISSING if math.isnan(found[index]) else round(steps)


@kernel
def _before(table: SummaryTable, row: int, column: int) -> float:
    if row == 0 or table[row - 1, column] == MISSING:
        return math.nan
    return float(table[row - 1, column] / STEPS_PER_UNIT)


@kernel
def _fill_slots(
    record: EpochRecord, beats: Rows, log_intervals: Floats, sums: Floats, counts: Floats
) -> None:
    """Write the normal beats' `log_intervals`, and add them up by slot."""
    if record[records.SOURCE] == records.FROM_RATES:
        for slot in range(SLOTS):
            if record[HEADER + slot]:
                sums[slot], counts[slot] = math.log(record[HEADER + slot] / 1e3), 1.0
    for row in range(len(beats)):
        if beats[row, GRADE] == NORMAL:
            slot = min(int(beats[row, AT] / SLOT_S), SLOTS - 1)
            log_intervals[row] = math.log(beats[row, INTERVAL])
            sums[slot] += log_intervals[row]
            counts[slot] += 1


@kernel
def _rate(sums: Floats, counts: Floats, found: Floats) -> None:
    """What a watch can tell too: the level, and how it moves from slot to slot."""
    total, middle = sum_of(counts), 0.0
    for slot in range(SLOTS):
        middle += counts[slot] * slot
    level, middle = sum_of(sums) / total, middle / total
    power = product = reach = lowest = highest = 0.0
    for slot in range(SLOTS):
        count = counts[slot]
        if count > 0:
            deviation = sums[slot] / count - level
            power += count * deviation**2
            product += count * deviation * (slot - middle)
            reach += count * (slot - middle) ** 2
            lowest, highest = min(lowest, deviation), max(highest, deviation)
    found[LEVEL], found[LEVEL + 1] = level, log_size(power / total)
    found[LEVEL + 2] = SLOTS * product / (reach + 1e-9)
    found[LEVEL + 3], found[LEVEL + 4] = log_size(lowest**2), log_size(highest**2)


@kernel
def _variability(beats: Rows, deviations: Floats, found: Floats) -> bool:
    count = pairs = triples = 0
    power = squares = cubes = lag_product = 0.0
    before = math.nan
    for row in range(len(beats)):
        if beats[row, GRADE] != NORMAL:
            before = math.nan
            continue
        count += 1
        power += deviations[row] ** 2
        if row and beats[row - 1, GRADE] == NORMAL:
            step = deviations[row] - deviations[row - 1]
            pairs += 1
            squares, cubes = squares + step**2, cubes + step**3
            if not math.isnan(before):
                lag_product, triples = lag_product + step * before, triples + 1
            before = step
    if pairs < _LEAST_PAIRS:
        return False
    step_power = squares / pairs + RESOLUTION**2
    found[SPREAD], found[SPREAD + 1] = log_size(power / count), log_size(squares / pairs)
    found[SPREAD + 2] = cubes / pairs / step_power**1.5
    found[SPREAD + 3] = lag_product / max(triples, 1) / step_power
    found[SPREAD + 4] = math.sqrt(1 - count / len(beats))
    return True


@kernel
def _spectrum(beats: Rows, deviations: Floats, found: Floats) -> None:
    """A periodogram at the beats' own times. Even breathing, as in deep sleep, makes one peak."""
    scratch = filled(2 * _BINS, 0.0)
    reals, imaginaries = scratch[:_BINS], scratch[_BINS:]
    weights = 0.0
    for row in range(len(beats)):
        if beats[row, GRADE] != NORMAL:
            continue
        at_s = beats[row, AT]
        weight = math.sin(math.pi * (at_s + 1) / (EPOCH_S + 2))
        angle = math.tau * _BIN_HZ * at_s
        cosine, sine = math.cos(angle), math.sin(angle)
        real, imaginary = weight * deviations[row], 0.0
        weights += weight
        for index in range(_BINS):
            reals[index] += real
            imaginaries[index] += imaginary
            real, imaginary = real * cosine - imaginary * sine, real * sine + imaginary * cosine
    power, tilted, peak = reals, imaginaries, _BREATH_BINS
    for index in range(_BINS):
        power[index] = (reals[index] ** 2 + imaginaries[index] ** 2) / weights**2
        # Slower oscillations leak into the band's low end, so each bin counts by its frequency.
        tilted[index] = power[index] * index + 1e-9
        if index > peak and tilted[index] > tilted[peak]:
            peak = index
    near = moment = 0.0
    for index in range(max(peak - 1, _BREATH_BINS), min(peak + 2, _BINS)):
        near, moment = near + tilted[index], moment + tilted[index] * index
    found[SPREAD + 5] = log_size(sum_of(power[_SLOW_BINS:_BREATH_BINS]))
    found[SPREAD + 6] = log_size(sum_of(power[_BREATH_BINS:]))
    found[SPREAD + 7] = _BIN_HZ * moment / near
    found[SPREAD + 8] = near / sum_of(tilted[_BREATH_BINS:])
