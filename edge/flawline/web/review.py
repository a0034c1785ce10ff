"""Review: which pieces are worth a look, which were marked, and their export for a labelling tool."""

import math
from collections import Counter
from contextlib import suppress
from functools import lru_cache
from typing import Any

from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from flawline.errors import FlawlineError, InputError
from flawline.files.archives import zipped
from flawline.models.folder import read_card
from flawline.models.soundness.unknown import LABEL as UNKNOWN
from flawline.reporting.messages import PieceMessage
from flawline.station.station import Station
from flawline.store.annotations import is_reviewed
from flawline.store.records import find_record, read_record
from flawline.store.store import MAX_PAGE
from flawline.store.totals import ORIGIN, Filter
from flawline.web.data_set import data_set_members
from flawline.web.endpoints import attachment, get
from flawline.web.history import Chosen

QUEUE_PIECES = 12
_QUEUE_CANDIDATES = 300


class _Exported(Chosen):
    only_marked: bool = False


class Review:
    def __init__(self, station: Station) -> None:
        self._station, self._store = station, station.reporter.store
        self._margin = lru_cache(2 * _QUEUE_CANDIDATES)(self._margin_of)

    def routes(self) -> list[Route]:
        return [
            get("/review", self._overview),
            get("/review/classes", self._classes),
            get("/review/marked", self._marked),
            get("/review/pieces.zip", self._chosen_pieces),
            get("/teach/data-set.zip", self._reviewed_pieces),
        ]

    def _overview(self) -> dict[str, Any]:
        """Of the present product. Pieces whose review was begun lead the queue."""
        product = self._station.product
        marked = self._store.annotations.by_piece(product.name)
        begun = [piece_id for piece_id, annotations in marked.items() if not is_reviewed(annotations)]
        latest = self._store.pieces(Filter(product=product.name), limit=_QUEUE_CANDIDATES)
        fresh = [row.id for row in latest if row.has_pictures and row.id not in marked]
        fresh.sort(key=lambda piece_id: self._margin(piece_id, product.model.threshold))
        return {
            "reviewed": len(marked) - len(begun),
            "begun": len(begun),
            "marks": Counter(each.kind for own in marked.values() for each in own if not each.ends_review),
            "queue": (begun + fresh)[:QUEUE_PIECES],
        }

    def _margin_of(self, piece_id: str, threshold: float) -> float:
        """How near, in logits, the model came to deciding otherwise about anything on the piece."""
        with self._store.database.reading() as sql, suppress(FlawlineError):
            if found := find_record(sql, piece_id):
                record = read_record(found[1])
                scores = [threshold if each.label == UNKNOWN else each.score for each in record.defects]
                return min(abs(_logit(score) - _logit(threshold)) for score in scores or [record.score])
        return math.inf

    def _classes(self) -> list[str]:
        """The model's, and those that operators have added."""
        product = self._station.product
        marked = self._store.annotations.by_piece(product.name).values()
        added = sorted({each.label for own in marked for each in own if each.label})
        return list(dict.fromkeys([*product.model.card.classes, *added]))

    def _marked(self, form: Chosen) -> list[dict[str, Any]]:
        """Also those that History no longer holds."""
        marked = self._store.annotations.by_piece()
        shown = {"id", "time", "verdict", "grade", "reason", "lot", "length_mm", "width_mm", "defect_count"}
        return [
            record.model_dump(include=shown)
            | {"station_seq": record.seq, "is_marked": True, "is_reviewed": is_reviewed(marked.get(record.id, ()))}
            for record in self._store.annotations.records()
            if _matches(form.filter, record)
        ]

    def _chosen_pieces(self, form: _Exported) -> Response:
        if form.only_marked:
            return self._export([row["id"] for row in self._marked(form)], "marked")
        rows = self._store.pieces(form.filter, limit=MAX_PAGE)
        return self._export([row.id for row in rows if row.has_pictures or row.is_marked], "chosen")

    def _reviewed_pieces(self) -> Response:
        marked = self._store.annotations.by_piece(self._station.product.name)
        return self._export([piece_id for piece_id, own in marked.items() if is_reviewed(own)], "reviewed")

    def _export(self, piece_ids: list[str], kind: str) -> Response:
        if not piece_ids:
            raise InputError(f"No {kind} piece is stored with its pictures.")
        jobs, known = self._station.jobs, {}
        for name, settings in jobs.settings.products.items():
            with suppress(FlawlineError):  # the classes of its pieces are numbered as they come
                known[name] = read_card(jobs.choices.of(name).applied_to(settings).model).classes
        content = zipped(data_set_members(self._store, piece_ids, known))
        name = f"{self._station.name}-{kind}-pieces.zip"
        return StreamingResponse(content, media_type="application/zip", headers=attachment(name))


def _matches(chosen: Filter, record: PieceMessage) -> bool:
    return (
        all(getattr(chosen, name) in (None, getattr(record, name)) for name in (*ORIGIN, "grade", "verdict"))
        and (chosen.label is None or chosen.label in record.class_counts)
        and (chosen.since is None or chosen.since <= record.time)
        and (chosen.until is None or record.time < chosen.until)
    )


def _logit(score: float) -> float:
    score = min(max(score, 1e-3), 1 - 1e-3)
    return math.log(score / (1 - score))
