"""Estimates in words, for people."""

import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from datetime import datetime
from typing import Any

from physio_stream.wire import Estimate

_REASONS = {
    "gap": "gap in the signal",
    "no_contact": "sensor off the skin",
    "rate_mismatch": "wrong sampling rate",
}
_HEART_VALUES = {
    "hr_bpm": "{:.0f} bpm",
    "rmssd_ms": "RMSSD {:.0f} ms",
    "breaths_per_min": "{:.0f} breaths/min",
}
_NIGHT_VALUES = {
    "in_bed_min": "in bed {:.0f} min",
    "sleep_min": "asleep {:.0f} min",
    "light_min": "light {:.0f} min",
    "deep_min": "deep {:.0f} min",
    "rem_min": "REM {:.0f} min",
    "wake_min": "awake {:.0f} min",
    "deep_onset_min": "deep after {:.0f} min",
    "efficiency": "efficiency {:.0%}",
    "apnea_index": "apnea index {:.0f} an hour ({apnea_index_low:.0f} to {apnea_index_high:.0f})",
    "coverage": "{:.0%} scored",
}
_FIRST_REAL_TIME_S = 1e8  # earlier times count from the start of a file
_MOST_NOTICES = 5


def reason_in_words(reason: str) -> str:
    return _REASONS.get(reason, reason.replace("_", " "))


def is_routine(notice: Estimate) -> bool:
    return (notice.values or {}).get("code") == "sensor_state"


def in_words(estimate: Estimate) -> str:
    values = estimate.values or {}
    if estimate.reason:
        return reason_in_words(estimate.reason)
    if "probability" in values:
        return f"{values['probability']:.0%}"
    if estimate.kind == "night":
        return _night_in_words(values)
    if "stage" in values:
        return str(values["stage"])
    if "message" in values:
        return "".join(filter(str.isprintable, values["message"]))
    return ", ".join(
        form.format(values[name]) for name, form in _HEART_VALUES.items() if name in values
    )


def _night_in_words(values: Mapping[str, Any]) -> str:
    return ", ".join(
        form.format(values[name], **values) + (" (rough)" if name in values["rough"] else "")
        for name, form in _NIGHT_VALUES.items()
        if name in values
    )


def sensor_in_words(values: Mapping[str, Any]) -> str:
    """The state that a notice about a sensor carries."""
    parts = ["connected" if values["connected"] else "not connected"]
    if values["connected"] and values.get("contact") is False:
        parts.append("off the skin")
    if "battery_percent" in values:
        parts.append(f"battery {values['battery_percent']:.0f}%")
    advice = f": {values['advice']}" if "advice" in values else ""
    return "".join(filter(str.isprintable, ", ".join(parts) + advice))


def clock(time_s: float) -> str:
    if time_s < _FIRST_REAL_TIME_S:
        return f"{time_s // 3600:.0f}:{time_s // 60 % 60:02.0f}:{time_s // 1 % 60:02.0f}"
    return f"{datetime.fromtimestamp(time_s):%H:%M:%S}"


def summary(estimates: Iterable[Estimate]) -> Iterator[str]:
    """A line for each kind: what its answers say, and how many windows had none, and why."""
    by_kind: dict[str, list[Estimate]] = {}
    for estimate in estimates:
        by_kind.setdefault(estimate.kind, []).append(estimate)
    notices = [notice for notice in by_kind.pop("notice", []) if not is_routine(notice)]
    if beats := by_kind.pop("beat", None):
        yield f"beat    {len(beats)} intervals"
    nights = by_kind.pop("night", [])
    for kind, windows in by_kind.items():
        answers = [window.values for window in windows if window.values]
        reasons = Counter(reason_in_words(window.reason) for window in windows if window.reason)
        yield f"{kind:<8}{_gist(kind, answers) if answers else 'no estimate'}"
        unanswered = "".join(f"; {reason}: {count}" for reason, count in reasons.most_common())
        yield f"{'':<8}{len(answers)} of {len(windows)} windows answered{unanswered}"
    for night in nights:
        yield f"night   {clock(night.start)} to {clock(night.end)}: {in_words(night)}"
    for notice in notices[:_MOST_NOTICES]:
        yield f"notice  {clock(notice.end)} {in_words(notice)}"
    if len(notices) > _MOST_NOTICES:
        yield f"notice  and {len(notices) - _MOST_NOTICES} more; --json shows all"


def _gist(kind: str, answers: list[dict[str, Any]]) -> str:
    if kind == "sleep":
        stages = Counter(answer["stage"] for answer in answers).most_common()
        shares = ", ".join(f"{stage} {count / len(answers):.0%}" for stage, count in stages)
        return f"live stages, rough: {shares}"
    if kind != "heart":
        likely = sum(answer["probability"] >= 0.5 for answer in answers)
        return f"likely in {likely / len(answers):.0%} of the answered windows"
    medians = [
        form.format(statistics.median(values))
        for name, form in _HEART_VALUES.items()
        if (values := [answer[name] for answer in answers if name in answer])
    ]
    return "median " + ", ".join(medians)
