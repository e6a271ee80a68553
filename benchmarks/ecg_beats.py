"""Accuracy, delay and speed of the ECG beat detector, beside SleepECG and NeuroKit2.

python -m benchmarks.ecg_beats [accuracy] [stress] [rmssd] [noise] [speed]
"""

import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import wfdb
from scipy.signal import resample_poly
from scipy.stats import trim_mean

from benchmarks.data import data_set
from benchmarks.matching import Matches, count_matches, total
from physio_stream.analysis.beats import track_beats
from physio_stream.signals.ecg.detector import EcgBeats
from physio_stream.signals.stage import AT, CLEAR_BEAT, KNOWN, SQI, Floats, Rows, Samples
from physio_stream.sources.files import Track

BEAT_SYMBOLS = list("NLRBAaJSVrFejnE/fQ?")
STRAP_HZ = 130
EEGMAT_HZ = 500
EEGMAT_PADDING_S = 2
CALL_SAMPLES = 650
PROMPT_S = 0.45
# nstdb's schedule: five clean minutes, then two noisy and two clean ones in turn.
CLEAN_START_S, BURST_S = 300, 120


class Annotated(NamedTuple):
    samples: Floats
    rate_hz: int
    beats_s: Floats
    flutter_s: list[tuple[float, float]]

    def at_strap_rate(self) -> "Annotated":
        return self._replace(samples=to_strap_rate(self.samples, self.rate_hz), rate_hz=STRAP_HZ)

    def score(self, detected_s: Floats, *, with_flutter: bool = True) -> Matches:
        for start_s, end_s in [] if with_flutter else self.flutter_s:
            detected_s = detected_s[(detected_s < start_s) | (detected_s > end_s)]
        return count_matches(self.beats_s, detected_s)


def read_annotated(record: Path) -> Annotated:
    """Lead MLII of a WFDB record, or else its first signal."""
    data, marks = wfdb.read_record(record, layout="uniform"), wfdb.read_annotations(f"{record}.atr")
    names, rate_hz = [signal.name for signal in data.metadata.signals], data.metadata.fs
    samples = data.signals.values[:, names.index("MLII") if "MLII" in names else 0]
    symbols, times_s = np.array(marks.symbol), marks.sample / rate_hz
    flutter_s = list(zip(times_s[symbols == "["], times_s[symbols == "]"], strict=True))
    beats_s = times_s[np.isin(symbols, BEAT_SYMBOLS)]
    return Annotated(samples[np.isfinite(samples)], int(rate_hz), beats_s, flutter_s)


def read_eegmat(path: Path) -> Floats:
    """The first signal of an EDF file, in converter counts."""
    content = path.read_bytes()
    signals = int(content[252:256])
    counts = [int(content[256 + 216 * signals + 8 * i :][:8]) for i in range(signals)]
    records = np.frombuffer(content[256 * (signals + 1) :], "<i2").reshape(-1, sum(counts))
    return records[:-EEGMAT_PADDING_S, : counts[0]].ravel().astype(float)


def to_strap_rate(samples: Floats, rate_hz: int) -> Floats:
    return np.asarray(resample_poly(samples, STRAP_HZ, rate_hz, padtype="line"))


def detect(samples: Floats, rate_hz: int) -> Rows:
    """The detector's rows, with times in seconds."""
    stream = np.append(samples, np.nan).astype(np.float32)
    stream.flags.writeable = False
    rows = EcgBeats(rate_hz).process(stream)
    rows[:, [AT, KNOWN]] /= rate_hz
    return rows


def printed_beats(samples: Floats, rate_hz: int) -> Floats:
    """What `physio-stream beats` prints."""
    return track_beats(Track("ecg", samples.astype(np.float32), rate_hz))


def sleepecg_beats(samples: Floats, rate_hz: int) -> Floats:
    from sleepecg.heartbeats import detect_heartbeats

    return np.asarray(detect_heartbeats(samples, rate_hz) / rate_hz)


