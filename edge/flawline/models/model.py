"""A model ready for use: its inspector, its threshold and its scale."""

import logging
import math
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from flawline.errors import FlawlineError, InputError, SettingsError
from flawline.imaging.masks import rescaled
from flawline.imaging.zoom import zoomed
from flawline.models.card import ModelCard
from flawline.models.registry import Inspector
from flawline.models.tiling import TileListener, Tiler
from flawline.types import Image, Inspection

COARSEST_RATIO = 2.5
_SAME_SCALE = 0.1  # models are trained to bear more than this, and resampling costs time
_LOGITS_PER_SENSITIVITY = 3.0
_STRONG_SHRINK = 0.5
_LEAST_SHRUNK_PX = 96  # a picture that shrinks to less most likely came with a wrong scale, and would pass


@dataclass(frozen=True)
class Model:
    name: str
    digest: str
    card: ModelCard
    inspector: Inspector
    threshold: float

    def with_threshold(self, threshold: float) -> "Model":
        return replace(self, threshold=threshold)

    def with_sensitivity(self, sensitivity: float) -> "Model":
        """From -1, which reports only the plainest defects, over 0, as trained, to 1."""
        odds = self.card.threshold / (1 - self.card.threshold) * math.exp(-_LOGITS_PER_SENSITIVITY * sensitivity)
        return self.with_threshold(odds / (1 + odds) if sensitivity else self.card.threshold)

    def check_scale(self, mm_per_px: float | None) -> None:
        if mm_per_px is None and self.card.needs_scale:
            raise SettingsError(
                f"Model {self.name} tells defects by their size, so it needs the scale. "
                "Give --mm-per-px: the width of the view in mm, divided by its width in pixels."
            )
        if mm_per_px and self.card.mm_per_px and mm_per_px > COARSEST_RATIO * self.card.mm_per_px:
            raise SettingsError(
                f"{mm_per_px:g} mm per pixel is too coarse for model {self.name}, which needs "
                f"{COARSEST_RATIO * self.card.mm_per_px:.3g} or finer. Move the camera closer or use more pixels."
            )

    def inspect(self, image: Image, mm_per_px: float | None = None, pool: Executor | None = None) -> Inspection:
        """Inspect a picture of any size; findings are in its own pixels."""
        tiler = self.start_tiler(mm_per_px, pool)
        tiler.feed(image)
        tiler.flush()
        return tiler.result(0, len(image), may_show_belt=True)

    def start_tiler(self, mm_per_px: float | None, pool: Executor | None, on_tile: TileListener | None = None) -> Tiler:
        """Begin a surface whose rows arrive bit by bit."""
        self.check_scale(mm_per_px)
        zoom = self._zoom(mm_per_px)
        context_px = self.inspector.context_px
        if context_px is not None and zoom < _STRONG_SHRINK:  # so that no tile of a large surface is too small
            context_px = max(context_px, _LEAST_SHRUNK_PX)
        return Tiler(
            lambda tile: self._inspect_tile(tile, zoom, mm_per_px),
            None if context_px is None else math.ceil(context_px / zoom),
            self.card.clipped_limit,
            pool,
            on_tile,
        )

    def _zoom(self, mm_per_px: float | None) -> float:
        zoom = mm_per_px / self.card.mm_per_px if mm_per_px and self.card.mm_per_px else 1.0
        return zoom if abs(zoom - 1) > _SAME_SCALE else 1.0

    def _inspect_tile(self, tile: Image, zoom: float, mm_per_px: float | None) -> Inspection:
        try:
            return self._inspect_at_own_scale(tile, zoom, mm_per_px)
        except FlawlineError as error:
            return Inspection((), 0.0, unseen=str(error))
        except Exception as error:  # one odd picture must cost one piece, not the station
            logging.getLogger(__name__).exception("The inspector failed")
            return Inspection((), 0.0, unseen=f"the inspector failed ({type(error).__name__}: {error})")

    def _inspect_at_own_scale(self, tile: Image, zoom: float, mm_per_px: float | None) -> Inspection:
        if zoom == 1:
            return self.inspector.inspect(np.ascontiguousarray(tile), self.threshold, mm_per_px)
        height, width = tile.shape[:2]
        resized = zoomed(tile, zoom)
        size = resized.shape[1::-1]
        if mm_per_px and zoom < _STRONG_SHRINK and min(size) < _LEAST_SHRUNK_PX:
            raise InputError(
                f"at {mm_per_px:g} mm per pixel the surface is only {min(width, height) * mm_per_px:.3g} mm across, "
                f"too little for model {self.name}; check the scale"
            )
        result = self.inspector.inspect(resized, self.threshold, self.card.mm_per_px)
        findings = tuple(rescaled(finding, width / size[0], height / size[1]) for finding in result.findings)
        return replace(result, findings=findings)
