"""What a draft would do: its products are loaded as a station would, and tried on stored pieces."""

import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from flawline.calibration.profile import Profile
from flawline.errors import FlawlineError
from flawline.grading.judge import Judge
from flawline.grading.judgement import Judgement
from flawline.hardware.contract import Result, attempt
from flawline.hardware.settings import GateSettings, gates_by_name
from flawline.reporting.messages import PieceMessage
from flawline.station import checks
from flawline.station.editing.draft import Draft
from flawline.station.jobs import other_classes
from flawline.station.named_paths import normal
from flawline.station.product import Product, load_product
from flawline.station.settings import ProductSettings, RunSettings, StationSettings
from flawline.store.records import piece_of
from flawline.store.store import Store
from flawline.store.totals import Filter

PREVIEW_PIECES = 100
_NEEDS_INSPECTING = ("model", "sensitivity", "profile", "pieces", "back")


@dataclass(frozen=True)
class Regraded:
    product: str
    pieces: list[dict[str, Any]]  # each with its judgement `now` and `then`


def changed_products(draft: Draft, settings: RunSettings, find_profile: Callable[[str], Profile]) -> list[Product]:
    """Refuses what a station would refuse at its start."""
    files, products = draft.files(), []
    with tempfile.TemporaryDirectory(prefix="flawline-draft-") as scratch:
        copies = {path: Path(scratch, f"{index}-{path.name}") for index, path in enumerate(files)}
        for path, copy in copies.items():
            copy.write_bytes(files[path])
        for name, product in settings.products.items():
            drafted = _with_copies(product, copies)
            if drafted != draft.present.products.get(name):
                others = other_classes(settings, name, draft.choices.of(name))
                try:
                    products.append(load_product(name, drafted, others, find_profile))
                except FlawlineError as error:
                    text = str(error)
                    for path, copy in copies.items():
                        text = text.replace(str(copy), str(path))
                    raise type(error)(text) from None
    return products


def regraded(draft: Draft, product: Product, store: Store) -> Regraded | None:
    """From the defects that the records hold, so it needs no pictures."""
    if (present := draft.present.products.get(product.name)) is None:
        return None
    try:
        others = other_classes(draft.present, product.name, draft.choices.of(product.name))
        judge: Judge | None = Judge(present, product.model.card.classes, others)
    except FlawlineError:  # the change may be what mends them
        judge = None
    pieces = []
    for record in _latest_records(store, product.name):
        piece = piece_of(record)
        now = _outcome(judge.preview(piece) if judge else record)
        pieces.append({"id": record.id, "seq": record.seq, "now": now, "then": _outcome(product.judge.preview(piece))})
    return Regraded(product.name, pieces)


def advice(draft: Draft, settings: RunSettings, running: Product | None, store: Store | None) -> Iterator[Result]:
    """None of it keeps a change from being saved: a broker may be set up tomorrow."""
    present = draft.present
    if settings.mqtt and settings.mqtt != present.mqtt:
        yield attempt("Broker", partial(checks.check_broker, settings))
    gates = _gates(settings)
    if gates != _gates(present) and running and store:
        rows = store.pieces(Filter(product=running.name), limit=PREVIEW_PIECES)
        demands = checks.Demands(longest_piece_mm=max((row.length_mm for row in rows), default=None))
        for name, gate in gates.items():
            subject = "Gate" + name.removeprefix("gate").replace("s.", " ", 1)
            yield attempt(subject, partial(checks.check_gate, settings, gate, running, demands))
        if isinstance(settings, StationSettings) and settings.gates:
            yield attempt("Sorting", partial(checks.check_sorting, settings, running))
    if getattr(settings, "camera", None) != getattr(present, "camera", None):
        yield Result("Camera", "mind", "If the picture changes in size, turn or view, calibrate again under Set-up.")
    if settings.web != present.web:
        yield Result("Page", "mind", "Everyone may have to sign in again, and the page's address may change.")
    for name in settings.products.keys() & present.products.keys():
        if any(
            getattr(settings.products[name], key) != getattr(present.products[name], key) for key in _NEEDS_INSPECTING
        ):
            text = "This changes which defects are found, which the stored records cannot show. Teach compares models."
            yield Result(f"Product {name}", "mind", text)


def _gates(settings: RunSettings) -> dict[str, GateSettings]:
    return gates_by_name(getattr(settings, "gate", None), getattr(settings, "gates", {}))


def _with_copies(product: ProductSettings, copies: dict[Path, Path]) -> ProductSettings:
    rules, cutting = product.rules, product.cutting
    if cutting:
        cutting = cutting.model_copy(update={"parts": copies.get(normal(cutting.parts), cutting.parts)})
    return product.model_copy(update={"rules": rules and copies.get(normal(rules), rules), "cutting": cutting})


def _latest_records(store: Store, product: str) -> list[PieceMessage]:
    rows = store.pieces(Filter(product=product), limit=PREVIEW_PIECES)
    if not rows:
        return []
    chosen = Filter(since=min(row.time for row in rows), product=product, last_seq=rows[0].seq)
    records = (record for record in store.records(chosen) if record["seq"] >= rows[-1].seq)
    return [PieceMessage.model_validate(record) for record in islice(records, PREVIEW_PIECES)][::-1]


def _outcome(judged: Judgement | PieceMessage) -> dict[str, Any]:
    outcome = {name: getattr(judged, name) for name in ("verdict", "grade", "reason", "cut_yield")}
    return outcome | {"parts": len(judged.cuts), "value": round(sum(cut.value for cut in judged.cuts), 2)}
