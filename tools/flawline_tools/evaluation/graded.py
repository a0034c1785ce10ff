"""Figures for the defects that decide a grade. Smaller ones are labelled unevenly, so they count neither way."""

from collections.abc import Collection, Sequence

import numpy as np

from flawline.imaging.matching import MATCH_IOU, box_overlaps
from flawline.types import Box, Scale
from flawline_tools.datasets.samples import LabelBox
from flawline_tools.evaluation.matching import Outcome
from flawline_tools.evaluation.scoring import Metrics

GRADED_MM, LARGE_MM = 10, 40
_COVERED_SHARE = 0.5


def score_graded(
    metrics: Metrics, outcomes: Sequence[Outcome], scale: Scale, covered_without: Collection[str] = ()
) -> dict[str, Metrics]:
    """Adds to `metrics`, and gives the figures of each labelled class, those in `covered_without` too."""
    found: dict[str, list[bool]] = {}
    covered: dict[str, list[bool]] = {}
    false, alarms = 0, []
    for outcome in outcomes:
        pairs, boxes = dict(outcome.pairs(0)), [outcome.findings[index].box_px for index in outcome.reported(0)]
        for index, label in enumerate(outcome.labels):
            if (span_mm := _span_mm(label.box_px, scale)) >= GRADED_MM:
                found.setdefault(label.name, []).append(index in pairs)
            if span_mm >= LARGE_MM:
                covered.setdefault(label.name, []).append(_is_covered(label.box_px, boxes))
        unmatched = set(outcome.reported(0)) - set(pairs.values())
        extra = sum(_span_mm(outcome.findings[index].box_px, scale) >= GRADED_MM for index in unmatched)
        false += extra
        alarms += [] if outcome.labels else [bool(extra or outcome.unseen)]
    if not found:
        return {}
    hits = [hit for own in found.values() for hit in own]
    large = [hit for name, own in covered.items() if name not in covered_without for hit in own]
    metrics.add("graded_f1", 2 * sum(hits) / (len(hits) + sum(hits) + false))
    metrics.add_share("graded_recall", sum(hits), len(hits))
    metrics.add_share("covered", sum(large), len(large))
    metrics.add_share("graded_false_alarms", sum(alarms), len(alarms))
    by_class = {name: Metrics() for name in found}
    for name, own in by_class.items():
        own.add_share("graded_found", sum(found[name]), len(found[name]))
        own.add_share("covered", sum(covered.get(name, ())), len(covered.get(name, ())))
    return by_class


def _span_mm(box: LabelBox, scale: Scale) -> float:
    return max((box[2] - box[0]) * scale.across, (box[3] - box[1]) * scale.along)


def _is_covered(label: LabelBox, findings: Sequence[Box]) -> bool:
    """One finding matches its box, or several together hide half of it, as the pieces of a broken crack do."""
    left, top, right, bottom = map(round, label)
    hidden = np.zeros((max(bottom - top, 1), max(right - left, 1)), bool)
    for x0, y0, x1, y1 in np.maximum(np.array(findings, int).reshape(-1, 4) - (left, top, left, top), 0):
        hidden[y0:y1, x0:x1] = True
    return bool(hidden.mean() >= _COVERED_SHARE or (box_overlaps([label], findings) >= MATCH_IOU).any())
