import numpy as np
import pytest
from pytest import approx

from physio_stream.errors import FileError
from physio_stream.sources.files.formats import wfdb
from tests.runtime.sources.files import make

RESAVED = {
    "as written": str.encode,
    "windows": lambda text: text.replace("\n", "\r\n").encode("cp1252"),
    "bom": lambda text: text.encode("utf-8-sig"),
    "lower case": lambda text: text.lower().encode(),
    "title": lambda text: f"Étude 2\n\n{text}\n\n".encode("cp1252"),
    "semicolons": lambda text: text.replace("\t", ";").encode(),
}


@pytest.fixture(params=RESAVED.values(), ids=RESAVED)
def read_resaved(request, read_as):
    return lambda text: read_as("export.txt", request.param(text))


@pytest.mark.parametrize(
    ("rate", "samples"),
    [
        ("Sample Rate,512.5 hertz", ["-102.826", "0.211", '"1,034.5"']),
        ("Messrate,512,5\xa0Hertz", ["-102,826", "0,211", "1034,5"]),
        ('Fréquence,"512,5 hertz"', ['"\u2212102,826"', '"0,211"', '"1\u202f034,5"']),
        ("Messrate;512;5 Hertz", ["-102;826;", "0;211;", "1034;5;"]),
        ("采样率,512.5赫兹", ["-102.826", "0.211", "1034.5"]),
        ("Частота,512,5 Гц", ["-102,826", "0,211", "1034,5"]),
    ],
)
def test_apple_watch_in_any_locale(read_as, rate, samples):
    recording = read_as("ecg.csv", make.apple_watch(rate, samples))
    (ecg,) = recording.tracks
    assert (ecg.rate_hz, ecg.values) == (512.5, approx([-0.102826, 0.000211, 1.0345]))
    assert (recording.start_s, recording.start_is_naive) == (make.START_S, False)


def test_apple_watch_saved_again(read_resaved):
    (ecg,) = read_resaved(make.apple_watch()).tracks
    assert (ecg.rate_hz, ecg.values[2]) == (512.5, approx(1.0345))


def test_apple_watch_rate_is_not_guessed(read_as):
    with pytest.raises(FileError, match="--rate"):
        read_as("ecg.csv", make.apple_watch(rate=""))


def test_opensignals_counter_shows_lost_samples(read_resaved):
    recording = read_resaved(make.opensignals([*range(14), *range(19, 40)]))
    runs = [(t.signal, t.offset_s, len(t.values), t.values[0]) for t in recording.tracks]
    assert runs == [
        ("ecg", 0, 14, 500),
        ("ecg", 0.19, 21, 519),
        ("eda", 0, 14, 6.25),
        ("eda", 0.19, 21, 6.25),
    ]
    assert (recording.start_s, recording.start_is_naive) == (make.START_S + 0.5, True)


def test_shimmer_takes_lead_two_and_not_the_device_name(read_resaved):
    ecg, eda, acc = read_resaved(make.shimmer()).tracks
    assert (ecg.rate_hz, ecg.values) == (250, approx(make.WAVE[:40]))
    assert (eda.values[0], acc.values[0].tolist()) == (2, [0, 0, 1])


def test_hrm_intervals(read_resaved):
    recording = read_resaved(make.hrm())
    assert recording.tracks[0].values.tolist() == [800, 900, 1000]
    assert (recording.start_s, recording.start_is_naive) == (make.START_S, True)


def test_hrm_heart_rates_beside_speed(read_resaved):
    (track,) = read_resaved(make.hrm(5, ["120\t305", "125\t310"], "00:00:10.0")).tracks
    assert (track.signal, track.rate_hz, track.values.tolist()) == ("hr", 0.2, [120, 125])


def test_hrm_cut_short_is_refused(read_as):
    with pytest.raises(FileError, match="cut short"):
        read_as("a.hrm", make.hrm(length="00:10:00.0"))


@pytest.mark.parametrize(
    ("names", "row", "rate_hz", "signal", "value"),
    [
        ("ecg [uV]", "-250", 130, "ecg", -0.25),
        ("channel 0;channel 1;channel 2;ambient", "-1426;-4334;47386;-1172", 55, "ppg", -1426),
        ("X [mg];Y [mg];Z [mg]", "0;-500;1000", 50, "acc", [0, -0.5, 1]),
    ],
)
def test_polar_logger_samples(read_resaved, names, row, rate_hz, signal, value):
    recording = read_resaved(make.polar_logger(names, [row] * 200, rate_hz))
    (track,) = recording.tracks
    assert (track.signal, track.values[0].tolist()) == (signal, value)
    assert track.rate_hz == approx(rate_hz, rel=1e-6)
    assert (recording.start_s, recording.start_is_naive) == (make.START_S, True)


