import re

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from physio_stream.errors import FileError
from physio_stream.sources.files import Hints, read_recording

WAVE = np.sin(np.arange(500) / 9).round(3)
TIMES_S = np.arange(500) / 125
ECG = Hints("ecg", 125.0)


def table(header, *columns):
    rows = [",".join(map(str, row)) for row in zip(*columns, strict=True)]
    return "\n".join([header, *rows] if header else rows) + "\n"


CLEAN = table("time,ecg [mV]", TIMES_S, WAVE)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("columns") / "recording.csv"

    def read(content, hints=None):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_recording(path, hints or Hints())

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.upper(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "  "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("\n", "\n\n,\n", 5),
        re.sub(r"[^,\n]+", lambda cell: f'"{cell[0].replace(".", ",")}"', CLEAN),
        "Ana, at rest\nSubject,12\n\n" + CLEAN,
        "# " + CLEAN,
        CLEAN.encode("utf-16"),
        table("time [s],ecg\ns,uV", TIMES_S, WAVE * 1000),
        table("Time (ms),ECG [µV],ecg_quality", TIMES_S * 1000, WAVE * 1000, [1] * 500),
        table("t,V1,II,I", TIMES_S, -WAVE, WAVE, -WAVE),
    ],
    ids=range(16),
)
def test_a_table_reads_the_same_however_it_was_saved(read, text):
    (track,) = read(text).tracks
    assert (track.signal, track.rate_hz, track.values.dtype) == ("ecg", 125, np.float32)
    np.testing.assert_allclose(track.values, WAVE, atol=1e-6)


@pytest.mark.parametrize(
    "text",
    [
        table("", WAVE),
        table("voltage", WAVE).replace(".", ","),
        table("", WAVE).replace("\n", "\r\r\n"),
        table("", TIMES_S, WAVE),
        table("", np.arange(500) * 8, WAVE),
        table(",value", range(500), WAVE),
    ],
    ids=range(6),
)
def test_an_unlabelled_file_is_what_the_options_say(read, text):
    (track,) = read(text, ECG).tracks
    assert track.rate_hz == 125
    np.testing.assert_allclose(track.values, WAVE, atol=1e-6)


@pytest.mark.parametrize(
    ("content", "hints", "message"),
    [
        ("", ECG, "empty"),
        ("ecg\n", ECG, "no rows under its header"),
        (bytes(range(256)), ECG, "binary"),
        (table("", WAVE), Hints(), "--signal"),
        (table("", WAVE), Hints("ecg"), "--rate"),
        (table("", WAVE), Hints("eeg"), "unknown --signal"),
        (table("", WAVE), Hints("ecg", 50.0), "100 to 2048 Hz"),
        (table("", WAVE, WAVE, WAVE), ECG, "line 1: .* 3 columns"),
        ("812,5\n798,25\n805,0\n", Hints("rr"), "line 1: .*decimal marks"),
        ("rr;n\n998;1\n1,012;2\n", Hints(), "line 3: .*thousands"),
        ("rr\n998\n1.012\n", Hints(), "line 3: .*thousands"),
        ("ecg\n0.1\n\n0.2\n0.3\n", ECG, "line 3 is empty"),
        ("ecg\n0.1\noops\n0.2\n", ECG, "line 3: 'oops'"),
        ("ecg\n#DIV/0!\n0.1\n0.2\n", ECG, "line 2: '#DIV/0!'"),
        (CLEAN + "4,0,5\n", ECG, "line 502: 3 cells"),
        (CLEAN + "1,0.5\n", ECG, "line 502: time runs back"),
        (CLEAN, Hints(rate_hz=250.0), "--rate 250 contradicts .* 125 Hz"),
        (CLEAN, Hints("ppg"), "no ppg; use --signal ecg"),
        (table("time,ecg", np.arange(500) * 8, WAVE), Hints(), "not in seconds, give --rate"),
        ("time,hr\n01/02/2024 10:00:00,70\n", Hints(), "line 2: .*2025-01-31"),
        ("time,hr\n0,70\n857,71\n1702,70\n", Hints(), "time_ms"),
        ("0.81\n0.79\n0.80\n", Hints("rr"), "--unit s"),
        ("71\n72\n70\n", Hints("rr"), "--signal hr"),
        ("810\n790\n", Hints("rr", 4.0), "leave --rate out"),
        ("rr_ms\n810\n790\n", Hints(unit="s"), "--unit s contradicts"),
        (table("", np.arange(1, 30) * 0.8), Hints("rr"), "--signal beats"),
        ("101\n307\n512\n", Hints("beats"), "--rate"),
        ("x,y,z\n0.1,0.2,9.8\n", Hints(rate_hz=50.0), "--unit m/s2"),
        ("eda [kOhm]\n200.5\n", Hints(rate_hz=4.0), "--unit"),
    ],
    ids=range(29),
)
def test_a_refusal_names_the_cause_or_the_option(read, content, hints, message):
    with pytest.raises(FileError, match=message):
        read(content, hints)


