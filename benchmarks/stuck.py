"""How much real signal is taken for stuck: `python -m benchmarks.stuck`."""

import re

import numpy as np

from benchmarks.data import data_set
from physio_stream.engine.streams.repetition import LIMITS, Repetition
from physio_stream.sources.files import Hints, read_recording

_NUMBER = re.compile(r"\d+\.?\d*")  # rr-healthy has a few stray characters


def numbers(name, pattern):
    for path in sorted(data_set(name).rglob(pattern)):
        yield path.name, np.array(_NUMBER.findall(path.read_text("latin-1")), float), 1.0


def intervals(name):
    for record, beats_s, _ in numbers(name, "*_beats.txt"):
        yield record, np.round(1e3 * np.diff(beats_s)), 1.0


def watches():
    for path in sorted(data_set("sleep-accel").rglob("*_heartrate.txt")):
        yield path.name, np.loadtxt(path, delimiter=",")[:, 1], 0.2


def tracks(name, pattern, signal):
    for path in sorted(data_set(name).glob(pattern)):
        for track in read_recording(path, Hints(signal)).tracks:
            if track.signal == signal:
                yield path.name, track.values, track.rate_hz


def report(title, signal, records):
    count, total_s, stuck_s = 0, 0.0, {}
    for name, values, rate_hz in records:
        samples = np.frombuffer(np.float32(values).tobytes(), np.float32)
        sample_s, unit_s = (0.0, 1e-3) if signal == "rr" else (1 / rate_hz, 0.0)
        lengths_s = sample_s + unit_s * np.nan_to_num(values)
        stuck = Repetition(LIMITS[signal], rate_hz, 1.0).stuck(samples, sample_s, unit_s)
        count, total_s = count + 1, total_s + lengths_s.sum(dtype=float)
        if stuck is not None:
            stuck_s[name] = round(float(lengths_s[stuck].sum(dtype=float)))
    print(f"{title}, {signal}: {count} records, {total_s / 3600:.0f} h; seconds stuck: {stuck_s}")


def main():
    for name in ("apnea-ecg", "ucddb", "hugcdn-oxi"):
        report(name, "rr", intervals(name))
    report("rr-healthy", "rr", numbers("rr-healthy", "[0-9]*.txt"))
    report("hugcdn-oxi", "spo2", numbers("hugcdn-oxi", "*_spo2.txt"))
    report("sleep-accel", "hr", watches())
    report("mitdb", "ecg", tracks("mitdb", "*.hea", "ecg"))
    report("bidmc", "resp", tracks("bidmc", "bidmc_csv/*_Signals.csv", "resp"))
    for signal in ("ppg", "eda"):
        report("stress-predict", signal, tracks("stress-predict", "Raw_data/S*", signal))


if __name__ == "__main__":
    main()
