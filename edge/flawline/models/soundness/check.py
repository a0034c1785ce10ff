"""Holds each tile, after its method has inspected it, against what sound and judgeable surface looks like."""

from dataclasses import dataclass, replace
from typing import Protocol

from flawline.imaging.masks import covered_share
from flawline.imaging.survey import PATCH_PX, survey
from flawline.models.soundness.cells import Cells, SeenTile
from flawline.models.soundness.judgeability import (
    LARGE_SHARE,
    OTHER_MATERIAL,
    has_sharp_edge,
    is_other_material,
    why_featureless,
    why_obscured,
    why_partly_unseen,
)
from flawline.models.soundness.record import SoundSurface
from flawline.models.soundness.unknown import LABEL, ColourMap
from flawline.types import Finding, Inspection

_MOST_SENSITIVE = 0.25  # of the least evidence, however low the threshold
_EDGES_TRIED = 4


class TileCheck(Protocol):
    def __call__(self, tile: SeenTile, result: Inspection, threshold: float) -> Inspection: ...


@dataclass(frozen=True)
class SoundnessCheck:
    surface: SoundSurface
    trained_threshold: float

    def __call__(self, tile: SeenTile, result: Inspection, threshold: float) -> Inspection:
        seen, limits, material = survey(tile.image), self.surface.judgeable, self.surface.material
        if obscured := why_obscured(seen, limits):
            return replace(result, unseen=obscured)
        if min(tile.image.shape[:2]) < PATCH_PX:
            return result
        is_other, colour_map = False, None
        if self.surface.colours:
            colour_map = ColourMap(Cells.of(tile, result.findings), self.surface.colours)
            is_other = bool(material and is_other_material(seen, colour_map, material))
            result = _with_unknown(result, self._unknown(colour_map, self.surface.colours.least_evidence, threshold))
        unseen = why_featureless(seen, limits)
        if unseen and any(has_sharp_edge(tile.image, found.box_px) for found in result.findings[:_EDGES_TRIED]):
            unseen = None
        if not unseen and _reported_share(tile, result) < LARGE_SHARE:  # or a defect explains the lack
            unseen = why_partly_unseen(seen, colour_map, limits)
        unseen = result.unseen or unseen or (OTHER_MATERIAL if is_other else None)
        return replace(result, unseen=unseen) if unseen else result

    def _unknown(self, colour_map: ColourMap, least_evidence: float, threshold: float) -> list[Finding]:
        """A region's odds grow with the square of its evidence, and the least evidence scores the trained threshold."""
        odds_per_square = _odds(self.trained_threshold) / least_evidence**2
        needed = max((_odds(threshold) / odds_per_square) ** 0.5, _MOST_SENSITIVE * least_evidence)
        return [
            Finding(LABEL, 1 - 1 / (1 + odds_per_square * evidence**2), box_px, mask)
            for evidence, box_px, mask in colour_map.regions(needed)
        ]


def _with_unknown(result: Inspection, regions: list[Finding]) -> Inspection:
    """Where the method itself called a part of a region unknown, the whole takes the part's place."""
    if not regions:
        return result
    kept = [found for found in result.findings if found.label != LABEL or covered_share(found, regions) < 0.5]
    return replace(result, findings=(*kept, *regions), score=max(result.score, regions[0].score))


def _reported_share(tile: SeenTile, result: Inspection) -> float:
    return sum(found.mask.size for found in result.findings) / tile.image[..., 0].size


def _odds(probability: float) -> float:
    return probability / max(1 - probability, 1e-12)
