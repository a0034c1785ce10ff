"""Stored pieces as CSV for a spreadsheet."""

import csv
import io
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from flawline.errors import SettingsError
from flawline.reports import cuts
from flawline.reports.presentation import AS_STORED, Presentation
from flawline.store.store import Store
from flawline.store.totals import Filter

SEPARATORS = (",", ";", "\t")
_WORK_S, _REST_S = 0.001, 0.009
_FORMULA_STARTS = ("=", "+", "-", "@")
_PIECE = ("station", "seq", "id", "time", "local_time", "lot", "supplier", "product", "verdict", "grade")
_PIECE_MORE = (
    *("reason", "class", "length_mm", "width_mm", "inspected_m2", "defect_count", "parts", "value", "cut_yield"),
    *("dirt_mm2_per_m2", "dirt_mm2_per_kg", "gate", "clock_synced", "model", "model_hash", "profile", "profile_hash"),
    *("file", "sensitivity", "rules_hash", "parts_hash", "bow_mm"),
)
_DEFECT = ("class", "subtype", "score", "along_mm", "across_mm", "length_mm", "width_mm", "area_mm2")
_LOT = ("pieces", "passed", "rejected", "uninspected", "pass_share", "length_m", "inspected_m2", "cut_yield", "value")

Rows = Iterator[Sequence[Any]]


def csv_chunks(
    store: Store,
    chosen: Filter,
    rows: str = "pieces",
    separator: str = ",",
    alone: bool = False,
    shown: Presentation = AS_STORED,
) -> Iterator[bytes]:
    """UTF-8 with the mark that Excel needs. With semicolons, numbers have decimal commas.

    Unless it is `alone` in its process it rests often, since Python at work holds up the inspection's thread.
    """
    if rows not in TABLES or separator not in SEPARATORS:
        raise SettingsError(f"Rows may be {', '.join(TABLES)}, separated by a comma, a semicolon or a tab.")
    table = shown.table(TABLES[rows](store, chosen))
    return table_as_csv(table if alone else _with_rests(table), separator)


def _with_rests(rows: Rows) -> Rows:
    rested_s = time.monotonic()
    for row in rows:
        yield row
        if time.monotonic() - rested_s > _WORK_S:
            time.sleep(_REST_S)
            rested_s = time.monotonic()


def table_as_csv(rows: Rows, separator: str) -> Iterator[bytes]:
    yield "\ufeff".encode()
    while True:
        text, batch = io.StringIO(), islice(rows, 500)
        csv.writer(text, delimiter=separator).writerows([_cell(value, separator) for value in row] for row in batch)
        if not text.tell():
            return
        yield text.getvalue().encode()


def _cell(value: Any, separator: str) -> Any:
    if isinstance(value, float):
        return f"{value:.6f}".rstrip("0").rstrip(".").replace(".", "," if separator == ";" else ".")
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS):
        return f"'{value}"
    return value


def _pieces(store: Store, chosen: Filter) -> Rows:
    labels = store.choices().labels
    yield *_PIECE, *_PIECE_MORE, *(f"count_{label}" for label in labels)
    for record in store.records(chosen):
        record |= {f"dirt_{name}": (record["dirt"] or {}).get(name) for name in ("mm2_per_m2", "mm2_per_kg")}
        record |= {"parts": len(record["cuts"]), "value": sum(cut["value"] for cut in record["cuts"])}
        counts = (record["class_counts"].get(label, 0) for label in labels)
        yield *(record.get(name) for name in (*_PIECE, *_PIECE_MORE)), *counts


def _defects(store: Store, chosen: Filter) -> Rows:
    yield *_PIECE, *_DEFECT, "face"
    for record in store.records(chosen):
        of_piece = [record.get(name) for name in _PIECE]
        for defect in record["defects"]:
            if chosen.label in (None, defect["class"]):
                yield *of_piece, *(defect[name] for name in _DEFECT), defect.get("face")


def _cuts(store: Store, chosen: Filter) -> Rows:
    yield *_PIECE, *cuts.COLUMNS
    for record in cuts.with_outcomes(store, store.records(chosen)):
        of_piece = [record.get(name) for name in _PIECE]
        for cut in record["cuts"]:
            yield *of_piece, *(cut[name] for name in cuts.COLUMNS)


def _lots(store: Store, chosen: Filter) -> Rows:
    dirt, grades = store.dirt_by_lot(chosen), store.choices().grades
    yield "lot", *_LOT, *(f"grade_{grade}" for grade in grades), "dirt_mm2_per_m2", "dirt_mm2_per_kg"
    for lot, totals in reversed(store.yield_by("lot", chosen).items()):
        specks = (getattr(dirt.get(lot), name, None) for name in ("mm2_per_m2", "mm2_per_kg"))
        yield (
            lot,
            *(getattr(totals, name) for name in _LOT),
            *(totals.grades.get(grade, 0) for grade in grades),
            *specks,
        )


TABLES: dict[str, Callable[[Store, Filter], Rows]] = {
    "pieces": _pieces,
    "defects": _defects,
    "cuts": _cuts,
    "lots": _lots,
}
