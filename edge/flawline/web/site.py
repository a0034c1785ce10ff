"""The page's files, sign-in and guard, around routes that may change while it is served."""

import mimetypes
from collections.abc import Sequence
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import Receive, Scope, Send

from flawline.errors import EditedMeanwhile, FlawlineError
from flawline.station.web_settings import WebSettings
from flawline.web.endpoints import refusal
from flawline.web.guard import Guard
from flawline.web.sign_in import SignIn

mimetypes.add_type("text/javascript", ".js")  # browsers run modules of no other type, whatever the system's table says


class Site:
    """The routes must hold `/api/status`, with at least `station`, a name, and `screens`, keys of `screens.js`."""

    def __init__(self, settings: WebSettings, state: Path, url: str) -> None:
        self.url = url
        self._sign_in = SignIn(settings, state)
        self.app = Guard(self._answer, settings, self._sign_in)
        self.show_pause("The station is starting.")

    def show(self, routes: Sequence[BaseRoute]) -> None:
        files = Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True))
        handlers = dict.fromkeys((HTTPException, FlawlineError, ClientDisconnect, Exception), _explain)
        self._shown = Starlette(routes=[*self._sign_in.routes(), *routes, files], exception_handlers=handlers)

    def show_pause(self, text: str) -> None:
        """Open pages say so, and go on where they were once there are routes again."""

        def answer(request: Request) -> Response:
            return refusal(request, 503, text)

        self.show([Route("/api/{rest:path}", answer, methods=["GET", "POST"])])

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._shown(scope, receive, send)


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return refusal(request, error.status_code, error.detail)
    if isinstance(error, EditedMeanwhile):
        return refusal(request, 409, str(error))
    if isinstance(error, FlawlineError | ClientDisconnect):
        return refusal(request, 400, str(error))
    return refusal(request, 500, "The station could not do that. Its log has the details.")
