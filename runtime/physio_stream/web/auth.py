"""The checks on every request: the host it names, the site that sent it, its account or token."""

import asyncio
import hmac
from collections.abc import Callable
from contextlib import suppress
from urllib.parse import urlencode
from weakref import WeakKeyDictionary

from aiohttp import web
from aiohttp.typedefs import Handler

from physio_stream.errors import HubError, PhysioError
from physio_stream.transport.accounts import Accounts
from physio_stream.transport.owners import Account, Ends, tcp_owners
from physio_stream.transport.sockets import is_loopback
from physio_stream.web.rate_limit import LoginRateLimit
from physio_stream.web.settings import WebSettings

_COOKIE = "physio_stream"
_COOKIE_LIFE_S = 30 * 86400
_MOST_LOGIN_BYTES = 1024
_OPEN_ROUTES = {"page", "static", "login", "logout"}  # they hold no one's data
_FRAMING = "base-uri 'none'; form-action 'none'"
_PAGE_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "frame-src 'self'"
)
_HEADERS = {
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Server": "physio-stream",
}
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET, POST, DELETE",
    "Access-Control-Allow-Headers": "Authorization, Content-Type, Last-Event-ID",
    "Access-Control-Allow-Private-Network": "true",
    "Access-Control-Max-Age": "600",
}


