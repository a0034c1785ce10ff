"""Specimens: saving the answer that was shown, finding it again, correcting it, and reporting on a load."""

import threading
from collections import Counter
from collections.abc import Callable
from pathlib import PurePosixPath
from typing import Any, Literal

from pydantic import AwareDatetime, Field
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

from flawline.reports.presentation import Presentation
from flawline.species.answers import Outcome
from flawline.species.exports import counted, load_report, specimens_csv
from flawline.species.library import Library
from flawline.species.logbook import Logbook
from flawline.species.records import CORRECTABLE, Record, Search, all_records, find_record, lots_of
from flawline.species.specimens import SpecimenDetails
from flawline.species.tray import Tray
from flawline.web.endpoints import BrowserZone, Form, attachment, get, post
from flawline.web.species.identify import Size, photo_response

PAGE_ROWS = 30
_MOST_LOTS = 500


class _Saving(Form):
    answer_id: str = Field(pattern="^[0-9a-f]{32}$")
    name: str | None = None
    lot: str | None = None
    operator: str | None = None
    note: str | None = None


class _Amendment(Form):
    reason: str
    by: str | None = None
    voided: bool | None = None
    specimen: str | None = None
    lot: str | None = None
    operator: str | None = None
    note: str | None = None
    declared: str | None = None


class _Search(Form):
    lot: str | None = None
    name: str | None = None
    since: AwareDatetime | None = None
    until: AwareDatetime | None = None
    outcome: Outcome | None = None
    zone: BrowserZone = None
    skip: int = Field(0, ge=0)
    separator: Literal[",", ";"] = ","

    @property
    def search(self) -> Search:
        return Search(self.lot, self.name, self.since, self.until, self.outcome)


class Specimens:
    def __init__(self, library: Callable[[], Library], tray: Tray, logbook: Logbook, station: str) -> None:
        self._library, self._tray, self._logbook, self._station = library, tray, logbook, station
        self._saving = threading.Lock()

    def routes(self) -> list[Route]:
        return [
            post("/specimens", self._save),
            get("/specimens", self._list),
            get("/specimens/report.html", self._load_report),
            get("/specimens/export.csv", self._csv),
            post("/specimens/{record_id}", self._amend),
            get("/specimens/{record_id}/report.html", self._report),
            get("/specimens/{record_id}/photos/{number:int}.jpg", self._photo),
        ]

    def _save(self, form: _Saving) -> dict[str, Any]:
        """A second try, after an answer that was lost on its way, finds the first one's record."""
        with self._saving:
            if record := find_record(self._logbook.database, form.answer_id):
                return _shown(record)
            details = SpecimenDetails(form.name, form.lot, form.operator, form.note)
            specimen, photo_ids = self._tray.specimen(form.answer_id, details)
            record = self._logbook.save(specimen, form.answer_id)
            self._tray.drop(photo_ids)
        return _shown(record)

    def _list(self, form: _Search) -> dict[str, Any]:
        records = all_records(self._logbook.database)
        found = list(filter(form.search.finds, records))
        return {
            "specimens": list(map(_shown, found[form.skip : form.skip + PAGE_ROWS])),
            "outcomes": Counter(record.outcome for record in found),
            "lots": lots_of(records)[:_MOST_LOTS],
        }

    def _load_report(self, form: _Search) -> Response:
        found, shown = self._found(form), Presentation(form.zone)
        return HTMLResponse(load_report(self._logbook.state, found, form.search, self._station, shown))

    def _csv(self, form: _Search) -> Response:
        chunks = specimens_csv(counted(self._found(form), form.search), form.separator, Presentation(form.zone))
        return StreamingResponse(chunks, media_type="text/csv", headers=attachment("specimens.csv"))

    def _amend(self, record_id: str, form: _Amendment) -> dict[str, Any]:
        texts = {name: getattr(form, name) for name in CORRECTABLE if name in form.model_fields_set}
        return _shown(
            self._logbook.amend(record_id, texts, form.voided, form.by, form.reason, self._library().catalogue)
        )

    def _report(self, record_id: str) -> Response:
        if (report := self._logbook.report(self._record(record_id))) is None:
            raise HTTPException(404, "That specimen's report is not on the station.")
        return HTMLResponse(report)

    def _photo(self, record_id: str, number: int, form: Size) -> Response:
        record = self._record(record_id)
        names = [PurePosixPath(photo).name for photo in record.fields["photos"]]
        if number >= len(names) or not (path := self._logbook.path_of(record, names[number])).is_file():
            raise HTTPException(404, "That photo is not on the station.")
        return photo_response(path.read_bytes(), form)

    def _found(self, form: _Search) -> list[Record]:
        return list(filter(form.search.finds, all_records(self._logbook.database)))

    def _record(self, record_id: str) -> Record:
        if (record := find_record(self._logbook.database, record_id)) is None:
            raise HTTPException(404, "That specimen is not on the station.")
        return record


def _shown(record: Record) -> dict[str, Any]:
    return record.fields | {"amendments": record.amendments}
