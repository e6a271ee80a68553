"""One record for each kind of estimate, which the engine and every output read.

The text summary, the live table, the charts, the report, the page and Home Assistant look in
`KINDS` each time they run. A new `Kind`, or a new `Value` of one, therefore appears in all of them.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any, Literal, NamedTuple

from physio_stream.errors import ModelError, PhysioError
from physio_stream.verdicts import APNEA_SOURCES, VERDICTS
from physio_stream.wire import MOODS, Estimate

ALWAYS_GIVEN = frozenset({"attention", "notice"})
STAGES = ("wake", "light", "deep", "rem")
STAGE_LABELS = {"wake": "Awake", "rem": "REM", "light": "Light", "deep": "Deep"}  # top to bottom
LETTERS = "wldr-"  # for STAGES in a night's course, and last for an unscored epoch
NAP, PROVISIONAL, CUT_SHORT = "is_nap", "is_provisional", "is_cut_short"
NIGHT_FLAGS = {NAP: "nap", PROVISIONAL: "provisional", CUT_SHORT: "signal ended during sleep"}
TROUBLES = {  # the states of a sensor that needs attention, the gravest first
    "refused": "sends packets that are refused",
    "problem": "has a problem",
    "not_connected": "is not connected",
    "silent": "has stopped sending",
    "no_samples": "is connected, but sends nothing",
    "no_contact": "is off the skin",
    "poor": "gives no heart rate",
    "low_battery": "is low on battery",
}
LIKELY = 0.5  # a probability from which something is shown as likely


class Value(NamedTuple):
    """One entry in an estimate's `values`, and how to show it.

    A plain number needs only a name, a label and a unit.

    Attributes:
        name: Its key on the wire.
        label: Its short name, on the page and among a report's figures.
        unit: Its unit. A report gives a night's "min" in hours and minutes.
        form: How it is written and drawn. A number is drawn as a line, a probability as bars and
            a sleep stage as a hypnogram. A share is a number from 0 to 1, written in percent.
        choices: The codes that a text can be, if they are few.
        digits: The decimal places that a number is written with.
        field: If the entry is an object, the key in it that holds the number.
        shown: An "extra" value is left off the list of wearers, and has no chart while it is
            missing. A "hidden" one goes to Home Assistant alone.
        note: Small print to go under it. On the page, "{source}" names the estimate's signal.
        text: How the terminal writes it, as a `str.format` template. "{}" is the number with its
            unit, and the kind's values can be named. By default the label comes before the number.
        ends: The names of the values that hold the two ends of its range, if it can have one.
        title: The title of its chart, if not `label`.
        entity: Its name in Home Assistant. By default that is the title or the label, and for a
            probability the label and "probability".
        plain_unit: Its unit in a report and on the page, if not `unit`.
        worse: At which end of a nightly measure the worst night lies.
    """

    name: str
    label: str
    unit: str = ""
    form: Literal["number", "share", "probability", "stage", "text"] = "number"
    choices: tuple[str, ...] = ()
    digits: int = 0
    field: str = ""
    shown: Literal["main", "extra", "hidden"] = "main"
    note: str = ""
    text: str = ""
    ends: tuple[str, ...] = ()
    title: str = ""
    entity: str = ""
    plain_unit: str = ""
    worse: Literal["high", "low"] = "high"

    def read(self, values: Mapping[str, Any] | None) -> Any:
        """Return this value from an estimate's `values`, or None if it is missing."""
        found = (values or {}).get(self.name)
        return found.get(self.field) if isinstance(found, dict) else found

    def range_in_words(self, values: Mapping[str, Any]) -> str:
        """Return this value's range in an estimate's `values`, or nothing if it has none."""
        return " to ".join(f"{values[end]:.{self.digits}f}" for end in self.ends if end in values)

    def numbers(self, answers: Iterable[Mapping[str, Any] | None]) -> list[float]:
        """Return this value from each of several estimates' `values` in which it is a number."""
        return [found for found in map(self.read, answers) if isinstance(found, int | float)]


class Kind(NamedTuple):
    """What is known of a kind of estimate, apart from how it is computed.

    Attributes:
        name: Its name on the wire.
        label: Its name on the page.
        period_s: The time from one estimate to the next, a multiple of 5 s. It is 0 for a kind
            that is published when something happens, which has figures in place of charts.
        fresh_s: How long a message may pass for the current one.
        values: What its messages hold, in the order in which they are listed.
        when: Whether it is given only by day, only by night, or always.
        is_live: Whether the page and the live table show its latest message as the wearer's
            current state. Otherwise the terminal lists its messages one by one, as events.
    """

    name: str
    label: str
    period_s: int
    fresh_s: int
    values: tuple[Value, ...]
    when: Literal["day", "night", "always"] = "always"
    is_live: bool = True

    def shown(self) -> dict[str, Value]:
        """Return the values that are not hidden, by name."""
        return {value.name: value for value in self.values if value.shown != "hidden"}


