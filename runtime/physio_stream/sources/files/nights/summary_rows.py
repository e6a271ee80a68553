"""Exports with a row or an object for each night: those of Oura, Garmin and Fitbit."""

import csv
import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, NamedTuple

import msgspec

from physio_stream.errors import FileError
from physio_stream.sources.files import limits, reading
from physio_stream.sources.files.archives import Member
from physio_stream.sources.files.nights.night import TrackerNight
from physio_stream.sources.files.text import cells, dates, lines

MAX_BYTES = 128 * limits.MIB
_OPENING_BYTES = 2**14
_NOT_A_WORD = re.compile(r"[^a-z0-9]")
_Row = Mapping[str, Any]
logger = logging.getLogger(__name__)


class Layout(NamedTuple):
    """One kind of row. Keys are lower case with no punctuation; nested ones are run together.

    Attributes:
        tracker: Whose export it is.
        marks: Keys that all stand near the start of such a file.
        day: The keys that may hold the date of waking, which ties a day's measures to its night.
        measures: The measure that each key holds. Of two for one measure, the first is taken.
        span: The keys of a night's start and end. A row without them only adds to another's night.
        per_min: How many of a duration's units make a minute.
        is_utc: Whether times that name no zone are UTC, and not local.
    """

    tracker: str
    marks: tuple[str, ...]
    day: tuple[str, ...]
    measures: Mapping[str, str]
    span: tuple[str, ...] = ()
    per_min: float = 1.0
    is_utc: bool = False


_OURA = {
    **dict.fromkeys(("totalsleepduration", "totalsleeptime", "total"), "sleep_min"),
    **dict.fromkeys(("lightsleepduration", "lightsleeptime", "light"), "light_min"),
    **dict.fromkeys(("deepsleepduration", "deepsleeptime", "deep"), "deep_min"),
    **dict.fromkeys(("remsleepduration", "remsleeptime", "rem"), "rem_min"),
    **dict.fromkeys(("awaketime", "awake"), "wake_min"),
    **dict.fromkeys(("averageheartrate", "averagerestingheartrate", "hraverage"), "hr_bpm"),
    **dict.fromkeys(("lowestheartrate", "lowestrestingheartrate", "hrlowest"), "lowest_hr_bpm"),
    **dict.fromkeys(("averagehrv", "rmssd"), "rmssd_ms"),
    **dict.fromkeys(("averagebreath", "respiratoryrate", "breathaverage"), "breaths_per_min"),
}
_GARMIN = {
    **{f"{stage}sleepseconds": f"{stage}_min" for stage in ("light", "deep", "rem")},
    "awakesleepseconds": "wake_min",
    "averagerespiration": "breaths_per_min",
    "spo2sleepsummaryaveragespo2": "mean_spo2_percent",
    "spo2sleepsummarylowestspo2": "lowest_spo2_percent",
}
_FITBIT = {
    **{f"levelssummary{stage}minutes": f"{stage}_min" for stage in ("light", "deep", "rem")},
    **{"minutesasleep": "sleep_min", "minutesawake": "wake_min"},
}
_BEDTIMES, _TIMES = ("bedtimestart", "bedtimeend"), ("starttime", "endtime")
_GMT = ("sleepstarttimestampgmt", "sleependtimestampgmt")
_FITBIT_HEART = {"rmssd": "rmssd_ms", "nremhr": "hr_bpm"}
_FITBIT_BREATH = {"dailyrespiratoryrate": "breaths_per_min"}
_GARMIN_HEART = {"metricshrv": "rmssd_ms", "metricshr": "hr_bpm"}
LAYOUTS = (
    Layout("Oura", _BEDTIMES, ("day", "date"), _OURA, _BEDTIMES, 60),
    Layout("Garmin", _GMT, ("calendardate",), _GARMIN, _GMT, 60, is_utc=True),
    Layout("Garmin", ("calendardate", "baselineupperlimit"), ("calendardate",), _GARMIN_HEART),
    Layout("Fitbit", ("dateofsleep", "starttime"), ("dateofsleep",), _FITBIT, _TIMES),
    Layout("Fitbit", ("timestamp", *_FITBIT_HEART), ("timestamp",), _FITBIT_HEART),
    Layout("Fitbit", ("timestamp", *_FITBIT_BREATH), ("timestamp",), _FITBIT_BREATH),
)


