"""The Charts view: every value over one span, with what happened in it."""

from typing import NamedTuple

from physio_stream.engine.night.epoch_log import LONGEST_NIGHT
from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.report.charts import HEIGHT
from physio_stream.report.episodes import reported_episodes
from physio_stream.report.formatting import duration, percent
from physio_stream.report.series import gather
from physio_stream.web.page import course, trends
from physio_stream.web.page.checkins import kept_checkins
from physio_stream.web.page.plot import Axis, Plot
from physio_stream.web.page.scene import DAY_S, Scene
from physio_stream.web.page.spans import choose_span, month_of
from physio_stream.web.params import LONGEST_SPAN_S

_RANGES = {"1 h": 3600, "10 min": 600, "Day": DAY_S, "Week": 7 * DAY_S}
_RANGES |= {"Month": 30 * DAY_S, "Year": 365 * DAY_S}
_NOTICES = {"marker": "Marker: {}", "bed": "Went to bed", "up": "Got up"}
_MOST_NOTICES, _MOST_LISTED = 500, 30
_ABOUT_EVENTS = "Bands are episodes of sustained stress. Lines are check-ins and markers."


class Event(NamedTuple):
    """Something that happened. `style` is episode, checkin or marker."""

    start_s: float
    end_s: float
    style: str
    words: str


def draw_charts(scene: Scene) -> str:
    """The charts of the span that the address names."""
    span = choose_span(scene, _RANGES, 120, 366 * DAY_S)
    axis, wearer, left_out = span.axis, scene.place.wearer, 0
    if course.is_detailed(axis):
        history, reach_s = scene.context.history, axis.end_s + EPOCH_S * LONGEST_NIGHT
        found = history.estimates(wearer, axis.start_s, axis.end_s, ["sleep", "apnea"])
        found += history.estimates(wearer, axis.start_s, reach_s, ["night"])
        plots = course.detailed_plots(scene, axis)
        plots += course.night_plots(scene, axis, gather(found, axis.start_s, axis.end_s))
    else:
        plots, left_out = course.summary_plots(scene, axis)
        nights = scene.nights(axis.start_s, axis.end_s)
        plots += trends.nightly_plots(scene, axis, nights, {}, ("sleep_min", "apnea_index"))
    plots.sort(key=lambda plot: plot.name.startswith("mood"))
    events = _events(scene, axis)
    marks = _marks(axis, events)
    has_report = bool(plots) and axis.span_s <= LONGEST_SPAN_S
    is_present = axis.start_s < scene.present_s < axis.end_s + 60
    return scene.render(
        "charts",
        "charts",
        span=span,
        month=month_of(scene, axis),
        plots=[marks, *plots] if events else plots,
        marks=marks.paths,
        events=[(scene.when(each.start_s), each.words) for each in events[::-1][:_MOST_LISTED]],
        left_out=left_out,
        report=has_report and scene.report("day", start=axis.start_s, end=axis.end_s),
        every_s=0.2 if left_out else min(max(course.step_of(axis), 5), 60) if is_present else 60,
    )


def episodes_within(scene: Scene, start_s: float, end_s: float) -> list[Event]:
    """The episodes of stress that overlap a span. One that has not ended lasts to the present."""
    stored = scene.context.history.estimates(
        scene.place.wearer, start_s - DAY_S, end_s + DAY_S, ["episode"]
    )
    events = []
    for each in reported_episodes(stored):
        values = each.values or {}
        until_s, words = each.end, f"Sustained stress for {duration(each.end - each.start)}"
        if values["state"] != "ended":
            until_s, words = max(scene.present_s, each.end), "Sustained stress, still going on"
        if each.start < end_s and until_s > start_s:
            words += f", peak {percent(values['peak_probability'])} likely"
            events.append(Event(each.start, until_s, "episode", words))
    return events


def _events(scene: Scene, axis: Axis) -> list[Event]:
    span_s = axis.start_s, axis.end_s
    events = episodes_within(scene, *span_s)
    for each in kept_checkins(scene):
        if axis.start_s < each.time_s <= axis.end_s:
            events.append(Event(each.time_s, each.time_s, "checkin", f"Check-in: {each.words}"))
    for notice in scene.store.notices(scene.place.wearer, [*_NOTICES], *span_s, _MOST_NOTICES):
        values = notice.values or {}
        words = _NOTICES[values["code"]].format(values["message"])
        events.append(Event(notice.end, notice.end, "marker", words))
    return sorted(events)


def _marks(axis: Axis, events: list[Event]) -> Plot:
    plot = Plot("events", "Events", _ABOUT_EVENTS, f"{len(events)} in this time")
    for start_s, end_s, style, words in events:
        left, right = axis.x(start_s), axis.x(end_s)
        if style == "episode":
            plot.box(style, left, round(max(right, left + 2), 1), 0, HEIGHT)
        else:
            plot.draw(style, f"M{left},0v{HEIGHT}")
        plot.answers.append((left, right, f"{axis.stretch(start_s, start_s)}: {words}"))
    return plot
