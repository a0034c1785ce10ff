"""History: totals, charts, lists and exports of the pieces that a filter chooses."""

from collections.abc import Callable
from dataclasses import replace
from datetime import datetime, timezone
from typing import Annotated, Any, Literal

from pydantic import AwareDatetime, Field
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

from flawline.reports.exports import csv_chunks
from flawline.reports.presentation import Presentation
from flawline.reports.shift_report import shift_report
from flawline.store.store import PieceRow, Store
from flawline.store.totals import GROUPS, Filter
from flawline.types import Units, Verdict
from flawline.web.endpoints import BrowserZone, Form, attachment, get

PAGE_ROWS = 30
_MOST_GROUPS = 50
_MOST_ALARMS = 12
_MOST_CHOICES = 500

_Time = Annotated[
    AwareDatetime, Field(ge=datetime(1970, 1, 1, tzinfo=timezone.utc), lt=datetime(9000, 1, 1, tzinfo=timezone.utc))
]


class Chosen(Form):
    since: _Time | None = None
    until: _Time | None = None
    lot: str | None = None
    supplier: str | None = None
    grade: str | None = None
    label: str | None = None
    verdict: Verdict | None = None
    product: str | None = None
    station: str | None = None
    last_seq: int | None = Field(None, ge=0, le=2**62)
    zone: BrowserZone = None

    @property
    def filter(self) -> Filter:
        return Filter(**{name: getattr(self, name) for name in Chosen.model_fields if name != "zone"})


class _Listing(Chosen):
    before: int | None = None


class _Export(Chosen):
    rows: Literal["pieces", "defects", "cuts"] = "pieces"
    separator: Literal[",", ";"] = ","


class History:
    def __init__(
        self,
        store: Store,
        name: str,
        grade_order: Callable[[], list[str]] = list,
        units: Callable[[], Units] = lambda: "mm",
    ) -> None:
        self._store, self._name, self._grade_order, self._units = store, name, grade_order, units

    def routes(self) -> list[Route]:
        return [
            get("/history", self._summary),
            get("/history/pieces", self._pieces),
            get("/history/export.csv", self._export),
            get("/history/report", self._report),
        ]

    def _summary(self, form: Chosen) -> dict[str, Any]:
        store = self._store
        chosen = replace(form.filter, last_seq=store.last_seq())
        return {
            "last_seq": chosen.last_seq,
            "totals": store.totals(chosen),
            "grade_order": self._grade_order(),
            "timeline": store.timeline(chosen, form.zone),
            "pareto": store.pareto(chosen),
            **{f"{name}s": list(found.items()) for name, found in store.yields(GROUPS, chosen, _MOST_GROUPS).items()},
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
        chunks = csv_chunks(self._store, form.filter, rows=form.rows, separator=form.separator, shown=self._shown(form))
        return StreamingResponse(chunks, media_type="text/csv", headers=attachment(f"{self._name}-{form.rows}.csv"))

    def _report(self, form: Chosen) -> Response:
        return HTMLResponse(shift_report(self._store, form.filter, self._name, self._shown(form)))

    def _shown(self, form: Chosen) -> Presentation:
        return Presentation(form.zone, self._units())
