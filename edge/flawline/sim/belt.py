"""A conveyor that carries drawings, with an encoder on its drum."""

import bisect
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate

import cv2
import numpy as np

from flawline.clock import Clock
from flawline.sim.materials.drawing import Drawing
from flawline.sim.wear import Wear, belt_loop, roller_gains
from flawline.types import Image

DARK_BELT = (20, 22, 20)
_LOOP_ROWS = 2048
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

    def lay_on(self, scene: np.ndarray, top_px: int, right_px: int = 0, colour: int | None = None) -> None:
        """In the middle of a scene that begins at `top_px`. With a `colour`, only its silhouette."""
        pixels, mask = self.drawing.pixels, self.drawing.mask
        left = (scene.shape[1] - pixels.shape[1]) // 2 + right_px
        first, last = max(self.top_px, top_px), min(self.bottom_px, top_px + len(scene))
        start, end = max(left, 0), min(left + pixels.shape[1], scene.shape[1])
        if first < last and start < end:
            own = np.s_[first - self.top_px : last - self.top_px, start - left : end - left]
            place = scene[first - top_px : last - top_px, start:end]
            if mask is None:
                place[:] = pixels[own] if colour is None else colour
            else:
                place[mask[own]] = pixels[own][mask[own]] if colour is None else colour


class SimBelt:
    """Lays each drawing down, centred, as it is about to come into view. A spacing of 0 makes a web.

    `wear` may be changed at any time.
    """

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
        self.wear, self._random = Wear(), np.random.default_rng(0)
        self._texture = np.empty((0, 0, 3), np.uint8)
        self._drawn: tuple[Wear, int, int] | None = None

    def lay_later(self, distance_mm: float) -> None:
        """The next drawing, and so all after it."""
        self._next_px += round(distance_mm / self.mm_per_px)

    def position_mm(self, time_s: float) -> float:
        return self.motion.position_mm(time_s)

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
        if self.wear.shadow_mm:
            self._cast_shadows(scene, top_px)
        for placement in self._placements:
            placement.lay_on(scene, top_px)
        return scene

    def _cast_shadows(self, scene: Image, top_px: int) -> None:
        reach_px, soft_px = round(self.wear.shadow_mm / self.mm_per_px), round(self.wear.penumbra_mm / self.mm_per_px)
        light = np.full((len(scene) + 2 * soft_px, scene.shape[1]), 255, np.uint8)
        for placement in self._placements:
            placement.lay_on(light, top_px - soft_px - reach_px // 2, reach_px, round(255 * self.wear.shadow_level))
        light = cv2.blur(light, (soft_px + 1, soft_px + 1))[soft_px:][: len(scene)]
        cv2.multiply(scene, cv2.cvtColor(light, cv2.COLOR_GRAY2BGR), scene, 1 / 255)

    def _lay_until(self, bottom_px: int) -> None:
        while not self._exhausted and self._next_px < bottom_px:
            drawing = next(self._drawings, None)
            if drawing is None:
                self._exhausted = True
                return
            placement = Placement(self._next_px, self._skewed(drawing))
            self._placements.append(placement)
            self.laid_mm.append((placement.top_px * self.mm_per_px, placement.bottom_px * self.mm_per_px))
            self._next_px = placement.bottom_px + self._spacing_px

    def _skewed(self, drawing: Drawing) -> Drawing:
        if not self.wear.skew_degrees:
            return drawing
        height, width = drawing.pixels.shape[:2]
        turn = cv2.getRotationMatrix2D((width / 2, height / 2), self._random.uniform(-1, 1) * self.wear.skew_degrees, 1)
        size = np.ceil(np.abs(turn[:, :2]) @ (width, height)).astype(int)
        turn[:, 2] += (size - (width, height)) / 2
        solid = np.full((height, width), 255, np.uint8) if drawing.mask is None else drawing.mask * np.uint8(255)
        pixels = cv2.warpAffine(drawing.pixels, turn, size.tolist(), borderMode=cv2.BORDER_REPLICATE)
        return Drawing(pixels, drawing.mm_per_px, mask=cv2.warpAffine(solid, turn, size.tolist()) > 127)

    def _empty(self, top_px: int, width: int, height: int) -> Image:
        rows = _LOOP_ROWS * (1 if self.wear == Wear() else 4)
        if self._drawn != (self.wear, width, height):
            loop = belt_loop(self.wear, self.colour, (width, rows), self.mm_per_px)
            self._texture = np.take(loop, range(rows + height), axis=0, mode="wrap")
            self._drawn = self.wear, width, height
        scene = self._texture[round(top_px * (1 - self.wear.parallax)) % rows :][:height]
        if self.wear.rollers:
            return cv2.convertScaleAbs(scene * roller_gains(self.wear, height, self.mm_per_px)[..., None])
        return scene.copy()


class SimEncoder:
    """Counts whole pulses, and knows only where the belt has been."""

    def __init__(self, belt: SimBelt, clock: Clock) -> None:
        self.lost_edges = 0
        self._belt, self._clock, self._pulse_mm = belt, clock, belt.mm_per_px / 2

    def position_mm(self, time_s: float) -> float:
        return self._belt.position_mm(min(time_s, self._clock.now_s())) // self._pulse_mm * self._pulse_mm

    def close(self) -> None:
        """There is nothing to give back."""