def neurokit_beats(samples: Floats, rate_hz: int) -> Floats:
    import neurokit2  # type: ignore[import-untyped, unused-ignore]

    cleaned = neurokit2.ecg_clean(samples, sampling_rate=rate_hz)
    return np.asarray(neurokit2.ecg_peaks(cleaned, rate_hz)[1]["ECG_R_Peaks"] / rate_hz)


def annotated_groups() -> Iterator[tuple[str, list[Annotated]]]:
    def read_all(name: str, pattern: str) -> list[Annotated]:
        return [read_annotated(p.with_suffix("")) for p in sorted(data_set(name).glob(pattern))]

    mitdb = read_all("mitdb", "*.atr")
    for half, records in (("tuning half", mitdb[::2]), ("other half", mitdb[1::2])):
        yield f"mitdb {half}, 360 Hz", records
        yield f"mitdb {half}, 130 Hz", [record.at_strap_rate() for record in records]
    for name in ("118e12", "118e06"):
        yield f"nstdb {name}", read_all("nstdb", f"{name}.atr")
    yield "wrist-ppg chest ECG but s4_run", read_all("wrist-ppg", "s[!4]*.atr")
    yield "wrist-ppg s4_run", read_all("wrist-ppg", "s4_run.atr")


def summarise(records: list[Annotated], detections_s: list[Floats]) -> str:
    pairs = list(zip(records, detections_s, strict=True))
    whole = total(record.score(found_s) for record, found_s in pairs)
    rest = total(record.score(found_s, with_flutter=False) for record, found_s in pairs)
    return f"{whole.f1:.4f} ({whole.errors}" + (")" if rest == whole else f"; {rest.errors})")


def accuracy() -> None:
    print("F1 (errors; errors outside flutter)")
    print("| Data | Beats | physio-stream | SleepECG | NeuroKit2 | Clear | Within 0.45 s |")
    for name, records in annotated_groups():
        found = [detect(record.samples, record.rate_hz) for record in records]
        scores = [
            summarise(records, [detector(record.samples, record.rate_hz) for record in records])
            for detector in (printed_beats, sleepecg_beats, neurokit_beats)
        ]
        beats = sum(len(record.beats_s) for record in records)
        clear = total(
            record.score(rows[rows[:, SQI] >= CLEAR_BEAT, AT])
            for record, rows in zip(records, found, strict=True)
        )
        rows = np.concatenate(found)
        prompt = np.mean(rows[:, KNOWN] - rows[:, AT] <= PROMPT_S)
        print(
            f"| {name} | {beats} | {' | '.join(scores)} | {clear.hits / beats:.1%} | {prompt:.1%} |"
        )


def with_noise(record: Annotated, noise: Floats, snr_db: float) -> Annotated:
    """Add `noise` on nstdb's schedule, and size it as WFDB's `nst` program does."""
    rate_hz, reach = record.rate_hz, round(0.05 * record.rate_hz)
    peaks = (record.beats_s[1:301] * rate_hz).astype(int)
    qrs_size = trim_mean([np.ptp(record.samples[i - reach : i + reach]) for i in peaks], 0.05)
    noise_size = trim_mean(noise[: 300 * rate_hz].reshape(-1, rate_hz).std(axis=1), 0.05)
    gain = qrs_size / np.sqrt(8) / noise_size / 10 ** (snr_db / 20)
    since_s = np.arange(len(record.samples)) / rate_hz - CLEAN_START_S
    noisy = (since_s >= 0) & (since_s % (2 * BURST_S) < BURST_S)
    steps = np.zeros(len(noisy))
    steps[noisy] = np.diff(noise)[: noisy.sum()]
    return record._replace(samples=record.samples + gain * steps.cumsum())


