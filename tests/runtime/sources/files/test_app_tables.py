"""Tables as apps and spreadsheets write them."""

import gzip
import io
import warnings
import zipfile
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from physio_stream.errors import FileError
from physio_stream.sources.files import Hints, join, limits, read_recording, read_segments
from tests.runtime.sources.files.make import workbook

INTERVALS_MS = (900 + np.random.default_rng(0).normal(0, 25, 120)).round().tolist()


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **hints):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_recording(tmp_path / name, Hints(**hints))

    return read


def local_rows(start, zone, offsets_s, form="%Y-%m-%d %H:%M:%S"):
    start_s = datetime.fromisoformat(start).replace(tzinfo=ZoneInfo(zone)).timestamp()
    times = (datetime.fromtimestamp(start_s + offset_s, ZoneInfo(zone)) for offset_s in offsets_s)
    return "".join(f"{time:{form}},61\n" for time in times)


@pytest.mark.parametrize(
    ("header", "form"),
    [("time", "%Y-%m-%d %H:%M:%S"), ("date,time", "%Y-%m-%d,%H:%M:%S"), ("time", "%H:%M:%S")],
)
@pytest.mark.parametrize(
    ("start", "zone"),
    [
        ("2026-03-28 23:00", "Europe/Berlin"),
        ("2026-10-24 23:00", "Europe/Berlin"),
        ("2026-11-01 00:30", "America/New_York"),
    ],
)
def test_a_night_runs_on_over_a_change_of_summer_time(read, caplog, header, form, start, zone):
    rows = local_rows(start, zone, range(0, 18000, 30), form)
    (track,) = read(f"{header},hr\n{rows}").tracks
    assert track.duration_s == pytest.approx(18000)
    assert "summer time" in caplog.text


@pytest.mark.parametrize("start", ["2026-03-29 01:00", "2026-10-25 01:00"])
def test_a_named_zone_finds_the_change_within_a_gap(read, start):
    rows = local_rows(start, "Europe/Berlin", [0, 60, 120, 14000, 14060])
    assert read(f"time,hr\n{rows}", zone="Europe/Berlin").tracks[-1].offset_s == 14000


def test_a_file_that_begins_in_the_repeated_hour_is_placed_by_its_change(read):
    rows = local_rows("2026-10-25 02:40", "Europe/Berlin", range(0, 2400, 60))
    start_s = join([read(f"time,hr\n{rows}")], ["Europe/Berlin"]).start_s
    assert start_s == datetime(2026, 10, 25, 0, 40, tzinfo=UTC).timestamp()


def test_a_lost_hour_on_another_night_is_a_gap(read):
    rows = local_rows("2026-06-10 01:58", "UTC", [0, 60, 3720, 3780, 3840])
    assert read(f"time,hr\n{rows}").tracks[-1].offset_s == 3720


def test_a_clock_that_ignores_summer_time_is_left_alone(read):
    rows = local_rows("2026-03-29 01:00", "UTC", range(0, 9000, 60))
    assert read(f"time,hr\n{rows}", zone="Europe/Berlin").duration_s == pytest.approx(9000)


@pytest.mark.parametrize("separator", ",;\t ")
@pytest.mark.parametrize("name", ["", "rr{}", "rr\n"])
def test_one_long_row_is_a_column(read, separator, name):
    (track,) = read(name.format(separator) + separator.join(map(str, INTERVALS_MS))).tracks
    assert track.values.tolist() == INTERVALS_MS


