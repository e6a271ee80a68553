"""A study's measures, events, corrections and reports."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import study
from physio_stream import PhysioError, conditions, events, quality_report
from physio_stream.analysis.conditions import measures, variability
from physio_stream.analysis.estimates import AnalysisOptions
from physio_stream.analysis.events import event_rows
from physio_stream.analysis.measured import measure
from physio_stream.sources import simulator
from physio_stream.sources.files import Hints, Recording, Track
from physio_stream.sources.files.recording import Marker
from tests.support import run_command


def intervals(seconds, rate_bpm=lambda _: 70, seed=0):
    return 1e3 * np.diff(simulator.beat_times(seconds, rate_bpm, seed))


def table(*rows):
    return [
        dict(zip(("person", "start", "end", "condition", "file"), r, strict=False)) for r in rows
    ]


def one_row(intervals_ms, end_s, **options):
    rows = table(("a", 0, end_s, "rest"))
    return conditions({"a": intervals_ms}, segments=rows, signal="rr", mode="day", **options)[0]


def test_each_measure_agrees_with_its_peer_on_real_intervals(data_set):
    data_set("nsr2db")
    for name, apart in study.differences(people=2).items():
        assert len(apart) == 2 and max(apart) < 0.01, name


def test_two_known_waves_give_their_powers_and_peaks():
    times_s = [0.0]
    while (now_s := times_s[-1]) < 600:
        waves_s = 0.04 * np.sin(0.2 * np.pi * now_s) + 0.02 * np.sin(0.5 * np.pi * now_s)
        times_s.append(now_s + 0.7 + waves_s)
    row = one_row(1e3 * np.diff(times_s), 600)
    assert [row["lf_ms2"], row["hf_ms2"]] == pytest.approx([40**2 / 2, 20**2 / 2], rel=0.05)
    assert [row["lf_peak_hz"], row["hf_peak_hz"]] == pytest.approx([0.1, 0.25], abs=0.002)
    assert row["lf_hf_ratio"] == pytest.approx(4, rel=0.08)


def test_white_noise_has_its_known_entropy_and_exponent():
    noise = np.random.default_rng(0).normal(800, 20, 20_000)
    assert variability.sample_entropy(noise) == pytest.approx(2.185, abs=0.02)
    assert variability.dfa_alpha(noise, is_long=True) == pytest.approx(0.5, abs=0.06)


@given(st.integers(5, 420), st.integers(0, 40), st.booleans())
def test_every_empty_measure_has_a_reason(end_s, lost, is_steady):
    intervals_ms = np.full(500, 800.0) if is_steady else intervals(400)
    intervals_ms[60 : 60 + lost] = 3000
    row = one_row(intervals_ms, end_s)
    explained = {
        name for part in row["why_empty"].split("; ") for name in part.split(":")[0].split()
    }
    shares = ("answered", "coverage", "share")
    empty = {n for n in measures.COLUMNS if row[n] is None and "foot" not in n}
    assert {name for name in empty if not name.endswith(shares)} == explained


def test_limits_can_be_set_and_are_recorded():
    usual, strict = (one_row(intervals(200), 180, limits=each) for each in (None, {"lf_s": 300}))
    assert usual["lf_ms2"] and strict["lf_ms2"] is None and strict["hf_ms2"] == usual["hf_ms2"]
    assert (
        "lf_hf_ratio: shorter than 300 s" in strict["why_empty"] and "lf_s=300" in strict["limits"]
    )
    for bad in ({"lf": 1}, {"lf_s": "long"}, {"whole": 2}, {"hf_s": -1}, 3):
        with pytest.raises(PhysioError, match="limits="):
            one_row(intervals(200), 180, limits=bad)


def test_each_person_is_judged_against_their_own_rest_in_another_file(tmp_path):
    rows = []
    for person, rest_bpm, rest_s in (("slow", 64, 180), ("fast", 84, 180), ("brief", 64, 50)):
        for condition, bpm, seconds in (("task", 84, 60), ("rest", rest_bpm, rest_s)):
            path = tmp_path / f"{person}-{condition}.csv"
            np.savetxt(
                path, intervals(seconds + 3, lambda _, bpm=bpm: bpm), header="rr", comments=""
            )
            rows.append((person, 0, seconds, condition, str(path)))
    methods = tmp_path / "methods.md"
    slow, _, fast, _, brief, _ = conditions(segments=table(*rows), baseline="rest", methods=methods)
    assert fast["stress_mean"] < 0.5 < slow["stress_mean"]
    assert brief["stress_mean"] is None and "no usable rest" in brief["why_empty"]
    text = " ".join(methods.read_text().split())
    assert "of the condition rest" in text and "stress-heart@" in text and "Welch PD" in text
    assert "Skin conductance" not in text and "R waves" not in text
    with pytest.raises(PhysioError, match="none of the conditions task, rest"):
        conditions(segments=table(*rows), baseline="rset")


def test_skin_responses_have_their_onsets_and_count():
    onsets_s, eda = [20, 50, 90], {"eda": simulator.eda(np.array([20, 50, 90]), 120, 4)}
    found = events("responses", eda, rate=4)
    assert [each["onset_s"] for each in found] == pytest.approx(onsets_s, abs=0.8)
    peaks_s = [start + eda["eda"][4 * start : 4 * start + 40].argmax() / 4 for start in onsets_s]
    assert [each["peak_s"] for each in found] == pytest.approx(peaks_s, abs=0.5)
    (row,) = conditions({"a": eda}, segments=table(("a", 0, 120, "all")), rate=4)
    sizes_us = [each["amplitude_us"] for each in found]
    assert (row["eda_responses"], row["eda_response_mean_us"]) == pytest.approx(
        (3, np.mean(sizes_us)), abs=1e-3
    )


def test_the_mean_response_follows_only_its_own_marker():
    tones_s = np.arange(30, 600, 60.0)
    beats_s = simulator.beat_times(620, lambda t: 65 + 8 * (32 < t % 60 < 40))
    tracks = [simulator.intervals(beats_s), Track("eda", simulator.eda(tones_s + 1, 620, 4), 4)]
    markers = [Marker(t, "tone") for t in (*tones_s, 615)] + [
        Marker(t + 30, "none") for t in tones_s
    ]
    recording = Recording(tracks, markers=markers)
    measured = measure(recording, "a", AnalysisOptions("day", None, None, None, Hints()))
    rows = {(r["marker"], r["lag_s"]): r for r in event_rows("markers", recording, measured)}
    assert rows["tone", 6]["hr_change_bpm"] == pytest.approx(8, abs=1.5)
    assert abs(rows["none", 6]["hr_change_bpm"]) < 1.5
    assert rows["tone", 4]["eda_change_us"] > 0.1 > rows["none", 4]["eda_change_us"]
    assert rows["tone", 0]["hr_markers"] == len(tones_s)  # the last has no whole span


def test_corrected_beats_come_back_through_a_spreadsheet_beside_the_eda(tmp_path):
    beats_s = simulator.beat_times(200, lambda _: 70)
    ecg = simulator.ecg(np.delete(beats_s, 100), 200, 128)
    eda = np.repeat(simulator.eda(np.array([50.0]), 200, 4), 32)
    path, corrected = tmp_path / "a.csv", tmp_path / "beats.csv"
    np.savetxt(path, np.c_[ecg, eda], "%.4f", ",", header="ecg,eda", comments="")
    lines = run_command("analyze", path, "--rate", 128, "--events", "beats").stdout.splitlines()
    (missed,) = (line for line in lines if "artefact" in line)
    lines[lines.index(missed)] = missed.replace("artefact", "Normal")
    lines.append(f"a.csv,{beats_s[100]:.3f},,,,")
    corrected.write_text(
        "\n".join(lines)
        .replace(",", ";")
        .upper()
        .replace("A.CSV", "a.csv")
        .replace(str(tmp_path).upper(), str(tmp_path))
    )
    before, after = (
        conditions(path, segments=table(("a", 5, 195, "rest")), rate=128, corrected=each)[0]
        for each in (None, corrected)
    )
    assert after["accepted_beats"] == before["accepted_beats"] + 2
    assert after["eda_mean_us"] == before["eda_mean_us"] > 0
    for text, problem in (
        ("file,time_s\nb.csv,1\n", "not one of the recordings"),
        ("file,time_s\na.csv,soon\n", "no time in seconds"),
        ("file,time_s,verdict\na.csv,1,bad\n", "a verdict is empty or one of"),
        ("file,when\na.csv,1\n", "needs the columns"),
    ):
        corrected.write_text(text)
        with pytest.raises(PhysioError, match=problem):
            events("beats", path, rate=128, corrected=corrected)


def test_the_quality_report_puts_the_worst_first_and_draws_its_noise(tmp_path):
    clean = simulator.ecg(simulator.beat_times(300, lambda _: 70), 300, 128)
    noisy = clean.copy()
    noisy[128 * 120 : 128 * 135] = np.random.default_rng(0).normal(size=128 * 15)
    recordings = {"clean": {"ecg": clean}, "noisy": {"ecg": noisy}}
    quality_report(path := tmp_path / "quality.html", recordings, rate=128)
    text = path.read_text()
    assert text.index("noisy</a>") < text.index("clean</a>")
    assert text.count("<figure>") == 1 and "ecg from 2:00 to 2:15" in text
    (hostile := tmp_path / "<b>a.csv").write_text("rr\n" + "800\n810\n" * 50)
    quality_report(path, hostile)
    assert "<b>a" not in path.read_text()
    with pytest.raises(PhysioError, match=r"FILE\.html"):
        quality_report(hostile, hostile)


@pytest.mark.parametrize(("signal", "rate_hz"), [("rr", None), ("ecg", 130), ("eda", 4)])
def test_a_stuck_sensor_is_not_measured(signal, rate_hz):
    """After 300 s, it plays its last samples again and again."""
    living = intervals(300)
    if rate_hz:
        recording = simulator.chest_strap(300) if signal == "ecg" else simulator.wristband(300)
        track = next(each for each in recording.tracks if each.signal == signal)
        living, rate_hz = track.values, track.rate_hz
    samples = np.r_[living, np.tile(living[-len(living) // 10 :], 30)]
    rows = table(("a", 0, 290, "living"), ("a", 800, 1100, "stuck"))
    found = conditions({"a": samples}, segments=rows, signal=signal, rate=rate_hz, mode="day")
    name = "eda_mean_us" if signal == "eda" else "rmssd_ms"
    assert [row[name] is None for row in found] == [False, True]
