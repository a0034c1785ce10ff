"""Runs an Ultralytics detection or segmentation export, with that package's defaults before and after the network."""

import math
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, ClassVar

import cv2
import numpy as np
from pydantic import BaseModel, Field

from flawline.imaging.boxes import non_maximum_suppression
from flawline.methods.yolo.letterbox import Letterbox
from flawline.models.card import ModelCard
from flawline.models.payloads import open_network
from flawline.models.registry import Inspector
from flawline.models.tile_merge import Tile, TileMerge
from flawline.types import Finding, Floats, Image, Inspection

NETWORK_NAME = "network.onnx"

_SCORE, _CLASS, _COEFFICIENTS = 4, 5, 6  # the columns of a detection, after its box
_MOST_IOU, _MOST_DETECTIONS = 0.7, 300
_LONGEST_WHOLE = 2  # a surface that is longer than this many widths is cut, since shrinking it would hide defects
_OVERLAP = 0.2  # of a window, at least
_CONTEXT_PX = 384  # with which photos of 4,000 rows stay in one tile
_SCORES_TESTED = 100


class YoloParameters(BaseModel):
    input_px: tuple[int, int]  # width and height
    stride_px: int = Field(0, ge=0)  # 0 unless the network takes pictures of any size
    is_end_to_end: bool  # it gives finished detections, as YOLO26 does; if not, candidates that need suppression
    picture_px: int | None = Field(None, ge=32)  # the longer side of the pictures that it was trained on


class YoloInspector(Inspector):
    card_defaults: ClassVar[Mapping[str, Any]] = {"fills_picture": True}  # it was trained with whatever was in view

    def __init__(self, card: ModelCard, payloads: Mapping[str, bytes]) -> None:
        self._classes, self._parameters = card.classes, YoloParameters.model_validate(card.parameters)
        self._network = open_network(payloads[NETWORK_NAME])
        [given] = self._network.get_inputs()
        self._name, self._is_grey = given.name, given.shape[1] == 1
        self._type = np.float16 if given.type == "tensor(float16)" else np.float32
        picture_px = self._parameters.picture_px
        self.context_px = max(picture_px // 8, 96) if picture_px else _CONTEXT_PX

    def inspect(self, image: Image, threshold: float, mm_per_px: float | None) -> Inspection:
        gain = self._gain(image)
        sides_px = [round(side / gain) for side in self._parameters.input_px]
        merge, highest = TileMerge(), 0.0
        for rows, columns in product(_windows(len(image), sides_px[1]), _windows(image.shape[1], sides_px[0])):
            (top, bottom), (left, right) = rows[:2], columns[:2]
            findings, score = self._detect(image[top:bottom, left:right], gain, threshold)
            merge.add(Tile((left, top, right, bottom), (columns[2], rows[2], columns[3], rows[3])), findings)
            highest = max(highest, score)
        return Inspection(tuple(merge.findings), highest)

    def raw_output(self, image: Image) -> Floats:
        """The best scores in order, since the order of near ties differs between processors."""
        detections = self._run(image, self._gain(image))[1]
        return np.sort(detections[:, _SCORE])[-_SCORES_TESTED:]

    def _gain(self, image: Image) -> float:
        (height, width), (input_width, input_height) = image.shape[:2], self._parameters.input_px
        if self._parameters.picture_px:
            return max(input_width, input_height) / self._parameters.picture_px
        if height / width > _LONGEST_WHOLE * max(input_height / input_width, 1) and height > input_height:
            return min(input_width / width, 1)
        return min(input_width / width, input_height / height)

    def _run(self, image: Image, gain: float) -> tuple[Letterbox, Floats, Floats | None]:
        """Also every candidate as a detection, and the prototypes of masks if it outlines."""
        parameters = self._parameters
        letterbox = Letterbox.of((image.shape[1], len(image)), gain, parameters.input_px, parameters.stride_px)
        filled = letterbox.filled(cv2.cvtColor(image, cv2.COLOR_BGR2GRAY) if self._is_grey else image)
        batch = cv2.dnn.blobFromImage(filled, 1 / 255, swapRB=not self._is_grey).astype(self._type, copy=False)
        output, *prototypes = (np.asarray(each[0], np.float32) for each in self._network.run(None, {self._name: batch}))
        if not parameters.is_end_to_end:
            middles, sizes, scores, coefficients = np.split(output, [2, 4, 4 + len(self._classes)])
            columns = middles - sizes / 2, middles + sizes / 2, scores.max(axis=0), scores.argmax(axis=0), coefficients
            output = np.vstack(columns, dtype=np.float32, casting="unsafe").T
        return letterbox, output, prototypes[0] if prototypes else None

    def _detect(self, image: Image, gain: float, threshold: float) -> tuple[list[Finding], float]:
        letterbox, candidates, prototypes = self._run(image, gain)
        detections = candidates[candidates[:, _SCORE] >= threshold]
        if not self._parameters.is_end_to_end:
            # Each class is moved apart, so that it suppresses only itself.
            apart = detections[:, :4] + 1e5 * detections[:, _CLASS, None].astype(float)
            kept = non_maximum_suppression(apart, detections[:, _SCORE].copy(), 2.0, _MOST_IOU, np.inf)
            detections = detections[kept[:_MOST_DETECTIONS]]
        findings = []
        for detection, corners in zip(detections, letterbox.in_picture(detections[:, :4]).tolist(), strict=True):
            left, top = min(corners[0], image.shape[1] - 1), min(corners[1], len(image) - 1)
            box_px = left, top, max(corners[2], left + 1), max(corners[3], top + 1)
            mask = np.ones((box_px[3] - top, box_px[2] - left), bool)
            if prototypes is not None:
                mask = letterbox.sampled(np.tensordot(detection[_COEFFICIENTS:], prototypes, 1), box_px) > 0
            if mask.any():
                findings.append(Finding(self._classes[int(detection[_CLASS])], float(detection[_SCORE]), box_px, mask))
        return findings, float(candidates[:, _SCORE].max(initial=0))


def _windows(length_px: int, side_px: int) -> Iterator[tuple[int, int, int, int]]:
    """Where each starts and ends, and where the core that it answers for does."""
    count = 1 + math.ceil(max(length_px - side_px - 1, 0) / (side_px * (1 - _OVERLAP)))
    if count == 1:
        yield 0, length_px, 0, length_px
        return
    starts = np.linspace(0, length_px - side_px, count).round().astype(int)
    cuts = [0, *((starts[:-1] + starts[1:] + side_px) // 2).tolist(), length_px]
    for at, start in enumerate(starts.tolist()):
        yield start, start + side_px, cuts[at], cuts[at + 1]