def test_polar_logger_gauss_is_not_gravity(read_as):
    with pytest.raises(FileError, match="magnetometer"):
        read_as("a.txt", make.polar_logger("X [G];Y [G];Z [G]", ["0.2;0.1;0.9"] * 50, 50))


def test_polar_logger_pulse_intervals_come_in_bursts(read_as):
    header = "Phone Data RX timestamp;PP-interval [ms];error estimate [ms];blocker;contact;hr [bpm]"
    beats = [*range(20), *range(30, 40)]
    rows = [f"2025-01-31T12:00:{b // 5 * 5 + 5:02};1000;10;{int(b == 7)};1;60" for b in beats]
    tracks = read_as("ppi.txt", "\n".join([header, *rows])).tracks
    assert [(t.signal, t.offset_s, len(t.values)) for t in tracks] == [
        ("rr", 0, 7),
        ("rr", 8, 12),
        ("rr", 30, 10),
    ]


@pytest.mark.parametrize("order", [range(30), range(29, -1, -1), [*range(7), 8, 7, *range(9, 30)]])
def test_polar_logger_flags_stay_with_their_rows(read_as, order):
    intervals_ms = [500 if beat == 7 else 900 + 37 * beat % 90 for beat in range(30)]
    ends_s = np.cumsum(intervals_ms) / 1e3
    rows = [f"2025-01-31T12:00:{ends_s[b]:06.3f};{intervals_ms[b]};{float(b == 7)}" for b in order]
    recording = read_as("ppi.txt", "\n".join(["Phone timestamp;PP-interval [ms];blocker", *rows]))
    assert [t.values.tolist() for t in recording.tracks] == [intervals_ms[:7], intervals_ms[8:]]
    assert recording.start_s == pytest.approx(make.START_S, abs=1e-3)


@pytest.mark.parametrize(
    ("names", "cells", "signal", "values"),
    [
        ("RR-interval [ms]", ["990", "1010", "1000"], "rr", [990, 1010, 1000]),
        (
            "HR [bpm];HRV [ms];Breathing interval [rpm];",
            ["60", "61;30,5", "62"],
            "hr",
            [60, 61, 62],
        ),
    ],
)
def test_polar_logger_beats(read_as, names, cells, signal, values):
    rows = [f"2025-01-31T12:00:0{second}.000;{cell}" for second, cell in enumerate(cells)]
    (track,) = read_as("a.txt", "\n".join([f"Phone timestamp;{names}", *rows])).tracks
    assert (track.signal, track.values.tolist()) == (signal, values)


def lines(values):
    return "\n".join(f"{value:g}" for value in values)


def test_bare_intervals_need_no_option(read_resaved):
    intervals_ms = np.random.default_rng(0).normal(800, 30, 100).round()
    (track,) = read_resaved(lines(intervals_ms)).tracks
    assert (track.signal, track.values.tolist()) == ("rr", intervals_ms.tolist())


def test_bare_values_that_may_be_something_else_name_the_option(read_as):
    noise = np.random.default_rng(0).normal(size=2000)
    pulse = 512 + 100 * np.sin(np.arange(2000) / 4) + noise
    slow_ecg = 512 + 300 * (np.arange(2000) % 90 == 0) + 5 * noise
    for counts in (pulse, slow_ecg, 512 + 3 * noise, 70 + 5 * noise):
        with pytest.raises(FileError, match="--signal"):
            read_as("a.txt", lines(counts.round()))
    with pytest.raises(FileError, match="--signal rr --unit s"):
        read_as("a.txt", lines(0.8 + 0.03 * noise))


def test_thousands_points_are_noticed_beside_a_round_thousand(read_as):
    with pytest.raises(FileError, match="thousands"):
        read_as("a.csv", "rr\n990\n1.000\n1.012\n985\n970\n")


@pytest.mark.parametrize(
    ("name", "opening"),
    [
        ("BVP.csv", "15602x9825.000000\n64.000000"),
        ("BVP.csv", "64.000000"),
        ("BVP.csv", "#####\n64.000000"),
        ("wrist.csv", "1.56E+09\n64"),
        ("wrist.csv", "1560279.000000\n64.000000"),
    ],
)
def test_e4_with_a_damaged_start_is_not_read_as_columns(read_as, name, opening):
    with pytest.raises(FileError, match="start time"):
        read_as(name, f"{opening}\n{lines(make.WAVE)}", "ppg", 64)


def test_wfdb_warnings_stay_inside(data_set, recwarn):
    marks = wfdb.read_annotations(next(data_set("slpdb").rglob("slp32.st")))
    assert (marks.fs, len(recwarn)) == (250, 0)
