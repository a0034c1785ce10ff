"""History: totals, charts, lists and exports of the pieces that a filter chooses."""

from datetime import datetime, timezone
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

from flawline.reports.exports import csv_chunks, shift_report
from flawline.station.station import Station
from flawline.store.store import PieceRow
from flawline.store.totals import Filter
from flawline.types import Verdict
from flawline.web.endpoints import Form, attachment, get

PAGE_ROWS = 30
_MOST_GROUPS = 50
_MOST_ALARMS = 12
_MOST_CHOICES = 500

_Time = Annotated[
    AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=timezone.utc), lt=datetime(9000, 1, 1, tzinfo=timezone.utc))
]


class _Chosen(Form):
    since: _Time | None = None
    until: _Time | None = None
    lot: str | None = None
    supplier: str | None = None
    grade: str | None = None
    label: str | None = None
    verdict: Verdict | None = None

    @property
    def filter(self) -> Filter:
        return Filter(**{name: getattr(self, name) for name in _Chosen.model_fields})


class _Listing(_Chosen):
    before: int | None = None


class _Export(_Chosen):
    rows: Literal["pieces", "defects"] = "pieces"
    separator: Literal[",", ";"] = ","


class History:
    def __init__(self, station: Station) -> None:
        self._station, self._store = station, station.reporter.store

    def routes(self) -> list[Route]:
        return [
            get("/history", self._summary),
            get("/history/pieces", self._pieces),
            get("/history/export.csv", self._export),
            get("/history/report", self._report),
        ]

    def _summary(self, form: _Chosen) -> dict[str, Any]:
        store, chosen, rules = self._store, form.filter, self._station.product.judge.rules
        return {
            "totals": store.totals(chosen),
            "grade_order": [grade.name for grade in rules.grades] if rules else [],
            "timeline": store.timeline(chosen),
            "pareto": store.pareto(chosen),
            "suppliers": list(store.yield_by("supplier", chosen).items())[:_MOST_GROUPS],
            "lots": list(store.yield_by("lot", chosen).items())[:_MOST_GROUPS],
            "dirt": [(lot, count.summary()) for lot, count in list(store.dirt_by_lot(chosen).items())[:_MOST_GROUPS]],
            "most_groups": _MOST_GROUPS,
            "alarms": store.events("alarm", chosen, _MOST_ALARMS),
            "choices": {name: values[:_MOST_CHOICES] for name, values in vars(store.choices()).items()},
            **self._page(chosen, None),
        }

    def _pieces(self, form: _Listing) -> dict[str, Any]:
        return self._page(form.filter, form.before)

    def _page(self, chosen: Filter, before: int | None) -> dict[str, list[PieceRow] | bool]:
        rows = self._store.pieces(chosen, before, PAGE_ROWS + 1)
        return {"pieces": rows[:PAGE_ROWS], "has_more": len(rows) > PAGE_ROWS}

    def _export(self, form: _Export) -> Response:
        chunks = csv_chunks(self._store, form.filter, rows=form.rows, separator=form.separator)
        return StreamingResponse(
            chunks, media_type="text/csv", headers=attachment(f"{self._station.name}-{form.rows}.csv")
        )

    def _report(self, form: _Chosen) -> Response:
        return HTMLResponse(shift_report(self._store, form.filter, self._station.name))
