"""Turns predictions into figures. A figure that the data cannot give is left out, never given as 0."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean, median
from typing import Any

from flawline.types import Scale
from flawline_tools.datasets.names import names_clear_surface
from flawline_tools.datasets.samples import LabelBox
from flawline_tools.evaluation.intervals import Interval, count_interval, ratio_interval, share_interval
from flawline_tools.evaluation.matching import auroc, figures
from flawline_tools.evaluation.predictions import Prediction

NOTHING, UNINSPECTED = "(nothing)", "(uninspected)"
Answers = Counter[tuple[str, str]]
"""How often each true class was given each name."""


@dataclass
class Metrics:
    """Named figures, some with an interval."""

    values: dict[str, float] = field(default_factory=dict)
    intervals: dict[str, Interval] = field(default_factory=dict)

    def add(self, name: str, value: float, interval: Interval | None = None) -> None:
        self.values[name] = round(float(value), 4)
        if interval:
            self.intervals[name] = round(interval[0], 4), round(interval[1], 4)

    def add_share(self, name: str, hits: int, total: int) -> None:
        if total:
            self.add(name, hits / total, share_interval(hits, total))

    def add_mean(self, name: str, values: Sequence[float]) -> None:
        if values:
            self.add(name, fmean(values))


def score_defects(
    metrics: Metrics, predictions: Sequence[Prediction], scale: Scale | None, names_compare: bool
) -> None:
    counts = figures([prediction.outcome for prediction in predictions])
    by_picture = [figures([prediction.outcome]) for prediction in predictions]
    spread = ratio_interval(
        [2 * one.matched for one in by_picture], [one.labelled + one.reported for one in by_picture]
    )
    metrics.add("f1", counts.f1, spread)
    metrics.add_share("recall", counts.matched, counts.labelled)
    metrics.add_share("precision", counts.matched, counts.reported)
    metrics.add_share("type_accuracy", counts.named_right, counts.matched if names_compare else 0)
    metrics.add_share("images_detected", counts.pictures_detected, counts.defective_pictures)
    pairs = [
        (each.outcome.labels[i], each.outcome.findings[j]) for each in predictions for i, j in each.outcome.pairs(0)
    ]
    metrics.add_mean("size_error_px", [abs(_longest(label.box_px) - _longest(found.box_px)) for label, found in pairs])
    if scale:
        errors = [
            abs(found.area_px * scale.mm2_per_px / label.area_mm2 - 1) for label, found in pairs if label.area_mm2
        ]
        metrics.add_mean("area_error", errors)
    metrics.add_mean("mask_iou", [prediction.mask_iou for prediction in predictions if prediction.mask_iou is not None])


def score_false_findings(metrics: Metrics, predictions: Sequence[Prediction], scale: Scale) -> None:
    """Findings that match no label, over the length inspected; a picture's height runs along the belt."""
    counts = figures([prediction.outcome for prediction in predictions])
    length_m = sum(prediction.height_px for prediction in predictions if not prediction.unseen) * scale.along / 1000
    if length_m:
        low, high = count_interval(false := counts.reported - counts.matched)
        metrics.add("false_alarms_per_m", false / length_m, (low / length_m, high / length_m))


def score_pictures(metrics: Metrics, predictions: Sequence[Prediction]) -> None:
    """A picture that was not inspected counts against the model, whether it is clear or not."""
    clear, defective = (
        [each for each in predictions if each.sample.is_clear],
        [each for each in predictions if not each.sample.is_clear],
    )
    metrics.add_share("images_flagged", sum(prediction.flagged for prediction in defective), len(defective))
    metrics.add_share(
        "false_alarms", sum(prediction.flagged or bool(prediction.unseen) for prediction in clear), len(clear)
    )
    if clear and defective:
        low, high = (
            [worst if each.unseen else each.outcome.score for each in group]
            for group, worst in ((clear, 2), (defective, -1))
        )
        metrics.add("auroc", auroc(high, low))
    metrics.add("median_ms", median(prediction.elapsed_ms for prediction in predictions))


