"""Run the HTTP server, on the web service's thread."""

import asyncio
import logging
import ssl
from socket import socket
from threading import Event

from aiohttp import web
from aiohttp.http import HttpProcessingError

from physio_stream import wire
from physio_stream.web.api import Api
from physio_stream.web.auth import Authorizer
from physio_stream.web.context import Context
from physio_stream.web.reports import Reports
from physio_stream.web.site import Site
from physio_stream.web.uploads import Uploads

_POLL_S = 0.1
_log = logging.getLogger(__name__)


async def serve(
    context: Context,
    listening: socket,
    tls: ssl.SSLContext | None,
    authorizer: Authorizer,
    stop: Event,
) -> None:
    """Answer requests on the `listening` socket until `stop` is set.

    Every route is behind the checks of `authorizer`.
    """
    # The report of a malformed request quotes its headers, and so perhaps the token.
    _log.addFilter(lambda record: not _is_about_a_client(record))
    app = web.Application(client_max_size=wire.MAX_PACKET_BYTES)
    authorizer.protect(app)
    uploads, reports = Uploads(context, authorizer.recheck), Reports(context)
    app.on_cleanup.extend((uploads.close, reports.close))
    for handlers in (Api(context, authorizer.recheck), uploads, reports, Site(context)):
        app.add_routes(handlers.routes())
    runner = web.AppRunner(
        app,
        access_log=None,
        logger=_log,
        auto_decompress=False,
        handler_cancellation=True,
        keepalive_timeout=75,
        shutdown_timeout=_POLL_S,
    )
    await runner.setup()
    await web.SockSite(runner, listening, ssl_context=tls).start()
    while not stop.is_set():
        await asyncio.sleep(_POLL_S)
        authorizer.recheck_all()
    await runner.cleanup()


def _is_about_a_client(record: logging.LogRecord) -> bool:
    error = record.exc_info[1] if record.exc_info else None
    return isinstance(error, HttpProcessingError | ConnectionError)
