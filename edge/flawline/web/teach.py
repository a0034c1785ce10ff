"""Teach: learn from stored pieces, try a model or a sensitivity on them, switch, and roll back."""

import re
import threading
from dataclasses import dataclass
from typing import Any

from pydantic import Field
from starlette.routing import Route

from flawline.errors import InputError
from flawline.methods.detector.adaptation.adapting import FEWEST_PIECES, MOST_PICTURES, can_adapt
from flawline.models.card import Outline
from flawline.models.folder import find_model, load_model
from flawline.models.model import Model
from flawline.reporting.messages import Name
from flawline.station.product import Product
from flawline.station.station import Station
from flawline.store.annotations import is_reviewed
from flawline.store.store import MAX_PAGE, PieceRow
from flawline.store.totals import Filter
from flawline.web.adapting_job import AdaptingJob
from flawline.web.background_job import BackgroundJob
from flawline.web.endpoints import Form, get, post
from flawline.web.model_shelf import ModelShelf
from flawline.web.replay import Replay, Side
from flawline.web.review import Review
from flawline.web.training_job import TrainingJob, taught_pieces

TRAINING_PIECES = 10, 300
REPLAY_PIECES = 30


class _Listing(Form):
    after: int = 0
    up_to: int | None = Field(None, ge=0, le=2**62)
    limit: int = Field(REPLAY_PIECES, ge=1, le=TRAINING_PIECES[1])
    only_clear: bool = False


class _Training(Form):
    name: Name
    piece_ids: list[Name] = Field(max_length=TRAINING_PIECES[1])
    flawed_ids: list[Name] = Field([], max_length=TRAINING_PIECES[1])


class _Change(Form):
    """Another model, which starts from its own threshold, or another sensitivity for the present one."""

    model: str | None = None
    sensitivity: float = Field(0, ge=-1, le=1)


@dataclass(frozen=True)
class _RunningReplay:
    job: BackgroundJob
    product: Product
    about: dict[str, Any]