class Authorizer:
    """Enforces `settings` on every request.

    The `accounts` need no token, unless the settings require one. What `history_token` returns
    opens `/api/history` alone.
    """

    def __init__(
        self, settings: WebSettings, accounts: Accounts, history_token: Callable[[], str]
    ) -> None:
        self._settings, self._accounts, self._history_token = settings, accounts, history_token
        self._owners: WeakKeyDictionary[asyncio.Transport, Account | None] = WeakKeyDictionary()
        self._open_with_token: dict[int, web.Request] = {}  # by id, since requests have no hash
        self._rate_limit = LoginRateLimit()

    def protect(self, app: web.Application) -> None:
        """Add the checks, the security headers and the routes that log in and out to `app`."""
        app.middlewares.append(self._check)
        app.on_response_prepare.append(self._add_headers)
        app.router.add_post("/api/login", self._log_in, name="login")
        app.router.add_post("/api/logout", self._log_out, name="logout")

    def recheck(self, request: web.Request) -> None:
        """Cut a long `request`, and raise `ConnectionError`, if its token no longer holds."""
        if id(request) in self._open_with_token and not self._has_token(request):
            if request.transport:
                request.transport.abort()
            raise ConnectionAbortedError("the token was replaced")

    def recheck_all(self) -> None:
        """Cut every open request whose token no longer holds."""
        for request in self._open_with_token.values():
            with suppress(ConnectionError):
                self.recheck(request)

    @web.middleware
    async def _check(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            self._check_host(request)
            self._check_site(request)
            if request.method == "OPTIONS":
                return web.Response(status=204, headers=_PREFLIGHT)
            if request.match_info.route.name not in _OPEN_ROUTES:
                await self._check_client(request)
            return await handler(request)
        except web.HTTPError as error:
            return _refusal(request, error.status, error.text)
        except PhysioError as error:
            return _refusal(request, 503 if isinstance(error, HubError) else 400, str(error))
        finally:
            self._open_with_token.pop(id(request), None)

    def _check_host(self, request: web.Request) -> None:
        """Unless all need a token, allow only this computer's names, against DNS rebinding."""
        if self._settings.token.is_required:
            return
        try:
            is_local = "Host" in request.headers and is_loopback(request.url.host or "")
        except ValueError:
            is_local = False
        if not is_local or "Forwarded" in request.headers or "X-Forwarded-For" in request.headers:
            raise web.HTTPForbidden(text="this hub answers as localhost only; see --proxy")

    def _check_site(self, request: web.Request) -> None:
        origin, settings = request.headers.get("Origin"), self._settings
        if origin is not None:
            own = settings.proxy or f"{request.scheme}://{request.host}"
            is_allowed = origin == own or origin in settings.origins
        else:
            # Images, scripts and links carry no Origin. A link may lead to the page itself.
            is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
            is_allowed = not is_foreign or request.match_info.route.name == "page"
        if not is_allowed:
            raise web.HTTPForbidden(text="this website is not allowed; see --allow-origin")

    async def _check_client(self, request: web.Request) -> None:
        needs_token, owner = self._settings.token.is_required, None
        if not needs_token and self._accounts.allows(owner := await self._owner(request)):
            return
        client = self._check_rate_limit(request)
        if not self._has_token(request):
            self._rate_limit.add_failure(client, _secrets(request))
            reason = (
                "this hub needs its token"
                if needs_token
                else self._accounts.refuse(owner, "the page")
            )
            raise web.HTTPUnauthorized(text=reason)
        self._open_with_token[id(request)] = request

    async def _owner(self, request: web.Request) -> Account | None:
        """Return the account that made the connection of `request`. The system is asked once."""
        if (transport := request.transport) is None:
            return None
        if self._owners.get(transport) is None:
            client, server = map(transport.get_extra_info, ("peername", "sockname"))
            with suppress(OSError):
                if client and server:
                    owners = await asyncio.to_thread(tcp_owners, [Ends.of(client, server)])
                    self._owners[transport] = owners[0]
        return self._owners.get(transport)

    def _has_token(self, request: web.Request) -> bool:
        bearer, cookie = _secrets(request)
        if request.path == "/api/history" and _matches(bearer, self._history_token().encode()):
            return True
        token = self._settings.token.current()
        return token is not None and (
            _matches(bearer, token) or _matches(cookie, _cookie_for(token).encode())
        )

    def _check_rate_limit(self, request: web.Request) -> str:
        """Return the client's address. A right token is blocked too, or guessing would work."""
        # A proxy appends the address that it saw; those before it are the client's own claims.
        forwarded = request.headers.getall("X-Forwarded-For", ()) if self._settings.proxy else ()
        client = ",".join(forwarded).rpartition(",")[2].strip() or request.remote or ""
        if self._rate_limit.is_blocked(client):
            raise web.HTTPTooManyRequests(text="too many wrong tokens; try again in a minute")
        return client

    async def _log_in(self, request: web.Request) -> web.Response:
        settings = self._settings
        given = await request.clone(client_max_size=_MOST_LOGIN_BYTES).read()
        client = self._check_rate_limit(request)
        token = settings.token.current()
        if not (token and hmac.compare_digest(given.strip(), token)):
            self._rate_limit.add_failure(client, given)
            raise web.HTTPUnauthorized(text="that is not this hub's token")
        response = web.Response(status=204)
        response.set_cookie(
            _cookie_name(request),
            _cookie_for(token),
            max_age=_COOKIE_LIFE_S,
            httponly=True,
            samesite="Strict",
            secure=bool(settings.tls or settings.proxy),
        )
        return response

    async def _log_out(self, request: web.Request) -> web.Response:
        response = web.Response(status=204)
        response.del_cookie(_cookie_name(request))
        return response

    async def _add_headers(self, request: web.Request, response: web.StreamResponse) -> None:
        headers = response.headers
        headers.update(_HEADERS)
        policy = headers.get("Content-Security-Policy", _PAGE_POLICY)
        policy += "" if "frame-ancestors" in policy else "; frame-ancestors 'none'"
        headers["Content-Security-Policy"] = f"{policy}; {_FRAMING}"
        if response.status == 401:
            headers["WWW-Authenticate"] = "Bearer"
        if (origin := request.headers.get("Origin")) in self._settings.origins:
            headers["Access-Control-Allow-Origin"] = origin


def has_logged_in(request: web.Request) -> bool:
    """Return whether the browser that made `request` holds a login, and so can log out."""
    return bool(_secrets(request)[1])


def _secrets(request: web.Request) -> tuple[str, str]:
    """Return the bearer token and the cookie of `request`. One that is missing is empty."""
    scheme, _, bearer = request.headers.get("Authorization", "").partition(" ")
    cookie = request.cookies.get(_cookie_name(request), "")
    return bearer if scheme.lower() == "bearer" else "", cookie


def _cookie_name(request: web.Request) -> str:
    """Browsers share cookies among the ports of a host, so each port has a name of its own."""
    port = request.host.rpartition(":")[2]
    return f"{_COOKIE}_{port}" if port.isascii() and port.isdecimal() else _COOKIE


def _refusal(request: web.Request, status: int, reason: str | None) -> web.Response:
    """Answer a program in JSON, and a person who followed a link to a report in words."""
    if not request.path.startswith("/report/") or "html" not in request.headers.get("Accept", ""):
        return web.json_response({"error": reason}, status=status)
    # A link from another site comes without the cookie. The page has it, or else asks to log in.
    is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    if status == 401 or (status == 403 and is_foreign):
        report = urlencode({"report": request.rel_url.raw_path_qs.removeprefix("/report/")})
        return web.Response(status=303, headers={"Location": f"../#{report}"})
    return web.Response(status=status, text=f"There is no report: {reason}.")


def _cookie_for(token: bytes) -> str:
    """Return what a browser keeps in place of `token`. So a new token ends every login."""
    return hmac.digest(token, b"page", "sha256").hex()


def _matches(given: str, secret: bytes) -> bool:
    return hmac.compare_digest(given.encode(errors="replace"), secret)
