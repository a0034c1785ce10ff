"""A conveyor that carries drawings, with an encoder on its drum."""

import bisect
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import cv2
import numpy as np

from flawline.sim.materials.drawing import Drawing
from flawline.types import Image

DARK_BELT = (20, 22, 20)
_TEXTURE_ROWS = 2048
_KEPT_BEHIND_PX = 4096  # the belt may run back this far


class Motion:
    """Stretches of steady speed, as duration and speed; the last goes on for ever."""

    def __init__(self, stretches: Sequence[tuple[float, float]], start_s: float = 0.0) -> None:
        self._speeds_mm_s = [speed for _, speed in stretches]
        self._starts_s = list(accumulate((duration for duration, _ in stretches[:-1]), initial=start_s))
        self._starts_mm = list(accumulate((duration * speed for duration, speed in stretches[:-1]), initial=0.0))

    def position_mm(self, time_s: float) -> float:
        index = max(bisect.bisect(self._starts_s, time_s) - 1, 0)
        return self._starts_mm[index] + self._speeds_mm_s[index] * (time_s - self._starts_s[index])


@dataclass(frozen=True)
class Placement:
    top_px: int
    drawing: Drawing

    @property
    def bottom_px(self) -> int:
        return self.top_px + len(self.drawing.pixels)


class SimBelt:
    """Lays each drawing down, centred, as it is about to come into view. A spacing of 0 makes a web."""

    lost_edges = 0

    def __init__(
        self,
        drawings: Iterable[Drawing],
        motion: Motion,
        mm_per_px: float,
        spacing_mm: float,
        lead_mm: float,
        colour: tuple[int, int, int] = DARK_BELT,
    ) -> None:
        self.motion, self.mm_per_px, self.colour = motion, mm_per_px, colour
        self.laid_mm: deque[tuple[float, float]] = deque(maxlen=10_000)  # where recent pieces start and end
        self.is_web = spacing_mm == 0
        self._drawings = iter(drawings)
        self._spacing_px = round(spacing_mm / mm_per_px)
        self._next_px = round(lead_mm / mm_per_px)
        self._placements: deque[Placement] = deque()
        self._exhausted = False
        self._texture = np.empty((0, 0, 3), np.uint8)

    def position_mm(self, time_s: float) -> float:
        return self.motion.position_mm(time_s)

    def close(self) -> None:
        self._placements.clear()

    def has_ended(self, top_px: int, height_px: int) -> bool:
        """Whether a view shows nothing more: the last piece has left it or, of a web, reached it."""
        return self._exhausted and (top_px + height_px if self.is_web else top_px) > self._next_px - self._spacing_px

    def scene(self, top_px: int, size_px: tuple[int, int]) -> Image:
        """What lies under the camera in perfect light."""
        width, height = size_px
        self._lay_until(top_px + height)
        while self._placements and self._placements[0].bottom_px < top_px - _KEPT_BEHIND_PX:
            self._placements.popleft()
        scene = self._empty(top_px, width, height)
        for placement in self._placements:
            first, last = max(placement.top_px, top_px), min(placement.bottom_px, top_px + height)
            if first < last:
                pixels = placement.drawing.pixels[first - placement.top_px : last - placement.top_px]
                spare = width - pixels.shape[1]
                shown = pixels[:, max(-spare, 0) // 2 :][:, :width]
                scene[first - top_px : last - top_px, max(spare, 0) // 2 :][:, : shown.shape[1]] = shown
        return scene

    def _lay_until(self, bottom_px: int) -> None:
        while not self._exhausted and self._next_px < bottom_px:
            drawing = next(self._drawings, None)
            if drawing is None:
                self._exhausted = True
                return
            placement = Placement(self._next_px, drawing)
            self._placements.append(placement)
            self.laid_mm.append((placement.top_px * self.mm_per_px, placement.bottom_px * self.mm_per_px))
            self._next_px = placement.bottom_px + self._spacing_px

    def _empty(self, top_px: int, width: int, height: int) -> Image:
        if self._texture.shape[:2] != (_TEXTURE_ROWS + height, width):
            wear = np.random.default_rng(0).normal(0, 2.5, (_TEXTURE_ROWS // 4, width // 8 + 1)).astype(np.float32)
            loop = np.clip(
                cv2.resize(wear, (width, _TEXTURE_ROWS))[..., None] + np.array(self.colour, np.float32), 0, 255
            )
            self._texture = np.take(loop.round().astype(np.uint8), range(_TEXTURE_ROWS + height), axis=0, mode="wrap")
        return self._texture[top_px % _TEXTURE_ROWS :][:height].copy()
