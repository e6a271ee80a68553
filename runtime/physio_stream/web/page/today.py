"""The Today view: last night, the present, and the day so far."""

from physio_stream import verdicts
from physio_stream.engine.night.history import is_nap
from physio_stream.engine.night.trend import HISTORY_S, trend
from physio_stream.report.formatting import sensor_in_words
from physio_stream.report.series import gather
from physio_stream.report.trend_words import trend_in_words
from physio_stream.web.page import course
from physio_stream.web.page.charts import episodes_within
from physio_stream.web.page.checkins import kept_checkins, progress
from physio_stream.web.page.nights import night_row
from physio_stream.web.page.plot import Axis
from physio_stream.web.page.scene import DAY_S, Scene
from physio_stream.web.page.tiles import current_tiles

_LAST_NIGHT_S = 22 * 3600  # after which a night is no longer the last one


def draw_morning(scene: Scene) -> str:
    """The wearer's last night, or why there is none."""
    wearer, reach_s = scene.place.wearer, scene.present_s + 600
    newest_s = min(scene.store.last_end(wearer, ["night"]) or reach_s, reach_s)
    history = scene.nights(newest_s - HISTORY_S, reach_s)
    if not (nights := [each for each in history if not is_nap(each)]):
        return scene.render("today", "no_night", naps=[night_row(scene, e) for e in history[-1:]])
    night, compared = nights[-1], trend(history, nights[-1])
    recent = [each.values or {} for each in nights if each.end > night.end - 30 * DAY_S]
    whole = scene.context.history.estimates(wearer, night.end - 1, night.end, ["night"])
    axis = Axis(scene.clock(night.start, night.end))
    series = gather(whole, night.start, night.end)
    return scene.render(
        "today",
        "morning",
        row=night_row(scene, night, compared),
        is_last=scene.present_s - night.end < _LAST_NIGHT_S,
        apnea=verdicts.answer(recent),
        is_urgent=compared.get("apnea_verdict") in ("likely", "possible"),
        trend=trend_in_words(compared),
        axis=axis,
        plots=course.night_plots(scene, axis, series)[:1],
        naps=[night_row(scene, each) for each in history[-1:] if is_nap(each)],
    )


def draw_now(scene: Scene) -> str:
    """The current values, the sensors and the mode."""
    latest, phase = scene.latest, scene.phase
    attention = scene.context.hub.standing().get(scene.place.wearer)
    troubled = (attention.values or {})["devices"] if attention else ()
    sensors = [
        f"{values['device'] or 'Sensor'}: {sensor_in_words(values)}"
        for values in (each["message"].values for each in latest["sensors"])
        if values["device"] not in troubled
    ]
    is_live = scene.context.latest.is_live(scene.place.wearer)
    return scene.render(
        "today",
        "now",
        tiles=current_tiles(scene, latest, phase.is_night if phase else None),
        attention=attention,
        sensors=sensors,
        is_live=is_live,
        last_s=None if is_live else scene.store.last_end(scene.place.wearer, ["heart", "spo2"]),
        recorded_s=is_live and scene.recorded_s(latest),
    )


def draw_day(scene: Scene) -> str:
    """Today's episodes and check-ins."""
    day = scene.day_of(scene.present_s)
    start_s, end_s = scene.midnight_s(day), scene.midnight_s(day, 1)
    episodes, entries = episodes_within(scene, start_s, end_s), kept_checkins(scene)
    rows = [
        (
            each.start_s,
            each.words,
            scene.link(view="charts", start=round(each.start_s - 900), end=round(each.end_s + 900)),
        )
        for each in episodes
    ]
    rows += [
        (each.time_s, f"Check-in. {each.words}", scene.link(view="checkins", edit=each.id))
        for each in entries
        if start_s <= each.time_s < end_s
    ]
    was_judged = scene.store.has_values(scene.place.wearer, "stress", start_s, end_s)
    return scene.render(
        "today",
        "day",
        rows=sorted(rows, reverse=True),
        summary=""
        if episodes
        else "No sustained stress was found in the time that could be judged."
        if was_judged
        else "Stress has not been judged today.",
        progress=progress(entries),
    )