def test_a_missing_file_and_a_folder_are_refused(tmp_path):
    with pytest.raises(FileError, match="no such file"):
        read_recording(tmp_path / "absent.csv", ECG)
    with pytest.raises(FileError, match="name a file"):
        read_recording(tmp_path, ECG)


@pytest.mark.parametrize("rate_hz", [None, 1.0, 64.0])
def test_heart_rates_are_refused_as_ppg(read, rate_hz):
    rates_bpm = 80 + np.random.default_rng(0).normal(0, 0.3, 3000).cumsum()
    with pytest.raises(FileError, match="--signal hr"):
        read(table("", rates_bpm.round(1)), Hints("ppg", rate_hz))


def test_a_pulse_wave_in_the_range_of_heart_rates_is_read(read):
    assert read(table("", 100 + 30 * WAVE), Hints("ppg", 64.0)).tracks[0].signal == "ppg"


def test_empty_cells_and_nan_are_missing_samples(read):
    ecg, resp = read("ecg,resp\n,1\n2,NaN\n3\ninf,4\n", Hints(rate_hz=100.0)).tracks
    np.testing.assert_array_equal(ecg.values, [np.nan, 2, 3, np.nan])
    np.testing.assert_array_equal(resp.values, [1, np.nan, np.nan, 4])


@given(rate_hz=st.integers(100, 1000), decimals=st.integers(2, 6))
def test_rounded_stamps_give_the_whole_rate(read, rate_hz, decimals):
    times_s = (np.arange(10 * rate_hz) / rate_hz).round(decimals)
    tracks = read(table("time,ecg", times_s, np.resize(WAVE, len(times_s)))).tracks
    assert [track.rate_hz for track in tracks] == [rate_hz]


@pytest.mark.parametrize("rate_hz", [493, 992])
def test_rare_long_steps_from_rounding_are_no_holes(read, rate_hz):
    times_s = (np.arange(5000) / rate_hz).round(3)
    tracks = read(table("time,ecg", times_s, np.resize(WAVE, 5000))).tracks
    assert [track.rate_hz for track in tracks] == [rate_hz]


def test_a_fractional_rate_is_kept(read):
    (track,) = read(table("time,ecg", np.arange(500) / 130.17, WAVE), Hints(rate_hz=130.0)).tracks
    assert track.rate_hz == pytest.approx(130.17)


def test_holes_split_tracks_and_unix_time_gives_the_start(read):
    kept = np.r_[0:100, 101:200, 400:500]
    recording = read(table("timestamp,ecg", (1.7e9 + TIMES_S[kept]) * 1000, WAVE[kept]))
    assert recording.start_s == 1.7e9
    assert [(len(track.values), track.rate_hz) for track in recording.tracks] == [
        (100, 125),
        (99, 125),
        (100, 125),
    ]
    assert [track.offset_s for track in recording.tracks] == pytest.approx([0, 0.808, 3.2])


def test_stamped_intervals_split_at_holes(read):
    ends = [f"2025-01-01T01:00:{second:02}+01:00" for second in (1, 2, 3, 30, 31)]
    recording = read(table("time,rr_ms", ends, [1000] * 5))
    assert recording.start_s == 1735689600
    assert [(track.offset_s, len(track.values)) for track in recording.tracks] == [(0, 3), (29, 2)]


@pytest.mark.parametrize("mean_ms", [700, 1200])
def test_intervals_logged_once_a_second_are_refused_and_rounded_stamps_are_not(read, mean_ms):
    intervals_ms = mean_ms + np.arange(300) % 7 * 5
    with pytest.raises(FileError, match="a row every 1 s"):
        read(table("time,rr", range(300), intervals_ms))
    for text in (
        table("time,rr", np.cumsum(intervals_ms) // 1000, intervals_ms),
        table("time,rr", np.cumsum(intervals_ms) / 1010, intervals_ms),
        table("", range(300), intervals_ms),
    ):
        assert read(text, Hints("rr")).tracks[0].values.tolist() == intervals_ms.tolist()


def test_a_missing_interval_breaks_a_stamped_run(read):
    recording = read("time,rr\n800,800\n1600,800\n2400,\n3200,800\n")
    assert [track.offset_s for track in recording.tracks] == pytest.approx([0, 2.4])


def test_uneven_heart_rates_are_single_readings(read):
    tracks = read("time,hr\n23:59:58,70\n00:00:03,71\n00:00:04,72\n00:00:11,73\n").tracks
    assert [(track.offset_s, track.rate_hz, *track.values) for track in tracks] == [
        (0, None, 70),
        (5, None, 71),
        (6, None, 72),
        (13, None, 73),
    ]


@pytest.mark.parametrize(
    ("name", "per_s"),
    [
        ("Time (minutes)", 1 / 60),
        ("time_min", 1 / 60),
        ("time [h]", 1 / 3600),
        ("millis", 1e3),
        ("ms", 1e3),
        ("Time (microseconds)", 1e6),
    ],
)
def test_a_time_column_is_in_the_unit_that_its_name_gives(read, name, per_s):
    (track,) = read(table(f"{name},hr", np.arange(60) * per_s, [70] * 60)).tracks
    assert (track.rate_hz, track.duration_s) == (1, 60)


@pytest.mark.parametrize("form", ["2025-02-{}", "{}.02.2025", "{}/02/2025", "2/{}/2025"])
@pytest.mark.parametrize(("header", "gap"), [("time,hr", " "), ("Date,Time,HR", ",")])
def test_dates_place_the_rows_however_they_are_written(read, form, header, gap):
    date_times = [
        f"{form.format(day)}{gap}{hour}:00:00" for day, hour in ((12, 9), (12, 20), (13, 21))
    ]
    recording = read(table(header, date_times, [70, 71, 72]))
    assert (recording.start_s, recording.start_is_naive) == (1739350800, True)
    assert [track.offset_s / 3600 for track in recording.tracks] == [0, 11, 36]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("time_min", np.arange(200) // 60),
        ("Time (hours)", (np.arange(200) / 3600).round(2)),
        ("second", np.arange(200) % 60),
        ("ms", np.zeros(200)),
        ("time_hr", np.arange(200)),
    ],
)
def test_a_second_column_of_time_does_not_become_the_clock(read, name, values):
    (track,) = read(table(f"timestamp,{name},hr", range(200), values, [70] * 200)).tracks
    assert (track.rate_hz, track.duration_s) == (1, 200)


