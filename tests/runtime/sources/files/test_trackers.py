"""The exports of Apple Health, Fitbit, Garmin, Polar and Withings, and workouts."""

import gzip
import zipfile

import pytest

from physio_stream.analysis.sparse_signals import why_too_sparse
from physio_stream.errors import FileError
from physio_stream.sources.files import Hints, archives, limits, read_recording, trackers, tracks
from physio_stream.sources.files.nights import read_nights
from physio_stream.sources.replay.packetize import packets
from tests.runtime.sources.files import make_devices as make

DAY = [
    ("HeartRate", 600, 600, 70, "watch"),
    ("HeartRate", 0, 0, 60, "watch"),
    ("HeartRate", 0, 0, 60, "app"),
    ("RestingHeartRate", 0, 86_000, 48, "watch"),
    ("OxygenSaturation", 300, 300, 0.96, "watch"),
    ("StepCount", 30, 120, 90, "watch"),
    ("StepCount", 60, 120, 80, "phone"),
    ("StepCount", 0, 86_400, 9000, "app"),
]


def readings(recording, signal):
    return [
        (recording.start_s + track.offset_s - make.START_S, round(float(track.values[0]), 1))
        for track in recording.tracks
        if track.signal == signal
    ]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("export.xml", make.apple(DAY)),
        ("wide.xml", make.apple(DAY).encode("utf-16")),
        ("export.xml.gz", gzip.compress(make.apple(DAY).encode())),
        ("export.zip", make.zipped({"health/Exportar.xml": make.apple(DAY)})),
        ("ios16.xml", make.apple(DAY, "<!DOCTYPE HealthData [<!-- <a> --><!ATTLIST a b CDATA ]>")),
    ],
    ids=lambda each: str(each)[:13],
)
def test_apple_health_gives_each_reading_once_and_in_order(read_as, name, content):
    recording = read_as(name, content)
    assert readings(recording, "hr") == [(0, 60), (600, 70)]
    assert readings(recording, "spo2") == [(300, 96)]
    assert readings(recording, "steps") == [(0, 30), (60, 60)]
    assert (recording.left_out, recording.start_is_naive) == (["RestingHeartRate"], False)


def test_records_of_every_kind_can_be_had_without_tracks(tmp_path):
    (tmp_path / "export.xml").write_text(make.apple(DAY))
    with archives.members(tmp_path) as held:
        resting = list(trackers.records(trackers.find_files(held)))[3]
    span_s = (make.START_S, make.START_S + 86_000)
    assert resting == ("RestingHeartRate", None, "48", *span_s, -5 * 3600, "watch")


def test_many_readings_share_a_track_and_give_the_same_packets(read_as, monkeypatch):
    years = [("HeartRate", day * 86_400 * 99, day * 86_400 * 99, 60 + day, "a") for day in range(9)]
    content = make.apple([*DAY, *years, ("StepCount", 1e8, 1e8 + 200, 50, "a")])
    apart = read_as("export.xml", content)
    monkeypatch.setattr(tracks, "MOST_SINGLE_TRACKS", 1)
    shared = read_as("export.xml", content)
    assert len(shared.tracks) == 3
    assert list(packets(shared, "a", 0, 5)) == list(packets(apart, "a", 0, 5))


@pytest.mark.parametrize("entity", ['"watch"', 'SYSTEM "export.xml"'])
def test_xml_expands_no_entity(read_as, entity):
    content = make.apple([("HeartRate", 0, 0, 60, "a")], f"<!DOCTYPE a [<!ENTITY e {entity}>]>")
    with pytest.raises(FileError, match="undefined entity"):
        read_as("export.xml", content.replace("</Record>", "&e;</Record>"))


@pytest.mark.parametrize(
    ("filler", "words"),
    [("<a>" * 200, "nested"), ('<a b="' + "c" * 5 * limits.MIB, "4 MiB")],
    ids="ab",
)
def test_xml_that_would_fill_memory_is_refused(read_as, filler, words):
    with pytest.raises(FileError, match=words):
        read_as("export.xml", f"<HealthData>{filler}")


def test_a_zip_may_have_an_entry_without_a_name(read_as):
    files = {"steps-1.json": make.FITBIT_STEPS, zipfile.ZipInfo(""): ""}
    assert {track.signal for track in read_as("a.zip", make.zipped(files)).tracks} == {"steps"}


def test_a_zip_cannot_expand_without_bound(read_as, monkeypatch):
    monkeypatch.setattr(limits, "FREE_EXPANSION_BYTES", 0)
    with pytest.raises(FileError, match="would expand"):
        read_as("a.zip", make.zipped({"steps-1.json": make.FITBIT_STEPS + " " * limits.MIB}))


@pytest.mark.parametrize(
    ("name", "content", "is_naive"),
    [
        ("a.gpx", make.GPX, False),
        ("heart_rate-2026-03-14.json", make.FITBIT_RATES, False),
        ("intraday.json", make.FITBIT_API, True),
        ("training.json", make.POLAR_TRAINING, False),
        ("247ohr.json", make.POLAR_DAYS, True),
    ],
)
def test_each_layout_gives_the_rate_at_its_time(read_as, name, content, is_naive):
    recording = read_as(name, content)
    assert (readings(recording, "hr"), recording.start_is_naive) == ([(0, 61)], is_naive)


