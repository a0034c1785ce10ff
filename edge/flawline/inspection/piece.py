"""A piece as the station saw it, in millimetres."""

from dataclasses import dataclass, replace

from flawline.types import Face

BoxMm = tuple[float, float, float, float]
"""Left, start, right and end."""


@dataclass(frozen=True)
class Defect:
    """Along counts from the piece's leading end, across from its left edge. Sizes come from the outline."""

    label: str
    score: float
    along_mm: float
    across_mm: float
    length_mm: float  # the largest span, in any direction
    width_mm: float  # the narrowest
    area_mm2: float
    start_mm: float  # the extent along
    end_mm: float
    left_mm: float  # the extent across
    right_mm: float
    outline_mm: tuple[tuple[float, float], ...] = ()  # across, along
    subtype: str | None = None
    face: Face = "front"


@dataclass(frozen=True)
class Section:
    """A span of a piece as the camera saw it. Its top left corner lies at `start_mm`, `left_mm`."""

    start_mm: float
    left_mm: float
    mm_per_px: float
    width_px: int
    height_px: int
    jpeg: bytes
    left_px: int | None = None  # its first column in the piece's image; None in format 1, which hid the background
    mask: bytes = b""  # see `sections.pack_mask`; empty where the material fills the picture


@dataclass(frozen=True)
class Back:
    """A board's second face, as it was measured and pictured. Its defects are among the piece's."""

    length_mm: float
    width_mm: float
    inspected_m2: float
    sections: tuple[Section, ...] = ()


@dataclass(frozen=True)
class Piece:
    id: str
    seen_s: float  # when its leading end was exposed, on the monotonic clock
    belt_mm: float  # where its leading end lies on the belt
    length_mm: float
    width_mm: float
    inspected_m2: float
    score: float
    defects: tuple[Defect, ...] = ()
    carried_defects: tuple[Defect, ...] = ()  # of a web: counted on an earlier piece, and reaching into this one
    unseen: str | None = None
    label: str | None = None
    sections: tuple[Section, ...] = ()
    booked_mm: float | None = None  # the belt that goes with it at the gate, where that is more than its length
    bow_mm: float | None = None  # sideways, of a rectangle: how far its middle lies from the line between its ends
    file: str | None = None  # the picture's name, where a folder is the camera
    back: Back | None = None  # with it, `sections` show the front; see `faces.faces_of`

    @property
    def all_sections(self) -> tuple[Section, ...]:
        return self.sections + (self.back.sections if self.back else ())

    def without_pictures(self) -> "Piece":
        return replace(self, sections=(), back=self.back and replace(self.back, sections=()))
