"""Finds the regions whose colour is unlike sound surface, and which the model's own findings do not explain."""

from typing import NamedTuple

import cv2
import numpy as np

from flawline.imaging.colour_cells import dominant_colour, lightness_of, polytope_norms
from flawline.imaging.compiled import kernel
from flawline.imaging.outlines import cropped, enlarged
from flawline.models.soundness.cells import RIM_CELLS, Cells, closed, dilated
from flawline.models.soundness.patches import sharp_patches
from flawline.models.soundness.record import Colours
from flawline.types import Box, Floats, Mask

LABEL = "unknown"

_MOST_PER_CELL, PER_PATCH_CELL = 3.0, 0.25
_EXPLAINED_BY_ONE, _EXPLAINED_BY_ALL = 0.7, 0.9  # shares of a region; fragments along its rim do not give its size
_LEAST_EDGE, _EDGE_CELLS = 1.0, 3  # a step in colour, as a norm, and the bands on each side that it is taken between
_ISLAND_CELLS, _ISLAND_SHARE, _ISLAND_NORM = 40, 0.9, 1.5  # the share is of the band round it that is surface
_PLAIN_NORM = 2.5
_MOST_REGIONS = 32


class Region(NamedTuple):
    evidence: float
    """The sum, over its unexplained cells, of how far each one's norm is above 1."""
    box_px: Box
    mask: Mask


class ColourMap:
    """Each cell's distance from the tile's dominant colour, as a norm that is 1 at the limit of sound surface."""

    def __init__(self, cells: Cells, colours: Colours) -> None:
        usual, self._radii, self._normals = colours.arrays
        self._cells, self._is_plain = cells, colours.is_plain
        self._is_mostly_named = cells.is_mostly_named
        likely_sound = cells.surface if self._is_mostly_named else cells.unexplained
        self.dominant = dominant_colour(cells.colours, likely_sound, self._radii, usual)
        self._norms = polytope_norms(cells.colours, self.dominant, self._normals)

    def pigment(self) -> float:
        """The warmth gained as the lightness falls by one. Under any lamp wood has some; metal and paper, none."""
        lightness, warmth, _ = self._cells.colours[:, self._cells.unexplained]
        if not len(lightness):
            return 0.0
        darkness = lightness.mean() - lightness
        return float(darkness @ warmth / (darkness @ darkness + 1e-6))

    def share_darker_than(self, level: float) -> float:
        """Of the surface, counting only what is neither sound nor explained."""
        dark = self._cells.colours[0] < lightness_of(level)
        if not dark.any():
            return 0.0
        dark &= self._cells.unexplained & (self._norms > 1)
        return int(np.count_nonzero(dark)) / max(int(np.count_nonzero(self._cells.surface)), 1)

    def regions(self, least_evidence: float) -> list[Region]:
        """The strongest first, each at its whole size."""
        taken = np.zeros_like(self._cells.surface)
        regions = self._unlike_in_colour(least_evidence, taken)
        for patch in sharp_patches(self._cells, least_evidence / PER_PATCH_CELL) if self._is_plain else ():
            if not (patch & taken).any():
                taken |= patch
                regions.append(Region(PER_PATCH_CELL * int(np.count_nonzero(patch)), *self._in_pixels(patch)))
        return sorted(regions, key=lambda region: -region.evidence)

    def _unlike_in_colour(self, least_evidence: float, taken: Mask) -> list[Region]:
        """Marks its regions in `taken`."""
        excess, total = _excess(self._norms, self._cells.unexplained)
        if total < least_evidence or self._is_mostly_named:
            return []
        beyond = (self._norms > 1) & self._cells.surface
        count, labels = cv2.connectedComponents(dilated(beyond, 1).view(np.uint8))
        evidence = np.bincount(labels.ravel(), excess.ravel(), count)
        regions = []
        for label in np.argsort(-evidence)[: min(np.count_nonzero(evidence >= least_evidence), _MOST_REGIONS)]:
            core = (labels == label) & beyond
            if taken[core].any() or self._is_explained(core):
                continue
            region = self._grown(core)
            if self._stands_out(core, region):
                taken |= region
                regions.append(Region(float(evidence[label]), *self._in_pixels(region)))
        return regions

    def _is_explained(self, core: Mask) -> bool:
        counts = (np.count_nonzero(core[top:bottom, left:right]) for left, top, right, bottom in self._cells.halos)
        by_one = max(counts, default=0) / np.count_nonzero(core)
        return bool(by_one > _EXPLAINED_BY_ONE or 1 - self._cells.unexplained[core].mean() > _EXPLAINED_BY_ALL)

    def _grown(self, core: Mask) -> Mask:
        """With the cells beside it that are nearer to its colour than to the surface's, since a stain fades out."""
        colours = self._cells.colours
        offset = (colours[:, core].mean(axis=1) - self.dominant) / self._radii
        weights = offset / self._radii / (offset @ offset + 1e-6)
        alike = (np.tensordot(weights, colours, 1) > weights @ self.dominant + 0.5) & self._cells.surface
        count, labels = cv2.connectedComponents(closed(alike | core).view(np.uint8))
        return (np.bincount(labels[core], minlength=count) > 0)[labels]

    def _stands_out(self, core: Mask, region: Mask) -> bool:
        """Foreign matter has an edge, is a large island, or is plainly wrong. Uneven light is none of these."""
        ring = dilated(region, _EDGE_CELLS) & ~region
        around = ring & self._cells.surface
        if not around.any() or (self._norms[core] > _PLAIN_NORM).mean() > 0.25:
            return True
        is_island = np.count_nonzero(core) >= _ISLAND_CELLS and around[ring].mean() > _ISLAND_SHARE
        is_dark = self._cells.colours[0, core].mean() < self.dominant[0]  # a soft, bright island is gloss
        if is_island and is_dark and (self._norms[core] > _ISLAND_NORM).mean() > 0.25:
            return True
        if (free := around & self._cells.unexplained).any():  # a named defect's edge is not this region's
            around = free
        rim, colours = region & dilated(around, _EDGE_CELLS), self._cells.colours
        step = colours[:, rim].mean(axis=1) - colours[:, around].mean(axis=1)
        return bool((self._normals @ step).max() > _LEAST_EDGE)

    def _in_pixels(self, region: Mask) -> tuple[Box, Mask]:
        """Where a region reaches the rim that was left out, it goes on through the rim's cells that are unlike too."""
        rim = dilated(region, RIM_CELLS) & ~self._cells.surface & (self._norms > 1)
        (left, top, _, _), cells = cropped(region | rim)
        size_px = self._cells.size_px
        return cropped(enlarged(cells * np.uint8(255), size_px) > 127, left * size_px, top * size_px)


@kernel
def _excess(norms: Floats, counted: Mask) -> tuple[Floats, float]:
    excess, total = np.zeros(norms.shape, np.float32), 0.0
    for y in range(norms.shape[0]):
        for x in range(norms.shape[1]):
            if norms[y, x] > 1 and counted[y, x]:
                excess[y, x] = min(norms[y, x] - 1, _MOST_PER_CELL)
                total += excess[y, x]
    return excess, total
