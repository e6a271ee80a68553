"""Reasons, times and durations in plain words."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from typing import Any

from physio_stream.kinds import NIGHT_FLAGS, Value
from physio_stream.wire import SUPPLIED

REASONS = {
    "warming_up": "warming up",
    "gap": "samples missing",
    "no_signal": "no signal",
    "poor_signal": "signal too noisy",
    "moving": "moving too much",
    "irregular_rhythm": "beats too irregular",
    "exertion": "exercising",
    "active": "up and about",
    "calibrating": "learning the baseline",
    "recovering": "recovering from exercise",
    "no_contact": "sensor off the skin",
    "rate_mismatch": "wrong sampling rate",
    "stuck": "sensor stuck",
    "model_error": "the model failed",
    "checkins_needed": "check-ins needed",
    "history_unreadable": "the earlier nights cannot be read",
    "withheld": "too uncertain to give",
    "unscored": "no usable signal",
}
SOURCES = {"ecg": "ECG", "ppg": "optical pulse", "rr": "beat intervals", "hr": "heart rate alone"}
SOURCES |= {"spo2": "blood oxygen alone", SUPPLIED: "another tracker"}
# A clock time with no zone was taken as UTC, and so is shown as the file had it.
FILES_CLOCK = timezone(timedelta(), "by the file's clock")
_FIRST_REAL_TIME_S = 1e8  # earlier times count from the start of a file
_TICK_STEPS_S = (10, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 14400, 21600, 86400)
_MOST_TICKS = 6


def reason_in_words(reason: str) -> str:
    """Say in plain words why an estimate is unavailable, given its `reason` code."""
    return REASONS.get(reason, reason.replace("_", " "))


def sensor_in_words(values: Mapping[str, Any]) -> str:
    """Write the state of a sensor, from the `values` of a notice about it."""
    parts = ["connected" if values["connected"] else "not connected"]
    if values["connected"] and values.get("contact") is False:
        parts.append("off the skin")
    if "battery_percent" in values:
        parts.append(f"battery {values['battery_percent']:.0f}%")
    return ", ".join(parts) + (f": {values['advice']}" if "advice" in values else "")


def duration(seconds: float) -> str:
    """Write a length of time, such as "40 s", "12 min" or "7 h 05 min"."""
    if 0 < seconds < 60:
        return f"{seconds:.0f} s"
    hours, minutes = divmod(round(seconds / 60), 60)
    if not hours:
        return f"{minutes} min"
    return f"{hours} h {minutes:02} min" if minutes else f"{hours} h"


def percent(share: float) -> str:
    """Write a `share` from 0 to 1 in percent, never rounding up to all or down to none."""
    return "<1%" if 0 < share <= 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def flags_in_words(values: Mapping[str, Any]) -> list[str]:
    """Say what sets a night with these `values` apart from a whole and final one."""
    return [words for flag, words in NIGHT_FLAGS.items() if values.get(flag)]


def amount(value: Value, number: float) -> str:
    """Write `number` in the form of `value`, with its unit."""
    if value.form in ("share", "probability"):
        return percent(number)
    unit = value.plain_unit or value.unit
    return f"{number:.{value.digits}f}{unit if unit in ('', '%') else f' {unit}'}"


def measure_in_words(value: Value, number: float) -> str:
    """Write `number` with the unit of `value`, giving minutes as hours and minutes."""
    is_minutes = value.unit == "min"
    return duration(60 * number) if is_minutes else amount(value, number)


class Clock:
    """Writes the times of the span from `start_s` to `end_s`.

    Times are given in `zone`, by default this computer's. If the recording had no date, they are
    given as the time elapsed.
    """

    def __init__(self, start_s: float, end_s: float, zone: tzinfo | None) -> None:
        self.start_s, self.end_s = start_s, end_s
        self.has_date = start_s >= _FIRST_REAL_TIME_S
        self._zone = zone if self.has_date else UTC

    def time(self, time_s: float, with_seconds: bool = False) -> str:
        """Write the time of day at `time_s`, such as "23:05"."""
        if not self.has_date:
            text = f"{time_s // 3600:.0f}:{time_s // 60 % 60:02.0f}:{time_s % 60 // 1:02.0f}"
        else:
            text = f"{self._moment(time_s):%H:%M:%S}"
        return text if with_seconds else text[:-3]

    def date(self, time_s: float) -> str:
        """Write the date at `time_s`, or nothing if the recording had no date."""
        moment = self._moment(time_s)
        return f"{moment:%a} {moment.day} {moment:%b %Y}" if self.has_date else ""

    def day(self, time_s: float) -> str:
        """Write the day and the month at `time_s`, or nothing if the recording had no date."""
        moment = self._moment(time_s)
        return f"{moment.day} {moment:%b}" if self.has_date else ""

    def span(self) -> str:
        """Write when the span starts and ends."""
        start, end = self.time(self.start_s), self.time(self.end_s)
        if not self.has_date:
            return f"{start} to {end} into the recording (h:min)"
        first_day, last_day = self.date(self.start_s), self.date(self.end_s)
        end = end if first_day == last_day else f"{last_day}, {end}"
        first_zone, last_zone = (f"{self._moment(s):%Z}" for s in (self.start_s, self.end_s))
        if self._offset_s(self.start_s) != self._offset_s(self.end_s):
            return f"{first_day}, {start} {first_zone} to {end} {last_zone} (the clocks changed)"
        return f"{first_day}, {start} to {end} {last_zone}"

    def ticks(self) -> list[tuple[float, str]]:
        """Return round times within the span, each with its label."""
        span_s = self.end_s - self.start_s
        days_s = 86400 * int(span_s / _MOST_TICKS // 86400 + 1)
        step_s = next((step for step in _TICK_STEPS_S if span_s / step <= _MOST_TICKS), days_s)
        # A change of the clocks moves the later ticks, so that their labels stay round.
        times_s = sorted(
            time_s
            for offset_s in {self._offset_s(self.start_s), self._offset_s(self.end_s)}
            for n in range(int(span_s // step_s) + 1)
            if (time_s := self.start_s + -(self.start_s + offset_s) % step_s + step_s * n)
            <= self.end_s
            and self._offset_s(time_s) == offset_s
        )
        if step_s >= 86400 and self.has_date:
            return [(time_s, f"{self._moment(time_s):%d %b}") for time_s in times_s]
        return [(time_s, self.time(time_s, step_s < 60)) for time_s in times_s]

    def _offset_s(self, time_s: float) -> float:
        return (self._moment(time_s).utcoffset() or timedelta()).total_seconds()

    def _moment(self, time_s: float) -> datetime:
        return datetime.fromtimestamp(max(time_s, 0), UTC).astimezone(self._zone)
