"""The screens of a running station."""

from collections.abc import Iterator
from contextlib import closing, contextmanager

from starlette.routing import Route

from flawline.station.editing.editor import Editor
from flawline.station.settings import RunSettings
from flawline.station.station import Station
from flawline.station.web_settings import WebSettings
from flawline.web.backups import Backups
from flawline.web.endpoints import get
from flawline.web.history import History
from flawline.web.job import job_routes
from flawline.web.live import Camera, Status
from flawline.web.pieces import Pieces
from flawline.web.saw import SawScreen
from flawline.web.server import serve_site
from flawline.web.set_up import SetUp
from flawline.web.settings import Settings
from flawline.web.species.screens import station_species_routes
from flawline.web.teach import Teach

SCREENS = ("live", "saw", "history", "teach", "identify", "set-up")


class Page:
    def __init__(self, station: Station, editor: Editor | None = None) -> None:
        """Without an `editor` there are no settings to show."""
        store, camera = station.reporter.store, Camera(station)
        self._station = station
        self._set_up, self._teach = SetUp(station, camera), Teach(station)
        self.status = Status(
            station, camera, (*SCREENS, "settings") if editor else SCREENS, self._set_up.is_calibrating
        )
        self.routes: list[Route] = [
            *self.status.routes(),
            *job_routes(station),
            *SawScreen(station).routes(),
            *Pieces(store).routes(),
            *History(store, station.name, self._grade_order, lambda: station.jobs.settings.units).routes(),
            *self._set_up.routes(),
            *self._teach.routes(),
            *station_species_routes(station),
            *(settings_routes(editor) if editor else ()),
        ]

    def close(self) -> None:
        self._teach.close()
        self._set_up.close()

    def _grade_order(self) -> list[str]:
        rules = self._station.product.judge.rules
        return [grade.name for grade in rules.grades] if rules else []


@contextmanager
def serve_page(station: Station, settings: WebSettings) -> Iterator[str]:
    """The screens of a station that has no file, for as long as it runs. Yields the URL."""
    with closing(Page(station)) as page, serve_site(settings, station.state_folder, page.routes) as site:
        yield site.url


def settings_routes(editor: Editor) -> list[Route]:
    return [*Settings(editor).routes(), *Backups(editor).routes()]


def stopped_routes(editor: Editor, settings: RunSettings, reason: str) -> list[Route]:
    """For a station that would not start: its settings can still be mended."""
    notices = [("Not inspecting", f"The station cannot start. {reason}")]
    status = {"station": settings.station, "screens": ["settings"], "units": settings.units, "notices": notices}
    return [get("/status", lambda: status), *settings_routes(editor)]