def score_classes(metrics: Metrics, answers: Answers) -> None:
    right = {true: count for (true, given), count in answers.items() if true == given}
    totals = _totals(answers, 0)
    metrics.add_share("accuracy", sum(right.values()), answers.total())
    metrics.add_mean("mean_recall", [right.get(name, 0) / total for name, total in totals.items()])


def defect_answers(predictions: Sequence[Prediction]) -> Answers:
    answers: Answers = Counter()
    for outcome in (prediction.outcome for prediction in predictions):
        found_for = dict(outcome.pairs(0))
        for index, label in enumerate(outcome.labels):
            answers[label.name, outcome.findings[found_for[index]].label if index in found_for else NOTHING] += 1
        for index in set(outcome.reported(0)) - set(found_for.values()):
            answers[NOTHING, outcome.findings[index].label] += 1
    return answers


def picture_answer(prediction: Prediction, model_classes: Sequence[str]) -> tuple[str, str]:
    """The true class and the one given. A picture with boxes has the class of most of them."""
    sample = prediction.sample
    clear = next((name for name in model_classes if names_clear_surface(name)), NOTHING)
    if sample.is_clear:
        true = sample.image_class if sample.image_class in model_classes else clear
    else:
        true = sample.image_class or Counter(label.name for label in sample.labels).most_common(1)[0][0]
    return str(true), UNINSPECTED if prediction.unseen else prediction.answer or clear


def class_rows(answers: Answers, by_defect: bool, graded: Mapping[str, Metrics]) -> list[dict[str, Any]]:
    """`found` counts a defect under any name; recall and precision need the right one."""
    labelled, reported = _totals(answers, 0), _totals(answers, 1)
    rows = []
    for name in sorted((labelled.keys() | reported.keys()) - {NOTHING, UNINSPECTED}):
        metrics = graded.get(name, Metrics())
        if by_defect:
            metrics.add_share("found", labelled[name] - answers[name, NOTHING], labelled[name])
        if (labelled.keys() & reported.keys()) - {NOTHING}:
            metrics.add_share("recall", answers[name, name], labelled[name])
            metrics.add_share("precision", answers[name, name], reported[name])
        counts = {"class": name, "labelled": labelled[name], "reported": reported[name]}
        rows.append(counts | metrics.values | {"intervals": metrics.intervals})
    return rows


def confusion(answers: Answers) -> dict[str, Any]:
    true, given = (sorted(_totals(answers, side), key=lambda name: (name[0] == "(", name)) for side in (0, 1))
    return {"true": true, "given": given, "counts": [[answers[row, column] for column in given] for row in true]}


def threshold_curve(predictions: Sequence[Prediction], by_defect: bool) -> list[dict[str, float]]:
    curve = []
    for threshold in sorted(predictions[0].at_thresholds):
        outcomes, metrics = [prediction.at_thresholds[threshold] for prediction in predictions], Metrics()
        clear = [o for o, prediction in zip(outcomes, predictions, strict=True) if prediction.sample.is_clear]
        defective = [o for o, prediction in zip(outcomes, predictions, strict=True) if not prediction.sample.is_clear]
        if by_defect:
            counts = figures(outcomes)
            metrics.add("f1", counts.f1)
            metrics.add_share("recall", counts.matched, counts.labelled)
            metrics.add_share("precision", counts.matched, counts.reported)
        metrics.add_share("images_flagged", sum(bool(o.reported(0)) for o in defective), len(defective))
        metrics.add_share("false_alarms", sum(o.unseen or bool(o.findings) for o in clear), len(clear))
        curve.append({"threshold": threshold} | metrics.values)
    return curve


def _totals(answers: Answers, side: int) -> Counter[str]:
    totals: Counter[str] = Counter()
    for names, count in answers.items():
        totals[names[side]] += count
    return totals


def _longest(box: LabelBox) -> float:
    return max(box[2] - box[0], box[3] - box[1])
