"""Finds whether the good pieces share one layout, and learns it. A surface or a strip has none."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from flawline.imaging.zoom import halved
from flawline.methods.anomaly.layout import THUMBNAIL_PX, Layout, detail_of
from flawline.methods.anomaly.teaching.limits import limit_for
from flawline.methods.anomaly.teaching.pictures import GoodPictures
from flawline.types import Floats

_MOST_PICTURES, _FIRST_TRIED = 100, 5
_ALIKE, _ALIKE_SHARE = 0.7, 0.9  # a correlation, and the share of the pictures that must reach it
_OWN_PEAK_PX, _MOST_SELF_LIKENESS = 6, 0.75
_SHORTEST_SIDE_PX = 48
_LEAST_SPREAD, _EDGE_SPREAD = 0.03, 0.1  # as a share of the light, and of the contrast nearby
_LEAST_LIMIT, _MARGIN = 4.0, 1.3


def learn_layout(pictures: GoodPictures, folds: Sequence[int], false_reject_rate: float) -> Layout | None:
    numbers = range(0, len(folds), len(folds) // (_MOST_PICTURES + 1) + 1)
    first = pictures.read(0)
    layout = Layout(np.empty(0, np.float32), np.empty(0, np.float32), min(THUMBNAIL_PX / max(first.shape), 1))
    layout = replace(layout, mean=layout.thumbnail(first))
    if min(layout.mean.shape) < _SHORTEST_SIDE_PX or _repeats_itself(layout.mean):
        return None
    # A few pictures from all over rule out most surfaces quickly; then all are laid on one, and on their mean.
    for tried, share in ((numbers[:: -len(numbers) // _FIRST_TRIED], 0.6), (numbers, 0.6), (numbers, _ALIKE_SHARE)):
        aligned = {}
        for number in tried:
            thumbnail = layout.thumbnail(pictures.read(number))
            if (pose := layout.locate(thumbnail)) and pose.likeness >= _ALIKE:
                aligned[number] = layout.aligned(thumbnail, pose)
        if len(aligned) < share * len(tried):
            return None
        layout = _fitted(layout, list(aligned.values()))
    peaks = []
    for fold in {folds[number] for number in aligned}:
        others = _fitted(layout, [each for number, each in aligned.items() if folds[number] != fold])
        peaks += [others.deviations(each).max() for number, each in aligned.items() if folds[number] == fold]
    return replace(layout, limit=max(_MARGIN * limit_for(np.array(peaks), len(peaks), false_reject_rate), _LEAST_LIMIT))


def _fitted(layout: Layout, aligned: Sequence[Floats]) -> Layout:
    """By medians, so that a flawed part among the good ones leaves no trace. What often differs gets a wide spread."""
    mean = np.median(aligned, axis=0)
    spread = cv2.dilate(np.percentile(np.abs(np.array(aligned) - mean), 80, axis=0).astype(np.float32), np.ones((3, 3)))
    contrast = cv2.morphologyEx(mean, cv2.MORPH_GRADIENT, np.ones((3, 3)))
    return replace(layout, mean=mean, spread=spread + _LEAST_SPREAD + _EDGE_SPREAD * contrast)


def _repeats_itself(light: Floats) -> bool:
    """As a weave does, or a strip with its edges in view: no place on it can be told from the next."""
    detail = detail_of(halved(light))
    reach = min(detail.shape) // 3
    padded = cv2.copyMakeBorder(detail, *[reach] * 4, cv2.BORDER_CONSTANT, value=(0,))
    likeness = cv2.matchTemplate(padded, detail, cv2.TM_CCORR)
    own = float(likeness[reach, reach])
    return bool(cv2.circle(likeness, (reach, reach), _OWN_PEAK_PX, (0,), -1).max() >= _MOST_SELF_LIKENESS * own)
