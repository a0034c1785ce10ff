"""A model ready for use: its inspector, its threshold and its scale."""

import logging
import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from flawline.errors import FlawlineError, InputError, SettingsError
from flawline.imaging.masks import rescaled
from flawline.imaging.survey import is_mosaic
from flawline.imaging.visibility import visibility
from flawline.imaging.zoom import zoomed
from flawline.models.card import ModelCard
from flawline.models.edge_class import named_by_place
from flawline.models.mirroring import Edges, within_outline, without_background
from flawline.models.registry import Inspector
from flawline.models.soundness.cells import SeenTile
from flawline.models.soundness.check import TileCheck
from flawline.models.tiling import TileListener, Tiler
from flawline.types import Image, Inspection, Scale

COARSEST_RATIO = 2.5
_SAME_SCALE = 0.1  # models are trained to bear more than this, and resampling costs time
_LOGITS_PER_SENSITIVITY = 3.0
_STRONG_SHRINK = 0.5
_LEAST_SHRUNK_PX = 96  # a picture that shrinks to less most likely came with a wrong scale, and would pass


@dataclass(frozen=True)
class _Resampling:
    """From a picture's pixels to those that the inspector gets, in one step."""

    scale: Scale | None
    zooms: tuple[float, float]  # across and along, to the model's scale
    own_zoom: float  # the method's, on top of those
    mm_per_px: float | None  # after both

    @property
    def whole_zooms(self) -> tuple[float, float]:
        return self.zooms[0] * self.own_zoom, self.zooms[1] * self.own_zoom

    @property
    def shrinks_strongly(self) -> bool:
        return max(self.zooms) < _STRONG_SHRINK


@dataclass(frozen=True)
class Model:
    name: str
    digest: str
    card: ModelCard
    inspector: Inspector
    threshold: float
    check: TileCheck | None = None  # of each tile, after the inspector

    def with_threshold(self, threshold: float) -> "Model":
        return replace(self, threshold=threshold)

    def with_sensitivity(self, sensitivity: float) -> "Model":
        """From -1, which reports only the plainest defects, over 0, as trained, to 1."""
        odds = self.card.threshold / (1 - self.card.threshold) * math.exp(-_LOGITS_PER_SENSITIVITY * sensitivity)
        return self.with_threshold(odds / (1 + odds) if sensitivity else self.card.threshold)

    @property
    def locates(self) -> bool:
        """Whether it tells where defects are, or judges a picture only as a whole."""
        return self.inspector.context_px is not None

    def check_scale(self, mm_per_px: float | Scale | None) -> None:
        if mm_per_px is None and self.card.needs_scale:
            raise SettingsError(
                f"Model {self.name} tells defects by their size, so it needs the scale. "
                "Give --mm-per-px: the width of the view in mm, divided by its width in pixels."
            )
        mean = mm_per_px and math.sqrt(Scale.of(mm_per_px).mm2_per_px)
        if mean and self.card.mm_per_px and mean > COARSEST_RATIO * self.card.mm_per_px:
            raise SettingsError(
                f"{mean:g} mm per pixel is too coarse for model {self.name}, which needs "
                f"{COARSEST_RATIO * self.card.mm_per_px:.3g} or finer. Move the camera closer or use more pixels."
            )

    def start_tiler(self, scale: Scale | None, pool: Executor | None, on_tile: TileListener | None = None) -> Tiler:
        """Begin a surface whose rows arrive bit by bit."""
        self.check_scale(scale)
        resampling = self._resampling(scale)
        context_px = self.inspector.context_px
        if context_px is not None:
            least_px = _LEAST_SHRUNK_PX if resampling.shrinks_strongly else 0  # so that no tile is too small
            context_px = math.ceil(max(context_px / resampling.own_zoom, least_px) / min(resampling.zooms))
        return Tiler(partial(self._inspect_tile, resampling), context_px, pool, on_tile)

    def zooms(self, scale: Scale | None) -> tuple[float, float]:
        """Across and along, from pictures of this scale to those that the inspector gets."""
        return self._resampling(scale).whole_zooms

    def _resampling(self, scale: Scale | None) -> _Resampling:
        if scale is None:
            return _Resampling(None, (1.0, 1.0), self.inspector.zoom(None), None)
        target = self.card.mm_per_px or min(scale)
        across, along = (1.0 if abs(side / target - 1) <= _SAME_SCALE else side / target for side in scale)
        mm_per_px = math.sqrt(scale.mm2_per_px / (across * along))
        own_zoom = self.inspector.zoom(mm_per_px)
        return _Resampling(scale, (across, along), own_zoom, mm_per_px / own_zoom)

    def _inspect_tile(self, resampling: _Resampling, pixels: Image, outline: Edges | None) -> Inspection:
        """Findings are in `pixels`, which stay as they are: the background is hidden on a copy."""
        try:
            return self._infer(resampling, pixels, outline)
        except FlawlineError as error:
            return Inspection((), 0.0, unseen=str(error))
        except Exception as error:  # one odd picture must cost one piece, not the station
            logging.getLogger(__name__).exception("The inspector failed")
            return Inspection((), 0.0, unseen=f"the inspector failed ({type(error).__name__}: {error})")

    def _infer(self, resampling: _Resampling, pixels: Image, outline: Edges | None) -> Inspection:
        if outline is None:
            left_px, own, sides = 0, pixels, None
            surface = np.ascontiguousarray(zoomed(pixels, *resampling.whole_zooms))
        else:
            columns, surface = without_background(pixels, outline, resampling.whole_zooms)
            left_px, own = columns.start, pixels[:, columns]
            sides = np.subtract(outline, left_px, dtype=np.float32) / np.float32(own.shape[1])
        self._check_size(resampling, *own.shape[:2])
        result = self.inspector.inspect(surface, self.threshold, resampling.mm_per_px)
        if self.check:
            result = self.check(SeenTile(surface, sides, resampling.mm_per_px), result, self.threshold)
        findings = result.findings
        if surface.shape != own.shape:
            growth = own.shape[1] / surface.shape[1], len(own) / len(surface)
            findings = tuple(rescaled(found, *growth) for found in findings)
        if outline is not None:
            findings = tuple(filter(None, (within_outline(f.moved(left_px, 0), outline, pixels) for f in findings)))
        if (label := self.card.edge_class) and label in self.card.classes:
            findings = tuple(named_by_place(found, label, outline, pixels) for found in findings)
        return Inspection(findings, result.score, result.label, self._unfit(surface, own) or result.unseen)

    def _unfit(self, surface: Image, as_taken: Image) -> str | None:
        sight = visibility(surface)
        if sight.clipped_share > self.card.clipped_limit:
            return f"{sight.clipped_share:.0%} of the surface is burnt out; shorten the exposure or dim the lamp"
        if is_mosaic(as_taken):
            return "the picture is a raw Bayer mosaic; have the camera or its program convert it to colour"
        return sight.blank

    def _check_size(self, resampling: _Resampling, height: int, width: int) -> None:
        (across, along), scale = resampling.zooms, resampling.scale
        if scale and resampling.shrinks_strongly and min(width * across, height * along) < _LEAST_SHRUNK_PX:
            raise InputError(
                f"at {scale.across:g} mm per pixel the surface is only "
                f"{min(width * scale.across, height * scale.along):.3g} mm across, "
                f"too little for model {self.name}; check the scale"
            )
