"""Breathing rates and skin responses beside NeuroKit2: `python -m benchmarks.breathing`."""

import warnings

import numpy as np

from benchmarks.data import data_set
from physio_stream.features.respiration import breathing_rate
from physio_stream.signals import eda
from physio_stream.signals.respiration import Breaths
from physio_stream.signals.stage import AT, KNOWN
from physio_stream.sources.files import Hints, read_recording

WINDOW_S = 60.0
STEP_S = 5.0
AGREEMENT_PER_MIN = 2.0
MATCH_S = 1.5
LARGE_RESPONSE_US = 0.1


def read_track(path, signal):
    tracks = read_recording(path, Hints(signal)).tracks  # a wristband's EDA brings its temperature
    return next(track for track in tracks if track.signal == signal)


def rate_of(times_s, end_s):
    inside = times_s[(times_s > end_s - WINDOW_S) & (times_s <= end_s)]
    return 60 / np.diff(inside).mean() if len(inside) > 1 else np.nan


def breath_log(samples, rate_hz):
    rows = Breaths(rate_hz).process(samples)
    rows[:, [AT, KNOWN]] /= rate_hz
    return rows


def bidmc_windows(number):
    """The track, and the ends and rates of the windows on which both annotators agree."""
    folder = data_set("bidmc") / "bidmc_csv"
    track = read_track(folder / f"bidmc_{number:02}_Signals.csv", "resp")
    marks = np.genfromtxt(folder / f"bidmc_{number:02}_Breaths.csv", delimiter=",", skip_header=1)
    ends_s = np.arange(WINDOW_S, len(track.values) / track.rate_hz, STEP_S)
    rates = np.array([[rate_of(m / track.rate_hz, end_s) for end_s in ends_s] for m in marks.T])
    agreed = np.abs(rates[0] - rates[1]) <= AGREEMENT_PER_MIN
    return track, ends_s[agreed], rates.mean(axis=0)[agreed]


def streamed_rates(track, ends_s):
    log = breath_log(track.values, track.rate_hz)
    return np.array([breathing_rate(log, end_s - WINDOW_S, end_s, end_s) for end_s in ends_s])


def neurokit_rates(track, ends_s):
    import neurokit2 as nk

    clean = nk.rsp_clean(track.values.astype(float), sampling_rate=track.rate_hz)
    peaks = nk.rsp_findpeaks(clean, sampling_rate=track.rate_hz)["RSP_Peaks"]
    return np.array([rate_of(peaks / track.rate_hz, end_s) for end_s in ends_s])


def score_breathing(numbers):
    records = [bidmc_windows(number) for number in numbers]
    ours, theirs = (
        np.concatenate([np.abs(rates(track, ends_s) - truth) for track, ends_s, truth in records])
        for rates in (streamed_rates, neurokit_rates)
    )
    print(f"bidmc {numbers[0]} to {numbers[-1]}: {len(ours)} windows")
    for name, errors in (
        ("physio-stream", ours),
        ("NeuroKit2", theirs),
        ("NeuroKit2, same windows", np.where(np.isnan(ours), np.nan, theirs)),
    ):
        answered = errors[np.isfinite(errors)]
        print(
            f"  {name:24} answered {len(answered) / len(errors):6.1%}"
            f"  mean error {answered.mean():.2f}/min"
            f"  off by over 2/min {np.mean(answered > AGREEMENT_PER_MIN):.1%}"
        )


def skin_responses(track):
    """Peak times and amplitudes from both tools. NeuroKit2 gets the same 4 Hz signal."""
    import neurokit2 as nk

    rows = eda.Eda(track.rate_hz).process(track.values)
    times_s = rows[:, AT] / track.rate_hz
    found = rows[:, eda.RESPONSE] > 0
    peak_delay_s = (eda.PEAK_WAIT_ROWS + 1) / eda.ROW_RATE_HZ
    ours = np.column_stack([times_s[found] - peak_delay_s, rows[found, eda.RESPONSE]])
    with warnings.catch_warnings(action="ignore"):
        _, info = nk.eda_process(rows[:, eda.CONDUCTANCE], sampling_rate=int(eda.ROW_RATE_HZ))
    theirs = np.column_stack([times_s[info["SCR_Peaks"]], info["SCR_Amplitude"]])
    return ours, theirs


def confirmed(responses, others):
    """For each large response, whether the other tool has a peak near it."""
    large_s = responses[responses[:, 1] >= LARGE_RESPONSE_US, 0]
    return [bool((np.abs(others[:, 0] - time_s) <= MATCH_S).any()) for time_s in large_s]


def compare_skin(name, paths):
    tracks = [read_track(path, "eda") for path in paths]
    minutes = sum(len(track.values) / track.rate_hz for track in tracks) / 60
    pairs = [skin_responses(track) for track in tracks]
    print(f"{name}: {len(tracks)} recordings, {minutes:.0f} min")
    for tool, side in (("physio-stream", 0), ("NeuroKit2", 1)):
        count = sum(len(pair[side]) for pair in pairs)
        shared = [hit for pair in pairs for hit in confirmed(pair[side], pair[1 - side])]
        print(
            f"  {tool:14} {count / minutes:5.1f} responses/min; of its {len(shared)} of"
            f" {LARGE_RESPONSE_US} uS or more, the other finds {np.mean(shared):.0%}"
        )


def main():
    score_breathing(range(1, 16))
    score_breathing(range(16, 31))
    compare_skin("drivedb", sorted(data_set("drivedb").glob("*.dat")))
    compare_skin("stress-predict", sorted(data_set("stress-predict").glob("Raw_data/S*")))


if __name__ == "__main__":
    main()
