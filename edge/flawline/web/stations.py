"""The page of `flawline watch --web`: every station's state, and History across them."""

import time
from typing import Any

from pydantic import AwareDatetime
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.routing import Route

from flawline.fleet.collection import Collection
from flawline.fleet.differences import differences
from flawline.fleet.reading import picture_number
from flawline.fleet.watched import Watched
from flawline.fleet.watcher import Watcher
from flawline.store.totals import Filter, Totals
from flawline.types import Units
from flawline.web.endpoints import Form, get, jpeg_response, post
from flawline.web.history import History

NAME = "All stations"
_GAPS_SHOWN = 6
_ALARMS_SHOWN = 12


class _Period(Form):
    since: AwareDatetime | None = None


class _Station(Form):
    name: str


def watcher_routes(watcher: Watcher, units: Units) -> list[Route]:
    return [
        *Stations(watcher, units).routes(),
        *ReceivedPieces(watcher.collection).routes(),
        *History(watcher.collection.store, NAME, units=lambda: units).routes(),
    ]


class Stations:
    def __init__(self, watcher: Watcher, units: Units) -> None:
        self._watcher, self._collection, self._units = watcher, watcher.collection, units

    def routes(self) -> list[Route]:
        return [
            get("/status", self._status),
            get("/stations", self._stations),
            post("/stations/dismiss", self._dismiss),
        ]

    def _status(self) -> dict[str, Any]:
        notices = [(code.replace("_", " ").capitalize(), text) for code, text in self._watcher.alarms.standing.items()]
        return {"station": NAME, "screens": ["stations", "history"], "units": self._units, "notices": notices}

    def _stations(self, form: _Period) -> dict[str, Any]:
        totals = self._collection.store.yield_by("station", Filter(since=form.since))
        with self._watcher.fleet() as fleet:
            unlike = differences({name: each.state for name, each in fleet.stations.items() if each.state})
            stations = [_describe(fleet.stations[name]) for name in sorted(fleet.stations)]
        for station in stations:
            name, latest = station["name"], station["latest_defect"]
            station |= {"totals": totals.get(name, Totals()), "differs": unlike.get(name, [])}
            station["has_picture"] = bool(latest) and (
                latest.picture_number in self._collection.picture_numbers(name, latest.piece_id)
            )
        return {"broker": self._watcher.broker_url, "is_current": self._watcher.is_current, "stations": stations}

    def _dismiss(self, form: _Station) -> None:
        self._watcher.dismiss(form.name)


def _describe(station: Watched) -> dict[str, Any]:
    state = station.state
    return {
        "name": station.name,
        "condition": station.condition(time.time()),
        "state": state,
        "alarms": list(state.alarms.items())[:_ALARMS_SHOWN] if state else [],
        "heard_ms": state and round(station.heard_s * 1000),
        "missing": station.missing,
        "gaps": station.gaps[-_GAPS_SHOWN:],
        "unreadable": station.unreadable,
        "last_unreadable": station.last_unreadable,
        "latest_defect": station.latest_defect,
    }


class ReceivedPieces:
    """Only the pictures of some defects leave a station, and marks belong where the teaching is done."""

    def __init__(self, collection: Collection) -> None:
        self._collection = collection

    def routes(self) -> list[Route]:
        return [
            get("/pieces/{piece_id:path}/defects/{index:int}.jpg", self._defect),
            get("/pieces/{piece_id:path}", self._describe),
        ]

    def _describe(self, piece_id: str) -> dict[str, Any]:
        if (stored := self._collection.store.piece(piece_id)) is None:
            raise HTTPException(404, "That piece is no longer stored.")
        piece = stored.record.model_dump(by_alias=True)
        pictured = self._collection.picture_numbers(stored.record.station, piece_id)
        for index, defect in enumerate(piece["defects"]):
            defect["has_picture"] = picture_number(stored.record, index) in pictured
        return piece | {"sections": [], "outlines": [], "gate": stored.gate, "annotations": None}

    def _defect(self, piece_id: str, index: int) -> Response:
        stored = self._collection.store.piece(piece_id)
        if not (jpeg := stored and self._collection.picture(stored.record, index)):
            raise HTTPException(404, "That picture is no longer stored.")
        return jpeg_response(jpeg)
