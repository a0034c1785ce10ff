"""For parts that all look alike, such as stampings: how one lies, and what is missing from it or out of place."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import cv2
import numpy as np

from flawline.imaging.zoom import halved, zoomed
from flawline.methods.anomaly.features import log_light
from flawline.types import Floats, Image

THUMBNAIL_PX = 192  # the longer side of a taught picture

_ANGLES_DEGREES, _CANDIDATES = range(0, 360, 10), 8
_RIVAL_SHARE = 0.7  # of the best likeness
_LEAST_LIKENESS = 0.45
_UPRIGHT_DEGREES = 4  # the heads are taught to bear this much
_ECC_ENDS = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 20, 1e-4
_SLACK = np.ones((3, 3), np.uint8)  # an edge may lie one pixel of the thumbnail off


class Pose(NamedTuple):
    matrix: Floats  # 2 x 3, from the layout's pixels to those of the picture's thumbnail
    likeness: float  # a correlation

    @property
    def degrees(self) -> float:
        return math.degrees(math.atan2(self.matrix[1, 0], self.matrix[0, 0]))


@dataclass(frozen=True, eq=False)
class Layout:
    """The logarithm of the light on the good parts, place by place."""

    mean: Floats
    spread: Floats
    zoom: float  # from a picture to its thumbnail
    limit: float = 1.0  # on a deviation, in spreads

    @classmethod
    def unpacked(cls, arrays: Mapping[str, np.ndarray]) -> "Layout | None":
        if "layout" not in arrays:
            return None
        (mean, spread), (zoom, limit) = arrays["layout"], arrays["layout_scales"].tolist()
        return cls(mean, spread, zoom, limit)

    def packed(self) -> dict[str, np.ndarray]:
        return {"layout": np.array([self.mean, self.spread]), "layout_scales": np.array([self.zoom, self.limit])}

    def thumbnail(self, picture: Image) -> Floats:
        return cv2.GaussianBlur(log_light(zoomed(picture, self.zoom)), (3, 3), 0.7)

    def locate(self, thumbnail: Floats) -> Pose | None:
        """Tries every angle coarsely, and refines the best by ECC (Evangelidis and Psarakis, 2008)."""
        if not 0.5 < math.sqrt(thumbnail.size / self.mean.size) < 2:
            return None
        details = _pyramid(thumbnail)
        margin = max(self._details[2].shape)
        padded = cv2.copyMakeBorder(details[2], *[margin // 2] * 4, cv2.BORDER_CONSTANT, value=(0,))
        coarse = []
        for turn, turned in self._turned:
            if turned.shape[0] <= padded.shape[0] and turned.shape[1] <= padded.shape[1]:
                _, best, _, corner = cv2.minMaxLoc(cv2.matchTemplate(padded, turned, cv2.TM_CCORR))
                coarse.append(Pose(turn + np.c_[np.zeros((2, 2)), np.subtract(corner, margin // 2)], best))
        # A nearly symmetric part fits at several angles, and only its small features tell which is right.
        poses = [
            pose
            for at, pose in enumerate(coarse)
            if pose.likeness >= max(coarse[at - 1].likeness, coarse[(at + 1) % len(coarse)].likeness)
        ]
        for level in (1, 0):
            poses = sorted(poses, key=lambda pose: -pose.likeness)[:_CANDIDATES]
            rivals = [pose for pose in poses if pose.likeness >= _RIVAL_SHARE * poses[0].likeness]
            refined = (_refined(pose, self._details[level], details[level]) for pose in rivals)
            poses = [pose for pose in refined if pose.likeness >= _LEAST_LIKENESS]
        return max(poses, key=lambda pose: pose.likeness, default=None)

    def aligned(self, thumbnail: Floats, pose: Pose) -> Floats:
        """In the layout's place and light. Where the picture ends, it is taken to be as usual."""
        flags, size = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP, self.mean.shape[::-1]
        excess = cv2.warpAffine(thumbnail, pose.matrix, size, flags=flags, borderValue=(np.nan,)) - self.mean
        # The brighter half is the surer guide to the lamp.
        lit = excess[(self.mean >= np.median(self.mean)) & np.isfinite(excess)]
        return self.mean + np.nan_to_num(excess - (np.median(lit) if lit.size else 0))

    def deviations(self, aligned: Floats) -> Floats:
        """Of each place, where 1 is the limit."""
        brighter = np.maximum(aligned - cv2.dilate(self.mean, _SLACK), cv2.erode(aligned, _SLACK) - self.mean)
        darker = np.maximum(cv2.erode(self.mean, _SLACK) - aligned, self.mean - cv2.dilate(aligned, _SLACK))
        return cv2.GaussianBlur(np.maximum(np.maximum(brighter, darker), 0) / self.spread, (3, 3), 0.8) / self.limit

    @cached_property
    def _details(self) -> list[Floats]:
        return _pyramid(self.mean)

    @cached_property
    def _turned(self) -> list[tuple[np.ndarray, Floats]]:
        turns = (turning(self._details[2].shape, degrees) for degrees in _ANGLES_DEGREES)
        return [(turn, cv2.warpAffine(self._details[2], turn, size)) for turn, size in turns]


def turning(shape: tuple[int, ...], degrees: float) -> tuple[np.ndarray, tuple[int, int]]:
    """The matrix that turns a picture anticlockwise, and the width and height that hold all of it afterwards."""
    sides = np.array(shape[1::-1])
    turn = cv2.getRotationMatrix2D(((sides - 1) / 2).tolist(), degrees, 1)
    size = np.ceil(np.abs(turn[:, :2]) @ sides - 1e-6).astype(int)
    turn[:, 2] += (size - sides) / 2
    return turn, (int(size[0]), int(size[1]))


def upright(picture: Image, pose: Pose | None) -> tuple[Image, np.ndarray | None]:
    """The picture with the part lying as it was taught, and the matrix that did that, if it needed one."""
    if pose is None or abs(pose.degrees) <= _UPRIGHT_DEGREES:
        return picture, None
    turn, size = turning(picture.shape, pose.degrees)
    return cv2.warpAffine(picture, turn, size, flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT), turn


def detail_of(light: Floats) -> Floats:
    """Without the lamp's unevenness."""
    return light - cv2.blur(light, (9, 9))


def _pyramid(light: Floats) -> list[Floats]:
    return [detail_of(halved(light, times)) for times in range(3)]


def _refined(coarser: Pose, layout: Floats, picture: Floats) -> Pose:
    """At twice the resolution."""
    matrix = np.array(coarser.matrix, np.float32)
    matrix[:, 2] = 2 * matrix[:, 2] + 0.5 - matrix[:, :2].sum(axis=1) / 2
    # OpenCV's ECC cannot pass a quarter turn, so it is given only what is left to correct.
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    near, same = cv2.warpAffine(picture, matrix, layout.shape[::-1], flags=flags), np.eye(2, 3, dtype=np.float32)
    with suppress(cv2.error):  # it does not converge on another part
        likeness, rest = cv2.findTransformECC(layout, near, same, cv2.MOTION_EUCLIDEAN, _ECC_ENDS)
        return Pose(matrix @ np.vstack([rest, np.array([0, 0, 1], np.float32)]), likeness)
    return Pose(matrix, 0.0)