_HEART = (
    Value("hr_bpm", "Heart", "bpm", note="from {source}", text="{}", title="Heart rate"),
    Value(
        "rmssd_ms",
        "Variability",
        "ms",
        shown="extra",
        text="RMSSD {}",
        title="Heart rate variability (RMSSD)",
        entity="RMSSD",
    ),
    Value("sdnn_ms", "SDNN", "ms", shown="hidden"),
    Value(
        "breaths_per_min",
        "Breathing",
        "breaths/min",
        shown="extra",
        text="{breaths_per_min:.0f} breaths/min",
        entity="Breathing rate",
        plain_unit="a minute",
    ),
    Value("rejected_share", "Share of beats rejected", form="share", shown="hidden"),
)
_BEAT = Value("interval_ms", "Beat interval", "ms", shown="hidden")
_STRESS = Value("probability", "Stress", form="probability")
_EPISODE = (
    Value(
        "state",
        "Stress episode",
        form="text",
        choices=("started", "ended"),
        text="sustained stress {}",
    ),
    Value(
        "peak_probability",
        "Peak probability",
        form="probability",
        entity="Stress episode's peak probability",
    ),
)
_APNEA = Value(
    "probability", "Apnea", form="probability", note="last whole minute", title="Apnea minutes"
)
_SLEEP = Value(
    "stage",
    "Sleep",
    form="stage",
    note="2 min ago, provisional",
    title="Sleep stages",
    entity="Sleep stage",
)
_NIGHT = (
    Value("apnea_verdict", "Sleep apnea", form="text", choices=(*VERDICTS,), shown="hidden"),
    Value(
        "apnea_source",
        "Sleep apnea judged by",
        form="text",
        choices=(*APNEA_SOURCES,),
        shown="hidden",
    ),
    Value("apnea_missed_share", "Share of patients missed in tests", form="share", shown="hidden"),
    Value("in_bed_min", "In bed", "min", entity="Time in bed"),
    Value("sleep_min", "Asleep", "min", entity="Time asleep", worse="low"),
    Value("sleep_min_low", "Asleep at least", "min", shown="extra", note="the scored part"),
    Value("sleep_min_high", "Asleep at most", "min", shown="extra", note="with all the rest"),
    Value("light_min", "Light sleep", "min", text="light {}"),
    Value("deep_min", "Deep sleep", "min", text="deep {}"),
    Value("rem_min", "REM sleep", "min", text="REM {}"),
    Value("wake_min", "Awake in bed", "min", text="awake {}", entity="Time awake"),
    Value(
        "deep_onset_min",
        "Until deep sleep",
        "min",
        text="deep after {}",
        entity="Time to deep sleep",
    ),
    Value(
        "efficiency",
        "Sleep efficiency",
        form="share",
        note="of the scored time asleep",
        text="efficiency {}",
    ),
    Value(
        "apnea_index",
        "Apnea index",
        "events/h",
        text="apnea index {}",
        ends=("apnea_index_low", "apnea_index_high"),
        plain_unit="an hour",
    ),
    Value("apnea_index_low", "Apnea index, low end of range", "events/h", shown="hidden"),
    Value("apnea_index_high", "Apnea index, high end of range", "events/h", shown="hidden"),
    Value(
        "hr_bpm",
        "Heart rate",
        "bpm",
        shown="extra",
        note="median in sleep",
        entity="Heart rate in sleep",
    ),
    Value("lowest_hr_bpm", "Lowest heart rate", "bpm", shown="extra", note="over 5 minutes"),
    Value(
        "rmssd_ms",
        "Variability",
        "ms",
        shown="extra",
        note="RMSSD in sleep",
        entity="RMSSD in sleep",
        worse="low",
    ),
    Value(
        "breaths_per_min",
        "Breathing",
        "breaths/min",
        digits=1,
        shown="extra",
        note="from the heartbeat",
        entity="Breathing rate in sleep",
        plain_unit="a minute",
    ),
    Value(
        "irregular_share",
        "Irregular rhythm",
        form="share",
        shown="extra",
        note="of the time judged",
    ),
    Value(
        "desaturations_per_h",
        "Desaturations",
        "/h",
        digits=1,
        shown="extra",
        note="falls of 3 points or more",
        plain_unit="an hour",
    ),
    Value(
        "hypoxic_burden",
        "Hypoxic burden",
        "%·min/h",
        shown="extra",
        note="depth times length of the falls",
    ),
    Value("mean_spo2_percent", "Mean oxygen", "%", shown="extra"),
    Value(
        "lowest_spo2_percent",
        "Lowest oxygen",
        "%",
        shown="extra",
        note="median over 5 s",
        worse="low",
    ),
    Value("under_90_min", "Under 90%", "min", shown="extra", entity="Time under 90% oxygen"),
    Value("spo2_min", "Oxygen measured", "min", shown="hidden"),
    Value(
        "coverage",
        "Coverage",
        form="share",
        note="of the night was scored",
        text="{} scored",
        entity="Share of the night scored",
    ),
)
_WEEKLY = (
    *(
        each
        for each in _NIGHT
        if each.name in ("hr_bpm", "lowest_hr_bpm", "rmssd_ms", "breaths_per_min")
    ),
    Value("sleep_min", "Time asleep", "min"),
    Value("bedtime_shift_min", "Bedtime's distance from the usual", "min"),
)
_TREND = (
    *(each._replace(field="week", entity=f"{each.label}, last week") for each in _WEEKLY),
    Value("nights", "Nights compared", shown="hidden"),
    _NIGHT[0]._replace(entity="Sleep apnea, last nights"),
)
_MOOD_LABELS = ("Tense", "Angry", "Tired", "Low", "Energetic", "Confused", "Confident")
_MOOD = tuple(
    Value(
        mood,
        label,
        form="probability",
        field="probability",
        shown="extra",
        title=f"Mood: {label.lower()}",
        entity=f"{mood.title()} probability",
    )
    for mood, label in zip(MOODS, _MOOD_LABELS, strict=True)
)
_SPO2 = Value("percent", "Oxygen", "%", title="Blood oxygen", entity="Oxygen saturation")
_NOTICE = Value("message", "Notice", form="text")
_ATTENTION = (
    Value("state", "Sensor state", form="text", choices=("ok", *TROUBLES), shown="hidden"),
    Value("message", "Sensor advice", form="text"),
)

