"""From a judged piece to its record and rows, and back."""

import heapq
import json
import math
import sqlite3
import zlib
from collections import Counter, defaultdict
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Any

from flawline.errors import DeviceError
from flawline.grading.dirt import DirtCount
from flawline.grading.judgement import Judgement
from flawline.inspection.piece import Back, Defect, Piece
from flawline.reporting.messages import PieceMessage, valid_text
from flawline.store.image_archive import Place
from flawline.store.saw import Outcome
from flawline.store.totals import ORIGIN, origin_of, to_ms

_SIZES_MM = ("along_mm", "across_mm", "length_mm", "width_mm", "start_mm", "end_mm", "left_mm", "right_mm")
_COLUMNS = """seq, time_ms, lot_id, verdict, grade, classes, defects, length_mm, width_mm, inspected_m2, cut_mm, value,
    synced, run_s, pack, pack_offset, pack_bytes, id, product, reason, station_seq"""


@dataclass(frozen=True)
class Provenance:
    product: str
    model: str
    model_hash: str
    profile: str
    profile_hash: str
    lot: str | None = None
    supplier: str | None = None
    sensitivity: float = 0.0
    rules_hash: str | None = None
    parts_hash: str | None = None
    back_profile_hash: str | None = None


@dataclass(frozen=True)
class Judged:
    piece: Piece
    judgement: Judgement
    time: datetime
    provenance: Provenance
    saw: Outcome | None = None  # None: its product plans no cuts
    plc_registers: bytes | None = None  # None: there is no PLC


def pictured_defects(judged: Judged, most: int) -> list[int]:
    """Whose pictures are sent: the defect that decided the grade and, of a rejected piece, the largest others."""
    defects, deciding = judged.piece.defects, judged.judgement.defect_index
    if judged.judgement.verdict != "reject":
        most = min(most, deciding is not None)
    return heapq.nlargest(most, range(len(defects)), key=lambda index: (index == deciding, defects[index].area_mm2))


def image_topic(piece_id: str, index: int) -> str:
    return f"image/{piece_id}/{index}"


def piece_message(judged: Judged, pictured: list[int], **stamp: Any) -> PieceMessage:
    piece, judgement = judged.piece, judged.judgement
    defects = [_defect_fields(defect, piece) for defect in piece.defects]
    for index in pictured:
        defects[index]["image"] = image_topic(piece.id, index)
    cuts = [vars(cut) | {"start_mm": _round(cut.start_mm), "end_mm": _round(cut.end_mm)} for cut in judgement.cuts]
    fields = {
        "id": piece.id,
        "time": judged.time,
        "label": piece.label,
        "file": piece.file and valid_text(piece.file),
        "score": _round(piece.score, 3),
        "length_mm": _round(piece.length_mm),
        "width_mm": _round(piece.width_mm),
        "bow_mm": None if piece.bow_mm is None else _round(piece.bow_mm, 1),
        "inspected_m2": _round(piece.inspected_m2, 6),
        "back": piece.back and _back_fields(piece.back, judged.provenance),
        "cuts": cuts,
        "cut_yield": None if judgement.cut_yield is None else _round(judgement.cut_yield, 4),
        "dirt": judgement.dirt and judgement.dirt.summary() | {"sums": _sums(judgement.dirt)},
        "defect_count": len(defects),
        "class_counts": Counter(defect.label for defect in piece.defects),
        "defects": defects,
    }
    said = vars(judgement) | vars(judged.provenance)
    texts = {name: valid_text(value) for name, value in said.items() if isinstance(value, str)}
    return PieceMessage.model_validate(said | texts | stamp | fields)


def piece_of(record: PieceMessage) -> Piece:
    """Without pictures and outlines, which are in a pack."""
    defects = tuple(Defect(**defect.model_dump(exclude={"image"})) for defect in record.defects)
    unseen = (record.reason or "not seen") if record.verdict == "uninspected" else None
    back = Back(**record.back.model_dump(exclude={"profile_hash"})) if record.back else None
    sizes = record.length_mm, record.width_mm, record.inspected_m2
    return Piece(
        record.id,
        0,
        0,
        *sizes,
        record.score,
        defects,
        unseen=unseen,
        label=record.label,
        bow_mm=record.bow_mm,
        back=back,
    )


def insert_piece(
    sql: sqlite3.Connection, seq: int, record: PieceMessage, dirt: DirtCount | None, run_s: float, place: Place | None
) -> None:
    """`seq` is its number in this store, which may hold the pieces of many stations."""
    list_piece(sql, seq, record, dirt, run_s, place)
    sql.execute("INSERT INTO records VALUES (?, ?)", (seq, zlib.compress(record.payload(), 1)))


