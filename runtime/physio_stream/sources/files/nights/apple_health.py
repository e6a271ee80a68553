"""The nights in Apple Health's export, which has a record for each stretch of a stage."""

from array import array
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from physio_stream.sources.files import reading, trackers
from physio_stream.sources.files.archives import Member
from physio_stream.sources.files.nights.night import STAGE_MINUTES, TrackerNight
from physio_stream.sources.files.trackers.record import Record

_STAGES = {
    **{"AsleepCore": "light_min", "AsleepDeep": "deep_min", "AsleepREM": "rem_min"},
    **{"Asleep": "sleep_min", "AsleepUnspecified": "sleep_min", "Awake": "wake_min"},
}
# Its variability is SDNN over a minute, which is not comparable with a night's RMSSD.
_READINGS = {
    "HeartRate": "hr_bpm",
    "RespiratoryRate": "breaths_per_min",
    "OxygenSaturation": "mean_spo2_percent",
}
_LONGEST_BREAK_S = 5400
_LEAST_READINGS = 3


def nights(held: Iterable[Member]) -> Iterator[TrackerNight]:
    """Yield the nights in any Apple Health export among the files `held`."""
    exports = trackers.find_files(each for each in held if each.name.lower().endswith(".xml"))
    by_source: dict[str, list[Record]] = defaultdict(list)
    pairs = {kind: array("d") for kind in _READINGS}  # time, value
    with reading.parsing("the export"):
        for record in trackers.records(exports):
            if record.kind == "SleepAnalysis":
                by_source[record.source].append(record)
            elif record.kind in pairs:
                value = float(str(record.value).replace(",", ".") or "nan")
                pairs[record.kind].extend((record.start_s, value) if value > 0 else ())
    readings = {kind: np.frombuffer(pairs[kind], complex) for kind in pairs}
    for each in readings.values():
        each.sort()  # as complex numbers they sort by time
    for night in _best([night for records in by_source.values() for night in _sleeps(records)]):
        for kind, name in _READINGS.items():
            first, stop = readings[kind].searchsorted([night.start_s, night.end_s])
            if stop - first >= _LEAST_READINGS:
                values = readings[kind][first:stop].imag
                night.measures[name] = float(values.mean() if "mean" in name else np.median(values))
        yield night


def _sleeps(records: list[Record]) -> Iterator[TrackerNight]:
    """Join one device's records into sleeps. Time that is recorded twice counts once."""
    night, counted_s = None, -np.inf
    for record in sorted(records, key=lambda each: (each.start_s, each.end_s, each.value)):
        if night is not None and record.start_s - night.end_s > _LONGEST_BREAK_S:
            yield night
            night = None
        night = night or TrackerNight("Apple Health", record.start_s, record.end_s, {})
        night = night._replace(end_s=max(night.end_s, record.end_s))
        name = _STAGES.get(str(record.value).removeprefix("HKCategoryValueSleepAnalysis"))
        if name and (new_s := record.end_s - max(record.start_s, counted_s)) > 0:
            counted_s = record.end_s
            for total in (name, "sleep_min") if name in STAGE_MINUTES else (name,):
                night.measures[total] = night.measures.get(total, 0) + new_s / 60
    if night is not None:
        yield night


def _best(found: list[TrackerNight]) -> list[TrackerNight]:
    """A phone, a watch and apps describe the same night. Keep the one that tells most."""
    kept: list[TrackerNight] = []
    for night in sorted(found, key=lambda each: each[1:3]):
        if not kept or night.start_s >= kept[-1].end_s:
            kept.append(night)
        elif _worth(night) > _worth(kept[-1]):
            kept[-1] = night
    return kept


def _worth(night: TrackerNight) -> tuple[bool, int, float]:
    return (
        not night.is_nap and "sleep_min" in night.measures,
        len(night.measures),
        night.end_s - night.start_s,
    )
