"""What every drawn material yields."""

from dataclasses import dataclass

from flawline.types import Finding, Image, Mask


@dataclass(frozen=True, eq=False)
class Drawing:
    """A surface from edge to edge, with no belt around it; its top row leads."""

    pixels: Image
    mm_per_px: float
    defects: tuple[Finding, ...] = ()
    mask: Mask | None = None  # where there is material, if not everywhere
    back: "Drawing | None" = None  # the other face, as a camera sees it with the same end leading
