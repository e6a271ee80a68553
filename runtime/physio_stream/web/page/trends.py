"""The Trends view: each night's measures over weeks and months, against the wearer's normal."""

from collections.abc import Mapping, Sequence
from statistics import median
from typing import Any, NamedTuple

from physio_stream.engine.night.history import is_nap, sensor_of, whole_values
from physio_stream.engine.night.trend import HISTORY_S, trend
from physio_stream.kinds import KINDS, Value
from physio_stream.report.charts import WIDTH
from physio_stream.report.formatting import measure_in_words
from physio_stream.report.trend_words import range_in_words, trend_in_words
from physio_stream.web.page.explanations import explain
from physio_stream.web.page.nights import MEASURES, night_row
from physio_stream.web.page.plot import Axis, Plot, Scale
from physio_stream.web.page.scene import DAY_S, Scene
from physio_stream.web.page.spans import choose_span, month_of
from physio_stream.wire import Estimate

_RANGES = {"Month": 30, "Week": 7, "3 months": 91, "Year": 365, "5 years": 1826}
_LISTED, _MOST_REPORTED = 7, 92


class _Dot(NamedTuple):
    x: float
    day: str
    values: Mapping[str, Any]
    is_by_another_sensor: bool


def draw_trends(scene: Scene) -> str:
    """The nights of the span that the address names."""
    ranges = {label: days * DAY_S for label, days in _RANGES.items()}
    span = choose_span(scene, ranges, 3 * DAY_S, 1827 * DAY_S)
    axis = span.axis
    history = scene.nights(axis.start_s - HISTORY_S, axis.end_s)
    sleeps = [each for each in history if each.end > axis.start_s]
    nights = [each for each in sleeps if not is_nap(each)]
    compared = trend(history, nights[-1]) if nights else {}
    most, place = scene.place.most or _LISTED, scene.place
    kept = {"start": place.start, "end": place.end, "last": place.last, "month": place.month}
    return scene.render(
        "trends",
        "trends",
        span=span,
        month=month_of(scene, axis),
        verdict=nights and f"Up to {axis.clock.date(nights[-1].end)}. {trend_in_words(compared)}",
        plots=nightly_plots(scene, axis, nights, compared, MEASURES),
        has_others=any(sensor_of(each) != sensor_of(nights[-1]) for each in nights),
        rows=[night_row(scene, each) for each in sleeps[::-1][:most]],
        more=len(sleeps) > most and scene.link(**kept, most=most + 4 * _LISTED),
        report=1 < len(sleeps) <= _MOST_REPORTED
        and scene.report("nights", end=sleeps[-1].end, count=len(sleeps)),
    )


def nightly_plots(
    scene: Scene,
    axis: Axis,
    sleeps: Sequence[Estimate],
    compared: Mapping[str, Any],
    names: Sequence[str],
) -> list[Plot]:
    """A chart of each measure in `names` that the nights have, with its normal in `compared`."""
    shown, nights = KINDS["night"].shown(), [each for each in sleeps if not is_nap(each)]
    # A night belongs to the day on which it ended, and lies under that day's label.
    dots = [
        _Dot(
            axis.x(scene.midnight_s(scene.day_of(each.end))),
            axis.clock.date(each.end),
            whole_values(each.values or {}),
            sensor_of(each) != sensor_of(nights[-1]),
        )
        for each in nights
    ]
    return [
        _plot(shown[name], found, compared.get(name, {}))
        for name in names
        if (found := [each for each in dots if each.values.get(name) is not None])
    ]


def _plot(value: Value, dots: Sequence[_Dot], normal: Mapping[str, Any]) -> Plot:
    plot = Plot(f"nightly {value.name}", value.label, explain("night", value))
    numbers = value.numbers(each.values for each in dots)
    band = [normal[end] for end in ("normal_high", "normal_low") if normal.get(end) is not None]
    scale = Scale(value, min(numbers + band), max(numbers + band))
    plot.levels, plot.caption = scale.levels, f"median {measure_in_words(value, median(numbers))}"
    if band:
        plot.box("normal", 0, WIDTH, scale.y(band[0]), scale.y(band[1]))
        plot.caption += f", normal {range_in_words(value, normal)}"
    choose, extreme = (max, "highest") if value.worse == "high" else (min, "lowest")
    worst = numbers.index(choose(numbers)) if len(set(numbers)) > 1 else None
    for index, ((x, day, values, is_other), number) in enumerate(zip(dots, numbers, strict=True)):
        words, point = measure_in_words(value, number), f"M{x},{scale.y(number)}h0"
        if ends := value.range_in_words(values):
            words += f" (range {ends})"
        if index == worst:
            plot.draw("worst", point)
            plot.caption += f"; {extreme} {measure_in_words(value, number)} on {day}"
            words += f", the {extreme}"
        plot.draw(("other" if is_other else "dots") + " many" * (len(numbers) > 45), point)
        plot.answers.append((x, x, f"{day}: {words}" + ", by another sensor" * is_other))
    return plot
