"""What a model computed on drawn pictures when it was saved, and the check that it still does.

The pictures are drawn, so that a model passes on none that it was trained on. Every self-test holds raw outputs, which
change with any part of a model. All but those of card format 1 also hold findings, which prove that it still detects.
"""

import itertools
import logging
from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol, runtime_checkable

import cv2
import numpy as np
from pydantic import BaseModel

from flawline.imaging.boxes import iou
from flawline.models.card import ModelCard
from flawline.models.payloads import pack_arrays, unpack_arrays
from flawline.models.registry import Inspector
from flawline.types import Box, Image

SELF_TEST_NAME = "self_test.npz"

# int8 rounds differently between processors, so nothing is compared exactly.
_MEAN_ERROR = 0.02  # of the raw output's range
_PEAK_ERROR_LOGITS = 0.75
_SCORE_ERROR = 0.15  # of the picture's best score, as are the next two
_FIRM_SCORE = 0.8  # a weaker finding may come and go
_THRESHOLD = 0.6  # at most, so that a firm finding stays above it within the error
_LEAST_IOU = 0.5

_CASES = 3
_DITHERS = 3
_SHIFTS_PX = (-3, -1, 2, 4)
_USUAL_MM_PER_PX = 1 / 15  # for a model that has no scale of its own
_WOOD, _STEEL, _PAPER, _DARK_STEEL = (110, 160, 200), (150, 150, 150), (215, 215, 215), (80, 80, 80)


@runtime_checkable
class HasPeaks(Protocol):
    """An inspector whose detections are so small a part of its raw output that a mean error hides their loss."""

    def peak_logits(self, output: np.ndarray) -> np.ndarray:
        """How near a raw output comes to a detection at its most suspect place."""
        ...


class _Found(BaseModel):
    label: int | str  # a class by its place in the card, since users may rename it
    box_px: Box
    score: float


class _Case(BaseModel):
    threshold: float
    mm_per_px: float
    findings: list[_Found]


def make_self_test(inspector: Inspector, card: ModelCard) -> bytes:
    arrays: dict[str, np.ndarray] = {}
    for index, image in enumerate(plain_pictures()):
        arrays[f"input{index}"] = image
        arrays[f"output{index}"] = np.asarray(inspector.raw_output(image), np.float32)
    for index, (image, case) in enumerate(itertools.islice(_steady_cases(inspector, card), _CASES)):
        arrays[f"picture{index}"] = image
        arrays[f"findings{index}"] = np.array(case.model_dump_json())
    if "findings0" not in arrays:
        logging.getLogger(__name__).warning("The model finds no drawn defect, so its self-test holds raw outputs only")
    return pack_arrays(arrays)


def passes_self_test(inspector: Inspector, card: ModelCard, payload: bytes) -> bool:
    arrays = unpack_arrays(payload)
    for image, expected in _pairs(arrays, "input", "output"):
        if not _outputs_agree(inspector, np.asarray(inspector.raw_output(image), np.float32), expected):
            return False
    return all(
        _holds(_Case.model_validate_json(case.item()), inspector, card, image)
        for image, case in _pairs(arrays, "picture", "findings")
    )


def plain_pictures() -> list[Image]:
    """Wood and steel, each with a dark spot and a line."""
    random = np.random.default_rng(0)
    images = []
    for colour in (_WOOD, _STEEL):
        grain = np.kron(random.integers(-12, 13, (8, 64, 1)), np.ones((16, 2, 1)))
        image = (grain + colour).astype(np.uint8)
        cv2.ellipse(image, (48, 56), (14, 20), 20, 0, 360, (30, 45, 70), -1)
        cv2.line(image, (96, 16), (104, 112), (40, 50, 60), 2)
        images.append(image)
    return images


def _pairs(arrays: Mapping[str, np.ndarray], given: str, expected: str) -> list[tuple[np.ndarray, np.ndarray]]:
    return [(arrays[name], arrays[name.replace(given, expected)]) for name in arrays if name.startswith(given)]


def _outputs_agree(inspector: Inspector, output: np.ndarray, expected: np.ndarray) -> bool:
    if output.shape != expected.shape or not np.abs(output - expected).mean() <= _MEAN_ERROR * np.ptp(expected) + 1e-6:
        return False
    return not isinstance(inspector, HasPeaks) or np.allclose(
        inspector.peak_logits(output), inspector.peak_logits(expected), rtol=0.05, atol=_PEAK_ERROR_LOGITS
    )


