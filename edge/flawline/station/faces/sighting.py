"""One face of a board that waits for the other, and the piece that comes of it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from flawline.inspection.faces import joined
from flawline.inspection.piece import Back, Piece
from flawline.station.jobs import Job
from flawline.station.settings import BackSettings
from flawline.tracking.events import Event

Send = Callable[[Event, Job], None]

_SCALE_TOLERANCE = 0.005  # of a size: two profiles never agree exactly


@dataclass(frozen=True, eq=False)
class Sighting:
    piece: Piece
    job: Job

    def tolerance_mm(self, size_mm: float) -> float:
        settings = self.job.product.settings.back or BackSettings(turned_over=True)
        return settings.tolerance_mm + _SCALE_TOLERANCE * size_mm

    def measures(self, length_mm: float, width_mm: float, tolerances: float = 1) -> bool:
        pairs = (self.piece.length_mm, length_mm), (self.piece.width_mm, width_mm)
        return all(abs(own - other) <= tolerances * self.tolerance_mm(own) for own, other in pairs)

    def has_size_of(self, other: "Sighting") -> bool:
        return self.measures(other.piece.length_mm, other.piece.width_mm)

    def with_back(self, back: "Sighting") -> Piece:
        """One board. Whatever speaks against the two belonging together leaves the back out."""
        if not self.has_size_of(back):
            sizes = f"the faces differ in size: {_size(self.piece)} and {_size(back.piece)}"
            return self.alone(f"back: {back.piece.unseen}" if back.piece.unseen else sizes)
        if _set_up(self.job) != _set_up(back.job):
            return self.alone("the product, model or sensitivity was changed between its faces")
        return joined(self.piece, back.piece)

    def alone(self, reason: str) -> Piece:
        return replace(
            self.piece, unseen=f"front: {self.piece.unseen}" if self.piece.unseen else reason, back=Back(0, 0, 0)
        )

    def without_front(self, reason: str) -> Piece:
        blank = replace(self.piece, inspected_m2=0, defects=(), sections=())
        return replace(joined(blank, self.piece), unseen=reason)


def _size(piece: Piece) -> str:
    return f"{piece.length_mm:.0f} x {piece.width_mm:.0f} mm"


def _set_up(job: Job) -> tuple[str, str, float]:
    return job.product.name, job.product.model.digest, job.product.sensitivity
