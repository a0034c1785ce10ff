"""A piece's own frame: millimetres along from its leading end and across from its left edge, however it lies."""

import math
from dataclasses import dataclass, field

import numpy as np

from flawline.types import Scale

Matrix = tuple[float, float, float, float]
"""2 x 2, row by row."""


@dataclass(frozen=True, eq=False)
class Axes:
    """The picture's axes in mm, turned so that `v` runs along the piece and `u` across it."""

    scale: Scale
    skew: float = 0.0  # in radians; positive if the trailing end lies further to the right

    @property
    def matrix(self) -> Matrix:
        """From pixels to u and v."""
        sin, cos, (across, along) = math.sin(self.skew), math.cos(self.skew), self.scale
        return across * cos, -along * sin, across * sin, along * cos

    def from_pixels(self, x: np.ndarray | float, y: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        ux, uy, vx, vy = self.matrix
        return np.add(ux * x, uy * y), np.add(vx * x, vy * y)

    def to_pixels(self, u: np.ndarray, v: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        sin, cos = math.sin(self.skew), math.cos(self.skew)
        return (u * cos + v * sin) / self.scale.across, (v * cos - u * sin) / self.scale.along


@dataclass(frozen=True)
class End:
    """A straight end, v = `v` + `slope` (u - `u`). A saw does not always cut square."""

    v: float
    slope: float = 0.0
    u: float = 0.0

    def at(self, u: np.ndarray) -> np.ndarray:
        return self.v + self.slope * (u - self.u)


@dataclass(frozen=True, eq=False)
class PieceFrame:
    axes: Axes
    leading: End
    trailing: End
    width_mm: float
    sides: np.ndarray = field(default_factory=lambda: np.zeros((3, 1)))  # v, left u and right u, where it is whole
    bow_mm: float | None = None

    @classmethod
    def of_rows(cls, scale: Scale, top_px: float = 0, bottom_px: float = 0, width_px: float = 0) -> "PieceFrame":
        """For material that fills the picture."""
        return cls(Axes(scale), End(top_px * scale.along), End(bottom_px * scale.along), width_px * scale.across)

    @property
    def length_mm(self) -> float:
        """On the centre line."""
        return self.trailing.v - self.leading.v

    def place(self, x: np.ndarray | float, y: np.ndarray | float) -> tuple[np.ndarray, np.ndarray]:
        """Across and along, of points in the picture. Across counts from the edge beside each, since boards bow."""
        u, v = self.axes.from_pixels(x, y)
        return u - np.interp(v, self.sides[0], self.sides[1]), v - self.leading.v

    def leading_row_px(self) -> float:
        """Where the centre line meets the leading end."""
        return float(self.axes.to_pixels(np.array(self.leading.u), np.array(self.leading.v))[1])

    def left_px(self, row_px: float) -> float:
        columns, rows = self.axes.to_pixels(self.sides[1], self.sides[0])
        return float(np.interp(row_px, rows, columns))
