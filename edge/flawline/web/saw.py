"""The saw screen: the queue of boards, the operator's reports, and tickets."""

from typing import Any, Literal

from pydantic import Field
from starlette.exceptions import HTTPException
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from flawline.reports.cuts import tickets
from flawline.reports.presentation import Presentation
from flawline.station.saw import Saw
from flawline.station.station import Station
from flawline.store.saw import MAX_WAITING
from flawline.web.endpoints import Form, get, post

_BOARDS_SHOWN = 12


class _Board(Form):
    id: str


class _Settled(_Board):
    outcome: Literal["done", "skipped"]
    spoiled: list[int] = Field([], max_length=3000)
    with_earlier: bool = False


class _Tickets(Form):
    id: str | None = None  # None: all that wait


class SawScreen:
    def __init__(self, station: Station) -> None:
        self._station, self._store = station, station.reporter.store
        self._saw = Saw(self._store.saw, station.jobs)

    def routes(self) -> list[Route]:
        return [
            get("/saw", self._describe),
            get("/saw/tickets", self._tickets),
            post("/saw/settle", self._settle),
            post("/saw/undo", self._undo),
        ]

    def _describe(self) -> dict[str, Any]:
        job = self._station.jobs.job
        judge, parts = job.product.judge, []
        if judge.parts_file:
            made, sawn = job.tally.made(judge.parts_file), job.tally.sawn(judge.parts_file)
            parts = [
                {"name": part.name, "quantity": part.quantity, "made": made[part.name], "sawn": sawn[part.name]}
                for part in judge.parts
            ]
        return vars(self._store.saw.queue(_BOARDS_SHOWN)) | {"lot": job.lot, "parts": parts}

    def _settle(self, form: _Settled) -> dict[str, Any]:
        self._saw.settle(form.id, form.outcome, form.spoiled, form.with_earlier)
        return self._describe()

    def _undo(self, form: _Board) -> dict[str, Any]:
        self._saw.undo(form.id)
        return self._describe()

    def _tickets(self, form: _Tickets) -> Response:
        ids = [form.id] if form.id else [board.id for board in self._store.saw.queue(MAX_WAITING).first]
        records = [record.model_dump(by_alias=True) for record in map(self._store.record, ids) if record]
        if form.id and not records:
            raise HTTPException(404, "That board is no longer stored.")
        return HTMLResponse(tickets(self._store, records, Presentation(units=self._station.jobs.settings.units)))
