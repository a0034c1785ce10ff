"""The values that pictures and inspectors are made of."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

Image = NDArray[np.uint8]
"""Height x width x 3 in B, G, R order, or height x width where a function says that it takes grey."""

Mask = NDArray[np.bool_]

Floats = NDArray[np.float32]

Box = tuple[int, int, int, int]
"""Left, top, right and bottom; right and bottom lie just outside."""

LabelledBox = tuple[str, tuple[float, float, float, float]]
"""A class's name, and a box in any one unit."""

Verdict = Literal["pass", "reject", "uninspected"]
Units = Literal["mm", "inch"]

Face = Literal["front", "back"]


class Scale(NamedTuple):
    """Millimetres per pixel. A line-scan camera's pixels are seldom square."""

    across: float
    along: float

    @classmethod
    def of(cls, mm_per_px: "float | Scale") -> "Scale":
        return mm_per_px if isinstance(mm_per_px, Scale) else cls(mm_per_px, mm_per_px)

    @property
    def mm2_per_px(self) -> float:
        return self.across * self.along


@dataclass(frozen=True, eq=False)
class Finding:
    """A defect in a picture. `mask` has the shape of `box_px`; sizes are measured from it."""

    label: str
    score: float
    box_px: Box
    mask: Mask
    exact_area_px: float | None = None  # for methods that measure to a fraction of a pixel
    subtype: str | None = None

    @property
    def area_px(self) -> float:
        return float(np.count_nonzero(self.mask)) if self.exact_area_px is None else self.exact_area_px

    def moved(self, right_px: int, down_px: int) -> "Finding":
        left, top, right, bottom = self.box_px
        box_px = left + right_px, top + down_px, right + right_px, bottom + down_px
        return Finding(self.label, self.score, box_px, self.mask, self.exact_area_px, self.subtype)


@dataclass(frozen=True)
class Inspection:
    """What was found in a picture. `score` is the highest score, 0 to 1, even where nothing was reported."""

    findings: tuple[Finding, ...]
    score: float
    label: str | None = None  # a classifier's answer for the whole picture
    unseen: str | None = None  # why some of the surface could not be judged

    @property
    def verdict(self) -> Verdict:
        if self.unseen:
            return "uninspected"
        return "reject" if self.findings else "pass"


@dataclass(frozen=True, eq=False)
class Frame:
    """A camera's picture, with the middle of its exposure on the monotonic clock."""

    pixels: Image
    time_s: float
