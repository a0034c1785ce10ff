"""The password, and the cookie that stands for it."""

import hmac
import secrets
import time
from collections import OrderedDict, deque
from pathlib import Path

from pydantic import BaseModel
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from flawline.files.durable import write_durably
from flawline.station.web_settings import WebSettings
from flawline.web.endpoints import read_form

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

    def admits(self, request: Request) -> bool:
        if self._password is None:
            return True
        until, _, signature = request.cookies.get(self._cookie, "").partition(".")
        return hmac.compare_digest(signature.encode(), self._signature(until).encode()) and time.time() < float(until)

    async def answer(self, request: Request) -> Response:
        attempt = await read_form(request, _Attempt)
        self._count_try(request.client.host if request.client else "")
        if not hmac.compare_digest(attempt.password.encode(), self._password or b""):
            raise HTTPException(403, "That is not the password.")
        lifetime_s = SIGNED_IN_DAYS * 86_400
        until = str(int(time.time()) + lifetime_s)
        response = JSONResponse({})
        response.set_cookie(
            self._cookie,
            f"{until}.{self._signature(until)}",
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


def _stored_secret(path: Path) -> bytes:
    if not path.is_file():
        write_durably(path, secrets.token_bytes(32))
        path.chmod(0o600)
    return path.read_bytes()
