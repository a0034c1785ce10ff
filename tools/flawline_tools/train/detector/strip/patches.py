"""Cuts training patches from grey pictures, each taken as mirrored out without end.

Defects are mirrored as clear surface is, so symmetry says nothing; and a texture then runs on past the edge of its
picture, as it does in a large frame.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.types import Image

UNKNOWN = 128  # in an outline, where only boxes were labelled
_TOUCHING_PX = 4  # a box this near a mirror joins its reflection
_THINNEST_PX = 6
_NOISE = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)

Boxes = NDArray[np.float32]
"""N x 5: left, top, right, bottom and class."""


@dataclass(frozen=True, eq=False)
class Crop:
    grey: Image
    outline: Image  # 255 on defects, 0 off them, or UNKNOWN
    boxes: Boxes

    @property
    def has_mask(self) -> bool:
        return bool(self.outline[0, 0] != UNKNOWN)


class Views:
    def __init__(self, pictures: Sequence[Crop], random: np.random.Generator) -> None:
        self._pictures, self._random = pictures, random

    def patch(self, height: int, width: int) -> Crop:
        """One picture, or several side by side; the larger the patch, the more."""
        random = self._random
        axis = int(random.integers(2)) if height == width else int(width > height)
        length = (height, width)[axis]
        if length < 160 or random.random() > (0.2 if length <= 256 else 0.6):
            return self._augment_light(self._single(height, width))
        cut = int(length * random.uniform(0.3, 0.7))
        first, second = (self.patch(*((part, width), (height, part))[axis]) for part in (cut, length - cut))
        moved = second.boxes + np.array((0, cut, 0, cut, 0) if axis == 0 else (cut, 0, cut, 0, 0), np.float32)
        return Crop(
            np.concatenate([first.grey, second.grey], axis),
            np.concatenate([first.outline, second.outline], axis),
            np.concatenate([first.boxes, moved]),
        )

    def _single(self, height: int, width: int) -> Crop:
        random = self._random
        picture = self._pictures[int(random.integers(len(self._pictures)))]
        if random.random() < 0.1:
            picture = Crop(picture.grey.T, picture.outline.T, picture.boxes[:, (1, 0, 3, 2, 4)])
        if random.random() < 0.22:
            picture = self._window(picture)
        zooms = 1.3 ** (random.random() - 0.8 * random.random()) * 1.15 ** random.uniform(-1, 1, 2)
        sizes, spans = np.array(picture.grey.shape[::-1]), np.array((width, height)) / zooms
        stray = random.uniform(-0.3, 0.3, 2) * spans * (random.random() < 0.4)
        origins = random.random(2) * (sizes - spans) + stray
        if len(picture.boxes) and (sizes > 2 * spans).any() and random.random() < 0.7:  # or few would show a defect
            origins = self._point_on_a_defect(picture) - random.random(2) * spans
        # Every other copy is mirrored, so starting in the next one flips the view.
        origins += sizes * random.integers(2, size=2)
        matrix = np.column_stack([np.diag(1 / zooms), origins + 0.5 / zooms - 0.5])
        sampling = cv2.INTER_LINEAR if random.random() < 0.5 else cv2.INTER_NEAREST  # which keeps the grain
        grey, outline = (
            cv2.warpAffine(plane, matrix, (width, height), None, flags | cv2.WARP_INVERSE_MAP, cv2.BORDER_REFLECT)
            for plane, flags in ((picture.grey, sampling), (picture.outline, sampling))
        )
        axes = list(zip(sizes.tolist(), origins.tolist(), zooms.tolist(), (width, height), strict=True))
        boxes = [
            (left, top, right, bottom, box[4])
            for box in picture.boxes.tolist()
            for (left, right), (top, bottom) in itertools.product(
                _reflections(box[0], box[2], *axes[0]), _reflections(box[1], box[3], *axes[1])
            )
        ]
        return Crop(grey, outline, np.array(boxes, np.float32).reshape(-1, 5))

    def _window(self, picture: Crop) -> Crop:
        """A small part: on a defect, or in half the pictures with masks, well away from all if there is room."""
        sizes = np.array(picture.grey.shape[::-1])
        side = np.minimum(self._random.integers(56, 100), sizes)
        corners = (self._random.random((12, 1, 2)) * (sizes - side)).astype(int)
        gaps = np.maximum(picture.boxes[:, :2] - corners - side, corners - picture.boxes[:, 2:4]).max(axis=2)
        free = corners[(gaps >= _THINNEST_PX).all(axis=1), 0]
        if len(free) and (not len(picture.boxes) or (picture.has_mask and self._random.random() < 0.5)):
            corner = free[0]
        else:
            corner = np.clip(self._point_on_a_defect(picture) - side / 2, 0, sizes - side).astype(int)
        boxes = picture.boxes.copy()
        boxes[:, :4] = np.clip(boxes[:, :4] - np.tile(corner, 2), 0, np.tile(side, 2))
        part = np.s_[corner[1] : corner[1] + side[1], corner[0] : corner[0] + side[0]]
        return Crop(
            picture.grey[part], picture.outline[part], boxes[(boxes[:, 2:4] - boxes[:, :2]).min(1) > 2 * _THINNEST_PX]
        )

    def _point_on_a_defect(self, picture: Crop) -> np.ndarray:
        box = picture.boxes[self._random.integers(len(picture.boxes))]
        return box[:2] + (box[2:4] - box[:2]) * self._random.uniform(0.3, 0.7, 2)

    def _augment_light(self, view: Crop) -> Crop:
        random = self._random
        grey = view.grey
        if random.random() < 0.1:
            grey = cv2.GaussianBlur(grey, (3, 3), random.uniform(0.4, 0.8))
        gain, contrast = 1.45 ** (random.random() - random.random()), 1.3 ** (random.random() - random.random())
        noise = random.uniform(0, 3.5) * (random.random() < 0.25)
        top, left = random.integers(len(_NOISE) - max(grey.shape), size=2)
        grain = _NOISE[top : top + grey.shape[0], left : left + grey.shape[1]]
        lift = gain * (1 - contrast) * cv2.mean(grey)[0]
        return Crop(
            cv2.addWeighted(grey, gain * contrast, grain, noise, lift, dtype=cv2.CV_8U), view.outline, view.boxes
        )


def _reflections(
    start: float, end: float, size: int, origin: float, zoom: float, length: int
) -> list[tuple[float, float]]:
    """Along one axis, where an interval of the picture and its mirror images fall in the patch."""
    runs: list[list[float]] = []
    for copy in range(int(origin // size), int((origin + length / zoom) // size) + 1):
        first, last = (size - end, size - start) if copy % 2 else (start, end)
        if runs and copy * size + first - runs[-1][1] <= 2 * _TOUCHING_PX:
            runs[-1][1] = copy * size + last
        else:
            runs.append([copy * size + first, copy * size + last])
    inside = [(max((first - origin) * zoom, 0), min((last - origin) * zoom, length)) for first, last in runs]
    return [(first, last) for first, last in inside if last - first >= max(_THINNEST_PX, 0.15 * (end - start) * zoom)]
