"""Put periods of estimates together as a report in HTML."""

import base64
import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any

import jinja2

from physio_stream.engine.night.history import is_nap, reported_nights
from physio_stream.kinds import KINDS, NAP
from physio_stream.models.model import Model
from physio_stream.report import charts, formatting, night_measures
from physio_stream.report.episodes import episode_in_words, reported_episodes, total_in_words
from physio_stream.report.model_scores import score_rows
from physio_stream.report.opening import GRADES, opening
from physio_stream.report.overview import MEASURES, Overview
from physio_stream.report.series import gather
from physio_stream.wire import IMPORTED_RUN, SUPPLIED, Estimate

_TEMPLATES = Path(__file__).with_name("templates")
_STYLE = "".join((_TEMPLATES / name).read_text("utf-8") for name in ("colours.css", "report.css"))
_STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
CONTENT_POLICY = f"default-src 'none'; style-src 'sha256-{_STYLE_HASH}'"
_LEAST_DAY_S = 1800  # outside its nights, for a recording to be shown as a whole too

_jinja = jinja2.Environment(
    loader=jinja2.FileSystemLoader(_TEMPLATES),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_jinja.globals.update(WIDTH=charts.WIDTH, HEIGHT=charts.HEIGHT)
_jinja.globals.update(policy=CONTENT_POLICY, style=_STYLE, grades=GRADES)
_jinja.filters["score_rows"] = score_rows


def render(template: str, **values: object) -> str:
    """Fill a `template` that has a report's style and policy."""
    return _jinja.get_template(template).render(values)


@dataclass
class Period:
    """A night, a day or a recording, laid out for the templates. Only a night has `night`.

    If there was sustained stress, `episodes` has a sentence on them all, and then a line for each.
    """

    title: str
    wearer: str
    clock: formatting.Clock
    timeline: charts.Timeline
    figures: dict[str, night_measures.Figure]
    sources: list[str]
    model_ids: list[str]
    when: str
    episodes: list[str]
    night: Estimate | None = None


class Reporter:
    """Lays estimates out as periods, and renders those as HTML.

    Args:
        models: The models whose cards may be quoted. Only the cards are kept, so this pickles.
        zone: The time zone to give times in. By default it is this computer's.
    """

    def __init__(self, models: Sequence[Model], zone: tzinfo | None = None) -> None:
        self._cards, self._zone = {model.id: model.card for model in models}, zone

    def recording(self, wearer: str, estimates: Sequence[Estimate]) -> list[Period]:
        """Lay out each night of a recording, and then the whole of it if there is more."""
        nights = reported_nights(estimates)
        periods = [self.night(night, estimates) for night in nights]
        start_s, end_s = _recorded_span(estimates)
        in_bed_s = sum(night.end - night.start for night in nights)
        if not nights or end_s - start_s - in_bed_s >= _LEAST_DAY_S:
            title = "Whole recording" if nights else "Recording"
            periods.append(self.period(title, wearer, estimates, start_s, end_s))
        return periods

    def night(self, night: Estimate, estimates: Sequence[Estimate]) -> Period:
        """Lay out the estimate `night`, with those of `estimates` that fall within it."""
        # The day's kinds go on until the engine sees that it is night, and say nothing of it.
        left_out = {name for name, kind in KINDS.items() if kind.when == "day"}
        left_out |= {"night", "sleep", *(night.course or {})}  # hindsight replaces live values
        live = [each for each in estimates if each.kind not in left_out]
        title = "Nap" if is_nap(night) else "Night"
        period = self.period(title, night.wearer, [*live, night], night.start, night.end)
        period.night, values = night, night.values or {}
        if night.source == SUPPLIED:
            if not night.run.startswith(IMPORTED_RUN):  # its end may be when the hub was told of it
                period.when = f"Up to {period.clock.date(night.end)}"
            figures = night_measures.supplied_figures(values)
        else:
            figures = night_measures.night_figures(values, self._cards.get(night.model or ""))
            if night.source == "hr" and (index := figures["apnea_index"]).value is None:
                figures["apnea_index"] = index._replace(note="needs beats or blood oxygen")
            remarks = formatting.flags_in_words({**values, NAP: False})
            period.when += "".join(f" · {remark}" for remark in remarks)
        if origin := values.get("origin"):
            signals = " and ".join(period.sources) or "the signals"
            period.sources = [origin if night.source == SUPPLIED else f"{signals} in {origin}"]
        period.figures = figures | period.figures | figures  # first in order, and in rank
        return period

    def period(
        self, title: str, wearer: str, estimates: Sequence[Estimate], start_s: float, end_s: float
    ) -> Period:
        """Lay out the `estimates` that overlap the span from `start_s` to `end_s`."""
        clock = formatting.Clock(start_s, end_s, self._zone)
        within = [each for each in estimates if each.end > start_s and each.start < end_s]
        sources = {each.source for each in within if each.kind in ("heart", "night")}
        figures = night_measures.oxygen_figures(within, start_s, end_s)
        figures |= night_measures.event_figures(within)
        timeline = charts.Timeline(gather(within, start_s, end_s), clock)
        signals = [word for source, word in formatting.SOURCES.items() if source in sources]
        if sources - {"spo2", None} and any(each.kind == "spo2" and each.values for each in within):
            signals = [*(each.removesuffix(" alone") for each in signals), "blood oxygen"]
        model_ids = self._model_ids(within)
        when, episodes = clock.span(), _episode_lines(within, clock)
        return Period(title, wearer, clock, timeline, figures, signals, model_ids, when, episodes)

    def report(self, periods: Sequence[Period], history: Sequence[Estimate] = ()) -> str:
        """Render `periods` in order of time, as one self-contained HTML document with no script.

        Its nights are compared with each other, and with the earlier ones in `history`.
        """
        if all(period.clock.has_date for period in periods):
            periods = sorted(periods, key=lambda period: (not period.night, period.clock.end_s))
        nights = [period for period in periods if period.night and not is_nap(period.night)]
        model_ids = dict.fromkeys(each for period in periods for each in period.model_ids)
        wearers = list(dict.fromkeys(period.wearer for period in periods))
        return render(
            "report.html",
            wearers=wearers,
            periods=periods,
            nights=nights,
            cards={model_id: self._cards.get(model_id) for model_id in model_ids},
            **_sum_up(nights, history) if nights else {"opening": None, "overview": None},
        )

    def _model_ids(self, estimates: Sequence[Estimate]) -> list[str]:
        found = [each.model for each in estimates if each.model]
        for night in (each for each in estimates if "apnea" in (each.course or {})):
            if named := (night.course or {}).get("apnea_model"):
                found.append(named)
            elif night.model in self._cards:  # stored by 0.2.0, which names only the stager
                apnea = {name: card for name, card in self._cards.items() if card.task == "apnea"}
                found += [name for name, card in apnea.items() if card.signals == ("beats",)][:1]
        return sorted(set(found))


def _episode_lines(estimates: Sequence[Estimate], clock: formatting.Clock) -> list[str]:
    episodes = reported_episodes(estimates)
    lines = [episode_in_words(each, clock) for each in episodes]
    return [total_in_words(episodes), *lines] if episodes else []


def _sum_up(periods: Sequence[Period], history: Sequence[Estimate]) -> dict[str, Any]:
    """What the opening and the overview of these nights need."""
    nights = [period.night for period in periods if period.night]
    # Another tracker measures differently, so its nights count only where there are no others.
    scored = [night for night in nights if night.source != SUPPLIED]
    medians = night_measures.median_night([night.values or {} for night in scored or nights])
    typical = periods[0].figures if len(nights) == 1 else night_measures.night_figures(medians)
    labels = _night_labels(periods)
    columns = {
        name: figure.label
        for name in ("apnea_verdict", *MEASURES)
        for period in periods
        if (figure := period.figures.get(name)) and figure.value
    }
    return {
        "opening": opening(nights, typical, [*history, *nights]),
        "overview": Overview(nights, labels) if len(nights) > 1 else None,
        "labels": labels,
        "columns": columns,
    }


def _night_labels(periods: Sequence[Period]) -> list[str]:
    """The day on which each night ends, or where that is not enough, a number and a name."""
    days = [period.clock.day(period.clock.end_s) for period in periods]
    if all(days) and len(set(days)) == len(days):
        return days
    return [f"{n + 1}. {days[n] or period.wearer}" for n, period in enumerate(periods)]


def _recorded_span(estimates: Iterable[Estimate]) -> tuple[float, float]:
    """A long window can begin minutes before the recording, or warm up until minutes after it."""
    kinds = KINDS.keys() - {"beat", "night", "trend", "episode", "notice"}
    windows = [each for each in estimates if each.kind in kinds]
    if not windows:
        return 0.0, 60.0
    first = min(windows, key=lambda each: (each.end, KINDS[each.kind].period_s))
    within = [each for each in windows if each.kind == first.kind or each.reason != "warming_up"]
    return first.end - max(KINDS[first.kind].period_s, 1), max(each.end for each in within)