def test_lines_and_rows_have_limits(read, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_CHARACTERS", 1000)
    with pytest.raises(FileError, match="a line is over the limit"):
        read("812," * 100_000)
    with pytest.raises(FileError, match="a row is over the limit"):
        read("rr\n" + "812\n" * 300 + "812," * 20_000)


START = datetime(2026, 3, 14, 23, 58)
START_S = START.replace(tzinfo=UTC).timestamp()
READINGS = [(START + timedelta(seconds=4 * i), 90 + i % 9, 55 + i % 7) for i in range(60)]
WAVE = np.sin(np.arange(2600) / 9).round(3)


def oximeter(header="time,spo2,hr", form="%Y-%m-%d %H:%M:%S"):
    return header + "".join(f"\n{t:{form}},{spo2},{bpm}" for t, spo2, bpm in READINGS) + "\n"


def rows_of(header, *columns):
    return header + "".join("\n" + ",".join(map(str, row)) for row in zip(*columns, strict=True))


def assert_is_the_oximeters(recording, start_s=START_S):
    hr, spo2 = recording.tracks
    assert (recording.start_s, hr.rate_hz, spo2.rate_hz) == (start_s, 0.25, 0.25)
    assert list(zip(spo2.values, hr.values, strict=True)) == [row[1:] for row in READINGS]


HEADER, *ROWS = oximeter().splitlines()
OXIMETERS = {
    "ViHealth": oximeter("Time,Oxygen Level,Pulse Rate", "%H:%M:%S %b %d %Y"),
    "O2 Insight": oximeter("Time,SpO2(%),Pulse Rate(bpm),", '"%I:%M:%S%p %b %d, %Y"'),
    "Contec": oximeter("DATE,TIME,SPO2,PULSE", "%Y-%m-%d, %H:%M:%S"),
    "Emay": oximeter("Date,Time,SpO2(%),PR(bpm)", "%m/%d/%Y,%I:%M:%S %p"),
    "short year": oximeter(form="%d/%m/%y %H:%M:%S"),
    "no seconds": oximeter(form="%d %B %Y %H:%M"),
    "offset": oximeter(form="%a %b %d %Y %H:%M:%S GMT+0000 (Greenwich Mean Time)"),
    "unknown clock": oximeter("recorded,SpO₂,heart rate"),
    "latest first": "\n".join([HEADER, *reversed(ROWS)]),
    "swapped and repeated": "\n".join([HEADER, *ROWS[:9], ROWS[10], ROWS[9], *ROWS[10:]]),
    "total": oximeter() + "Total,5600,3400\n",
    "line break": "\n".join([HEADER + ",note", ROWS[0] + ',"a, \n\n""b"" 7"', *ROWS[1:]]),
    "units": "\n".join([HEADER, *(f"{t},{spo2}%,{bpm} bpm" for t, spo2, bpm in READINGS)]),
    "day numbers": "\n".join(
        [HEADER]
        + [f"{(t - datetime(1899, 12, 30)) / timedelta(1):.10f},{a},{b}" for t, a, b in READINGS]
    ),
}


@pytest.mark.parametrize("kind", OXIMETERS)
def test_an_oximeters_table_gives_pulse_and_oxygen(read, kind):
    assert_is_the_oximeters(read(OXIMETERS[kind]))


def test_gzip_files_and_workbooks_hold_tables(read):
    assert_is_the_oximeters(read(gzip.compress(oximeter().encode()), "a.csv.gz"))
    assert_is_the_oximeters(read(workbook([HEADER.split(","), *READINGS]), "a.xlsx"))
    split = [(t.date(), t.time(), spo2, bpm) for t, spo2, bpm in READINGS]
    assert_is_the_oximeters(read(workbook([["date", *HEADER.split(",")], *split]), "a.xlsx"))


def test_archives_may_not_expand_without_bound(read, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 1000)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", " " * 10**6)
    for name, content in {
        "a.gz": gzip.compress(b"8\n" * 10**6),
        "a.xlsx": packed.getvalue(),
    }.items():
        with pytest.raises(FileError, match="would expand"):
            read(content, name)
    with pytest.raises(FileError, match="cut short"):
        read(gzip.compress(oximeter().encode())[:-20], "a.gz")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_letters_survive_each_encoding(read, tmp_path, encoding):
    (track,) = read("EDA [µS]\n0.5\n0.6\n".encode(encoding), rate_hz=4).tracks
    assert track.unit == "us"
    (tmp_path / "s.csv").write_text("person;start;end;label\nZoë;0;60;Übung\n", encoding)
    assert read_segments(tmp_path / "s.csv") == [("Zoë", None, 0, 60, "Übung")]


def test_utf8_is_not_mistaken_for_another_encoding(tmp_path):
    (tmp_path / "s.csv").write_text("id;start;end;label\né;0;60;€\n", "utf-8")
    assert read_segments(tmp_path / "s.csv") == [("é", None, 0, 60, "€")]


def test_marks_for_no_reading_may_fill_the_first_minutes(read):
    times = [START + timedelta(seconds=i) for i in range(700)]
    (track,) = read(rows_of("time,spo2", times, ["--"] * 300 + [96] * 400)).tracks
    assert (np.isnan(track.values).sum(), np.nanmean(track.values)) == (300, 96)


@pytest.mark.parametrize("day", ["3/4/2026 23:59:59,60\n3/5", "4/3/2026 23:59:59,60\n5/3"])
def test_midnight_shows_the_order_of_day_and_month(read, day):
    start_s = read(f"time,hr\n{day}/2026 00:00:00,61\n").start_s
    assert datetime.fromtimestamp(start_s, UTC).timetuple()[:3] == (2026, 3, 4)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,hr\n04/03/2026 22:10:01,60\n", "day and month are ambiguous"),
        ("time,hr\n14-03-26 22:10:01,60\n", "ambiguous"),
        ("time,hr\n22:10:01 Mar 14,60\n", "not a time"),
        ("time,hr\n22:10,60\n22:11,61\n", "hours and minutes"),
        ("time;hr\n" + "1,58E+12;61\n" * 5, "all equal"),
        (rows_of("date,hr", [f"2026-03-0{day}" for day in range(1, 9)], [50] * 8), "summaries"),
        (rows_of("time,hr", np.arange(2600) / 100, 100 + 40 * WAVE), "NAME=ppg"),
        (rows_of("time,ecg", np.arange(2600) % 500 / 130, WAVE), "runs back"),
        (rows_of("subject,rr", ["a"] * 60 + ["b"] * 60, INTERVALS_MS), "names 2 people"),
    ],
    ids=range(9),
)
def test_a_table_that_would_be_misread_is_refused(read, text, message):
    with pytest.raises(FileError, match=message):
        read(text)


