"""Pairs what was found with what was labelled, counts the result, and chooses a threshold from it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from flawline.imaging.matching import best_first, box_overlaps, one_to_one
from flawline.types import Finding, Inspection
from flawline_tools.datasets.samples import Label, LabelBox

THRESHOLDS = tuple(step / 100 for step in range(1, 100))
_POINTING_AREA_RATIO = 10
_POINTING_AREA_PX = 64 * 64


@dataclass(frozen=True, eq=False)
class Outcome:
    """One picture's labels and findings. Inspect at a low threshold, so that every higher one can be tried."""

    labels: Sequence[Label]
    findings: Sequence[Finding]
    score: float = 0.0
    unseen: bool = False  # counts as nothing found, and as a false alarm if the picture is clear

    @classmethod
    def of(cls, labels: Sequence[Label], result: Inspection) -> "Outcome":
        return cls(labels, result.findings, result.score, bool(result.unseen))

    def reported(self, threshold: float) -> list[int]:
        return [] if self.unseen else [i for i, finding in enumerate(self.findings) if finding.score >= threshold]

    def pairs(self, threshold: float) -> list[tuple[int, int]]:
        """Indices of label and finding, one to one, best overlap first, whatever their classes."""
        reported = set(self.reported(threshold))
        return one_to_one([pair for pair in self._candidates if pair[1] in reported])

    def points_at_a_defect(self, threshold: float) -> bool:
        """A finding touches a label, and is at most ten times its area or 64 px square."""
        return not self._pointing.isdisjoint(self.reported(threshold))

    @cached_property
    def _overlaps(self) -> np.ndarray:
        return box_overlaps([label.box_px for label in self.labels], [finding.box_px for finding in self.findings])

    @cached_property
    def _candidates(self) -> list[tuple[int, int]]:
        return best_first(self._overlaps)

    @cached_property
    def _pointing(self) -> set[int]:
        largest = np.maximum(_POINTING_AREA_RATIO * _areas([label.box_px for label in self.labels]), _POINTING_AREA_PX)
        small_enough = _areas([finding.box_px for finding in self.findings]) <= largest[:, None]
        return set(np.flatnonzero(((self._overlaps > 0) & small_enough).any(axis=0)).tolist())


@dataclass(frozen=True)
class Figures:
    """Counts at one threshold. A share of nothing is 0."""

    threshold: float
    labelled: int
    reported: int
    matched: int
    named_right: int
    clear_pictures: int
    clear_flagged: int
    defective_pictures: int
    pictures_detected: int

    @property
    def recall(self) -> float:
        return self.matched / max(self.labelled, 1)

    @property
    def precision(self) -> float:
        return self.matched / max(self.reported, 1)

    @property
    def f1(self) -> float:
        return 2 * self.matched / max(self.labelled + self.reported, 1)

    @property
    def type_accuracy(self) -> float:
        return self.named_right / max(self.matched, 1)

    @property
    def false_alarms(self) -> float:
        return self.clear_flagged / max(self.clear_pictures, 1)

    @property
    def images_detected(self) -> float:
        return self.pictures_detected / max(self.defective_pictures, 1)

    def summary(self) -> dict[str, float]:
        """For `scores` in model.json."""
        shares = ["f1", "recall", "precision", "type_accuracy", "images_detected"]
        shares += ["false_alarms"] if self.clear_pictures else []
        counts = {"defects": self.labelled, "clear_images": self.clear_pictures}
        return {name: round(getattr(self, name), 4) for name in shares} | counts


def figures(outcomes: Sequence[Outcome], threshold: float = 0.0) -> Figures:
    pairs = [(each.labels[i], each.findings[j]) for each in outcomes for i, j in each.pairs(threshold)]
    clear = [outcome for outcome in outcomes if not outcome.labels]
    return Figures(
        threshold,
        labelled=sum(len(outcome.labels) for outcome in outcomes),
        reported=sum(len(outcome.reported(threshold)) for outcome in outcomes),
        matched=len(pairs),
        named_right=sum(label.name == finding.label for label, finding in pairs),
        clear_pictures=len(clear),
        clear_flagged=sum(outcome.unseen or bool(outcome.reported(threshold)) for outcome in clear),
        defective_pictures=len(outcomes) - len(clear),
        pictures_detected=sum(outcome.points_at_a_defect(threshold) for outcome in outcomes),
    )


def choose_threshold(outcomes: Sequence[Outcome], false_alarm_weight: float = 0.25, lowest: float = 0.05) -> float:
    """The threshold with the best F1, less `false_alarm_weight` times the share of clear pictures flagged.

    The merit is smoothed over neighbouring thresholds, since a lucky peak on few pieces does not carry over, and the
    middle of a plateau is taken. `lowest` is the threshold at which the pictures were inspected.
    """
    curve = [figures(outcomes, threshold) for threshold in THRESHOLDS if threshold >= lowest]
    merit = np.array([point.f1 - false_alarm_weight * point.false_alarms for point in curve])
    smooth = np.convolve(np.pad(merit, 5, mode="edge"), np.bartlett(13)[1:-1], "valid")
    best = np.flatnonzero(smooth >= smooth.max() - 1e-9)
    return curve[best[len(best) // 2]].threshold


def auroc(defective_scores: Sequence[float], clear_scores: Sequence[float]) -> float:
    """The probability that a defective picture scores above a clear one; a tie counts half."""
    clear = np.sort(clear_scores)
    below, not_above = (np.searchsorted(clear, defective_scores, side) for side in ("left", "right"))
    return float((below + not_above).mean() / 2 / len(clear))


def _areas(boxes: Sequence[LabelBox]) -> np.ndarray:
    corners = np.array(boxes, float).reshape(-1, 4)
    return (corners[:, 2:] - corners[:, :2]).prod(axis=1)
