"""A stretch of material under inspection, from which pieces are taken."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial

import numpy as np

from flawline.files.images import encode_image
from flawline.inspection.measuring import measure
from flawline.inspection.missing_material import missing_material
from flawline.inspection.piece import Defect, Piece, Section
from flawline.models.model import Model
from flawline.models.tile_merge import Tile
from flawline.tracking.events import Arrival
from flawline.types import Finding, Image, Inspection, Mask

_WHOLE_SHARE = 0.95  # of the usual width; beside a narrower stretch the edge may be broken


@dataclass(frozen=True)
class Inspecting:
    """What surfaces are inspected with. `show` gets each inspected picture, for whoever watches."""

    model: Model
    mm_per_px: float
    pool: Executor | None = None
    show: Callable[[Image, Inspection], None] = lambda pixels, result: None


@dataclass(frozen=True)
class _Stretch:
    top_px: int
    bottom_px: int
    left_px: float
    width_px: float


class Surface:
    """Rows count from the surface's first; columns are the lane's."""

    def __init__(self, inspecting: Inspecting) -> None:
        self._inspecting = inspecting
        self._stretches: list[_Stretch] = []
        self._pictures: list[tuple[Tile, bytes]] = []
        # Not a method: that cycle would leave each board's pixels to the garbage collector, which seldom comes.
        keep_picture = partial(_keep_picture, inspecting, self._pictures)
        self.tiler = inspecting.model.start_tiler(inspecting.mm_per_px, inspecting.pool, keep_picture)

    def add(self, rows: Image, edges: np.ndarray | None = None, unseen: str | None = None) -> None:
        """`edges` holds each row's columns from and to; None stands for the whole width."""
        left_px, right_px = (0, rows.shape[1]) if edges is None else np.sort(edges, axis=0)[len(edges) // 2].tolist()
        self._stretches.append(_Stretch(self.tiler.fed_px, self.tiler.fed_px + len(rows), left_px, right_px - left_px))
        if unseen:
            self.tiler.skip(len(rows), unseen)
        else:
            self.tiler.feed(rows, edges)

    def take_piece(
        self, arrival: Arrival, top_px: int, bottom_px: int, unseen: str | None = None, cells: Sequence[Mask] = ()
    ) -> Piece:
        """Close the books on the rows down to `bottom_px`. A defect belongs to the piece on which it begins.

        `cells` show, from the top, where a piece that should be a rectangle has material.
        """
        mm_per_px = self._inspecting.mm_per_px
        result = self.tiler.result(top_px, bottom_px)
        findings = list(result.findings)
        if cells and not (unseen or result.unseen):
            findings += missing_material(np.concatenate(cells), result.findings)
            findings.sort(key=lambda finding: finding.box_px[1])
        stretches = [stretch for stretch in self._stretches if stretch.top_px < bottom_px]
        rows = [min(stretch.bottom_px, bottom_px) - max(stretch.top_px, top_px) for stretch in stretches]
        width_px = _usual([stretch.width_px for stretch in stretches], rows)
        whole = [s for s in stretches if s.width_px >= _WHOLE_SHARE * width_px]
        middles, lefts = [(s.top_px + s.bottom_px) / 2 for s in whole], [s.left_px for s in whole]

        def left_edge_px(row_px: float) -> float:
            """Across counts from the edge beside a place, since boards lie askew and bow."""
            return float(np.interp(row_px, middles, lefts))

        def measured(finding: Finding) -> Defect:
            return measure(finding, mm_per_px, left_edge_px(finding.box_px[1]), top_px)

        piece = Piece(
            id=arrival.id,
            seen_s=arrival.seen_s,
            belt_mm=arrival.belt_mm,
            length_mm=(bottom_px - top_px) * mm_per_px,
            width_mm=width_px * mm_per_px,
            inspected_m2=self._inspected_px(top_px, bottom_px, width_px) * mm_per_px**2 / 1e6,
            score=float(max([result.score, *(finding.score for finding in findings)])),
            defects=tuple(measured(finding) for finding in findings if finding.box_px[1] >= top_px),
            carried_defects=tuple(measured(finding) for finding in findings if finding.box_px[1] < top_px),
            unseen=unseen or result.unseen,
            label=result.label,
            sections=self._sections(top_px, bottom_px, left_edge_px),
        )
        self._forget_above(bottom_px)
        return piece

    def _inspected_px(self, top_px: int, bottom_px: int, width_px: float) -> float:
        bands = {(tile.core[1], tile.core[3]) for tile, _ in self._pictures}
        return width_px * sum(max(min(bottom, bottom_px) - max(top, top_px), 0) for top, bottom in bands)

    def _sections(self, top_px: int, bottom_px: int, left_edge_px: Callable[[float], float]) -> tuple[Section, ...]:
        mm_per_px = self._inspecting.mm_per_px
        return tuple(
            Section(
                (top - top_px) * mm_per_px,
                (left - left_edge_px((top + bottom) / 2)) * mm_per_px,
                mm_per_px,
                right - left,
                bottom - top,
                jpeg,
            )
            for (left, top, right, bottom), jpeg in ((tile.core, jpeg) for tile, jpeg in self._pictures)
            if top < bottom_px
        )

    def _forget_above(self, row_px: int) -> None:
        self.tiler.forget_above(row_px)
        self._stretches = [stretch for stretch in self._stretches if stretch.bottom_px > row_px]
        self._pictures[:] = [(tile, jpeg) for tile, jpeg in self._pictures if tile.core[3] > row_px]


def _usual(values: list[float], row_counts: list[int]) -> float:
    return float(np.median(np.repeat(values, row_counts))) if values else 0.0


def _keep_picture(
    inspecting: Inspecting, pictures: list[tuple[Tile, bytes]], tile: Tile, pixels: Image, result: Inspection
) -> None:
    left, top, right, bottom = np.subtract(tile.core, tile.box[:2] * 2)
    pictures.append((tile, encode_image(pixels[top:bottom, left:right])))
    inspecting.show(pixels, result)
