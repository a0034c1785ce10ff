"""What the line tells the station."""

import uuid
from concurrent.futures import Future
from dataclasses import dataclass, field

from flawline.inspection.piece import Piece
from flawline.inspection.pipeline import InspectedFace
from flawline.trouble import Trouble


@dataclass(frozen=True)
class Arrival:
    """A piece's leading end has come into view."""

    belt_mm: float
    seen_s: float
    id: str = field(default_factory=lambda: uuid.uuid4().hex)

    def piece(self, face: InspectedFace) -> Piece:
        return face.as_piece(self.id, self.seen_s, self.belt_mm)


@dataclass(frozen=True)
class Seen:
    """Every piece on this stretch of belt is known."""

    start_mm: float
    end_mm: float


@dataclass(frozen=True)
class Gap:
    """Belt that went by unseen, with whatever lay on it."""

    length_mm: float
    trouble: Trouble  # its code is that of the alarm which tells of it


@dataclass(frozen=True)
class RanBack:
    """The belt ran back so far that anything may now lie on it from here on."""

    belt_mm: float


@dataclass(frozen=True)
class Undecided:
    """A piece has gone by whose verdict waits for its second run."""

    id: str
    length_mm: float


Event = Arrival | Piece | Seen | Gap | RanBack | Undecided
LineEvent = Event | Future[Piece]
"""A piece may still be on the thread pool when the line tells of it."""
