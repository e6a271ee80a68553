"""The commands and routes that work on much data: how long they take, and how they delay a hub."""

import json
import subprocess
import tempfile
import time
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from copy import copy
from datetime import UTC, datetime, timedelta
from functools import partial
from itertools import count
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import numpy as np

import physio_stream
from benchmarks.speed import crowds
from benchmarks.speed.analysis import write_edf
from benchmarks.speed.contenders import COMMAND, PEER_LEAD_IN_S, hub
from benchmarks.speed.latency import delays_ms, pace
from physio_stream.engine.clock import LOOKAHEAD_S
from physio_stream.store.imports import ImportStore

WEARERS = 1000
_DAY_S = 86_400
_END_S = crowds.START_S - 30 * _DAY_S  # of the stored histories
_TRIAL_S = 10  # two ticks, at each of which every wearer's windows close
_SIZES = (1, 10)
_PLACE = {"wearer": "ana", "zone": "UTC"}


def write_night(path, number):
    """Eight hours of a patient's beat intervals, with their dates."""
    intervals_ms = crowds.interval_strap(number, 8 * 3600).tracks[0].values.round()
    ends_s = np.cumsum(intervals_ms, dtype=float) / 1e3
    bed = np.datetime64("2025-01-06T23:00") + np.timedelta64(number, "D")
    times = bed + (1e3 * ends_s[ends_s < 8 * 3600]).astype("timedelta64[ms]")
    path.write_text("time,rr_ms\n" + "".join(map("{},{:.0f}\n".format, times, intervals_ms)))
    return path


def write_export(path, days):
    """Apple Health's, with a heart rate every five minutes and 24 stretches of sleep a night."""
    record = '<Record type="HK{}" sourceName="Watch" startDate="{}" endDate="{}" value="{}"/>\n'
    first = datetime(2015, 1, 1, tzinfo=UTC)
    rows = []
    for step in range(288):
        start, end = (f"DAY {first + timedelta(minutes=5 * s):%T %z}" for s in (step, step + 4))
        rows.append(record.format("QuantityTypeIdentifierHeartRate", start, start, 50 + step % 30))
        if step < 96 and step % 4 == 0:
            stage = f"HKCategoryValueSleepAnalysisAsleep{('Core', 'Deep', 'REM')[step % 3]}"
            rows.append(record.format("CategoryTypeIdentifierSleepAnalysis", start, end, stage))
    one_day = "".join(rows)
    each_day = (one_day.replace("DAY", f"{first + timedelta(day):%F}") for day in range(days))
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("export.xml", f"<HealthData>\n{''.join(each_day)}</HealthData>")
    return path


def write_study(folder, hours):
    """An ECG, its beats, and a table of its segments of five minutes."""
    folder.mkdir()
    (ecg,) = write_edf(folder, crowds.long_ecg(hours))
    rows = (f"a,ecg.edf,{300 * n},{300 * n + 300},c{n % 3}\n" for n in range(12 * hours))
    (folder / "table.csv").write_text("person,file,start,end,condition\n" + "".join(rows))
    beats = map("ecg.edf,{:.4f}\n".format, physio_stream.beats(ecg))
    (folder / "beats.csv").write_text("file,time_s\n" + "".join(beats))
    return folder


def repeated(messages, wearer, period_s, times):
    """`messages` of one period from 0 on, so many `times` up to `_END_S`."""
    for back_s in range(times * period_s, 0, -period_s):
        for message in map(copy, messages):
            message.wearer = wearer
            message.start += _END_S - back_s
            message.end += _END_S - back_s
            yield message


def store_histories(folder, night_file):
    """Ana has ten days of ECG and ten years of nights, and Ben a tenth of each."""
    ecg = crowds.long_ecg(1)
    hour = physio_stream.analyze(ecg, signal="ecg", rate=crowds.ECG_HZ, mode="day")
    (night,) = (e for e in physio_stream.analyze(night_file, mode="night") if e.kind == "night")
    night.start, night.end = 0.0, night.end - night.start
    with closing(ImportStore(Path(folder))) as store:
        for wearer, size in zip(("ben", "ana"), _SIZES, strict=True):
            store.add_messages(repeated(hour, wearer, 3600, 24 * size))
            store.add_messages(repeated([night], wearer, _DAY_S, 365 * size))


def run(*arguments):
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)


def fetch(contender, path, body=None, **query):
    with urlopen(f"http://{contender.http_address}/{path}?{urlencode(query)}", body) as response:
        return response.read()


def last(days):
    return {"start": _END_S - days * _DAY_S, "end": _END_S}


def drop(contender, path, wearer=None):
    """Drop a file on the page, and import it if there is a `wearer`."""
    kept = json.loads(fetch(contender, "page/file", path.read_bytes(), name=path.name))
    if wearer:
        fetch(contender, "page/import", b"", id=kept["id"], wearer=wearer)


@contextmanager
def hub_with_histories():
    with tempfile.TemporaryDirectory() as scratch, hub() as contender:
        store_histories(contender.folder, write_night(Path(scratch, "night.csv"), 0))
        yield contender, Path(scratch)


def seconds(work):
    started_s = time.perf_counter()
    work()
    return time.perf_counter() - started_s


