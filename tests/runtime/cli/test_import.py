"""The `import` command, on exports and recordings that the tests write."""

import json
import sqlite3
import zipfile
from contextlib import closing, suppress
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from physio_stream.analysis.importing import _as_messages
from physio_stream.engine.night.history import reported_nights
from physio_stream.errors import FileError
from physio_stream.sources.files.nights import read_nights
from physio_stream.store.queries import History
from tests.runtime.sources.files.test_fuzz import EDITS, edited
from tests.support import run_command
from tests.support.hubs import hub_on_a_thread, process
from tests.support.models import feature_card, write_model
from tests.support.signals import beats, event, of

BED = datetime(2024, 3, 4, 22, 30, tzinfo=UTC)
UP = BED + timedelta(hours=8)
STAGED = {"sleep_min": 450, "light_min": 270, "deep_min": 80, "rem_min": 100, "wake_min": 30}
HEART = {"hr_bpm": 54, "breaths_per_min": 14.5}


def oura_row(day=0):
    bed, up = (each + timedelta(days=day) for each in (BED, UP))
    times = {"day": f"{up:%F}", "bedtime_start": bed.isoformat(), "bedtime_end": up.isoformat()}
    stages = {f"{s}_sleep_duration": 60 * STAGED[f"{s}_min"] for s in ("light", "deep", "rem")}
    heart = {"average_heart_rate": 54, "average_hrv": 41 + day % 3, "average_breath": 14.5}
    return times | stages | heart | {"awake_time": 1800, "total_sleep_duration": 27000}


def table(rows, separator=","):
    return "\n".join(separator.join(map(str, row)) for row in [rows[0], *map(dict.values, rows)])


def apple():
    def record(kind, value, first_min, stop_min, source="Watch"):
        start, end = (f"{BED + timedelta(minutes=m):%F %T %z}" for m in (first_min, stop_min))
        fields = f'sourceName="{source}" startDate="{start}" endDate="{end}" value="{value}"'
        return f'<Record type="HK{kind}" {fields}/>'

    def sleep(value, *span):
        value = f"HKCategoryValueSleepAnalysis{value}"
        return record("CategoryTypeIdentifierSleepAnalysis", value, *span)

    rows = [sleep("InBed", -20, 500, "Phone"), sleep("AsleepCore", 0, 270)]
    rows += [sleep("AsleepCore", 0, 270), sleep("Awake", 270, 300), sleep("AsleepDeep", 300, 380)]
    rows += [sleep("AsleepREM", 380, 480), record("QuantityTypeIdentifierHeartRate", 99, 600, 600)]
    for kind, value in (("HeartRate", 54), ("RespiratoryRate", 14.5)):
        rows += [record(f"QuantityTypeIdentifier{kind}", value, m, m) for m in (9, 99, 199)]
    return "\n".join(["<HealthData>", *rows, "</HealthData>"])


GARMIN = {"sleepStartTimestampGMT": f"{BED:%FT%T}.0", "sleepEndTimestampGMT": f"{UP:%FT%T}.0"}
GARMIN |= {f"{s}SleepSeconds": 60 * STAGED[f"{s}_min"] for s in ("light", "deep", "rem")}
GARMIN |= {"calendarDate": f"{UP:%F}", "awakeSleepSeconds": 1800, "averageRespiration": 14.5}
METRICS = [{"type": t, "value": v, "baselineUpperLimit": 70} for t, v in (("HRV", 41), ("HR", 54))]
FITBIT = {"dateOfSleep": f"{UP:%F}", "minutesAsleep": 450, "minutesAwake": 30, "mainSleep": True}
FITBIT |= {"startTime": "2024-03-04T23:30:00.000", "endTime": "2024-03-05T07:30:00.000"}
FITBIT["levels"] = {
    "summary": {s: {"minutes": STAGED[f"{s}_min"]} for s in ("light", "deep", "rem")}
}
TITLED = {name.replace("_", " ").title(): value for name, value in oura_row().items()}
EXPORTS = {
    "Oura": {"sleepmodel.csv": table([oura_row()], ";")},
    "Oura trends": {"trends.csv": "My ring\n\n" + table([TITLED])},
    "Oura JSON": {"oura.json": json.dumps({"sleep": [oura_row()]})},
    "Garmin": {
        "1_sleepData.json": json.dumps([GARMIN, {"retro": False}]),
        "1_healthStatusData.json": json.dumps([{"calendarDate": f"{UP:%F}", "metrics": METRICS}]),
    },
    "Fitbit": {
        "sleep-2024-03-01.json": json.dumps([FITBIT]),
        "hrv.csv": "timestamp,rmssd,nremhr,entropy\n2024-03-05T00:00:00,41,54,2.5",
        "Respiratory.csv": "timestamp,daily_respiratory_rate\n2024-03-05T00:00:00,14.5",
    },
    "Apple Health": {"export.xml": apple()},
}


def stored(folder="hub"):
    with closing(sqlite3.connect(Path(folder) / "estimates.sqlite")) as database:
        tables = "wearer, kind, end, message FROM estimates", "* FROM pages"
        return [sorted(database.execute(f"SELECT {table}")) for table in tables]