class Teach:
    def __init__(self, station: Station) -> None:
        self._station, self._store = station, station.reporter.store
        self._state, self._shelf = station.state_folder.absolute(), ModelShelf(station)
        self._lock = threading.Lock()
        self._training: BackgroundJob | None = None
        self._is_adapting = False
        self._replay: _RunningReplay | None = None

    def routes(self) -> list[Route]:
        return [
            get("/teach", self._overview),
            get("/teach/pieces", self._pictured),
            post("/teach/training", self._start_training),
            post("/teach/adapt", self._start_adapting),
            post("/teach/cancel", self._cancel_training),
            post("/teach/replay", self._start_replay),
            post("/teach/use", self._use),
            post("/teach/roll-back", self._roll_back),
            *self._shelf.routes(),
            *Review(self._station).routes(),
        ]

    def close(self) -> None:
        self._cancel_training()
        self._end_replay()

    def _overview(self) -> dict[str, Any]:
        return {
            "models": list(self._shelf.all()),
            "removable": list(self._shelf.own()),
            "can_roll_back": self._station.jobs.can_roll_back,
            "can_adapt": can_adapt(self._station.product.model.card),
            "training": self._training and _progress(self._training) | {"is_adapting": self._is_adapting},
            "replay": self._describe_replay(),
        }

    def _pictured(self, form: _Listing) -> list[PieceRow]:
        """The present product's newest pieces that can be inspected again."""
        chosen = Filter(product=self._station.product.name, last_seq=form.up_to)

        def is_wanted(row: PieceRow) -> bool:
            return row.has_pictures and row.verdict != "uninspected" and not (form.only_clear and row.defect_count)

        for page in (form.limit, MAX_PAGE):  # the short list nearly always does
            rows = [row for row in self._store.pieces(chosen, limit=page) if row.seq > form.after]
            found = list(filter(is_wanted, rows))
            if len(found) >= form.limit or len(rows) < page:
                break
        return found[: form.limit]

    def _start_training(self, form: _Training) -> None:
        piece_ids = list(dict.fromkeys(form.piece_ids))
        if len(piece_ids) < TRAINING_PIECES[0]:
            raise InputError(f"Teaching needs {TRAINING_PIECES[0]} good pieces or more. Run some more.")
        product = self._station.product
        training = TrainingJob(
            state=self._state,
            folder=self._shelf.free_folder(form.name),
            piece_ids=piece_ids,
            flawed_ids=form.flawed_ids,
            is_web=product.pieces.kind == "continuous",
            outline=_outline(product),
        )
        self._start("flawline.web.training_job", training)

    def _start_adapting(self) -> None:
        product = self._station.product
        marked = self._store.annotations.by_piece(product.name)
        piece_ids = [piece_id for piece_id, own in marked.items() if is_reviewed(own)][:MOST_PICTURES]
        if len(piece_ids) < FEWEST_PIECES:
            raise InputError(f"Adapting needs {FEWEST_PIECES} reviewed pieces or more; twenty do well. Review some.")
        folder = self._shelf.free_folder(re.sub(r"(-adapted(-\d+)?)?$", "-adapted", product.model.name, count=1))
        job = AdaptingJob(state=self._state, folder=folder, piece_ids=piece_ids, start_from=product.settings.model)
        self._start("flawline.web.adapting_job", job)

    def _start(self, module: str, job: TrainingJob) -> None:
        with self._lock:
            if self._training and self._training.is_running:
                raise InputError("The station is being taught already. Wait for that, or cancel it.")
            self._training, self._is_adapting = BackgroundJob(module, job), isinstance(job, AdaptingJob)

    def _cancel_training(self) -> None:
        with self._lock:
            if self._training:
                self._training.cancel()
            self._training = None

    def _start_replay(self, form: _Change) -> None:
        product = self._station.product
        present = product.settings
        other = self._station.jobs.settings_with_model(self._shelf.find(form.model)) if form.model else present
        marked = list(self._store.annotations.by_piece(product.name))[:REPLAY_PIECES]
        piece_ids = list(dict.fromkeys([row.id for row in self._pictured(_Listing())] + marked))
        if not piece_ids:
            raise InputError("No piece of this product is stored with its pictures. Run some pieces first.")
        replay = Replay(
            state=self._state,
            present=Side(model=present.model, sensitivity=present.sensitivity, rules=present.rules),
            other=Side(model=other.model, sensitivity=form.sensitivity, rules=other.rules),
            outline=present.pieces.outline,
            piece_ids=piece_ids,
        )
        known = sorted(taught_pieces(find_model(other.model)).intersection(piece_ids))
        notes = _what_else_changes(product, load_model(other.model)) if form.model else []
        about = {"change": form, "total": len(piece_ids), "known": known, "notes": notes}
        with self._lock:
            self._end_replay()
            self._replay = _RunningReplay(BackgroundJob("flawline.web.replay", replay), product, about)

    def _describe_replay(self) -> dict[str, Any] | None:
        """A replay says nothing once the product that it started from has changed."""
        if (replay := self._replay) is None or replay.product is not self._station.product:
            return None
        progress = _progress(replay.job)
        pieces = [report["piece"] for report in replay.job.reports if "piece" in report]
        return progress | replay.about | {"pieces": pieces}

    def _end_replay(self) -> None:
        if replay := self._replay:
            self._replay = None
            replay.job.cancel()

    def _use(self, form: _Change) -> dict[str, list[str]]:
        jobs, before = self._station.jobs, self._station.product
        if form.model is None:
            jobs.set_sensitivity(form.sensitivity)
        else:
            jobs.use_model(self._shelf.find(form.model))
        self._end_replay()
        return {"notes": _what_else_changes(before, self._station.product.model) if form.model else []}

    def _roll_back(self) -> None:
        self._station.jobs.roll_back_model()
        self._end_replay()


def _outline(product: Product) -> Outline:
    return product.pieces.outline or product.model.card.outline


def _what_else_changes(product: Product, model: Model) -> list[str]:
    """What an operator would not expect of giving the product this model."""
    notes, rules = [], product.judge.rules
    if unnamed := rules and rules.uncovered_classes(model.card.classes):
        notes.append(f"The grading rules do not name {', '.join(unnamed)}, so any such defect rejects the piece.")
    if product.sensitivity:
        notes.append(f"The sensitivity of {product.sensitivity:+g} stays with {product.model.name}: it starts from 0.")
    if _outline(product) == "rectangle" != (product.pieces.outline or model.card.outline):
        notes.append(
            f"{model.name} takes pieces of any shape, so broken corners and edges are no longer looked for. "
            "To keep that check, set the product's outline to rectangle."
        )
    return notes


def _progress(job: BackgroundJob) -> dict[str, Any]:
    is_running = job.is_running  # read first: once it is false, the reports are complete
    newest = {key: value for report in list(job.reports) for key, value in report.items() if key != "piece"}
    return newest | {"is_running": is_running, "error": job.error}
