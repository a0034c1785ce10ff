"""The password, and the cookie that stands for it."""

import hmac
import secrets
import time
from collections import OrderedDict, deque
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from flawline.errors import DeviceError
from flawline.files.durable import write_durably
from flawline.station.web_settings import WebSettings
from flawline.web.endpoints import get, read_form

TRIES_PER_MINUTE = 10
SIGNED_IN_DAYS = 30
_CALLERS_REMEMBERED = 1000


class _Attempt(BaseModel):
    password: str


class SignIn:
    """Cookies are signed with the password and a stored secret: they outlast a restart, but not a new password."""

    def __init__(self, settings: WebSettings, state: Path) -> None:
        self._password = settings.password.get_secret_value().encode() if settings.password else None
        self._key = _stored_secret(state / "page-secret") + self._password if self._password else b""
        self._cookie = f"flawline-{self._signature('name')[:8]}"  # stations on one computer share a browser's cookies
        self._tries_s: OrderedDict[str, deque[float]] = OrderedDict()
        self._signed_out_path = state / "page-signed-out"
        self._signed_out = set(self._signed_out_path.read_text().split() if self._signed_out_path.is_file() else ())

    def routes(self) -> list[Route]:
        return [
            get("/sign-in", lambda: {"has_password": self._password is not None}),
            Route("/api/sign-in", self._sign_in, methods=["POST"]),
            Route("/api/sign-out", self._sign_out, methods=["POST"]),
        ]

    def admits(self, request: Request) -> bool:
        return self._password is None or self._ticket(request) is not None

    def _ticket(self, request: Request) -> str | None:
        """What a valid cookie says: its end in seconds, and a random word that tells it from others."""
        ticket, _, signature = request.cookies.get(self._cookie, "").partition(".")
        is_ours = hmac.compare_digest(signature.encode(), self._signature(ticket).encode())
        return ticket if self._password and is_ours and _is_current(ticket) and ticket not in self._signed_out else None

    def _sign_out(self, request: Request) -> Response:
        if ticket := self._ticket(request):
            self._signed_out = {ticket, *filter(_is_current, self._signed_out)}
            with suppress(DeviceError):  # a full disk must not keep anyone signed in
                write_durably(self._signed_out_path, "\n".join(self._signed_out).encode())
        response = JSONResponse({})
        response.delete_cookie(self._cookie)
        return response

    async def _sign_in(self, request: Request) -> Response:
        attempt = await read_form(request, _Attempt)
        self._count_try(request.client.host if request.client else "")
        if not hmac.compare_digest(attempt.password.encode(), self._password or b""):
            raise HTTPException(403, "That is not the password.")
        lifetime_s = SIGNED_IN_DAYS * 86_400
        ticket = f"{int(time.time()) + lifetime_s}-{secrets.token_hex(8)}"
        response = JSONResponse({})
        response.set_cookie(
            self._cookie,
            f"{ticket}.{self._signature(ticket)}",
            max_age=lifetime_s,
            secure=request.scope["scheme"] == "https",
            httponly=True,
            samesite="strict",
        )
        return response

    def _count_try(self, caller: str) -> None:
        tries_s, now_s = self._tries_s.setdefault(caller, deque(maxlen=TRIES_PER_MINUTE)), time.monotonic()
        if len(self._tries_s) > _CALLERS_REMEMBERED:
            self._tries_s.popitem(last=False)
        if len(tries_s) == TRIES_PER_MINUTE and now_s - tries_s[0] < 60:
            raise HTTPException(429, "Too many tries. Wait a minute.")
        tries_s.append(now_s)

    def _signature(self, text: str) -> str:
        return hmac.new(self._key, text.encode(), "sha256").hexdigest()


def _is_current(ticket: str) -> bool:
    until = ticket.partition("-")[0]
    return until.isdecimal() and time.time() < int(until)


def _stored_secret(path: Path) -> bytes:
    if not path.is_file():
        write_durably(path, secrets.token_bytes(32), mode=0o600)
    return path.read_bytes()