def test_a_sessions_date_may_stand_past_midnight(read):
    recording = read("date,time,hr\n2025-02-12,23:59:59,70\n2025-02-12,00:00:00,71\n")
    assert (recording.start_s, recording.duration_s) == (1739404799, 2)


@pytest.mark.parametrize("step_s", [301, 600, 900])
def test_a_watchs_minutes_are_seconds_unless_they_are_its_beats_in_ms(read, step_s):
    times = step_s * np.arange(9)
    assert read(table("time,hr", times, [75] * 9)).duration_s >= 8 * step_s
    with pytest.raises(FileError, match="time_ms"):
        read(table("time,hr", times, [round(60e3 / step_s)] * 9))


def test_times_of_day_serve_alone_where_their_dates_are_ambiguous(read, caplog):
    recording = read("date,time,hr\n01/02/2025,10:00:00,70\n01/02/2025,10:00:01,71\n")
    assert (recording.start_s, recording.duration_s) == (None, 2)
    assert "leaving out the dates" in caplog.text


def test_units_are_converted(read):
    assert read("0.8\n0.75\n", Hints("rr", unit="s")).tracks[0].values.tolist() == [800, 750]
    _, acc = read("ppg,acc_z,acc_x,acc_y\n1,1000,0,500\n", Hints(None, 50.0, "mg")).tracks
    assert acc.values.tolist() == [[0, 0.5, 1]]


def test_beat_times_become_intervals(read):
    (track,) = read("2.5\n3.3\n4.2\n", Hints("beats")).tracks
    assert (track.signal, track.offset_s, track.values.tolist()) == ("rr", 2.5, [800, 900])


CELLS = st.sampled_from(
    ["", "0", "1", "2", "0.5", "0,5", "800", "nan", "inf", "1e308", '"', "x", "10:00:00", "1.7e9"]
)
PLAIN = {"separator": ",", "hints": Hints()}


@pytest.mark.filterwarnings("error")
@given(
    header=st.sampled_from(["", "time,ecg", "t,rr", "time,hr", "x,y,z", "ppg", "time,eda,resp"]),
    rows=st.lists(st.lists(CELLS, min_size=1, max_size=3), max_size=6),
    separator=st.sampled_from(",; "),
    hints=st.builds(
        Hints,
        st.sampled_from([None, "ecg", "ppg", "rr", "hr", "acc", "beats"]),
        st.sampled_from([None, 1.0, 125.0]),
        st.sampled_from([None, "s"]),
    ),
)
@example(header="time,ecg", rows=[["0"], ["nan"], ["", "0"], ["0", ""]], **PLAIN)
@example(header="t,rr", rows=[["nan", "nan"], ["800", "800"], ["", "1"], ["800", "800"]], **PLAIN)
@example(header="time,hr", rows=[["1e308", ""], ["800", ""], *[["", "2"]] * 4], **PLAIN)
def test_any_text_gives_tracks_or_a_file_error(read, header, rows, separator, hints):
    text = "\n".join([header.replace(",", separator), *map(separator.join, rows)])
    try:
        tracks = read(text, hints).tracks
    except FileError:
        return
    assert tracks
    assert all(len(track.values) and 0 <= track.offset_s < np.inf for track in tracks)


def test_bidmc_needs_no_options(data_set):
    path = data_set("bidmc") / "bidmc_csv" / "bidmc_01_Signals.csv"
    assert [(t.signal, t.rate_hz, len(t.values)) for t in read_recording(path, Hints()).tracks] == [
        (signal, 125, 60_001) for signal in ("ecg", "ppg", "resp")
    ]
