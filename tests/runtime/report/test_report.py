import re
from datetime import UTC, datetime
from html import unescape
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import numpy as np
import pytest

from physio_stream.models.card import Score
from physio_stream.models.model import load_models
from physio_stream.report.document import Reporter
from physio_stream.report.formatting import Clock
from physio_stream.report.night_measures import oxygen_figures
from physio_stream.report.series import gather
from physio_stream.wire import Estimate
from tests.support import feature_card, run_command
from tests.support.signals import T0, assert_same, beats, cut, event, of, run
from tests.support.web import HOSTILE, dips

OXYGEN = ("desaturations_per_h", "under_90_min", "lowest_spo2_percent")
MEASURES = {"in_bed_min": 480, "sleep_min": 400, "deep_min": 50, "coverage": 0.9}
INDEX = {"apnea_index": 12.2, "apnea_index_low": 2.0, "apnea_index_high": 31.0}


def a_night(values, day=0, model=None):
    start_s, course = T0 + 86400 * day, {"stages": "wwll-ddr" * 120}
    head = (1, "ana", "night", "run", day, start_s, start_s + 8 * 3600, "ok")
    return Estimate(*head, values, model=model, course=course)


def text_of(html):
    return " ".join(unescape(re.sub(r"(?s)<style.*</style>|<[^>]*>", " ", html)).split())


def report(estimates, models=None):
    reporter = Reporter(models or [], UTC)
    return text_of(reporter.report(reporter.recording("ana", estimates)))


def oxygen(percent, rate=1, size=5):
    return of(run([*cut("spo2", percent, rate, size), event("end")], ["spo2"]), "spo2")


def test_the_apnea_index_never_goes_without_its_range():
    text = report([a_night(MEASURES | INDEX, day) for day in range(9)])
    assert text.count("12 an hour") - 1 == text.count("12 an hour range 2 to 31") == 2 * 9
    assert "12 an hour" not in report([a_night(MEASURES | {"apnea_index": 12.2})])
    assert "not a medical device" in text and "does not rule out sleep apnea" in text


def test_rough_measures_are_set_apart_once_in_each_night():
    text = report([a_night(MEASURES | {"rough": ["deep_min"]}, day) for day in range(2)])
    assert text.count("Too rough to act on: Deep sleep 50 min") == text.count("Deep sleep") == 2
    assert "6 h 40 min rough" not in text
    assert "6 h 40 min rough" in report([a_night(MEASURES | {"rough": ["sleep_min"]})])


def test_the_answer_comes_first_with_the_index_on_the_clinics_scale():
    verdict = {"apnea_verdict": "likely", "apnea_source": "spo2", "apnea_index": 22.5}
    reporter = Reporter([], UTC)
    html = reporter.report(reporter.recording("ana", [a_night(MEASURES | INDEX | verdict)]))
    assert "ana Moderate or worse sleep apnea is likely. See a doctor" in text_of(html)
    assert "0 normal 5 mild 15 moderate 30 severe" in text_of(html)
    assert '<circle cx="62.5%"' in html and '<line x1="10.0%" x2="75.8%"' in html


def test_a_week_is_in_order_of_date_and_names_its_worst_night():
    reporter = Reporter([], UTC)
    nights = [a_night(MEASURES | {"sleep_min": 400 - 99 * (day == 1)}, day) for day in (2, 0, 1)]
    periods = [reporter.night(night, ()) for night in nights]
    text = text_of(reporter.report(periods))
    last, first, worst = (period.clock.day(period.clock.end_s) for period in periods)
    assert f"median 6 h 40 min; lowest 5 h 01 min ({worst})" in text
    assert f"{last} 6 h 40 min {worst} 5 h 01 min {first} 6 h 40 min" in text
    assert text.index(periods[1].when) < text.index(periods[2].when) < text.index(periods[0].when)


def test_a_report_compares_its_night_with_the_wearers_history():
    history = [a_night(MEASURES | {"rmssd_ms": 50 if day < 20 else 25}, day) for day in range(27)]
    reporter = Reporter([], UTC)
    periods = [reporter.night(history[-1], ())]
    assert "Variability is below your normal" in text_of(reporter.report(periods, history))
    assert "your normal" not in text_of(reporter.report(periods))


@pytest.mark.parametrize(
    ("start", "zones", "labels"),
    [
        ("2027-03-27 23:00", "23:00 CET to Sun 28 Mar 2027, 08:00 CEST", "00 04 06 08"),
        ("2026-10-24 23:00", "23:00 CEST to Sun 25 Oct 2026, 06:00 CET", "00 02 02 04 06"),
    ],
)
def test_a_change_of_the_clocks_is_named_and_leaves_round_ticks(start, zones, labels):
    rome = ZoneInfo("Europe/Rome")
    start_s = datetime.fromisoformat(start).replace(tzinfo=rome).timestamp()
    clock = Clock(start_s, start_s + 8 * 3600, rome)
    assert clock.span().endswith(f"{zones} (the clocks changed)")
    assert [label for _, label in clock.ticks()] == [f"{hour}:00" for hour in labels.split()]


def test_a_brief_peak_is_drawn_at_its_height():
    head = (1, "ana", "stress", "run", 0)
    stress = [
        Estimate(*head, T0 + 10 * n, T0 + 10 * n + 60, "ok", {"probability": 0.96 * (n == 900)})
        for n in range(8000)
    ]
    (chart,) = Reporter([], UTC).period("Day", "ana", stress, T0, T0 + 86400).timeline.charts
    assert ",4.0H" in chart.paths["spread"]


