"""One night in words: its sentences, its tiles, and its row in a list."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from physio_stream.engine.night.history import is_nap
from physio_stream.kinds import CUT_SHORT, KINDS
from physio_stream.report.formatting import SOURCES, flags_in_words
from physio_stream.report.night_measures import Figure, night_figures, supplied_figures
from physio_stream.report.trend_words import range_in_words
from physio_stream.web.page.explanations import explain
from physio_stream.web.page.scene import Scene
from physio_stream.web.page.tiles import Tile
from physio_stream.wire import SUPPLIED, Estimate

MEASURES = (
    *("sleep_min", "hr_bpm", "rmssd_ms", "breaths_per_min"),
    *("apnea_index", "lowest_spo2_percent"),
)


class Row(NamedTuple):
    """A night as the page gives it. `key` tells it from the others, and the last two are links."""

    key: str
    day: str
    when: str
    sentence: str
    asleep: str
    remarks: list[str]
    tiles: list[Tile]
    charts: str
    report: str


def night_row(scene: Scene, night: Estimate, compared: Mapping[str, Any] | None = None) -> Row:
    """Put `night` in words. Its tiles give the normal ranges of a trend, if it is `compared`."""
    values, clock = night.values or {}, scene.clock(night.start, night.end)
    is_supplied, key = night.source == SUPPLIED, f"night-{night.start:.0f}"
    figures = supplied_figures(values) if is_supplied else night_figures(values)
    tiles = []
    for name in MEASURES:
        if (figure := figures.get(name)) is None or (is_supplied and not figure.value):
            continue
        value, note, normal = KINDS["night"].shown()[name], figure.note, (compared or {}).get(name)
        if figure.value and normal and normal["normal_low"] is not None:
            note = f"usual week {range_in_words(value, normal)}"
        about = explain("night", value)
        tiles.append(Tile(f"{key} {name}", figure.label, figure.value or "", note, about))
    source = values.get("origin") or SOURCES.get(night.source or "", "the signals")
    verb = "napped" if is_nap(night) else "slept"
    margin_s = (night.end - night.start) / 50
    span = {"start": round(night.start - margin_s), "end": round(night.end + margin_s)}
    return Row(
        key,
        clock.date(night.end) or "A recording",
        f"From {source}." if is_supplied else f"In bed {clock.span()}. From {source}.",
        _sentence(figures, verb if values.get(CUT_SHORT) else f"{verb} about"),
        figures["sleep_min"].value or "",
        flags_in_words(values),
        tiles,
        "" if is_supplied else scene.link(view="charts", **span),
        scene.report("nights", end=night.end),
    )


def _sentence(figures: Mapping[str, Figure], verb: str) -> str:
    asleep, rate, variability = (
        figures[name].value if name in figures else None for name in MEASURES[:3]
    )
    parts = rate and f"a heart rate of {rate}", variability and f"a variability of {variability}"
    heart = " and ".join(filter(None, parts))
    if asleep:
        return f"You {verb} {asleep}{f', with {heart}' if heart else ''}."
    return f"Your time asleep is not known.{f' You had {heart}.' if heart else ''}"
