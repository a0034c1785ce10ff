"""How the material on the belt is divided into pieces."""

from typing import Literal

from pydantic import Field

from flawline.files.settings import Settings
from flawline.models.card import Outline


class PieceSettings(Settings):
    kind: Literal["separate", "continuous", "triggered"] = "separate"
    length_mm: float = Field(1000, ge=10, le=20_000)  # continuous: of each piece
    outline: Outline | None = None  # None: as the model's card says
    least_spacing_mm: float = Field(10, gt=0, le=500)  # separate: this much belt ends a piece
    shortest_mm: float | None = Field(None, gt=0)  # separate: anything shorter is debris
    longest_mm: float = Field(15_000, gt=0, le=100_000)  # separate: anything longer is uninspected

    def shortest_piece_mm(self, is_rectangle: bool) -> float:
        """Boards, tiles and sheets come with large chips, while shaped parts may be small themselves."""
        return self.shortest_mm or (40.0 if is_rectangle else 15.0)