def test_trust_figures_are_those_of_the_card_that_was_used():
    scores = (
        Score("lab", "by person", "kappa", 0.4321),
        Score("lab", "", "mean error of sleep_min", 37),
    )
    card = feature_card(scores=scores, limits=(HOSTILE,))
    models = [SimpleNamespace(id="tiny@1", card=card)]
    text = report([a_night(MEASURES, model="tiny@1")], models)
    assert "kappa 0.43" in text and "6 h 40 min average error 37 min" in text and HOSTILE in text
    text = report([a_night(MEASURES, model="tiny@0")], models)
    assert "no longer installed" in text and "0.43" not in text and "error 37" not in text


def test_hindsight_replaces_live_stages_and_an_unscored_epoch_is_a_gap():
    live = Estimate(1, "ana", "sleep", "run", 0, T0, T0 + 30, "ok", {"stage": "deep"})
    points, gaps = gather([a_night(MEASURES), live], T0, T0 + 180)["sleep.stage"].thinned(0)
    assert [point.mean for point in points] == [0, 0, 1, 1, 2]
    assert gaps == [(T0 + 120, T0 + 150, "unscored")]


def test_a_chart_has_only_the_reported_one_of_nights_that_overlap():
    provisional, final, imported = (a_night(MEASURES) for _ in range(3))
    final.end, final.course = T0 + 60, {"stages": "dd"}
    imported.run = "import-1"
    stages = gather([provisional, final, imported], T0, T0 + 180)["sleep.stage"]
    assert stages.windows == {T0 + 30: 2, T0 + 60: 2}


@pytest.mark.parametrize("rate", [0.25, 1, 4])
def test_oxygen_figures_at_any_rate(rate):
    percent = dips(7200)[(np.arange(7200 * rate) / rate).astype(int)]
    found = oxygen_figures(oxygen(percent, rate, 2), T0, T0 + 7200)
    assert [found[name].value for name in OXYGEN] == ["15.0 an hour", "10 min", "88%"]


def test_glitches_and_gaps_are_no_desaturations():
    percent = np.full(7200, 96.0)
    percent[100::500], percent[200::500], percent[300::500] = 70, 0, 127
    percent[1000:1100], percent[1100:1300], percent[1300:1400] = np.nan, 92, 0
    found = oxygen_figures(oxygen(percent), T0, T0 + 7200)
    assert [found[name].value for name in OXYGEN] == ["0.0 an hour", "0 min", "92%"]
    assert "desaturations_per_h" not in oxygen_figures(oxygen(dips(1800)), T0, T0 + 1800)
    assert {each.reason for each in oxygen(np.zeros(120))} == {"poor_signal"}


def test_oxygen_does_not_depend_on_the_packets():
    one, other = oxygen(dips(600), size=1), oxygen(dips(600), size=7)
    assert_same(one, other)
    assert [value for each in other for value in each.course["percent"]] == dips(600).tolist()


def test_a_report_starts_with_its_recording():
    start_s = T0 + 240
    ends = [("heart", start_s + 5 * n, 10) for n in range(1, 121)] + [("mood", T0 + 300, 300)]
    found = [
        Estimate(1, "ana", kind, "run", 0, end_s - window_s, end_s, "ok", {"hr_bpm": 60})
        for kind, end_s, window_s in ends
    ]
    assert "Values for 10 min of 10 min" in report(found)


def test_a_short_report_ends_with_its_recording_and_gives_the_summarys_median(tmp_path):
    (tmp_path / "a.txt").write_text("rr_ms\n" + "1000\n" * 12 + "900\n" * 10)
    summary = run_command("analyze", tmp_path / "a.txt", "--report", tmp_path / "a.html").stdout
    report = (tmp_path / "a.html").read_text()
    assert "Values for 10 s of 20 s" in report
    assert re.search(r"median \d+ bpm", summary)[0] in report


def test_a_night_leaves_out_the_stress_from_before_it_was_known_to_be_night():
    stress = Estimate(1, "ana", "stress", "run", 0, T0, T0 + 60, "ok", {"probability": 0.1})
    assert "Stress" not in report([stress, a_night(MEASURES)])


def test_nights_without_dates_are_numbered():
    nights = [a_night(MEASURES, day - T0 // 86400) for day in range(9)]
    assert "9. ana 6 h 40 min 8. ana" in report(nights)


def test_a_recording_without_estimates_still_has_a_report():
    assert "Nothing was recorded" in report([], load_models())


def test_analyze_writes_one_self_contained_file_for_several_nights(tmp_path):
    files = [tmp_path / f"{name}.txt" for name in (HOSTILE, "second")]
    for path in files:
        np.savetxt(path, 1e3 * np.diff(beats(1500, 56)), "%.1f")
    options = ["--signal", "rr", "--mode", "night", "--jobs", "1", "--report"]
    result = run_command("analyze", *files, *options, tmp_path / "nights.html")
    assert result.returncode == 0, result.stderr
    html = (tmp_path / "nights.html").read_text()
    assert not re.search(r"<(img|script|link)|url\(|https?:", html)
    for words in (HOSTILE, "Report of 2 nights", "Sleep stages", "median 56 bpm", "kappa"):
        assert words in text_of(html)

    before = files[0].read_text()
    assert run_command("analyze", *options, *files).returncode == 2
    assert files[0].read_text() == before
