"""Picks the worst mistakes, and draws each for the gallery."""

import base64
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2

from flawline.files.images import encode_image, read_image
from flawline_tools.datasets.samples import LabelBox
from flawline_tools.datasets.thumbnails import Thumbnail
from flawline_tools.evaluation.predictions import Prediction
from flawline_tools.evaluation.scoring import picture_answer

Mistake = dict[str, Any]
_Weighed = tuple[float, tuple[Prediction, str, LabelBox | None]]  # how bad, and the arguments of `_described`

_MOST_OF_A_KIND = 12
_MOST_OF_A_PICTURE = 2  # or one bad picture would fill the gallery
_SIDE_PX = 280
_LEAST_VIEW_PX = 96
_LABEL_COLOUR, _FINDING_COLOUR = (255, 200, 0), (60, 60, 255)


def defect_mistakes(predictions: Sequence[Prediction], same_classes: bool) -> dict[str, list[Mistake]]:
    """The largest defects missed, and the surest false alarms and wrong names."""
    seen = [prediction for prediction in predictions if not prediction.unseen]
    kinds = {"missed": _missed, "false_alarm": _false_alarms} | ({"misnamed": _misnamed} if same_classes else {})
    return {kind: _worst([list(find(prediction)) for prediction in seen]) for kind, find in kinds.items()}


def picture_mistakes(
    predictions: Sequence[Prediction], classes: Sequence[str], same_classes: bool
) -> dict[str, list[Mistake]]:
    kinds: dict[str, list[list[_Weighed]]] = {"missed": [], "false_alarm": [], "misnamed": []}
    for prediction in (prediction for prediction in predictions if not prediction.unseen):
        true, given = picture_answer(prediction, classes)
        score = max((finding.score for finding in prediction.outcome.findings), default=prediction.outcome.score)
        mistake = (prediction, f"{true} taken for {given}, score {score:.2f}", None)
        if prediction.sample.is_clear == prediction.flagged:
            kinds["false_alarm" if prediction.flagged else "missed"].append(
                [(score if prediction.flagged else -score, mistake)]
            )
        elif same_classes and true != given:
            kinds["misnamed"].append([(score, mistake)])
    return {kind: _worst(found) for kind, found in kinds.items()}


def uninspected(predictions: Sequence[Prediction]) -> list[Mistake]:
    return [_described(each, each.unseen, None) for each in predictions if each.unseen][:_MOST_OF_A_KIND]


def thumbnail_uri(mistake: Mistake) -> str:
    """The place of the mistake, or the whole picture, with labels in blue and findings in red."""
    thumbnail = Thumbnail.of(read_image(Path(mistake["image"])), mistake["box_px"], 1.5, _LEAST_VIEW_PX, _SIDE_PX)
    for boxes, colour in ((mistake["labels_px"], _LABEL_COLOUR), (mistake["findings_px"], _FINDING_COLOUR)):
        for box in boxes:
            cv2.rectangle(thumbnail.pixels, *thumbnail.corners(box).astype(int).tolist(), colour, 2)
    return "data:image/jpeg;base64," + base64.b64encode(encode_image(thumbnail.pixels, quality=85)).decode()


def _worst(by_picture: list[list[_Weighed]]) -> list[Mistake]:
    def worst_first(found: list[_Weighed]) -> list[_Weighed]:
        return sorted(found, key=lambda weighed: -weighed[0])

    candidates = [weighed for found in by_picture for weighed in worst_first(found)[:_MOST_OF_A_PICTURE]]
    return [_described(*mistake) for _, mistake in worst_first(candidates)[:_MOST_OF_A_KIND]]


def _missed(prediction: Prediction) -> Iterator[_Weighed]:
    found = dict(prediction.outcome.pairs(0))
    for index, label in enumerate(prediction.outcome.labels):
        left, top, right, bottom = label.box_px
        if index not in found:
            caption = f"{label.name}, {right - left:.0f} x {bottom - top:.0f} px"
            yield (right - left) * (bottom - top), (prediction, caption, label.box_px)


def _false_alarms(prediction: Prediction) -> Iterator[_Weighed]:
    matched = {found for _, found in prediction.outcome.pairs(0)}
    for index, finding in enumerate(prediction.outcome.findings):
        if index not in matched:
            yield finding.score, (prediction, f"{finding.label}, score {finding.score:.2f}", finding.box_px)


def _misnamed(prediction: Prediction) -> Iterator[_Weighed]:
    for true, found in prediction.outcome.pairs(0):
        label, finding = prediction.outcome.labels[true], prediction.outcome.findings[found]
        if label.name != finding.label:
            yield finding.score, (prediction, f"{label.name} taken for {finding.label}", label.box_px)


def _described(prediction: Prediction, caption: str, box_px: LabelBox | None) -> Mistake:
    return {
        "image": str(prediction.sample.path),
        "caption": caption,
        "box_px": box_px,
        "labels_px": [label.box_px for label in prediction.outcome.labels],
        "findings_px": [[int(side) for side in finding.box_px] for finding in prediction.outcome.findings],
    }