def _holds(case: _Case, inspector: Inspector, card: ModelCard, image: Image, room: float = 1.0) -> bool:
    """Whether each firm finding, stored or new, has its like on the other side. `room` scales the allowed errors."""
    found = _findings(inspector, card, image, case.threshold, case.mm_per_px)
    best = max(finding.score for finding in case.findings)

    def has_like(own: _Found, others: Sequence[_Found]) -> bool:
        return any(
            other.label == own.label
            and abs(other.score - own.score) <= room * _SCORE_ERROR * best
            and 1 - iou(other.box_px, own.box_px) <= room * (1 - _LEAST_IOU)
            for other in others
        )

    return all(
        has_like(finding, others)
        for side, others in ((case.findings, found), (found, case.findings))
        for finding in side
        if finding.score >= best * (_FIRM_SCORE - (1 - room) * _SCORE_ERROR)
    )


def _findings(inspector: Inspector, card: ModelCard, image: Image, threshold: float, mm_per_px: float) -> list[_Found]:
    places = {name: place for place, name in enumerate(card.classes)}
    return [
        _Found(label=places.get(found.label, found.label), box_px=found.box_px, score=found.score)
        for found in inspector.inspect(image, threshold, mm_per_px).findings
    ]


def _steady_cases(inspector: Inspector, card: ModelCard) -> Iterator[tuple[Image, _Case]]:
    """The drawn defects that the model finds, plainest first and then of other classes.

    Another processor might fail on one that a grey level of noise moves by half the allowed error, or whose class a
    slight shift changes; those are left out.
    """
    mm_per_px, random = card.mm_per_px or _USUAL_MM_PER_PX, np.random.default_rng(0)
    scored = [(inspector.inspect(image, card.threshold, mm_per_px).score, image) for image in _defect_pictures()]
    labels: set[int | str] = set()
    repeats = []
    for score, image in sorted(scored, key=lambda pair: -pair[0]):
        threshold = min(card.threshold, _THRESHOLD * score)
        if threshold <= 0 or not (findings := _findings(inspector, card, image, threshold, mm_per_px)):
            continue
        case = _Case(threshold=threshold, mm_per_px=mm_per_px, findings=findings)
        dithered = (np.uint8(image + random.integers(-1, 2, image.shape)) for _ in range(_DITHERS))
        if not all(_holds(case, inspector, card, np.asarray(noisy), room=0.5) for noisy in dithered):
            continue
        label = max(findings, key=lambda finding: finding.score).label
        moved = (np.roll(image, shift_px, (0, 1)) for shift_px in _SHIFTS_PX)
        if any(label not in [f.label for f in _findings(inspector, card, m, threshold, mm_per_px)] for m in moved):
            continue
        if label in labels or score < card.threshold:
            repeats.append((image, case))
        else:
            labels.add(label)
            yield image, case
    yield from repeats


def _defect_pictures(side_px: int = 160) -> Iterator[Image]:
    """A knot, a crack, a scratch, specks and a blotch, each on four surfaces. No level is 0 or 255."""
    grain = np.kron(np.random.default_rng(1).integers(-4, 5, (side_px // 16, side_px // 2, 1)), np.ones((16, 2, 1)))
    knot, line, specks, blotch = (np.zeros((side_px, side_px), np.uint8) for _ in range(4))
    middle = side_px // 2
    cv2.ellipse(knot, (middle, middle), (18, 24), 20, 0, 360, 255, -1)
    cv2.line(line, (middle - 4, 16), (middle + 4, side_px - 16), 255, 3)
    cv2.circle(specks, (middle - 30, middle - 20), 4, 255, -1)
    cv2.circle(specks, (middle + 30, middle + 25), 7, 255, -1)
    cv2.ellipse(blotch, (middle, middle), (9, 42), 0, 0, 360, 255, -1)
    for colour in (_WOOD, _STEEL, _PAPER, _DARK_STEEL):
        for shape, gain in ((knot, 0.3), (line, 0.25), (line, 1.9), (specks, 0.2), (blotch, 0.55)):
            cover = cv2.GaussianBlur(shape, (5, 5), 1)[..., None] / 255
            yield np.clip((grain + colour) * (1 + (gain - 1) * cover), 1, 245).astype(np.uint8)