@pytest.mark.parametrize("mean_ms", [400, 720, 1200])
@pytest.mark.parametrize("form", ["{};{}", "{} {}", "{}|{}", "{},{}", '"{},{}"', '"[{}, {}]"'])
def test_a_row_each_second_may_hold_no_interval_or_several(read, mean_ms, form):
    intervals_ms = np.array(INTERVALS_MS, int) - 900 + mean_ms
    seconds = np.cumsum(intervals_ms) // 1000
    opening, gap, closing = form.split("{}")
    cells = [gap.join(map(str, intervals_ms[seconds == s])) for s in range(seconds[-1] + 1)]
    text = rows_of("time,rr", range(len(cells)), [opening + cell + closing for cell in cells])
    (track,) = read(text).tracks
    assert track.values.tolist() == intervals_ms.tolist()


@pytest.mark.parametrize("has_times", [False, True])
def test_the_latest_interval_is_counted_once(read, has_times):
    times_s = np.arange(0, sum(INTERVALS_MS) / 1e3, 0.2)
    held = np.array(INTERVALS_MS)[np.searchsorted(np.cumsum(INTERVALS_MS) / 1e3, times_s)]
    (track,) = read(rows_of("time,rr", times_s, held) if has_times else rows_of("rr", held)).tracks
    assert track.values.tolist() == INTERVALS_MS


def test_decimal_commas_are_no_lists(read):
    (track,) = read("time;rr\n0.8;812,500\n1.6;804,375\n2.4;796,500\n").tracks
    assert track.values.tolist() == [812.5, 804.375, 796.5]


def test_oxygen_may_be_a_fraction(read):
    assert read("time,spo2\n0,0.95\n1,1\n").tracks[0].values == pytest.approx([95, 100])


