"""Teach: learn a surface from stored pieces, try a model or a sensitivity on them, switch, and roll back."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from flawline.errors import InputError, SettingsError
from flawline.files.folders import unused_folder
from flawline.models.card import CARD_NAME
from flawline.models.folder import bundled_models, find_model, read_model_files
from flawline.reporting.messages import Name
from flawline.station.product import Product
from flawline.station.station import Station
from flawline.store.store import MAX_PAGE, PieceRow
from flawline.web.background_job import BackgroundJob
from flawline.web.data_set import zipped_data_set
from flawline.web.endpoints import Form, attachment, get, post
from flawline.web.replay import Replay, Side
from flawline.web.training_job import TRAINING_NAME, TrainingJob

TRAINING_PIECES = 10, 300
REPLAY_PIECES = 30


class _Listing(Form):
    after: int = 0
    limit: int = Field(REPLAY_PIECES, ge=1, le=TRAINING_PIECES[1])
    only_clear: bool = False


class _Training(Form):
    name: Name
    piece_ids: list[Name] = Field(max_length=TRAINING_PIECES[1])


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
        self._folder = station.state_folder.absolute() / "models"
        self._lock = threading.Lock()
        self._training: BackgroundJob | None = None
        self._replay: _RunningReplay | None = None

    def routes(self) -> list[Route]:
        return [
            get("/teach", self._overview),
            get("/teach/pieces", self._pictured),
            get("/teach/data-set.zip", self._data_set),
            post("/teach/training", self._start_training),
            post("/teach/cancel", self._cancel_training),
            post("/teach/replay", self._start_replay),
            post("/teach/use", self._use),
            post("/teach/roll-back", self._roll_back),
        ]

    def close(self) -> None:
        self._cancel_training()
        self._end_replay()

    def _overview(self) -> dict[str, Any]:
        annotations = self._store.annotations.all()
        return {
            "models": list(self._models()),
            "can_roll_back": self._station.jobs.can_roll_back,
            "training_pieces": TRAINING_PIECES,
            "false_alarms": sum(annotation.kind == "false_alarm" for annotation in annotations),
            "misses": sum(annotation.kind == "miss" for annotation in annotations),
            "training": self._training and _progress(self._training),
            "replay": self._describe_replay(),
        }

    def _models(self) -> dict[str, str]:
        """What the page may choose from, by name: it never gives a path."""
        product = self._station.product
        taught = {card.parent.name: str(card.parent) for card in sorted(self._folder.glob(f"*/{CARD_NAME}"))}
        return taught | {name: name for name in bundled_models()} | {product.model.name: product.settings.model}

    def _model(self, name: str) -> str:
        if (model := self._models().get(name)) is None:
            raise SettingsError(f"The station has no model {name}.")
        return model

    def _pictured(self, form: _Listing) -> list[PieceRow]:
        """The present product's newest pieces that can be inspected again."""
        name = self._station.product.name

        def is_wanted(row: PieceRow) -> bool:
            is_usable = row.product == name and row.has_pictures and row.verdict != "uninspected"
            return is_usable and not (form.only_clear and row.defect_count)

        for page in (form.limit, MAX_PAGE):  # the short list nearly always does
            rows = [row for row in self._store.pieces(limit=page) if row.seq > form.after]
            found = list(filter(is_wanted, rows))
            if len(found) >= form.limit or len(rows) < page:
                break
        return found[: form.limit]

    def _data_set(self) -> Response:
        content = zipped_data_set(self._store, self._station.product.model.card.classes)
        name = f"{self._station.name}-marked-pieces.zip"
        return StreamingResponse(content, media_type="application/zip", headers=attachment(name))

    def _start_training(self, form: _Training) -> None:
        piece_ids = list(dict.fromkeys(form.piece_ids))
        if len(piece_ids) < TRAINING_PIECES[0]:
            raise InputError(f"Teaching needs {TRAINING_PIECES[0]} good pieces or more. Run some more.")
        with self._lock:
            if self._training and self._training.is_running:
                raise InputError("The station is being taught already. Wait for that, or cancel it.")
            folder = unused_folder(self._folder, form.name, taken=self._models())
            training = TrainingJob(state=self._folder.parent, folder=folder, piece_ids=piece_ids)
            self._training = BackgroundJob("flawline.web.training_job", training)

    def _cancel_training(self) -> None:
        with self._lock:
            if self._training:
                self._training.cancel()
            self._training = None

    def _start_replay(self, form: _Change) -> None:
        product = self._station.product
        present = product.settings
        other = self._station.jobs.settings_with_model(self._model(form.model)) if form.model else present
        marked = list(dict.fromkeys(annotation.piece_id for annotation in reversed(self._store.annotations.all())))
        marked = [piece_id for piece_id in marked[:REPLAY_PIECES] if self._is_of(piece_id, product.name)]
        piece_ids = list(dict.fromkeys([row.id for row in self._pictured(_Listing())] + marked))
        if not piece_ids:
            raise InputError("No piece of this product is stored with its pictures. Run some pieces first.")
        replay = Replay(
            state=self._folder.parent,
            present=Side(model=present.model, sensitivity=present.sensitivity, rules=present.rules),
            other=Side(model=other.model, sensitivity=form.sensitivity, rules=other.rules),
            outline=present.pieces.outline,
            piece_ids=piece_ids,
        )
        known = sorted(_taught_pieces(find_model(other.model)).intersection(piece_ids))
        unnamed = _unnamed_classes(product, read_model_files(other.model)[0].classes if form.model else ())
        about = {"change": form, "total": len(piece_ids), "known": known, "unnamed_classes": unnamed}
        with self._lock:
            self._end_replay()
            self._replay = _RunningReplay(BackgroundJob("flawline.web.replay", replay), product, about)

    def _is_of(self, piece_id: str, product: str) -> bool:
        stored = self._store.piece(piece_id)
        return stored is not None and stored.record.product == product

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
        jobs = self._station.jobs
        if form.model is None:
            jobs.set_sensitivity(form.sensitivity)
        else:
            jobs.use_model(self._model(form.model))
        self._end_replay()
        product = self._station.product
        return {"unnamed_classes": _unnamed_classes(product, product.model.card.classes if form.model else ())}

    def _roll_back(self) -> None:
        self._station.jobs.roll_back_model()
        self._end_replay()


def _unnamed_classes(product: Product, classes: Sequence[str]) -> list[str]:
    return product.judge.rules.uncovered_classes(classes) if product.judge.rules else []


def _progress(job: BackgroundJob) -> dict[str, Any]:
    is_running = job.is_running  # read first: once it is false, the reports are complete
    newest = {key: value for report in list(job.reports) for key, value in report.items() if key != "piece"}
    return newest | {"is_running": is_running, "error": job.error}


def _taught_pieces(model: Path) -> set[str]:
    path = model / TRAINING_NAME
    return set(TrainingJob.model_validate_json(path.read_bytes()).piece_ids) if path.is_file() else set()
