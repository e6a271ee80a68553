"""The epoch record: 30 s of a wearer's heartbeats and blood oxygen.

A record is int16: a header, then milliseconds. From beats, these are the intervals in order,
negative for one that is not normal or that spans a hole. From `hr`, they are the mean interval of
each 5 s slot, or 0. The store keeps records, so their summaries can change between releases.
"""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from physio_stream.features.heart import is_irregular
from physio_stream.features.statistics import mean_of
from physio_stream.signals import rr_cleaning
from physio_stream.signals.device_readings import RATE_BPM
from physio_stream.signals.motion import INTENSITY
from physio_stream.signals.rr_cleaning import ARTEFACT, GRADE, INTERVAL, NORMAL
from physio_stream.signals.stage import AT, KNOWN, Floats, Rows, kernel, window_of

EpochRecord: TypeAlias = NDArray[np.int16]

EPOCH_S = 30
SLOTS = 6
SLOT_S = EPOCH_S / SLOTS
SOURCES = ("ecg", "rr", "ppg", "hr")
FROM_RATES = 3
# The header.
SOURCE = 0  # an index into SOURCES
MOVING_S = 1  # seconds with movement
IRREGULAR = 2  # 1 when the last minute's rhythm was irregular
FIRST_MS = 3  # from the epoch's start to the beat that ends its first interval
OXYGEN = 4  # and on: the SpO2 of each second in tenths of a percent, or 0
HEADER = OXYGEN + EPOCH_S
STEPS_PER_PERCENT = 10

_WITH_OXYGEN = np.array([-1], "<i2").tobytes()  # no record starts so
_MOVING_G = 0.05
# Edges lie just off the round times on which stamped beats fall, so that rounding never decides.
_EDGE_S = 2.3e-4


@kernel
def beats_record(all_beats: Rows, end_s: float, known_s: float, source: int) -> EpochRecord:
    """Record the graded beats of the epoch that ends at `end_s`. `source` indexes `SOURCES`."""
    edge_s = end_s - _EDGE_S
    beats = window_of(all_beats, edge_s - EPOCH_S, edge_s, known_s)
    record = np.zeros(HEADER + len(beats), np.int16)
    record[SOURCE] = source
    minute = window_of(all_beats, edge_s - 2 * EPOCH_S, edge_s, known_s)
    record[IRREGULAR] = is_irregular(minute)
    for row in range(len(beats)):
        span_s = beats[row, INTERVAL]
        if row == 0:
            record[FIRST_MS] = round(1e3 * (beats[row, AT] - end_s + EPOCH_S))
        elif beats[row, GRADE] != NORMAL:
            span_s = beats[row, AT] - beats[row - 1, AT]
        span_ms = round(1e3 * min(span_s, EPOCH_S))
        record[HEADER + row] = span_ms if beats[row, GRADE] == NORMAL else -span_ms
    return record


@kernel
def rates_record(all_rates: Rows, end_s: float) -> EpochRecord:
    """Record the heart rates that a device reported in the epoch that ends at `end_s`."""
    record = np.zeros(HEADER + SLOTS, np.int16)
    record[SOURCE] = FROM_RATES
    for slot in range(SLOTS):
        from_s = end_s - _EDGE_S - EPOCH_S + slot * SLOT_S
        rates = window_of(all_rates, from_s, from_s + SLOT_S, end_s)
        if len(rates):
            record[HEADER + slot] = round(60e3 / mean_of(rates[:, RATE_BPM]))
    return record


@kernel
def moving_s(motion: Rows, end_s: float) -> int:
    """Count the seconds of `motion` with movement, in the epoch that ends at `end_s`."""
    seconds, moving = window_of(motion, end_s - EPOCH_S, end_s, end_s), 0
    for row in range(len(seconds)):
        moving += seconds[row, INTENSITY] > _MOVING_G
    return moving


@kernel
def record_beats(record: EpochRecord, end_s: float) -> Rows:
    """Turn a `record` that ends at `end_s` back into graded beats. One of rates has none."""
    count = 0 if record[SOURCE] == FROM_RATES else len(record) - HEADER
    beats = np.zeros((count, rr_cleaning.COLUMNS))
    at_s = end_s - EPOCH_S + record[FIRST_MS] / 1e3
    for row in range(count):
        span_s = abs(record[HEADER + row]) / 1e3
        at_s += span_s if row else 0.0
        beats[row, AT] = beats[row, KNOWN] = min(at_s, end_s)
        beats[row, INTERVAL] = span_s
        beats[row, GRADE] = NORMAL if record[HEADER + row] > 0 else ARTEFACT
    return beats


def packed(record: EpochRecord) -> bytes:
    """The bytes that are stored for `record`: none if it is blank, and no oxygen if it has none."""
    content = np.asarray(record, "<i2").tobytes()
    oxygen, heart = content[2 * OXYGEN : 2 * HEADER], content[: 2 * OXYGEN] + content[2 * HEADER :]
    if oxygen.strip(b"\0"):
        return _WITH_OXYGEN + oxygen + heart
    return heart if len(record) > HEADER or record[MOVING_S] or record[IRREGULAR] else b""


def unpacked(content: bytes | bytearray) -> EpochRecord:
    """The record that was `packed` into `content`. Check a stored one with `is_record`."""
    oxygen: bytes | bytearray = bytes(2 * EPOCH_S)
    if content.startswith(_WITH_OXYGEN):
        oxygen, content = content[2 : 2 + 2 * EPOCH_S], content[2 + 2 * EPOCH_S :]
    whole = b"".join((content[: 2 * OXYGEN], oxygen, content[2 * OXYGEN :]))
    return np.frombuffer(whole, "<i2", len(whole) // 2).astype(np.int16)


def set_oxygen(record: EpochRecord, percent: Floats) -> None:
    """Put the SpO2 of each second into `record`. A missing one is NaN."""
    record[OXYGEN:HEADER] = np.fmax(np.rint(STEPS_PER_PERCENT * percent), 0)


def record_rates(record: EpochRecord) -> Floats:
    """The device's heart rate in each second of `record`, in bpm, or NaN."""
    slots_ms = record[HEADER:] if record[SOURCE] == FROM_RATES else np.zeros(SLOTS)
    return np.repeat(60e3 / np.where(slots_ms > 0, slots_ms, np.nan), EPOCH_S // SLOTS)


def is_record(record: EpochRecord) -> bool:
    """Check that `record` is well formed. Kernels check no bounds, so stored ones must pass."""
    if len(record) < HEADER or not (0 <= record[SOURCE] < len(SOURCES) and record[FIRST_MS] >= 0):
        return False
    if record[SOURCE] == FROM_RATES:
        return len(record) == HEADER + SLOTS and bool((record >= 0).all())
    return bool((record > np.iinfo(np.int16).min).all())


@kernel
def coverage(record: EpochRecord) -> float:
    """Return the share of the epoch, from 0 to 1, that `record` measures."""
    covered_s = 0.0
    for span_ms in record[HEADER:]:
        if span_ms > 0:
            # A watch's rate is smoothed, and stands for longer than its slot.
            covered_s += 3 * SLOT_S if record[SOURCE] == FROM_RATES else span_ms / 1e3
    return min(covered_s / EPOCH_S, 1.0)
