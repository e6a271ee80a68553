"""The JSON API: latest values, history, packets, health and metrics."""

import asyncio
import time
from collections.abc import Callable

import msgspec
from aiohttp import web

from physio_stream.errors import HubError
from physio_stream.kinds import check_kinds
from physio_stream.web.context import Context
from physio_stream.web.params import Query, Selection, answer, read_query
from physio_stream.web.sse import EventStreams

_ONE_PACKET = ("application/json", "application/msgpack")
_PACKET_LINES = "application/x-ndjson"
_MOST_LINES = 1024
_MOST_UPLOADS = 16
_UPLOAD_TIMEOUT_S = 30


class _OptionalWearer(Query):
    wearer: str | None = None


class _Wearer(Query):
    wearer: str


class Api:
    """The handlers of the JSON API and of `/metrics`. `recheck` cuts one whose token lapsed."""

    def __init__(self, context: Context, recheck: Callable[[web.Request], None]) -> None:
        self._recheck = recheck
        self._hub, self._latest, self._history = context.hub, context.latest, context.history
        self._listeners, self._streams = context.listeners, EventStreams(context, recheck)
        self._uploads = asyncio.Semaphore(_MOST_UPLOADS)

    def routes(self) -> list[web.RouteDef]:
        """Return the routes of these handlers."""
        return [
            web.get("/api/latest", self._get_latest),
            web.get("/api/wearers", self._get_wearers),
            web.get("/api/history", self._get_history),
            web.get("/api/events", self._streams.stream, allow_head=False),
            web.post("/api/packets", self._post_packets),
            web.delete("/api/attention", self._dismiss),
            web.get("/api/health", self._get_health),
            web.get("/metrics", self._get_metrics),
        ]

    async def _get_latest(self, request: web.Request) -> web.Response:
        wearer = read_query(request, _OptionalWearer).wearer
        if wearer is None:
            found = list(map(self._latest.of, self._latest.wearers()))
        else:
            phase = await self._hub.phase_of(wearer)
            found = [self._latest.of(wearer) | {"mode": phase and phase.mode}]
        standing = [each for name, each in self._hub.standing().items() if wearer in (None, name)]
        return answer({"now": time.time(), "wearers": found, "attention": standing})

    async def _get_wearers(self, _: web.Request) -> web.Response:
        return answer({"wearers": await asyncio.to_thread(self._history.wearers)})

    async def _get_history(self, request: web.Request) -> web.Response:
        return answer(await asyncio.to_thread(self._select, read_query(request, Selection)))

    def _select(self, wanted: Selection) -> dict[str, object]:
        fields = msgspec.structs.asdict(wanted)
        if (after := fields.pop("after")) is not None:
            if (cursor := self._history.cursor_after(after)) is None:
                raise web.HTTPNotFound(text="no message WEARER/KIND/RUN/SEQ like `after` is stored")
            fields["cursor"] = max(wanted.cursor, cursor)
        return self._history.messages(check_kinds(fields.pop("kind")), **fields)

    async def _post_packets(self, request: web.Request) -> web.Response:
        # A browser asks before it sends these types to another site.
        if request.content_type not in (*_ONE_PACKET, _PACKET_LINES):
            types = ", ".join((*_ONE_PACKET, _PACKET_LINES))
            raise web.HTTPUnsupportedMediaType(text=f"send one of {types}")
        async with self._uploads:
            try:
                frames = [await asyncio.wait_for(request.read(), _UPLOAD_TIMEOUT_S)]
            except TimeoutError:
                raise web.HTTPRequestTimeout(text="the packet took too long to arrive") from None
            if request.content_type == _PACKET_LINES:
                frames = frames[0].strip().split(b"\n", _MOST_LINES)
            if len(frames) > _MOST_LINES:
                raise web.HTTPBadRequest(text=f"send at most {_MOST_LINES} packets at once")
            self._recheck(request)
            errors = await self._hub.submit(frames)
        refused = [
            {"packet": number, "code": error.code, "message": str(error)}
            for number, error in enumerate(errors)
            if error
        ]
        outcome = {"taken": len(frames) - len(refused), "refused": refused}
        if refused:
            return answer(outcome | {"error": refused[0]["message"]}, 400)
        return answer(outcome)

    async def _dismiss(self, request: web.Request) -> web.Response:
        await self._hub.dismiss(read_query(request, _Wearer).wearer)
        return web.Response(status=204)

    async def _get_health(self, _: web.Request) -> web.Response:
        if not await self._hub.is_storing():
            raise HubError("live estimates go on, but cannot be stored; see the hub's log")
        return answer({"status": "ok"})

    async def _get_metrics(self, _: web.Request) -> web.Response:
        counts = sorted(self._latest.counts.copy().items())
        published = {f'{{kind="{kind}",status="{status}"}}': n for (kind, status), n in counts}
        active = sum(bool(self._latest.of(each)["estimates"]) for each in self._latest.wearers())
        packets, is_storing, by_cause = self._hub.counters()
        losses = {f'{{cause="{cause}"}}': n for cause, n in by_cause.items()}
        lines = []
        for name, about, samples in (
            ("packets_total", "Packets received.", {"": packets}),
            ("messages_total", "Messages published.", published),
            ("wearers", "Wearers with a current message.", {"": active}),
            ("storing", "1 while the store can be written.", {"": int(is_storing)}),
            ("losses_total", "What was refused or dropped.", losses),
            ("streams", "Open event streams.", {"": len(self._listeners)}),
            ("streams_cut_total", "Event streams that fell behind.", {"": self._streams.cut_off}),
        ):
            name, form = f"physio_stream_{name}", "counter" if "_total" in name else "gauge"
            lines += [f"# HELP {name} {about}\n", f"# TYPE {name} {form}\n"]
            lines += [f"{name}{labels} {value}\n" for labels, value in samples.items()]
        return web.Response(text="".join(lines))