KINDS = {
    kind.name: kind
    for kind in (
        Kind("heart", "Heart", 5, 30, _HEART),
        Kind("beat", "Beat", 0, 10, (_BEAT,), is_live=False),
        Kind("stress", "Stress", 10, 40, (_STRESS,), "day"),
        Kind("episode", "Stress episode", 0, 3600, _EPISODE, "day", is_live=False),
        Kind("apnea", "Apnea", 60, 180, (_APNEA,), "night"),
        Kind("sleep", "Sleep", 30, 150, (_SLEEP,), "night"),
        Kind("night", "Night", 0, 30 * 3600, _NIGHT, is_live=False),
        Kind("trend", "Trend", 0, 30 * 3600, _TREND, is_live=False),
        Kind("mood", "Mood", 300, 900, _MOOD, "day"),
        Kind("spo2", "Oxygen", 30, 90, (_SPO2,)),
        Kind("attention", "Attention", 0, 30 * 86400, _ATTENTION, is_live=False),
        Kind("notice", "Notice", 0, 3600, (_NOTICE,), is_live=False),
    )
}


_RESERVED = frozenset({*KINDS, "bookmark", "wave", "window"})


def add_own_kind(name: str, labels: Sequence[str]) -> None:
    """Make known the kind `name` of a user's model, which tells its `labels` apart.

    Raises:
        ModelError: The name is taken, or a label is not plain words.
    """
    if name in _RESERVED:
        raise ModelError(f"the task {name!r} has the name of one of the hub's own kinds")
    if faulty := [each for each in labels if not re.fullmatch(r"\w[\w .+-]{0,31}", each)]:
        raise ModelError(f"a label is up to 32 letters, digits, spaces and .+-, not {faulty[0]!r}")
    title = name.replace("_", " ").capitalize()
    chance = labels[1] if len(labels) == 2 else f"not {labels[0]}"
    values = (
        Value("label", title, form="text", choices=tuple(labels), text="{}"),
        Value("probability", f"{title}: {chance}", form="probability", text=f"{chance} {{}}"),
    )
    KINDS[name] = Kind(name, title, 10, 40, values)


def kind_choices() -> str:
    """Return the kinds that `--only` chooses from, joined by commas. Some are always given."""
    return ",".join(name for name in KINDS if name not in ALWAYS_GIVEN)


def check_kinds(only: Iterable[str] | None, of_a_hub: bool = False) -> frozenset[str]:
    """Return the kinds in `only`, which may be one string such as "heart,stress". None means all.

    The kinds `of_a_hub` may include those of its own models, which are not known here. Then only a
    name that looks like a slip of the pen is refused.

    Raises:
        PhysioError: One of them is not in `KINDS`.
    """
    if only is None:
        return frozenset(KINDS)
    kinds = frozenset(map(str.strip, only.split(",")) if isinstance(only, str) else only)
    unknown = kinds.difference(KINDS)
    if of_a_hub:
        unknown = frozenset(
            each
            for each in unknown
            if get_close_matches(each, KINDS, cutoff=0.75) or not each.isidentifier()
        )
    if unknown:
        raise PhysioError(f"unknown kind {min(unknown)!r}; use any of {', '.join(KINDS)}")
    return kinds


def reached_s(estimates: Sequence[Estimate]) -> float:
    """How far a wearer's samples have come. A slow kind's `no_signal` ends minutes beyond that."""
    ends_s = (each.end for each in estimates if each.values or each.kind == "heart")
    return max(ends_s, default=min(each.end for each in estimates))


def is_left_behind(estimate: Estimate, newest_end_s: float) -> bool:
    """Tell whether the wearer's other kinds went on without `estimate`, up to `newest_end_s`."""
    return newest_end_s - estimate.end > 2 * KINDS[estimate.kind].fresh_s
