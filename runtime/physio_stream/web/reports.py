"""The routes of reports and series, which read many stored messages and so go to a worker."""

from typing import Annotated

import msgspec
from aiohttp import web

from physio_stream import wire
from physio_stream.web.context import Context
from physio_stream.web.params import Query, Span, Time, read_query, zone_named
from physio_stream.web.worker import Worker


class _Day(Span):
    zone: str | None = None


class _Nights(Query):
    """The last `count` nights up to `end`."""

    wearer: str
    end: Time = wire.MAX_TIME_S
    count: Annotated[int, msgspec.Meta(ge=1, le=92)] = 1
    zone: str | None = None


class _Thinning(Span):
    points: Annotated[int, msgspec.Meta(ge=1, le=5000)] = 500


class Reports:
    """The handlers of reports and series. They import Jinja, which the other routes do without."""

    def __init__(self, context: Context) -> None:
        self._history, self._models, self._worker = context.history, context.models, Worker()

    def routes(self) -> list[web.RouteDef]:
        """Return the routes of these handlers."""
        return [
            web.get("/report/{name:day|nights}", self._get_report),
            web.get("/api/series", self._get_series),
        ]

    async def close(self, _: web.Application) -> None:
        """End the worker."""
        await self._worker.close()

    async def _get_report(self, request: web.Request) -> web.Response:
        from physio_stream.report.document import CONTENT_POLICY, Reporter
        from physio_stream.report.stored import day_report, nights_report

        call, history = self._worker.call, self._history
        if request.match_info["name"] == "nights":
            last = read_query(request, _Nights)
            reporter = Reporter(self._models, zone_named(last.zone))
            html = await call(nights_report, history, reporter, last.wearer, last.end, last.count)
        else:
            day = read_query(request, _Day)
            reporter = Reporter(self._models, zone_named(day.zone))
            html = await call(day_report, history, reporter, day.wearer, day.start, day.end)
        if html is None:
            raise web.HTTPNotFound(text="no night is stored for this wearer")
        headers = {"Content-Security-Policy": CONTENT_POLICY}
        return web.Response(text=html, content_type="text/html", headers=headers)

    async def _get_series(self, request: web.Request) -> web.Response:
        from physio_stream.report.stored import series_json

        span = read_query(request, _Thinning)
        body = await self._worker.call(
            series_json, self._history, span.wearer, span.start, span.end, span.points
        )
        return web.Response(body=body, content_type="application/json")
