"""The night's rate, RMSSD and breathing rate against references, and with beats lost."""

from pathlib import Path

import numpy as np
import wfdb

from benchmarks.data import data_set
from physio_stream import Engine
from physio_stream.engine.night.epoch_cache import unpack_records
from physio_stream.engine.night.epoch_log import EpochLog
from physio_stream.engine.state.storage import EpochCollector
from physio_stream.features.epochs.resting import SPAN, breaths_per_min
from physio_stream.sources.files import Hints, read_recording
from physio_stream.sources.replay.packetize import packets


def night_of(beats_s: np.ndarray, is_kept: np.ndarray):
    """The `night` message for beat times, of which only those that are kept reach the hub."""
    engine, intervals_ms = Engine("night", ["night"]), 1e3 * np.diff(beats_s)
    sent = np.flatnonzero(is_kept[1:] & is_kept[:-1])
    for run in np.split(sent, np.flatnonzero((np.diff(sent) > 1) | (sent[1:] % 200 == 0)) + 1):
        packet = {"signal": "rr", "t": beats_s[run[0] + 1], "values": intervals_ms[run]}
        engine.feed({"wearer": "a"} | packet)
    engine.feed({"wearer": "a", "event": "end"})
    return next(each for each in engine.collect() if each.kind == "night")


def reference(beats_s: np.ndarray, is_normal: np.ndarray, night) -> tuple[float, float]:
    """The median rate and RMSSD of normal intervals, over the night's 5-minute spans of sleep."""
    intervals_ms = np.where(is_normal[1:] & is_normal[:-1], 1e3 * np.diff(beats_s), np.nan)
    stages, found = night.course["stages"], []
    for first in range(0, len(stages) - 9, 10):
        span = intervals_ms[(beats_s[1:] - night.start) // 300 == first // 10]
        if stages[first : first + 10].count("w") <= 2 and np.isfinite(np.diff(span)).sum() > 60:
            found.append((60e3 / np.nanmean(span), np.sqrt(np.nanmean(np.diff(span) ** 2))))
    return tuple(np.median(found, axis=0))


def slpdb_errors() -> dict[str, np.ndarray]:
    """[night, 2]: the error of the rate in bpm and of RMSSD as a share, whole and with losses."""
    errors = {"whole": [], "7 s lost in every 33 s": []}
    for path in sorted(data_set("slpdb").glob("derived/*.ecg")):
        beats_s, symbols = annotated_beats(path)
        whole = night_of(beats_s, beats_s >= 0)
        rate_bpm, rmssd_ms = reference(beats_s, symbols == "N", whole)
        for found, night in zip(
            errors.values(), (whole, night_of(beats_s, beats_s % 33 >= 7)), strict=True
        ):
            values = {"hr_bpm": np.nan, "rmssd_ms": np.nan} | night.values
            found.append((values["hr_bpm"] - rate_bpm, values["rmssd_ms"] / rmssd_ms - 1))
    return {name: np.abs(found) for name, found in errors.items()}


def annotated_beats(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """The times in seconds and the symbols of an slpdb record's beats."""
    annotations = wfdb.read_annotations(str(path))
    return annotations.sample / 250, np.array(annotations.symbol)


def breathing_errors(path: Path) -> list[float]:
    """For each 5-minute span of a recording, the rate from its ECG less that from its belt."""
    recording = read_recording(path, Hints())
    engine, storage = Engine("night", ["heart", "night"]), EpochCollector()
    engine.use_storage(storage)
    for _, packet in packets(recording, "a", 0.0, 5.0):
        if packet.signal in ("ecg", "resp", None):
            engine.feed(packet)
    epoch_log = EpochLog(0, unpack_records(storage.kept))
    by_belt = [
        (e.end, (e.values or {}).get("breaths_per_min"))
        for e in engine.collect()
        if e.kind == "heart"
    ]
    errors = []
    for first in range(2, epoch_log.stop - SPAN, SPAN):
        rates = [rate for end_s, rate in by_belt if rate and 60 <= end_s - 30 * first <= 300]
        if len(rates) > 24:
            errors.append(breaths_per_min(epoch_log.table(first, first + SPAN)) - np.median(rates))
    return errors


def main() -> None:
    """Print the figures."""
    for name, errors in slpdb_errors().items():
        mean, worst = np.nanmean(errors, axis=0), np.nanmax(errors, axis=0)
        print(f"slpdb, {name}: {np.isfinite(errors[:, 1]).sum()} of {len(errors)} nights answered")
        print(f"  rate: mean error {mean[0]:.2f} bpm, worst {worst[0]:.2f}")
        print(f"  RMSSD: median error {np.nanmedian(errors[:, 1]):.1%}, mean {mean[1]:.1%}")
        print(f"  RMSSD: worst {worst[1]:.1%}")
    for name, pattern in (("bidmc", "bidmc_csv/*_Signals.csv"), ("drivedb", "*.dat")):
        errors = np.concatenate([breathing_errors(p) for p in sorted(data_set(name).glob(pattern))])
        given = np.abs(errors[np.isfinite(errors)])
        print(f"{name}: breathing in {len(given)} of {len(errors)} spans, within {given.max():.1f}")


if __name__ == "__main__":
    main()
