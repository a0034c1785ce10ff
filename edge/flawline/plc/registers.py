"""The register map of docs/plc.md. Addresses count from 0, and a 32-bit value has its high word first."""

import struct
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from enum import IntEnum

from flawline.grading.judge import Judge
from flawline.grading.judgement import Judgement
from flawline.inspection.piece import Piece
from flawline.store.plc_queue import Waiting

MAP_VERSION = 1
ACKNOWLEDGE, RUN, TRIGGER, PRODUCT, LOT, COMMAND_RESULT = range(6)
STATUS, TICKET, CUTS = 10, 20, 40
MAX_CUTS = 3000
SIZE = CUTS + 5 * MAX_CUTS

VERDICTS = {"pass": 1, "reject": 2, "uninspected": 3}
STATES = {
    "running": 1,
    "idle": 2,
    "paused": 3,
    "camera_fault": 4,
    "drift": 5,
    "overload": 6,
    "disk_trouble": 7,
    "blind": 8,
}
_WORD, _LONG = 0xFFFF, 0x7FFF_FFFF  # a PLC may read 32 bits as signed


class CommandResult(IntEnum):
    NONE, BUSY, DONE, REFUSED = range(4)


@dataclass(frozen=True)
class Status:
    """In the order of its registers."""

    heartbeat: int = 0
    is_healthy: bool = False
    state: int = 0
    alarm_count: int = 0
    product: int = 0


def ticket_of(seq: int) -> int:
    """Fits one register and is never 0, which a PLC writes while it starts."""
    return (seq - 1) % _WORD + 1


def number_in(names: Sequence[str], name: str | None) -> int:
    """From 1; 0 if it is not there."""
    return names.index(name) + 1 if name in names else 0


def describe_piece(piece: Piece, judgement: Judgement, judge: Judge, product: int) -> bytes:
    """The registers from the verdict on. They are fixed now, since rules and parts may change while it waits."""
    grade = number_in([grade.name for grade in judge.rules.grades] if judge.rules else [], judgement.grade)
    parts, cuts = [part.name for part in judge.parts], judgement.cuts[:MAX_CUTS]
    counts = min(len(piece.defects), _WORD), len(cuts)
    sizes = _tenths(piece.length_mm), _tenths(piece.width_mm)
    return struct.pack(
        ">4H2IH12x", VERDICTS[judgement.verdict], grade, product, counts[0], *sizes, counts[1]
    ) + b"".join(
        struct.pack(">2IH", _tenths(cut.start_mm), _tenths(cut.end_mm - cut.start_mm), number_in(parts, cut.part))
        for cut in cuts
    )


def read_only(status: Status, waiting_count: int, lost_count: int, head: Waiting | None, now_ms: int) -> list[int]:
    """From `STATUS` on; all after its end are 0."""
    words = [MAP_VERSION, *astuple(status), waiting_count, lost_count, 0, 0]
    if head:
        age_ms = min(max(now_ms - head.time_ms, 0), _LONG)
        packed = struct.pack(">H2I", ticket_of(head.seq), head.seq & _LONG, age_ms) + head.registers
        words += struct.unpack(f">{len(packed) // 2}H", packed)
    return [word & _WORD for word in words]


def _tenths(length_mm: float) -> int:
    """Rounded from what the record holds."""
    return round(min(10 * round(length_mm, 2), _LONG)) if length_mm > 0 else 0