def test_a_steady_hearts_equal_intervals_are_all_kept(read):
    intervals_ms = 800 + 8 * np.random.default_rng(0).choice([-1, 0, 0, 0, 0, 1], 300).cumsum()
    assert len(read(rows_of("rr", intervals_ms)).tracks[0].values) == 300


@pytest.mark.parametrize(("name", "per_s"), [("rr [s/256]", 256), ("rr", 1024)])
def test_intervals_may_be_in_fractions_of_a_second(read, name, per_s):
    intervals_s = np.array(INTERVALS_MS) / 1e3
    (track,) = read(rows_of(f"time,{name}", intervals_s.cumsum(), intervals_s * per_s)).tracks
    np.testing.assert_allclose(track.values, INTERVALS_MS, rtol=1e-5)


def test_intervals_keep_their_order_where_stamps_step_back(read):
    ends_s = np.cumsum(INTERVALS_MS) / 1e3 + (np.arange(120) % 30 == 9) * 1.5
    assert read(rows_of("time,rr", ends_s, INTERVALS_MS)).tracks[0].values.tolist() == INTERVALS_MS


def test_swapped_intervals_with_true_stamps_are_put_in_order(read):
    order, intervals_ms = np.r_[0:50, 51, 50, 52:120], np.array(INTERVALS_MS)
    text = rows_of("time,rr", intervals_ms.cumsum()[order] / 1e3, intervals_ms[order])
    assert read(text).tracks[0].values.tolist() == INTERVALS_MS


@pytest.mark.parametrize("intervals_ms", [INTERVALS_MS, [800] * 120], ids=["varied", "paced"])
def test_a_stamp_that_steps_back_costs_no_beats_of_a_burst(read, intervals_ms):
    arrivals_s = np.repeat(np.cumsum(intervals_ms)[4::5] / 1e3, 5)
    arrivals_s[62] -= 0.01
    (track,) = read(rows_of("time_s,rr", arrivals_s, intervals_ms)).tracks
    assert track.values.tolist() == intervals_ms


def test_intervals_that_are_written_again_count_once(read):
    order, intervals_ms = np.r_[0:52, 50:120], np.array(INTERVALS_MS)
    text = rows_of("time,rr", intervals_ms.cumsum()[order] / 1e3, intervals_ms[order])
    assert read(text).tracks[0].values.tolist() == INTERVALS_MS


@pytest.mark.parametrize("stamped", [0, 64])
def test_one_stamp_serves_a_frame_and_a_lost_frame_is_a_gap(read, stamped):
    kept = np.r_[0:1300, 1365:2600]
    stamps = [round(i / 130, 3) if i % 65 == stamped else "" for i in kept]
    first, second = read(rows_of("time,ecg", stamps, WAVE[kept])).tracks
    assert (len(first.values), first.rate_hz) == (1300, pytest.approx(130, abs=0.02))
    assert second.offset_s == pytest.approx(10.5, abs=0.01)