def stress() -> None:
    """The other half of mitdb with the second half of each noise record: neither is tuned on."""
    paths = sorted(data_set("mitdb").glob("*.atr"))[1::2]
    clean = [read_annotated(path.with_suffix("")) for path in paths]
    print("| Noise | physio-stream | SleepECG | NeuroKit2 | Clear | False among clear |")
    for name, snr_db in (("em", 6), ("em", 0), ("em", -6), ("ma", 0), ("ma", -6)):
        both = wfdb.read_record(data_set("nstdb") / name, layout="uniform").signals.values
        channels = both[len(both) // 2 :].T
        records = [
            with_noise(record, channels[i % 2], snr_db)._replace(flutter_s=[]).at_strap_rate()
            for i, record in enumerate(clean)
        ]
        scores = [
            summarise(records, [detector(record.samples, record.rate_hz) for record in records])
            for detector in (printed_beats, sleepecg_beats, neurokit_beats)
        ]
        found = [detect(record.samples, record.rate_hz) for record in records]
        clear = total(
            record.score(rows[rows[:, SQI] >= CLEAR_BEAT, AT])
            for record, rows in zip(records, found, strict=True)
        )
        shares = clear.hits / (clear.hits + clear.missed), clear.extra / (clear.hits + clear.extra)
        print(f"| {name}, {snr_db} dB | {' | '.join(scores)} | {shares[0]:.1%} | {shares[1]:.1%} |")


def rmssd() -> None:
    def rmssd_ms(beats_s: Floats) -> float:
        return 1000 * float(np.sqrt(np.mean(np.diff(beats_s, 2) ** 2)))

    errors_ms = []
    paths = sorted(data_set("eegmat").glob("derived/ecg/*.edf"))
    for samples in map(read_eegmat, paths):
        full_s = detect(samples, EEGMAT_HZ)[:, AT]
        strap_s = detect(to_strap_rate(samples, EEGMAT_HZ), STRAP_HZ)[:, AT]
        if min(len(full_s), len(strap_s)) > 30:
            others_s = strap_s, neurokit_beats(samples, EEGMAT_HZ)
            errors_ms.append([abs(rmssd_ms(full_s) - rmssd_ms(other_s)) for other_s in others_s])
    strap_ms, peer_ms = np.median(errors_ms, axis=0)
    print(f"eegmat, {len(errors_ms)} of {len(paths)} files with beats; median RMSSD difference:")
    print(f"130 against 500 Hz {strap_ms:.3f} ms, 500 Hz against NeuroKit2 {peer_ms:.3f} ms")


def noise() -> None:
    print("| nstdb noise | Rows | Printed | Clear | 10 s windows 60% covered by clear intervals |")
    for name in ("em", "ma", "bw"):
        record = wfdb.read_record(data_set("nstdb") / name, layout="uniform")
        for channel, samples in enumerate(record.signals.values.T):
            rows = detect(samples, record.metadata.fs)
            clear, intervals_s = rows[:, SQI] >= CLEAR_BEAT, np.diff(rows[:, AT])
            usable = clear[1:] & clear[:-1] & (intervals_s <= 2)
            edges_s = np.arange(0, len(samples) / record.metadata.fs, 10)
            covered_s, _ = np.histogram(rows[1:, AT], edges_s, weights=intervals_s * usable)
            rated = np.mean(covered_s >= 6)
            counts = (
                f"{len(rows)} | {len(printed_beats(samples, record.metadata.fs))} | {clear.sum()}"
            )
            print(f"| {name}, signal {channel} | {counts} | {rated:.0%} |")


def speed() -> None:
    streams = []
    for path in sorted(data_set("mitdb").glob("*.atr")):
        samples = read_annotated(path.with_suffix("")).at_strap_rate().samples.astype(np.float32)
        samples.flags.writeable = False
        streams.append(np.split(samples, range(CALL_SAMPLES, len(samples), CALL_SAMPLES)))

    def sample_ns(calls: list[Samples]) -> float:
        stage, start_ns = EcgBeats(STRAP_HZ), time.perf_counter_ns()
        for call in calls:
            stage.process(call)
        return (time.perf_counter_ns() - start_ns) / sum(map(len, calls))

    best_ns = np.min([[sample_ns(calls) for calls in streams] for _ in range(60)], axis=0)
    print(f"mitdb at 130 Hz: {best_ns.mean():.1f} ns a sample", end=" ")
    print(f"({best_ns.min():.1f} to {best_ns.max():.1f} by record)")


if __name__ == "__main__":
    parts: dict[str, Callable[[], None]] = {
        f.__name__: f for f in (accuracy, stress, rmssd, noise, speed)
    }
    for part in sys.argv[1:] or parts:
        parts[part]()
