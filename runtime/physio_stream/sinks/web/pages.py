"""What is for people: the page's files, its charts, and reports."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Annotated, TypeVar
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from aiohttp import web

from physio_stream import wire
from physio_stream.engine.sleep.diary import LONGEST_NIGHT
from physio_stream.features.pages import EPOCH_S
from physio_stream.report import words
from physio_stream.report.document import CONTENT_POLICY, TEMPLATES, Reporter, reported_nights
from physio_stream.sinks.web.history import History
from physio_stream.sinks.web.queries import Query, Span, Time, answer, read_query
from physio_stream.sinks.web.sink import WebSink

_STATIC = Path(__file__).with_name("static")
_Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]


class _Day(Span):
    zone: str | None = None


class _Nights(Query):
    """The last `count` nights up to `end`."""

    wearer: str
    end: Time = wire.MAX_TIME_S
    count: Annotated[int, msgspec.Meta(ge=1, le=92)] = 1
    zone: str | None = None


_Wanted = TypeVar("_Wanted", _Day, _Nights)


class Pages:
    def __init__(self, sink: WebSink) -> None:
        self._engine, self._is_demo = sink.hub.engine, sink.is_demo
        self._history = History(sink.hub.store_path)
        # Drawing competes with the hub for Python's lock, so one at a time.
        self._drawing = asyncio.Lock()

    def routes(self) -> list[web.AbstractRouteDef]:
        return [
            web.get("/", _file(_STATIC / "index.html"), name="page"),
            web.get("/shared.css", _file(TEMPLATES / "shared.css"), name="shared_style"),
            web.get(r"/static/{name:[a-z]+\.(?:js|css|svg)}", _static, name="static"),
            web.get("/page/about", self._get_about),
            web.get("/page/timeline", self._html(_Day, self._timeline)),
            web.get("/page/nights", self._html(_Nights, self._night_list)),
            web.get("/report/day", self._html(_Day, self._day_report)),
            web.get("/report/nights", self._html(_Nights, self._night_report)),
        ]

    async def _get_about(self, _: web.Request) -> web.Response:
        vocabulary = {"reasons": words.REASONS, "stages": words.STAGES, "moods": words.MOODS}
        return answer(vocabulary | {"sources": words.SOURCES, "demo": self._is_demo})

    def _html(self, shape: type[_Wanted], draw: Callable[[Reporter, _Wanted], str]) -> _Handler:
        async def handle(request: web.Request) -> web.Response:
            wanted = read_query(request, shape)
            reporter = Reporter(self._engine.models, _zone(wanted.zone))
            async with self._drawing:
                html = await asyncio.to_thread(draw, reporter, wanted)
            headers = {"Content-Security-Policy": CONTENT_POLICY}
            return web.Response(text=html, content_type="text/html", headers=headers)

        return handle

    def _timeline(self, reporter: Reporter, day: _Day) -> str:
        return reporter.timeline_part(self._of_day(day), day.start, day.end)

    def _day_report(self, reporter: Reporter, day: _Day) -> str:
        period = reporter.period("Day", day.wearer, self._of_day(day), day.start, day.end)
        return reporter.report([period])

    def _night_list(self, reporter: Reporter, wanted: _Nights) -> str:
        return reporter.nights_part(self._nights(wanted)[::-1])

    def _night_report(self, reporter: Reporter, wanted: _Nights) -> str:
        periods = [
            reporter.night(night, self._history.estimates(night.wearer, night.start, night.end))
            for night in self._nights(wanted)
        ]
        if not periods:
            raise web.HTTPNotFound(text="no night is stored for this wearer")
        return reporter.report(periods)

    def _of_day(self, day: _Day) -> list[wire.Estimate]:
        """With the night that starts in the span and ends after it."""
        later = self._history.estimates(
            day.wearer, day.end, day.end + EPOCH_S * LONGEST_NIGHT, ["night"]
        )
        return self._history.estimates(day.wearer, day.start, day.end) + later

    def _nights(self, wanted: _Nights) -> list[wire.Estimate]:
        stored = self._history.estimates(wanted.wearer, -wire.MAX_TIME_S, wanted.end, ["night"])
        return reported_nights(stored)[-wanted.count :]


def _file(path: Path) -> _Handler:
    async def handle(_: web.Request) -> web.FileResponse:
        return web.FileResponse(path)

    return handle


async def _static(request: web.Request) -> web.FileResponse:
    return web.FileResponse(_STATIC / request.match_info["name"])


def _zone(name: str | None) -> ZoneInfo | None:
    """One that this computer does not know gives its own, which every chart names."""
    try:
        return ZoneInfo(name) if name else None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None