def test_samples_stamped_as_they_arrive_keep_their_rate(read):
    rows = np.arange(2600)
    (track,) = read(rows_of("time,ecg", rows // 65 / 2 + rows % 65 / 1e3, WAVE)).tracks
    assert track.rate_hz == pytest.approx(130, rel=0.005)


def test_swapped_frames_with_true_stamps_are_put_in_order(read):
    order = np.r_[0:650, 715:780, 650:715, 780:2600]
    (track,) = read(rows_of("time,ecg", order / 130, WAVE[order])).tracks
    np.testing.assert_allclose(track.values, WAVE, atol=1e-6)


@pytest.mark.parametrize("rate_hz", [105, 120, 130])
@pytest.mark.parametrize("wave", [WAVE, WAVE.round()], ids=["fine", "with flat stretches"])
def test_a_stamp_that_steps_back_costs_no_samples_whose_stamps_are_rounded(read, rate_hz, wave):
    stamps_s = (np.arange(2600) / rate_hz).round(2)
    stamps_s[700] += 0.02
    (track,) = read(rows_of("time,ecg", stamps_s, wave)).tracks
    assert track.rate_hz == pytest.approx(rate_hz, rel=0.005)
    np.testing.assert_allclose(track.values, wave, atol=1e-6)


def test_a_frame_that_is_written_again_counts_once(read):
    order = np.r_[0:715, 650:2600]
    (track,) = read(rows_of("time,ecg", order / 130, WAVE[order])).tracks
    np.testing.assert_allclose(track.values, WAVE, atol=1e-6)


def test_an_apps_own_names_are_known(read):
    text = rows_of(
        "LocalTimestamp,EmotiBitTimestamp,PR", START_S + np.arange(2600) / 25, WAVE, WAVE
    )
    assert [(track.signal, track.rate_hz) for track in read(text).tracks] == [("ppg", 25)]


@pytest.mark.parametrize("title", ["", "sep=,\n"])
def test_polar_flow_states_its_start_above_its_samples(read, title):
    recording = read(
        f"{title}Name,Sport,Date,Start time,Duration,Average heart rate (bpm),\n"
        "Ana,RUNNING,04-03-2026,23:58:00,00:00:30,120,\n"
        "Sample rate,Time,HR (bpm),Pace (min/km),Temperatures (C),\n"
        + "".join(f"{'' if i else 1},00:00:{i:02},{100 + i},05:30,21.5,\n" for i in range(30))
    )
    (track,) = recording.tracks
    assert (recording.start_s, track.rate_hz) == (START_S - 10 * 86400, 1)
    assert track.values.tolist() == list(range(100, 130))


def test_withings_lists_are_placed_by_their_durations(read):
    text = (
        'start,duration,value\n2026-03-15T01:08:00+01:00,"[60,30,60]","[61,62,63]"\n'
        "2026-03-15T00:58:00+01:00,[60],[60]\n"
    )
    recording = read(text, "raw_hr_hr.csv")
    found = [(track.offset_s, *track.values) for track in recording.tracks]
    assert (recording.start_s, found) == (START_S, [(0, 60), (600, 61), (660, 62), (690, 63)])
    with pytest.raises(FileError, match="Withings"):
        read(text, "raw_tracker_calories_earned.csv")


def test_segments_follow_the_clock_over_summer_time(read, tmp_path):
    recording = read(
        "time,hr\n" + local_rows("2026-03-29 01:00", "Europe/Berlin", range(0, 9000, 60))
    )
    rows = [
        ["person", "start", "end", "label"],
        ["a", "1:30 AM 29 Mar 2026", "2026-03-29 03:30", "x"],
    ]
    (tmp_path / "s.xlsx").write_bytes(workbook(rows))
    assert read_segments(tmp_path / "s.xlsx")[0].span_s(recording) == (1800, 5400)
    assert read_segments(tmp_path / "s.xlsx")[0].span_s(join([recording], [60])) == (1740, 5340)


def test_an_empty_column_of_rates_is_refused_without_a_warning_from_numpy(read):
    with warnings.catch_warnings(action="error"), pytest.raises(FileError, match="no numbers"):
        read("time,hr\n1,\n2,\n3,\n")


def test_a_table_that_runs_backwards_is_dated_by_its_last_row(read):
    rows = [f"{s},2026-03-14T23:00:{s:02}Z,60" for s in range(20, -1, -1)]
    start = datetime(2026, 3, 14, 23, tzinfo=UTC)
    assert read("\n".join(["time_s,datetime,hr", *rows])).start_s == start.timestamp()


def test_only_rows_within_a_minute_are_spread_evenly(read):
    twice = "".join(f"2026-03-14 23:{minute:02},60\n" * 2 for minute in range(0, 30, 5))
    (track,) = read(f"time,hr\n{twice}").tracks
    assert (len(track.values), track.rate_hz) == (6, pytest.approx(1 / 300))
    with pytest.raises(FileError, match="lack the time of day"):
        read("date,hr\n" + "2026-03-14,60\n" * 300 + "2026-03-15,61\n" * 300)
