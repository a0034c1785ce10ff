"""The page's parts, joined into one application."""

import mimetypes
from pathlib import Path

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from flawline.errors import FlawlineError
from flawline.station.station import Station
from flawline.station.web_settings import WebSettings
from flawline.web.guard import Guard
from flawline.web.history import History
from flawline.web.identify import Identify
from flawline.web.job import job_routes
from flawline.web.live import Camera, Status
from flawline.web.pieces import Pieces
from flawline.web.set_up import SetUp
from flawline.web.sign_in import SignIn
from flawline.web.teach import Teach

mimetypes.add_type("text/javascript", ".js")  # browsers run modules of no other type, whatever the system's table says


class Page:
    def __init__(self, station: Station, settings: WebSettings) -> None:
        sign_in, camera = SignIn(settings, station.state_folder), Camera(station)
        self._set_up, self._teach = SetUp(station, camera), Teach(station)
        routes = [
            *Status(station, camera, self._set_up.is_calibrating).routes(),
            *job_routes(station),
            *Pieces(station).routes(),
            *History(station).routes(),
            *self._set_up.routes(),
            *self._teach.routes(),
            *Identify(station).routes(),
            Route("/api/sign-in", sign_in.answer, methods=["POST"]),
            Mount("/", StaticFiles(directory=Path(__file__).parent / "static", html=True)),
        ]
        handlers = dict.fromkeys((HTTPException, FlawlineError, ClientDisconnect, Exception), _explain)
        self.app = Guard(Starlette(routes=routes, exception_handlers=handlers), settings, sign_in)

    def close(self) -> None:
        self._teach.close()
        self._set_up.close()


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, FlawlineError | ClientDisconnect):
        return JSONResponse({"error": str(error)}, 400)
    return JSONResponse({"error": "The station could not do that. Its log has the details."}, 500)
