"""Joins the findings of overlapping tiles, so that a defect on their border counts once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from flawline.imaging.boxes import intersection
from flawline.imaging.masks import mask_within
from flawline.types import Box, Finding

_SAME_SHARE = 0.3  # of the smaller one's pixels, where both tiles looked
_EDGE_PX = 4  # a finding this near a tile's cut edge may go on beyond it


@dataclass(frozen=True)
class Tile:
    """`box` was inspected to judge `core`; cores tile the surface."""

    box: Box
    core: Box


@dataclass(eq=False, slots=True)
class _Sighting:
    finding: Finding
    tile: Tile | None  # None if it was joined from parts

    @property
    def clearance_px(self) -> float:
        """From the nearest edge at which its tile was cut."""
        if self.tile is None:
            return 0
        sides = zip(self.finding.box_px, self.tile.box, self.tile.core, strict=True)
        return min((abs(own - edge) for own, edge, core in sides if edge != core), default=np.inf)


class TileMerge:
    def __init__(self) -> None:
        self._settled: list[Finding] = []
        self._open: list[_Sighting] = []

    @property
    def findings(self) -> list[Finding]:
        return self._settled + [sighting.finding for sighting in self._open]

    def add(self, tile: Tile, findings: Sequence[Finding]) -> None:
        """Tiles come in reading order; `findings` are in the tile's own pixels."""
        self._settled += [s.finding for s in self._open if s.finding.box_px[3] <= tile.box[1]]
        self._open = [s for s in self._open if s.finding.box_px[3] > tile.box[1]]
        earlier = [s for s in self._open if intersection(s.finding.box_px, tile.box)]
        left, top, is_whole = *tile.box[:2], tile.box == tile.core
        for finding in findings:
            placed = finding.moved(left, top) if left or top else finding
            if not (is_whole or intersection(placed.box_px, tile.core)):
                continue
            sighting = _Sighting(placed, tile)
            twins = earlier and [other for other in earlier if _same(placed, other.finding)]
            for twin in twins:
                earlier.remove(twin)
                self._open.remove(twin)
                sighting = _joined(sighting, twin)
            if twins:
                earlier.append(sighting)
            self._open.append(sighting)

    def forget_above(self, row_px: int) -> None:
        """One row above is kept of each finding that crosses, which shows that it began earlier."""
        self._settled = [_below(found, row_px - 1) for found in self._settled if found.box_px[3] > row_px]
        self._open = [
            replace(s, finding=_below(s.finding, row_px - 1)) for s in self._open if s.finding.box_px[3] > row_px
        ]


def _below(finding: Finding, row_px: int) -> Finding:
    left, top, right, bottom = finding.box_px
    if top >= row_px:
        return finding
    return replace(
        finding, box_px=(left, row_px, right, bottom), mask=finding.mask[row_px - top :].copy(), exact_area_px=None
    )


def _same(a: Finding, b: Finding) -> bool:
    if not (shared := intersection(a.box_px, b.box_px)):
        return False
    first, second = mask_within(a, shared), mask_within(b, shared)
    both = np.count_nonzero(first & second)
    return bool(both > _SAME_SHARE * min(np.count_nonzero(first), np.count_nonzero(second)))


def _joined(a: _Sighting, b: _Sighting) -> _Sighting:
    """The better view where one tile saw all of the defect, and otherwise the two parts together."""
    clearer, other = (a, b) if a.clearance_px >= b.clearance_px else (b, a)
    if clearer.clearance_px > _EDGE_PX and 2 * clearer.finding.area_px >= other.finding.area_px:
        return clearer
    corners = np.array([a.finding.box_px, b.finding.box_px])
    box = (*corners[:, :2].min(axis=0).tolist(), *corners[:, 2:].max(axis=0).tolist())
    larger = max(a.finding, b.finding, key=lambda finding: finding.area_px)
    mask = mask_within(a.finding, box) | mask_within(b.finding, box)
    score = max(a.finding.score, b.finding.score)
    return _Sighting(replace(larger, score=score, box_px=box, mask=mask, exact_area_px=None), None)
