"""Cuts the endless variety of small training pictures out of a few scenes."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from flawline.types import Box
from flawline_tools.networks.lighting import augment_light, factor
from flawline_tools.train.detector import harmless, synthetic
from flawline_tools.train.detector.recipe import Recipe
from flawline_tools.train.detector.scenes import BELT, SOUND, Boxes, Classes, Scene, worth_showing
from flawline_tools.train.detector.targets import Batch, batch_of

_RARE_CLASS_BOOST = 0.4  # 0 shows classes as often as they occur, 1 shows all equally often
_TOUCHING_PX = 4  # a box this near a mirror joins its reflection
_SMALLEST_MOSAIC_PX = 160
_WINDOW_PX = (56, 100)


@dataclass(frozen=True)
class Sources:
    pictures: Sequence[Scene]
    drawings: Sequence[Scene] = ()
    sound: Sequence[Scene] = ()
    crops: Sequence[Scene] = ()


class _Pool:
    """Scenes to draw from."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.scenes = scenes
        self.defects = [(scene, box) for scene in scenes for box in scene.boxes]
        self.usual_px = np.median([max(scene.size_px) for scene in scenes]) if scenes else 0
        classes = np.array([box[4] for _, box in self.defects], int)
        self._defect_odds = np.cumsum(np.bincount(classes)[classes] ** -_RARE_CLASS_BOOST)
        # Outlines are the slowest to learn, so pictures that have them count twice.
        self._scene_odds = np.cumsum([s.labels.size * (1 + (s.is_outlined and len(s.boxes) > 0)) for s in scenes])

    def defect(self, random: np.random.Generator) -> tuple[Scene, np.ndarray]:
        return self.defects[self._defect_odds.searchsorted(random.random() * self._defect_odds[-1])]

    def scene(self, random: np.random.Generator) -> Scene:
        return self.scenes[self._scene_odds.searchsorted(random.random() * self._scene_odds[-1])]


