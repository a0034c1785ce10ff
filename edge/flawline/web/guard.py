"""Stands before every request: other sites, other names and strangers get no further."""

import ipaddress
import socket
from urllib.parse import urlsplit

from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from flawline.station.web_settings import WebSettings, is_loopback
from flawline.web.endpoints import refusal
from flawline.web.sign_in import SignIn

OWN_HEADER = "x-flawline"
"""A browser lets one site send such a header to another only with that one's consent, which is never given."""

_HEADERS = {
    "content-security-policy": "default-src 'self'; img-src 'self' data: blob:; style-src 'self' 'unsafe-inline'; "
    "base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "cache-control": "private, no-cache",
}
_RAW_HEADERS = [(name.encode(), value.encode()) for name, value in _HEADERS.items()]


class Guard:
    def __init__(self, app: ASGIApp, settings: WebSettings, sign_in: SignIn) -> None:
        self._app, self._sign_in = app, sign_in
        self._is_local = settings.password is None
        own = socket.gethostname()
        self._names = {name.lower() for name in (own, f"{own}.local", settings.host, *settings.names)}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                given = {name for name, _ in message["headers"]}
                message["headers"] = [*message["headers"], *(pair for pair in _RAW_HEADERS if pair[0] not in given)]
            await send(message)

        request = Request(scope)
        app = refusal(request, *why) if (why := self._refusal(request)) else self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, request: Request) -> tuple[int, str] | None:
        headers, path = request.headers, request.scope["path"]
        host = headers.get("host", "")
        if not self._answers_to(host):
            return 403, "The page does not answer to this name. Use its address, or list the name under `web: names`."
        if not path.startswith("/api/"):
            return None  # the page's own files, which hold no data
        is_own = (
            headers.get("origin", f"//{host}").partition("//")[2] == host
            and headers.get("sec-fetch-site", "none") in ("same-origin", "none")
            and (request.method in ("GET", "HEAD") or OWN_HEADER in headers)
        )
        if not is_own:
            return 403, "Only the station's own page may ask this."
        if path != "/api/sign-in" and not self._sign_in.admits(request):
            return 401, "Sign in first."
        return None

    def _answers_to(self, host: str) -> bool:
        """A site that points its own name at this computer (DNS rebinding) still sends that name."""
        try:
            name = urlsplit(f"//{host}").hostname or ""
            if self._is_local or is_loopback(name):
                return is_loopback(name)
            return name in self._names or bool(ipaddress.ip_address(name))
        except ValueError:
            return False
