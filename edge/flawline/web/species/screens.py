"""Joins the three screens around one library and one state folder."""

import functools
from collections.abc import Callable
from pathlib import Path

from starlette.routing import Route

from flawline.calibration.snapshot import take_picture
from flawline.clock import Clock
from flawline.reporting.stamps import Stamper
from flawline.species.field_rig import FieldRig
from flawline.species.library import Library
from flawline.species.logbook import Logbook
from flawline.species.tray import Tray
from flawline.station.station import Station
from flawline.store.database import Database
from flawline.types import Image
from flawline.web.endpoints import get
from flawline.web.species.identify import Identify
from flawline.web.species.library import LibraryScreen
from flawline.web.species.specimens import Specimens

RIG_SCREENS = ("identify", "specimens", "library")


def species_routes(folder: Path, database: Database, station: str, camera: Callable[[], Image] | None) -> list[Route]:
    """The library in `folder` is made when it is first asked for."""
    library, logbook = functools.partial(Library, folder, create=True), Logbook(database, Stamper(station, Clock()))
    tray = Tray(logbook.state)
    return [
        *Identify(library, tray, camera).routes(),
        *Specimens(library, tray, logbook, station).routes(),
        *LibraryScreen(library, tray).routes(),
    ]


def rig_routes(rig: FieldRig, camera: Callable[[], Image] | None) -> list[Route]:
    def status() -> dict[str, object]:
        return {"station": rig.name, "screens": RIG_SCREENS, "units": "mm", "notices": rig.notices}

    return [get("/status", status), *species_routes(rig.library.folder, rig.store.database, rig.name, camera)]


def station_species_routes(station: Station) -> list[Route]:
    def camera() -> Image:
        with station.borrow_devices() as devices:
            return take_picture(devices, station.product.profile)

    return species_routes(station.state_folder / "species", station.reporter.store.database, station.name, camera)