def test_a_takeout_is_read_whole_as_a_folder_or_a_zip(read_as, tmp_path):
    files = {
        "heart_rate-2026-03-14.json": make.FITBIT_RATES,
        "heart_rate_2026-03-14.csv": "timestamp,beats per minute\n2026-03-14T23:02:00Z,62\n",
        "steps-2026-03-14.json": make.FITBIT_STEPS,
        "steps_2026-03-01.csv": "timestamp,steps\n2026-03-14T23:00:00Z,40\n",
        "Minute SpO2 - 2026-03-14.csv": make.FITBIT_SPO2,
        "calories-2026-03-14.json": make.FITBIT_STEPS,
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    for recording in (read_recording(tmp_path, Hints()), read_as("a.zip", make.zipped(files))):
        assert readings(recording, "hr") == [(0, 61), (120, 62)]
        assert readings(recording, "steps") == [(0, 40)]
        assert readings(recording, "spo2") == [(0, 95.5)]
        assert recording.left_out == ["calories-2026-03-14.json"]


def test_a_withings_export_gives_rates_and_steps(read_as):
    files = dict.fromkeys(("raw_hr_hr.csv", "raw_tracker_steps.csv"), make.WITHINGS)
    recording = read_as("a.zip", make.zipped(files))
    assert readings(recording, "hr") == readings(recording, "steps") == [(0, 61), (60, 62)]


def test_a_local_clock_is_not_mixed_with_utc(read_as, caplog):
    files = {"a.tcx": make.tcx(), "247ohr.json": make.POLAR_DAYS}
    assert {rate for _, rate in readings(read_as("a.zip", make.zipped(files)), "hr")} == {150}
    assert "leaving out 'Polar 247ohr'" in caplog.text


def test_a_run_gives_steps_for_its_whole_minutes(read_as):
    recording = read_as("a.tcx", make.tcx(range(10, 201, 10)))
    assert readings(recording, "steps") == [(60, 170), (120, 170)]
    assert (recording.start_s, recording.duration_s) == (make.START_S + 10, 190)
    assert recording.left_out == ["AltitudeMeters"]


def test_garmin_monitoring_gives_rates_spo2_and_steps(read_as):
    recording = read_as("a.fit", make.monitoring())
    assert readings(recording, "hr") == [(0, 50), (40_000, 51), (80_000, 52)]
    assert readings(recording, "spo2") == [(60, 95)]
    assert readings(recording, "steps") == [(0, 100), (60, 100), (120, 30)]


def test_a_straps_stored_rates_replace_those_of_the_wrist(read_as):
    recording = read_as("a.zip", make.zipped({"1_ACTIVITY.fit": make.swim()}))
    assert readings(recording, "hr") == [*((s, 142 + s) for s in range(7)), (20, 90)]


def test_sparse_readings_say_which_result_needs_more(read_as):
    workout = [("HeartRate", s, s, 140, "a") for s in range(0, 600, 5)]
    night = [
        (kind, s, s, 60, "a")
        for s in range(900, 9000, 300)
        for kind in ("HeartRate", "OxygenSaturation")
    ]
    assert not list(why_too_sparse(read_as("export.xml", make.apple(workout))))
    rate, oxygen = why_too_sparse(read_as("export.xml", make.apple(workout + night)))
    assert rate.startswith("hr comes about every 5 min, but sleep") and rate.endswith("15 s")
    assert "desaturations" in oxygen and oxygen.endswith("every 5 s")
    assert not list(why_too_sparse(read_as("a.vld", make.wellue())))


def test_a_folder_of_too_many_files_is_refused_and_not_read_in_part(tmp_path, monkeypatch):
    monkeypatch.setattr(archives, "MAX_FOLDER_FILES", 2)
    for day in range(3):
        (tmp_path / f"heart_rate-{day}.json").write_text(make.FITBIT_RATES)
    with pytest.raises(FileError, match="over 2 files"):
        read_recording(tmp_path, Hints())


def test_apple_healths_nights_outlast_an_empty_reading_and_refuse_a_damaged_file(tmp_path):
    def nights(*values, damage=lambda content: content):
        records = [("SleepAnalysis", 0, 20_000, "Asleep", "a")]
        records += [
            (kind, 9, 9, v, "a") for kind in ("RespiratoryRate", "HeartRate") for v in values
        ]
        (tmp_path / "a.zip").write_bytes(damage(make.zipped({"export.xml": make.apple(records)})))
        return read_nights([tmp_path / "a.zip"])

    assert nights(50, "", 51, 52)[0].measures["hr_bpm"] == 51
    with pytest.raises(FileError, match="damaged"):
        nights("many")
    with pytest.raises(FileError, match="damaged"):
        nights(50, damage=lambda content: content[:40] + b"\xff" * 9 + content[49:])


def test_a_nights_missing_measure_is_left_out_and_a_thousands_separator_is_refused(tmp_path):
    def night(deep):
        header = "bedtime_start;bedtime_end;deep_sleep_duration;average_hrv"
        (tmp_path / "a.csv").write_text(f"{header}\n2024-03-04 23:00;2024-03-05 07:00;{deep};NaN")
        return read_nights([tmp_path / "a.csv"])[0]

    assert night("4800,0").measures == {"deep_min": 80}
    with pytest.raises(FileError, match="thousands"):
        night("4.800")
