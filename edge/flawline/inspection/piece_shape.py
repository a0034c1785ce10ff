"""The shape of a piece, gathered from its mask band by band: its edges, its width and what it lacks."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from flawline.imaging.presence import mask_edges
from flawline.inspection.missing_material import CELL_PX, missing_material
from flawline.models.mirroring import Edges
from flawline.types import Finding, Mask

_WHOLE_SHARE = 0.95  # of the usual width; beside a narrower span the edge may be broken
_BLOCK_ROWS = 64


@dataclass(frozen=True, eq=False)
class Sides:
    width_px: float
    rows_px: np.ndarray  # where the left edge is known
    lefts_px: np.ndarray

    @classmethod
    def of_width(cls, width_px: int) -> "Sides":
        return cls(width_px, np.zeros(1), np.zeros(1))

    def left_px(self, row_px: float) -> float:
        """Across counts from the edge beside a place, since boards lie askew and bow."""
        return float(np.interp(row_px, self.rows_px, self.lefts_px))


class PieceShape:
    def __init__(self) -> None:
        self._rows: list[np.ndarray] = []
        self._edges: list[Edges] = []
        self._cells: list[Mask] = []

    def add(self, top_px: int, mask: Mask) -> Edges:
        """Gives the edges of these rows. Those without material, such as a dark band's, go on from the row before."""
        before = self._edges[-1][-1] if self._edges else np.array((0, mask.shape[1]), np.int32)
        edges = mask_edges(np.ascontiguousarray(mask), before)
        self._rows.append(np.arange(top_px, top_px + len(mask)))
        self._edges.append(edges)
        self._cells.append(mask[-top_px % CELL_PX :: CELL_PX, CELL_PX // 2 :: CELL_PX].copy())
        return edges

    def sides(self) -> Sides | None:
        """None if no mask has come."""
        if not self._edges:
            return None
        rows, edges = np.concatenate(self._rows), np.concatenate(self._edges)
        block = min(_BLOCK_ROWS, len(edges))
        count = len(edges) // block
        lefts, rights = np.sort(edges[: count * block].reshape(count, block, 2), axis=1)[:, block // 2].T
        width_px = float(np.sort(edges[:, 1] - edges[:, 0])[len(edges) // 2])
        whole = rights - lefts >= min(_WHOLE_SHARE * width_px, (rights - lefts).max())
        return Sides(width_px, rows[block // 2 :: block][:count][whole], lefts[whole])

    def missing_material(self, known: Sequence[Finding]) -> list[Finding]:
        """For a piece that should be a rectangle, and of which every row has come."""
        return missing_material(np.concatenate(self._cells), known) if self._cells else []
