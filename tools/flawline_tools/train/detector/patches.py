"""Cuts the endless variety of small training pictures out of a few scenes."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
import torch

from flawline.methods.detector.cells import CELL_PX, PARTS
from flawline.types import Image
from flawline_tools.networks.lighting import augment_light, factor
from flawline_tools.train.detector.hard_negatives import draw_glue_joint
from flawline_tools.train.detector.pasting import LIT_LEVEL, paste
from flawline_tools.train.detector.recipe import Recipe, Variation
from flawline_tools.train.detector.scenes import Defects, Scene
from flawline_tools.train.detector.targets import TARGET_CHANNELS, Batch, paint_targets

_RARE_CLASS_WEIGHT = 0.3  # 0 shows classes as often as they occur, 1 shows all equally often
_STREAK_WEIGHT_AMONG_JOINTS = 5.0  # or the network learns to pass cracks along with the joints
_MOST_FOR_ONE_FALSE_ALARM = 0.005  # of patches; it may be a defect that nobody labelled


class _Pool:
    """Scenes to draw from."""

    def __init__(self, scenes: Sequence[Scene]) -> None:
        self.scenes = scenes
        self.defects = [(scene, defect) for scene in scenes for defect in scene.defects]
        classes = np.array([defect[6] for _, defect in self.defects], int)
        self._defect_odds = np.cumsum(np.bincount(classes)[classes] ** -_RARE_CLASS_WEIGHT)
        self._scene_odds = np.cumsum([scene.pixels.size for scene in scenes])

    def defect(self, random: np.random.Generator) -> tuple[Scene, np.ndarray]:
        return self.defects[self._defect_odds.searchsorted(random.random() * self._defect_odds[-1])]

    def scene(self, random: np.random.Generator) -> Scene:
        return self.scenes[self._scene_odds.searchsorted(random.random() * self._scene_odds[-1])]


class Patches:
    def __init__(
        self,
        scenes: Sequence[Scene],
        crops: Sequence[Scene],
        drawings: Sequence[Scene],
        recipe: Recipe,
        false_alarms: Sequence[tuple[Scene, np.ndarray]] = (),
    ) -> None:
        self._false_alarms = false_alarms
        self._false_alarm_share = min(recipe.false_alarm_share, _MOST_FOR_ONE_FALSE_ALARM * len(false_alarms))
        self._scenes, self._crops, self._drawings = _Pool(scenes), _Pool(crops), _Pool(drawings)
        self._recipe, self._size_px = recipe, recipe.patch_px
        self._random = np.random.default_rng(recipe.seed)

    def batch(self) -> Batch:
        count, cells = self._recipe.batch, self._size_px // CELL_PX
        pictures = np.empty((count, self._size_px, self._size_px, 3), np.uint8)
        targets = np.zeros((count, cells, cells, TARGET_CHANNELS), np.float32)
        outlines = np.empty((count, cells * PARTS, cells * PARTS), np.uint8)
        for index in range(count):
            patch, defects = self._patch()
            pictures[index] = augment_light(patch, self._recipe.variation, self._random)
            outlines[index] = cv2.resize(cv2.extractChannel(patch, 3), outlines.shape[1:], interpolation=cv2.INTER_AREA)
            paint_targets(defects, targets[index], _STREAK_WEIGHT_AMONG_JOINTS if self._recipe.joint_share else 1.0)
        return Batch(*map(torch.from_numpy, (pictures, targets, outlines)))

    def _patch(self) -> tuple[Image, Defects]:
        random = self._random
        drawn = self._drawings.scenes and random.random() < self._recipe.drawn_share
        turn = random_turn(self._recipe.variation, random)
        scene, middle = self._place(self._drawings if drawn else self._scenes, turn)
        other_belt = random.random() < self._recipe.variation.belt_share
        shift = self._size_px / 2 - turn @ _kept_inside(middle, scene, turn, self._size_px / (4 if other_belt else 2))
        patch = self._cut(scene, turn, shift, other_belt)
        defects = scene.defects.copy()
        defects[:, :6] = (defects[:, :6].reshape(-1, 3, 2) @ turn.T).reshape(-1, 6)
        defects[:, :2] += shift
        if self._crops.scenes and not (drawn or other_belt):
            defects = self._paste_crops(patch, defects, turn)
        if self._recipe.joint_share and not drawn and random.random() < self._recipe.joint_share:
            draw_glue_joint(patch, turn[:, 1], defects, random)
        return patch, defects

    def _place(self, pool: _Pool, turn: np.ndarray) -> tuple[Scene, np.ndarray]:
        random = self._random
        if self._false_alarms and pool is self._scenes and random.random() < self._false_alarm_share:
            scene, points = self._false_alarms[int(random.integers(len(self._false_alarms)))]
            return scene, self._near(random.choice(points), turn)
        if pool.defects and random.random() < self._recipe.defect_share:
            scene, defect = pool.defect(random)
            within = random.uniform(-0.8, 0.8, 2) @ defect[2:6].reshape(2, 2)
            return scene, self._near(defect[:2] + within, turn)
        scene = pool.scene(random)
        if len(scene.marks) and random.random() < self._recipe.mark_share:
            return scene, self._near(random.choice(scene.marks), turn)
        return scene, random.random(2) * scene.pixels.shape[1::-1]

    def _near(self, point: np.ndarray, turn: np.ndarray) -> np.ndarray:
        return point + self._random.uniform(-0.4, 0.4, 2) * self._size_px / _scale(turn)

    def _cut(self, scene: Scene, turn: np.ndarray, shift: np.ndarray, other_belt: bool) -> Image:
        # OpenCV counts from the middle of the first pixel, labels from its corner.
        warp, size = np.column_stack([turn, shift + turn.sum(axis=1) / 2 - 0.5]), (self._size_px, self._size_px)
        belt = (*self._belt_colour(other_belt), 0)
        patch = cv2.warpAffine(scene.pixels, warp, size, borderValue=belt)
        if other_belt and scene.belt is not None:
            cv2.add(patch, belt, patch, cv2.warpAffine(scene.belt, warp, size, flags=cv2.INTER_NEAREST))
        return patch

    def _belt_colour(self, other_belt: bool) -> list[float]:
        random = self._random
        if not other_belt:
            return [random.uniform(5, 30)] * 3
        return (random.uniform(0, 235, 3) if random.random() < 0.6 else np.full(3, random.uniform(0, 235))).tolist()

    def _paste_crops(self, patch: Image, defects: Defects, turn: np.ndarray) -> Defects:
        random = self._random
        # Sound surface is pasted too, or the network would learn to look for the seam.
        if (decoy := self._sound_crop()) is not None:
            paste(patch, decoy, self._pose(decoy, turn, 0), defects)
        for _ in range(random.poisson(self._recipe.pastes)):
            crop, original = self._crops.defect(random)
            for _ in range(3):
                defect = self._pose(crop.pixels, turn, original[6])
                if paste(patch, crop.pixels, defect, defects):
                    defects = np.vstack([defects, defect])
                    break
        return defects

    def _pose(self, crop: Image, turn: np.ndarray, class_number: float) -> np.ndarray:
        random = self._random
        (a, b), (c, d) = turn.tolist()
        x, y = (random.uniform(0.04, 0.96) * self._size_px for _ in range(2))
        width, height = (length * (0.5 if random.random() < 0.5 else -0.5) for length in crop.shape[1::-1])
        return np.array([x, y, a * width, c * width, b * height, d * height, class_number], np.float32)

    def _sound_crop(self) -> Image | None:
        random = self._random
        height, width = self._crops.defect(random)[0].pixels.shape[:2]
        scene = self._scenes.scene(random)
        on_mark = len(scene.marks) and random.random() < self._recipe.mark_share
        x, y = random.choice(scene.marks) if on_mark else random.random(2) * scene.pixels.shape[1::-1]
        top, left = max(int(y - height / 2), 0), max(int(x - width / 2), 0)
        crop = scene.pixels[top : top + height, left : left + width]
        return None if crop[..., 3].any() or crop[[0, -1], :, 1].min() < LIT_LEVEL else crop.copy()


def random_turn(variation: Variation, random: np.random.Generator) -> np.ndarray:
    """A 2 x 2 matrix that scales, mirrors and turns."""
    angle = math.pi / 2 * (random.random() < variation.quarter_turn_share)
    if random.random() < variation.any_angle_share:
        angle = random.uniform(0, math.pi)
    elif random.random() < variation.tilt_share:
        angle += random.normal(0, 0.06)
    scale, stretch = factor(random, variation.scale), factor(random, variation.scale**0.3)
    across, along = (length if random.random() < 0.5 else -length for length in (scale * stretch, scale / stretch))
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos * across, -sin * along], [sin * across, cos * along]])


def _scale(turn: np.ndarray) -> float:
    return math.sqrt(abs(turn[0, 0] * turn[1, 1] - turn[0, 1] * turn[1, 0]))


def _kept_inside(middle: np.ndarray, scene: Scene, turn: np.ndarray, margin_px: float) -> np.ndarray:
    size = np.array(scene.pixels.shape[1::-1])
    margin = np.minimum(margin_px * np.abs(turn).sum(axis=0) / (turn**2).sum(axis=0), size / 2)
    return np.minimum(np.maximum(middle, margin), size - margin)