def beside(contender, work, from_s):
    """The others' delays while `work` is done again and again, and how long it took at least."""
    timed_frames = list(crowds.chest_straps().timed_frames(WEARERS, from_s, from_s + _TRIAL_S))
    with ThreadPoolExecutor(1) as pool:
        pacing, took_s = pool.submit(pace, contender, timed_frames), []
        while not pacing.done():
            took_s.append(seconds(work))
    return delays_ms(*pacing.result(), LOOKAHEAD_S), min(took_s)


def delay_table():
    yield f"beside {WEARERS:,} wearers", "takes, s", "their median, ms", "99%, ms", "most, ms"
    with hub_with_histories() as (contender, scratch):
        get, names = partial(fetch, contender, **_PLACE), map("new{}".format, count())
        files = [write_night(scratch / f"{n}.csv", n) for n in range(3)]
        files.append(write_export(scratch / "export.zip", 1000))
        into = "--data-dir", contender.folder, "--wearer"
        trials = {
            "nothing": partial(time.sleep, 1),
            "`import` of 3 nights and 1,000 days": lambda: run(
                "import", *files, *into, next(names)
            ),
            "a night dropped and imported": lambda: drop(contender, files[0], next(names)),
            "a day's report": partial(get, "report/day", **last(1)),
            "a week's report": partial(get, "report/day", **last(7)),
            "a report of 7 nights": partial(get, "report/nights", count=7),
            "a week's `/api/series`": partial(
                fetch, contender, "api/series", wearer="ana", **last(7)
            ),
            "Trends, 5 years": partial(get, "page/trends", **last(1826)),
        }
        from_s = PEER_LEAD_IN_S - 0.5  # between two ticks
        contender.send(crowds.chest_straps().frames(WEARERS, 0, from_s))
        for name, work in trials.items():
            contender.finish()
            delays, took_s = beside(contender, work, from_s)
            cells = (f"{each:.0f}" for each in np.percentile(delays, [50, 99, 100]))
            yield name, "" if name == "nothing" else f"{took_s:.1f}", *cells
            from_s += _TRIAL_S


def commands(scratch, folder, size):
    study, wearer = write_study(scratch / str(size), size), "ana" if size > 1 else "ben"
    nights = [write_night(study / f"{n}.csv", n) for n in range(size)]
    analyze, table = partial(run, "analyze", study / "ecg.edf"), study / "table.csv"
    add = partial(run, "import", "--wearer", "cy", "--data-dir", study)
    ecg = crowds.long_ecg(size)
    return {
        ("`import`", "a night"): partial(add, *nights),
        ("`import`", "Apple Health, 100 days"): partial(
            add, write_export(study / "export.zip", 100 * size)
        ),
        ("`history`", "a day"): partial(run, "history", "--wearer", wearer, "--data-dir", folder),
        ("`analyze --report`", "a night"): partial(
            run, "analyze", *nights, "--jobs", 1, "--report", study / "report.html"
        ),
        ("`analyze --segments`", "an hour of ECG"): partial(
            analyze, "--segments", table, "--methods", study / "methods.md"
        ),
        ("`analyze --events`", "an hour of ECG"): partial(analyze, "--events", "beats"),
        ("`analyze --quality`", "an hour of ECG"): partial(analyze, "--quality", study / "q.html"),
        ("`analyze --corrected`", "an hour of ECG"): partial(
            analyze, "--corrected", study / "beats.csv"
        ),
        ("`analyze` in Python", "an hour of ECG"): partial(
            physio_stream.analyze, ecg, signal="ecg", rate=crowds.ECG_HZ
        ),
    }


def routes(contender, size):
    wearer = "ana" if size > 1 else "ben"
    get = partial(fetch, contender, wearer=wearer)
    return {
        ("Today", "a year stored"): lambda: [get(f"page/{n}") for n in ("morning", "now", "day")],
        ("Charts", "an hour"): partial(get, "page/charts", **last(size / 24)),
        ("Charts", "a day"): partial(get, "page/charts", **last(size)),
        ("Trends", "6 months"): partial(get, "page/trends", **last(182 * size)),
        ("`/report/day`", "18 hours"): partial(get, "report/day", **last(0.75 * size)),
        ("`/report/nights`", "7 nights"): partial(get, "report/nights", count=7 * size),
        ("`/api/series`", "18 hours"): partial(get, "api/series", **last(0.75 * size)),
        ("`/api/history`", "1,000 messages"): partial(get, "api/history", limit=1000 * size),
    }


def time_table():
    yield "", "usual size", "seconds", "at ten times the size"
    with hub_with_histories() as (contender, scratch):
        yield "starting a command", "", f"{seconds(partial(run, 'models')):.2f}", ""
        usual, large = (commands(scratch, contender.folder, size) for size in _SIZES)
        for names, work in usual.items():
            yield *names, f"{seconds(work):.2f}", f"{seconds(large[names]):.2f}"
        usual, large = (routes(contender, size) for size in _SIZES)
        for names, work in usual.items():
            work()  # the first request of a sort loads its code
            yield *names, f"{seconds(work):.2f}", f"{seconds(large[names]):.2f}"