def nights(held: Iterable[Member], zone: str | None) -> Iterator[TrackerNight]:
    """Yield the nights in those files `held` that have one of the `LAYOUTS`."""
    found: list[tuple[str, TrackerNight]] = []
    by_day: dict[tuple[str, str], dict[str, float]] = defaultdict(dict)
    for member in held:
        if (layout := layout_of(member)) is None:
            continue
        with reading.parsing(member.name):
            for row in _rows(member, layout):
                day = next((str(row[key])[:10] for key in layout.day if key in row), "")
                if not layout.span:
                    by_day[layout.tracker, day] |= _measures(row, layout)
                elif all(key in row for key in layout.span) and row.get("type") != "deleted":
                    found.append((day, _night(row, layout, zone)))
    days = {(night.tracker, day) for day, night in found}
    if unmatched := len(by_day.keys() - days):
        logger.warning(
            "leaving out %d days' measures; import them with their sleep files", unmatched
        )
    for day, night in found:
        more = {} if night.is_nap else by_day.get((night.tracker, day), {})
        yield night._replace(measures=more | night.measures)


def layout_of(member: Member) -> Layout | None:
    """Return the layout of `member`, if it has one."""
    if not member.name.lower().endswith((".json", ".csv", ".txt")):
        return None
    with reading.parsing(member.name):
        opening = _key(member.opening(_OPENING_BYTES).decode("latin-1"))
    return next((each for each in LAYOUTS if all(mark in opening for mark in each.marks)), None)


def _rows(member: Member, layout: Layout) -> Iterator[_Row]:
    content = member.read(MAX_BYTES)
    if member.name.lower().endswith(".json"):
        rows = msgspec.json.decode(content.removeprefix(b"\xef\xbb\xbf"))
        if isinstance(rows, dict):
            rows = rows.get("sleep") or rows.get("data") or []
    else:
        text = lines.read_lines(content)
        first = next(n for n, line in enumerate(text) if layout.marks[0] in _key(line))
        separator = max(",;\t", key=text[first].count)
        rows = csv.DictReader(text[first:], delimiter=separator)
    return (dict(_flat(row)) for row in rows)


def _flat(row: _Row, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in row.items():
        key = prefix + _key(name or "")
        if isinstance(value, dict):
            yield from _flat(value, key)
        elif key == "metrics":
            yield from ((key + _key(each["type"]), each.get("value")) for each in value)
        elif value not in (None, "", "None"):
            yield key, value


def _key(name: str) -> str:
    return _NOT_A_WORD.sub("", name.lower())


def _measures(row: _Row, layout: Layout) -> dict[str, float]:
    measures: dict[str, float] = {}
    for key, name in layout.measures.items():
        cell, is_duration = row.get(key), name.endswith("_min") and name != "breaths_per_min"
        if cell is None or name in measures:
            continue
        if is_duration and isinstance(cell, str) and cells.THOUSANDS.fullmatch(cell):
            raise FileError(f"its {key} is {cell!r}; save the file without thousands separators")
        try:
            number = cells.parse_number(str(cell))
        except ValueError:
            raise FileError(f"its {key} is not a number: {str(cell)[:40]!r}") from None
        if not math.isnan(number):
            measures[name] = number / layout.per_min if is_duration else number
    return measures


def _night(row: _Row, layout: Layout, zone: str | None) -> TrackerNight:
    start_s, end_s = (_unix_s(row[key], layout.is_utc, zone) for key in layout.span)
    is_main = row.get("mainsleep", row.get("ismainsleep", True)) and row.get("type") != "late_nap"
    return TrackerNight(layout.tracker, start_s, end_s, _measures(row, layout), bool(is_main))


def _unix_s(written: str | float, is_utc: bool, zone: str | None) -> float:
    if not isinstance(written, str):
        return written / 1e3
    when: datetime = dates.parse_date(written)
    if when.tzinfo is None and (is_utc or zone):
        when = when.replace(tzinfo=UTC if is_utc else dates.find_zone(str(zone)))
    return when.timestamp()
