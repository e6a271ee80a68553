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
from urllib.request import Request, urlopen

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
_WEARER_OF = {1: "ben", 10: "ana"}  # by the size of their history


def write_night(path, number, hours=8):
    """A patient's beat intervals, with their dates."""
    intervals_ms = crowds.interval_strap(number, hours * 3600).tracks[0].values.round()
    ends_s = np.cumsum(intervals_ms, dtype=float) / 1e3
    bed = np.datetime64("2025-01-06T23:00") + np.timedelta64(number, "D")
    times = bed + (1e3 * ends_s[ends_s < hours * 3600]).astype("timedelta64[ms]")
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
        for size, wearer in _WEARER_OF.items():
            store.add_messages(repeated(hour, wearer, 3600, 24 * size))
            store.add_messages(repeated([night], wearer, _DAY_S, 365 * size))


def run(*arguments):
    subprocess.run([*COMMAND, *map(str, arguments)], check=True, capture_output=True)


def fetch(contender, path, body=None, **query):
    with urlopen(f"http://{contender.http_address}/{path}?{urlencode(query)}", body) as response:
        return response.read()


def post(contender, **packet):
    url, body = f"http://{contender.http_address}/api/packets", json.dumps(packet).encode()
    urlopen(Request(url, body, {"Content-Type": "application/json"})).close()


def last(days):
    return {"start": _END_S - days * _DAY_S, "end": _END_S}


def drop(contender, path, wearer=None):
    """Drop a file on the page, and import it if there is a `wearer`."""
    kept = json.loads(fetch(contender, "page/file", path.read_bytes(), name=path.name))
    if kept["problem"]:
        raise RuntimeError(kept["problem"])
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
        get, names = partial(fetch, contender, wearer="ana"), map("new{}".format, count())
        files = [write_night(scratch / f"{number}.csv", number) for number in range(3)]
        files.append(write_export(scratch / "export.zip", 1000))
        add = partial(run, "import", *files, "--data-dir", contender.folder, "--wearer")
        trials = {
            "nothing": partial(time.sleep, 1),
            "`import` of 3 nights, and 1,000 days of Apple Health": lambda: add(next(names)),
            "a night, dropped and imported": lambda: drop(contender, files[0], next(names)),
            "a day's report": partial(get, "report/day", **last(1)),
            "a week's report": partial(get, "report/day", **last(7)),
        }
        from_s = PEER_LEAD_IN_S - 0.5  # between two ticks
        contender.send(crowds.chest_straps().frames(WEARERS, 0, from_s))
        for name, work in trials.items():
            contender.finish()
            delays, took_s = beside(contender, work, from_s)
            cells = (f"{each:.0f}" for each in np.percentile(delays, [50, 99, 100]))
            yield name, "" if name == "nothing" else f"{took_s:.1f}", *cells
            from_s += _TRIAL_S


def commands(contender, scratch, size):
    """Each one's name, its usual size, and a call that does `size` times as much."""
    study, ecg = write_study(scratch / str(size), size), crowds.long_ecg(size)
    add = partial(run, "import", "--wearer", "cy", "--data-dir", study)
    nights = [write_night(study / f"{number}.csv", number) for number in range(size)]
    yield "`import`", "a night", partial(add, *nights)
    export = write_export(study / "export.zip", 100 * size)
    yield "`import`", "100 days of Apple Health", partial(add, export)
    stored = "--wearer", _WEARER_OF[size], "--data-dir", contender.folder
    yield "`history`", "a day", partial(run, "history", *stored)
    night = write_night(study / "long.csv", 0, 8 * size)
    yield "a file dropped on the page", "8 hours of beats", partial(drop, contender, night)
    for option, *values in (
        ("--segments", study / "table.csv", "--methods", study / "methods.md"),
        ("--events", "beats"),
        ("--quality", study / "quality.html"),
        ("--corrected", study / "beats.csv"),
    ):
        work = partial(run, "analyze", study / "ecg.edf", option, *values)
        yield f"`analyze {option}`", "an hour of ECG", work
    work = partial(physio_stream.analyze, ecg, signal="ecg", rate=crowds.ECG_HZ)
    yield "`analyze` on an array", "an hour of ECG", work


def routes(contender, size):
    """As `commands`."""
    wearer = _WEARER_OF[size]
    get = partial(fetch, contender, wearer=wearer)
    for number in range(100 * size):
        post(contender, wearer=f"w{number}", signal="hr", rate=1, values=[60, 62, 61] * 5)
    for number in range(20 * size):
        post(contender, wearer=wearer, event="checkin", value={"fatigue": 0.3}, t=_END_S - number)
    yield "Today", "a year stored", lambda: [get(f"page/{n}") for n in ("morning", "now", "day")]
    yield "Charts", "an hour", partial(get, "page/charts", **last(size / 24))
    yield "Charts", "a day", partial(get, "page/charts", **last(size))
    yield "Trends", "6 months", partial(get, "page/trends", **last(182 * size))
    yield "Check-ins", "20 of them", partial(get, "page/checkins")
    yield "Wearers", "100 of them", partial(fetch, contender, "page/ward")
    yield "`/report/day`", "18 hours", partial(get, "report/day", **last(0.75 * size))
    yield "`/report/nights`", "7 nights", partial(get, "report/nights", count=7 * size)
    yield "`/api/series`", "18 hours", partial(get, "api/series", **last(0.75 * size))
    yield "`/api/history`", "1,000 messages", partial(get, "api/history", limit=1000 * size)


def timed(trials):
    return {(name, usual): f"{seconds(work):.2f}" for name, usual, work in trials}


def time_table():
    yield "", "usual size", "seconds", "at ten times the size"
    with hub_with_histories() as (contender, scratch):
        first = partial(fetch, contender, "report/day", wearer="nobody", **last(1))
        yield "a first report, which starts its process", "", f"{seconds(first):.2f}", ""
        timed(routes(contender, 1))  # the first request of a sort loads its code
        for trials in (partial(routes, contender), partial(commands, contender, scratch)):
            usual, large = (timed(trials(size)) for size in _WEARER_OF)
            yield from ((*names, usual[names], large[names]) for names in usual)
