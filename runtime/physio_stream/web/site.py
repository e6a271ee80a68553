"""The routes of the web page: its files and its pieces."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from aiohttp import web

from physio_stream.web.auth import has_logged_in
from physio_stream.web.context import Context
from physio_stream.web.params import Place, answer, read_query

_STATIC = Path(__file__).with_name("static")
_COLOURS = Path(__file__).parents[1] / "report" / "templates" / "colours.css"
_SLOW_PIECES = ("charts", "trends")


class Site:
    """Serves the web page, and draws its pieces on threads of their own."""

    def __init__(self, context: Context) -> None:
        self._context = context
        # Drawing competes with the hub for Python's lock, and goes on when its reader has left. So
        # each sort has one thread, and the present values never wait for a chart.
        self._quick, self._slow = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def routes(self) -> list[web.AbstractRouteDef]:
        """Return the routes to add to the web application."""
        return [
            web.get("/", _static, name="page"),
            web.get(r"/static/{name:[a-z]+\.(?:js|css|svg)}", _static, name="static"),
            web.get("/page/about", self._get_about),
            web.get("/page/{name:[a-z]+}", self._get_piece),
        ]

    async def _get_about(self, request: web.Request) -> web.Response:
        return answer({"demo": self._context.is_demo, "logged_in": has_logged_in(request)})

    async def _get_piece(self, request: web.Request) -> web.Response:
        # Jinja takes 2 MB, which the API does without.
        from physio_stream.web.page.pieces import draw

        name, place = request.match_info["name"], read_query(request, Place)
        phase = await self._context.hub.phase_of(place.wearer) if place.wearer else None
        thread = self._slow if name in _SLOW_PIECES else self._quick
        html = await asyncio.wrap_future(thread.submit(draw, name, place, self._context, phase))
        if html is None:
            raise web.HTTPNotFound(text="the page has no such piece")
        return web.Response(text=html, content_type="text/html")


async def _static(request: web.Request) -> web.FileResponse:
    name = request.match_info.get("name", "index.html")
    return web.FileResponse(_COLOURS if name == _COLOURS.name else _STATIC / name)
