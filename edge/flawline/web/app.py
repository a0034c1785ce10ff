"""The screens of a running station."""

from starlette.routing import Route

from flawline.station.station import Station
from flawline.web.history import History
from flawline.web.identify import Identify
from flawline.web.job import job_routes
from flawline.web.live import Camera, Status
from flawline.web.pieces import Pieces
from flawline.web.set_up import SetUp
from flawline.web.teach import Teach

SCREENS = ("live", "history", "teach", "identify", "set-up")


class Page:
    def __init__(self, station: Station) -> None:
        store, camera = station.reporter.store, Camera(station)
        self._station = station
        self._set_up, self._teach = SetUp(station, camera), Teach(station)
        self.status = Status(station, camera, SCREENS, self._set_up.is_calibrating)
        self.routes: list[Route] = [
            *self.status.routes(),
            *job_routes(station),
            *Pieces(store).routes(),
            *History(store, station.name, self._grade_order, lambda: station.jobs.settings.units).routes(),
            *self._set_up.routes(),
            *self._teach.routes(),
            *Identify(station).routes(),
        ]

    def close(self) -> None:
        self._teach.close()
        self._set_up.close()

    def _grade_order(self) -> list[str]:
        rules = self._station.product.judge.rules
        return [grade.name for grade in rules.grades] if rules else []
