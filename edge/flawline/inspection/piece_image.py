"""What a camera saw of one face of a piece."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from flawline.types import Face, Image, Mask, Scale


class Unseen(NamedTuple):
    """Rows whose pixels are missing or cannot be trusted."""

    top_px: int
    bottom_px: int
    reason: str


@dataclass(frozen=True, eq=False)
class PieceImage:
    """A whole piece from its leading end on, or one band of it. The bands of a piece have the same columns."""

    pixels: Image  # corrected for lens and light, and otherwise as the camera gave them, background included
    mask: Mask | None = None  # true where there is material; None if it fills the picture, as a web does
    scale: Scale | None = None
    face: Face = "front"
    unseen: tuple[Unseen, ...] = ()  # in order
    slid_px: float = 0.0  # how far to the right the piece had slid on the belt when this band was taken

    @classmethod
    def missing(cls, row_count: int, width_px: int, scale: Scale, reason: str) -> "PieceImage":
        """A band that no frame showed. It takes no memory."""
        pixels = np.broadcast_to(np.uint8(0), (row_count, width_px, 3))
        return cls(pixels, None, scale, unseen=(Unseen(0, row_count, reason),))

    def spans(self) -> Iterator[tuple[slice, str | None]]:
        """All rows in order, each span with the reason why it is unseen, if it is."""
        done_px = 0
        for top_px, bottom_px, reason in self.unseen:
            if top_px > done_px:
                yield slice(done_px, top_px), None
            yield slice(top_px, bottom_px), reason
            done_px = bottom_px
        if done_px < len(self.pixels):
            yield slice(done_px, len(self.pixels)), None


def unseen_if(reason: str | None, row_count: int) -> tuple[Unseen, ...]:
    """For a band that is unseen as a whole, or not at all."""
    return (Unseen(0, row_count, reason),) if reason else ()