def nights(folder="hub"):
    return reported_nights(History(Path(folder)).estimates("ana", 0, 2e9, ["night"]))


@pytest.mark.parametrize("name", EXPORTS)
def test_each_trackers_night(command, name):
    with zipfile.ZipFile("export.zip", "w") as archive:
        for file, text in EXPORTS[name].items():
            archive.writestr(f"folder/{file}", text)
            Path(file).write_text(text)
    line = "import {} --wearer ana --data-dir {} --shift Europe/Berlin"
    assert command(line.format("export.zip", "hub"))[0] == 0
    assert command(line.format(" ".join(EXPORTS[name]), "loose"))[0] == 0
    assert stored() == stored("loose")
    (night,) = nights()
    assert (night.start, night.end, night.source) == (BED.timestamp(), UP.timestamp(), "supplied")
    assert name.startswith(night.values.pop("origin"))
    expected = STAGED | HEART | {"in_bed_min": 480, "rough": []}
    assert night.values == expected | ({} if name == "Apple Health" else {"rmssd_ms": 41})


def test_neither_order_nor_repeats_matter_and_a_recording_outranks_a_tracker(command):
    Path("oura.csv").write_text(table([oura_row(day) for day in range(25)]))
    Path("part.csv").write_text(table([oura_row(day) for day in range(20, 30)]))
    times_s = BED.timestamp() + beats(900, 55)
    rows = [f"{b:.3f},{1e3 * (b - a):.0f}" for a, b in pairwise(times_s)]
    Path("strap.csv").write_text("\n".join(["time,rr", *rows]))
    line = "import {} --wearer ana --mode night --data-dir {}"
    status, printed, _ = command(line.format("oura.csv strap.csv part.csv", "hub"))
    assert (status, "oura.csv + part.csv: 35 nights, 30 new" in printed) == (0, True)
    assert "within your normal" in printed
    once = stored()
    assert "strap.csv: 1 night, 0 new\n" in command(line.format("strap.csv oura.csv", "hub"))[1]
    for file in ("part.csv", "strap.csv", "oura.csv"):
        command(line.format(file, "other"))
    assert once == stored() == stored("other")
    assert [night.values["origin"] for night in nights()] == ["strap.csv"] + ["Oura"] * 29


def test_a_running_hub_compares_its_next_night_with_the_imported_ones(command):
    Path("oura.csv").write_text(table([oura_row(day) for day in range(25)]))
    Path("bad.csv").write_text("rr_ms\n" + "800\n900\n" * 50)
    with hub_on_a_thread(Path("hub"), web="off", only=["trend"]) as hub:
        status, _, errors = command("import bad.csv oura.csv --wearer ana --data-dir hub")
        assert (status, "--start" in errors) == (2, True)
        night = event("night", {"rmssd_ms": 42}, t=UP.timestamp() + 25 * 86400, device="Oura")
        (trend,) = of(process(hub, night), "trend")
    assert (trend.values["nights"], trend.values["rmssd_ms"]["status"]) == (26, "normal")


def test_impossible_nights_are_left_out_aloud(command, caplog):
    rows = [oura_row(), oura_row(1) | {"average_hrv": 9000}, oura_row(40_000)]
    Path("oura.csv").write_text(table(rows))
    assert command("import oura.csv --wearer ana --data-dir hub")[0] == 0
    assert (len(nights()), "2 impossible nights" in caplog.text) == (1, True)


@pytest.mark.parametrize("examples", [200, pytest.param(8000, marks=pytest.mark.soak)])
def test_a_damaged_export_gives_a_file_error_or_possible_nights(tmp_path, examples):
    @settings(max_examples=examples, derandomize=examples < 1000)
    @given(st.sampled_from(sorted(EXPORTS)), st.integers(0, 2), EDITS)
    def check(name, which, edits):
        files = {tmp_path / file: text.encode() for file, text in EXPORTS[name].items()}
        for number, (path, content) in enumerate(files.items()):
            path.write_bytes(edited(content, edits) if number == which % len(files) else content)
        with suppress(FileError):
            for night in _as_messages(read_nights(list(files), "Europe/Berlin"), "ana", name):
                assert 0 <= night.start < night.end <= night.start + 86400
                assert all(
                    0 <= each < 2000 for each in night.values.values() if type(each) is float
                )

    check()


def test_the_first_recording_gets_the_kind_of_an_own_model(tmp_path):
    write_model(tmp_path / "models", feature_card(task="effort"))
    times_s = BED.timestamp() + beats(300, 70)
    rows = [f"{b:.3f},{1e3 * (b - a):.0f}" for a, b in pairwise(times_s)]
    (tmp_path / "strap.csv").write_text("\n".join(["time,rr", *rows]))
    options = "--wearer", "ana", "--data-dir", "hub", "--models", "models"
    assert run_command("import", "strap.csv", *options, cwd=tmp_path).returncode == 0
    assert any(e.values for e in History(tmp_path / "hub").estimates("ana", 0, 2e9, ["effort"]))