def list_piece(
    sql: sqlite3.Connection, seq: int, record: PieceMessage, dirt: DirtCount | None, run_s: float, place: Place | None
) -> None:
    """Its row in `pieces`."""
    areas_mm2: dict[str, float] = defaultdict(float)
    for defect in record.defects:
        areas_mm2[defect.label] += defect.area_mm2
    classes = {label: (count, round(areas_mm2[label], 4)) for label, count in record.class_counts.items() if count}
    row = (
        *(seq, max(to_ms(record.time), 0), _lot_id(sql, record, dirt), record.verdict, record.grade or ""),
        *(json.dumps(classes, separators=(",", ":")), record.defect_count),
        *(record.length_mm, record.width_mm, record.inspected_m2),
        None if record.cut_yield is None else record.cut_yield * record.length_mm,
        sum(cut.value for cut in record.cuts),
        *(record.clock_synced, run_s, *(place or (None, None, None)), record.id, record.product, record.reason),
        None if seq == record.seq else record.seq,
    )
    sql.execute(f"INSERT INTO pieces ({_COLUMNS}) VALUES ({', '.join('?' * len(row))})", row)


def insert_gate_outcome(sql: sqlite3.Connection, piece_id: str, outcome: str, lateness_ms: float) -> None:
    sql.execute("INSERT OR REPLACE INTO gates VALUES (?, ?, ?)", (piece_id, outcome, lateness_ms))


def last_run_s(sql: sqlite3.Connection) -> float:
    """How long stations had run on this store when its newest piece came."""
    return sql.execute("SELECT ifnull((SELECT run_s FROM pieces ORDER BY seq DESC LIMIT 1), 0)").fetchone()[0]


def find_record(sql: sqlite3.Connection, piece_id: str) -> tuple[Any, ...] | None:
    """Its sequence number, its zipped record, and the three parts of its `Place`, which are None without pictures."""
    query = "SELECT seq, zipped, pack, pack_offset, pack_bytes FROM pieces JOIN records USING (seq) WHERE id = ?"
    return sql.execute(query, (piece_id,)).fetchone()


def unzip(zipped: bytes) -> bytes:
    try:
        return zlib.decompress(zipped)
    except (zlib.error, TypeError) as error:
        raise DeviceError("A stored record is damaged. Replace the card or disk soon.") from error


def read_record(zipped: bytes) -> PieceMessage:
    return PieceMessage.model_validate_json(unzip(zipped))


def _lot_id(sql: sqlite3.Connection, record: PieceMessage, dirt: DirtCount | None) -> int:
    names = origin_of(record)
    found = sql.execute(f"SELECT id, dirt FROM lots WHERE ({', '.join(ORIGIN)}) = (?, ?, ?, ?)", names).fetchone()
    new = f"INSERT INTO lots ({', '.join(ORIGIN)}) VALUES (?, ?, ?, ?)"
    lot_id, earlier = found or (sql.execute(new, names).lastrowid, None)
    if dirt and record.verdict != "uninspected":
        total = DirtCount(**json.loads(earlier)) + dirt if earlier else dirt
        sql.execute("UPDATE lots SET dirt = ? WHERE id = ?", (json.dumps(asdict(total), default=float), lot_id))
    return lot_id or 0


def _sums(dirt: DirtCount) -> dict[str, float | None]:
    """What a subscriber needs to add up a lot."""
    return {name: value and float(f"{value:.7g}") for name, value in vars(dirt).items() if name != "counts"}


def _back_fields(back: Back, provenance: Provenance) -> dict[str, Any]:
    sizes = {"length_mm": _round(back.length_mm), "width_mm": _round(back.width_mm)}
    return sizes | {"inspected_m2": _round(back.inspected_m2, 6), "profile_hash": provenance.back_profile_hash}


def _defect_fields(defect: Defect, piece: Piece) -> dict[str, Any]:
    fields: dict[str, Any] = {name: _round(getattr(defect, name)) for name in _SIZES_MM}
    fields.update(label=defect.label, subtype=defect.subtype, face=defect.face if piece.back else None)
    fields.update(score=_round(defect.score, 3), area_mm2=_round(defect.area_mm2, 4))
    return fields


def _round(value: float, places: int = 2) -> float:
    """JSON has no NaN, and one in a record would spoil every sum that it enters."""
    return round(float(value), places) if math.isfinite(value) else 0.0
