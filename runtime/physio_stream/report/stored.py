"""Reports and series of what a hub has stored."""

import msgspec

from physio_stream import wire
from physio_stream.engine.night.epoch_log import LONGEST_NIGHT
from physio_stream.engine.night.history import reported_nights
from physio_stream.engine.night.trend import HISTORY_S
from physio_stream.features.epochs.records import EPOCH_S
from physio_stream.report.document import Reporter
from physio_stream.report.series import gather
from physio_stream.store.queries import History

_NIGHTS_IN_DETAIL = 7  # earlier ones show what their `night` message holds


def day_report(
    history: History, reporter: Reporter, wearer: str, start_s: float, end_s: float
) -> str:
    """Return the report of `wearer` from `start_s` to `end_s`."""
    # A night that starts in the day can end after it.
    later = history.estimates(wearer, end_s, end_s + EPOCH_S * LONGEST_NIGHT, ["night"])
    estimates = history.estimates(wearer, start_s, end_s) + later
    return reporter.report([reporter.period("Day", wearer, estimates, start_s, end_s)])


def nights_report(
    history: History, reporter: Reporter, wearer: str, end_s: float, count: int
) -> str | None:
    """Return the report of the last `count` nights of `wearer` up to `end_s`, if there are any."""
    since_s = _start_of_last_nights_s(history, wearer, end_s, count) - HISTORY_S
    stored = history.estimates(wearer, since_s, end_s, ["night"])
    nights = reported_nights(stored)[-count:]
    periods = [reporter.night(night, ()) for night in nights[:-_NIGHTS_IN_DETAIL]]
    for night in nights[-_NIGHTS_IN_DETAIL:]:
        periods.append(reporter.night(night, history.estimates(wearer, night.start, night.end)))
    return reporter.report(periods, stored) if nights else None


def series_json(history: History, wearer: str, start_s: float, end_s: float, most: int) -> bytes:
    """Return each series of `wearer` in a span, thinned to about `most` points, as JSON."""
    thinned = {}
    for name, series in gather(history.estimates(wearer, start_s, end_s), start_s, end_s).items():
        points, gaps = series.thinned((end_s - start_s) / most)
        thinned[name] = {"points": points, "gaps": gaps}
    return msgspec.json.encode({"series": thinned})


def _start_of_last_nights_s(history: History, wearer: str, end_s: float, count: int) -> float:
    """Several messages can describe one night, so the number to read is not known beforehand."""
    most = 2 * count
    with history.open() as store:
        while True:
            messages = store.nights(wearer, -wire.MAX_TIME_S, end_s, most)
            nights = reported_nights(messages)
            if len(nights) > count or len(messages) < most:
                return min((night.start for night in nights), default=end_s)
            most *= 4