class Patches:
    def __init__(self, sources: Sources, classes: Classes, recipe: Recipe) -> None:
        self._pictures, self._drawings = _Pool(sources.pictures), _Pool(sources.drawings)
        self._sound, self._crops = _Pool(sources.sound), _Pool(sources.crops)
        self._classes, self._recipe, self._sampling = classes, recipe, recipe.sampling
        self._is_area = np.array([name in classes.areas for name in classes.names])
        self._random = np.random.default_rng(recipe.seed)

    def batch(self) -> Batch:
        count, side_px = (
            self._sampling.large_batch if self._chance(self._sampling.large_share) else self._sampling.batch
        )
        patches = [self.patch(side_px, side_px) for _ in range(count)]
        return batch_of(patches, self._is_area, self._recipe.shape.bands)

    def patch(self, width: int, height: int) -> Scene:
        axis = int(self._chance(0.5)) if width == height else int(height > width)
        length = (width, height)[axis]
        if length >= _SMALLEST_MOSAIC_PX and self._chance(self._sampling.mosaic_share * (3 if length > 256 else 1)):
            return self._mosaic(width, height, axis)
        turn = self._turn()
        spans = np.abs(np.linalg.inv(turn)) @ (width, height)
        scene, focus = self._place(spans.max())
        if self._chance(self._sampling.window_share):
            scene = self._window(scene)
        scene, focus = self._pasted(scene, focus, spans)
        on_belt = self._chance(self._sampling.belt_share)
        if not on_belt:
            scene, focus = scene.part(scene.piece), focus - scene.piece[:2]
        return self._lit(_cut(scene, turn, self._middle(scene, focus, spans), (width, height), on_belt, self._filter()))

    def _chance(self, share: float) -> bool:
        return self._random.random() < share

    def _filter(self) -> int:
        return cv2.INTER_NEAREST if self._chance(self._sampling.nearest_share) else cv2.INTER_LINEAR

    def _mosaic(self, width: int, height: int, axis: int) -> Scene:
        length = (width, height)[axis]
        cut = int(length * self._random.uniform(0.3, 0.7))
        first, second = (self.patch(*((part, height), (width, part))[axis]) for part in (cut, length - cut))
        second.boxes[:, (axis, axis + 2)] += cut
        return Scene(
            np.concatenate([first.pixels, second.pixels], 1 - axis),
            np.concatenate([first.labels, second.labels], 1 - axis),
            np.concatenate([first.boxes, second.boxes]),
            (0, 0, width, height),
        )

    def _turn(self) -> np.ndarray:
        """A 2 x 2 matrix that scales, mirrors and turns."""
        random, sampling = self._random, self._sampling
        angle = math.pi / 2 * self._chance(sampling.quarter_turn_share)
        if self._chance(sampling.any_angle_share):
            angle = random.uniform(0, math.pi)
        elif self._chance(sampling.tilt_share):
            angle += random.normal(0, 0.05)
        scale = sampling.scale[0] ** random.random() * sampling.scale[1] ** random.random()
        stretch = factor(random, 1.12)
        across, along = (length if self._chance(0.5) else -length for length in (scale * stretch, scale / stretch))
        cos, sin = math.cos(angle), math.sin(angle)
        return np.array([[cos * across, -sin * along], [sin * across, cos * along]])

    def _place(self, span_px: float) -> tuple[Scene, np.ndarray]:
        """A scene, and the point in it that the patch must show."""
        random, sampling, pool = self._random, self._sampling, self._pictures
        if self._drawings.scenes and self._chance(sampling.drawn_share):
            pool = self._drawings
        elif self._sound.scenes and self._chance(sampling.sound_share):
            pool = self._sound
        if pool.defects and pool.usual_px > 1.5 * span_px and self._chance(sampling.defect_share):
            scene, box = pool.defect(random)
            return scene, random.uniform(box[:2], box[2:4])
        scene = pool.scene(random)
        if self._chance(sampling.mark_share) and len(scene.marks):
            return scene, scene.marks[random.integers(len(scene.marks))]
        return scene, random.uniform(scene.piece[:2], scene.piece[2:])

    def _middle(self, scene: Scene, focus: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """Near the focus, and so that the patch lies in the scene; now and then it strays over the edge."""
        random, sizes = self._random, np.array(scene.size_px)
        first, last = spans / 2, sizes - spans / 2
        middle = focus + random.uniform(-0.4, 0.4, 2) * spans
        middle = np.clip(middle, np.minimum(first, last), np.maximum(first, last))
        return middle + random.uniform(-0.25, 0.25, 2) * spans * self._chance(0.35)

    def _window(self, scene: Scene) -> Scene:
        """A small part: on a defect, or in half the outlined pictures, well away from all if there is room."""
        random, sizes, boxes = self._random, np.array(scene.size_px), scene.boxes
        side = np.minimum(random.integers(*_WINDOW_PX), sizes)
        corners = (random.random((12, 1, 2)) * (sizes - side)).astype(int)
        gaps = np.maximum(boxes[:, :2] - corners - side, corners - boxes[:, 2:4]).max(axis=2)
        free = corners[(gaps > _TOUCHING_PX).all(axis=1), 0]
        if len(free) and (not len(boxes) or (scene.is_outlined and self._chance(0.5))):
            corner = free[0]
        else:
            box = boxes[random.integers(len(boxes))]
            middle = box[:2] + (box[2:4] - box[:2]) * random.uniform(0.3, 0.7, 2)
            corner = np.clip(middle - side / 2, 0, sizes - side).astype(int)
        return scene.part((*corner.tolist(), *(corner + side).tolist()))

    def _pasted(self, scene: Scene, focus: np.ndarray, spans: np.ndarray) -> tuple[Scene, np.ndarray]:
        """With synthetic things on a copy of the focus's surroundings, and the focus moved to the last of them."""
        shares, random = self._recipe.pasting, self._random
        painters = [name for name in synthetic.PAINTERS if self._chance(getattr(shares, name))]
        crop, joint = self._crops.defects and self._chance(shares.crop), self._chance(shares.glue_joint)
        if not (painters or crop or joint):
            return scene, focus
        around = _surroundings(scene, focus, spans.max())
        scene, focus = scene.part(around).copy(), focus - around[:2]
        if joint:
            harmless.draw_glue_joint(scene, focus[0] + random.uniform(-0.3, 0.3) * spans[0], random)
        if crop:
            scene = synthetic.paste_crop(scene, self._crops.defect(random)[0], focus, spans, random)
        for name in painters:
            scene, focus = synthetic.paint(name, scene, self._classes, focus, float(spans.min()), random)
        return scene, focus

    def _lit(self, patch: Scene) -> Scene:
        random, shares, pixels = self._random, self._recipe.pasting, patch.pixels
        for share, change in (
            (shares.roughness, harmless.roughen),
            (shares.bold_grain, harmless.embolden_grain),
            (shares.sawdust, harmless.scatter_sawdust),
            (shares.pencil, harmless.draw_pencil_line),
            (shares.shadow, harmless.cast_shadow),
        ):
            if self._chance(share):
                change(pixels, random)
        belt = cv2.compare(patch.labels, BELT, cv2.CMP_EQ)
        if self._sampling.belt_share and self._chance(0.3):
            colour = random.uniform(0, 235, 3) if self._chance(0.6) else np.full(3, random.uniform(0, 235))
            cv2.add(pixels, (*colour.tolist(), 0), pixels, belt)
        patch.labels[belt > 0] = SOUND
        return replace(patch, pixels=augment_light(pixels, self._recipe.lighting, random))


def _surroundings(scene: Scene, focus: np.ndarray, span_px: float) -> Box:
    middle = np.clip(focus, scene.piece[:2], scene.piece[2:])
    first, last = np.maximum(middle - 1.2 * span_px, 0), np.minimum(middle + 1.2 * span_px, scene.size_px)
    return int(first[0]), int(first[1]), int(last[0]), int(last[1])


def _cut(
    scene: Scene, turn: np.ndarray, middle: np.ndarray, size_px: tuple[int, int], on_belt: bool, interpolation: int
) -> Scene:
    """Beyond the scene lies belt, or its mirror image without end."""
    shift = np.divide(size_px, 2) - turn @ middle
    # OpenCV counts from the middle of the first pixel, labels from its corner.
    warp = np.column_stack([turn, shift + turn.sum(axis=1) / 2 - 0.5])
    border = cv2.BORDER_CONSTANT if on_belt else cv2.BORDER_REFLECT
    pixels = cv2.warpAffine(scene.pixels, warp, size_px, None, interpolation, border, (18, 18, 14))
    labels = cv2.warpAffine(scene.labels, warp, size_px, None, cv2.INTER_NEAREST, border, BELT)
    reach = np.abs(np.linalg.inv(turn)) @ size_px / 2
    boxes = scene.boxes if on_belt else _with_reflections(scene, middle - reach, middle + reach)
    # A defect is taken to be an ellipse, so that a tilt does not swell its box.
    middles = (boxes[:, :2] + boxes[:, 2:4]) / 2 @ turn.T + shift
    halves = np.sqrt(((boxes[:, 2:4] - boxes[:, :2]) / 2) ** 2 @ turn.T**2)
    whole = np.column_stack([middles - halves, middles + halves, boxes[:, 4]]).astype(np.float32)
    clipped = whole.copy()
    clipped[:, :4] = np.clip(whole[:, :4], 0, size_px * 2)
    return Scene(pixels, labels, clipped[worth_showing(clipped, whole)], (0, 0, *size_px))


def _with_reflections(scene: Scene, first: np.ndarray, last: np.ndarray) -> Boxes:
    axes = list(zip(scene.size_px, first.tolist(), last.tolist(), strict=True))
    boxes = [
        (left, top, right, bottom, box[4])
        for box in scene.boxes.tolist()
        for (left, right), (top, bottom) in itertools.product(
            _reflections(box[0], box[2], *axes[0]), _reflections(box[1], box[3], *axes[1])
        )
    ]
    return np.array(boxes, np.float32).reshape(-1, 5)


def _reflections(start: float, end: float, size: int, first: float, last: float) -> list[list[float]]:
    """Along one axis, an interval of a picture and its mirror images in the copies from `first` to `last`."""
    runs: list[list[float]] = []
    for copy in range(int(first // size), int(last // size) + 1):
        near, far = (size - end, size - start) if copy % 2 else (start, end)
        if runs and copy * size + near - runs[-1][1] <= 2 * _TOUCHING_PX:
            runs[-1][1] = copy * size + far
        else:
            runs.append([copy * size + near, copy * size + far])
    return runs
