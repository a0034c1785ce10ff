"""What is said about a specimen."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

Declaration = Literal["agrees", "disagrees", "cannot tell"]
Outcome = Literal["agrees", "disagrees", "cannot tell", "named", "unknown", "voided"]
"""Of a saved specimen: its declaration, or with no declared species whether it got a name."""


@dataclass(frozen=True)
class Candidate:
    species: str
    score: float  # likeness from 0 to 1, not a probability
    photo_id: str  # of the species' closest reference photo
    photo_path: Path


@dataclass(frozen=True)
class Answer:
    species: str | None
    candidates: tuple[Candidate, ...]  # the best three, best first, even with no species
    reason: str | None  # why there is no species
    threshold: float  # the likeness that a name needs
    faults: tuple[str | None, ...]  # for each photo, why it was left out
    agree_threshold: float = 1
    declared: str | None = None
    declaration: Declaration | None = None
    declaration_reason: str | None = None
    declared_candidate: Candidate | None = None  # wherever it ranks, if the library has it

    @property
    def headline(self) -> str:
        return self.species or ("no usable picture" if all(self.faults) else "unknown")

    def as_json(self) -> dict[str, Any]:
        fields: dict[str, Any] = {
            "species": self.species,
            "candidates": [
                {"species": each.species, "score": round(each.score, 4), "reference": str(each.photo_path)}
                for each in self.candidates
            ],
            "reason": self.reason,
            "threshold": round(self.threshold, 4),
            "agree_threshold": round(self.agree_threshold, 4),
        }
        if self.declared is not None:
            fields |= {name: getattr(self, name) for name in ("declared", "declaration", "declaration_reason")}
        return fields
