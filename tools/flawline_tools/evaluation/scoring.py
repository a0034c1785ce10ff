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
class Sheet:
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


def score_defects(sheet: Sheet, predictions: Sequence[Prediction], scale: Scale | None, names_compare: bool) -> None:
    counts = figures([prediction.outcome for prediction in predictions])
    each = [figures([prediction.outcome]) for prediction in predictions]
    spread = ratio_interval([2 * one.matched for one in each], [one.labelled + one.reported for one in each])
    sheet.add("f1", counts.f1, spread)
    sheet.add_share("recall", counts.matched, counts.labelled)
    sheet.add_share("precision", counts.matched, counts.reported)
    sheet.add_share("type_accuracy", counts.named_right, counts.matched if names_compare else 0)
    sheet.add_share("images_detected", counts.pictures_detected, counts.defective_pictures)
    pairs = [(t.outcome.labels[i], t.outcome.findings[j]) for t in predictions for i, j in t.outcome.pairs(0)]
    sheet.add_mean("size_error_px", [abs(_longest(label.box_px) - _longest(found.box_px)) for label, found in pairs])
    if scale:
        errors = [
            abs(found.area_px * scale.mm2_per_px / label.area_mm2 - 1) for label, found in pairs if label.area_mm2
        ]
        sheet.add_mean("area_error", errors)
    sheet.add_mean("mask_iou", [prediction.mask_iou for prediction in predictions if prediction.mask_iou is not None])


def score_false_findings(sheet: Sheet, predictions: Sequence[Prediction], scale: Scale) -> None:
    """Findings that match no label, over the length inspected; a picture's height runs along the belt."""
    counts = figures([prediction.outcome for prediction in predictions])
    length_m = sum(prediction.height_px for prediction in predictions if not prediction.unseen) * scale.along / 1000
    if length_m:
        low, high = count_interval(false := counts.reported - counts.matched)
        sheet.add("false_alarms_per_m", false / length_m, (low / length_m, high / length_m))


def score_pictures(sheet: Sheet, predictions: Sequence[Prediction]) -> None:
    """A picture that was not inspected counts against the model, whether it is clear or not."""
    clear, defective = [t for t in predictions if t.sample.is_clear], [t for t in predictions if not t.sample.is_clear]
    sheet.add_share("images_flagged", sum(prediction.flagged for prediction in defective), len(defective))
    sheet.add_share(
        "false_alarms", sum(prediction.flagged or bool(prediction.unseen) for prediction in clear), len(clear)
    )
    if clear and defective:
        low, high = (
            [worst if t.unseen else t.outcome.score for t in group] for group, worst in ((clear, 2), (defective, -1))
        )
        sheet.add("auroc", auroc(high, low))
    sheet.add("median_ms", median(prediction.elapsed_ms for prediction in predictions))


def score_classes(sheet: Sheet, answers: Answers) -> None:
    right = {true: count for (true, given), count in answers.items() if true == given}
    totals = _totals(answers, 0)
    sheet.add_share("accuracy", sum(right.values()), answers.total())
    sheet.add_mean("mean_recall", [right.get(name, 0) / total for name, total in totals.items()])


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


def class_rows(answers: Answers, by_defect: bool, graded: Mapping[str, Sheet]) -> list[dict[str, Any]]:
    """`found` counts a defect under any name; recall and precision need the right one."""
    labelled, reported = _totals(answers, 0), _totals(answers, 1)
    rows = []
    for name in sorted((labelled.keys() | reported.keys()) - {NOTHING, UNINSPECTED}):
        sheet = graded.get(name, Sheet())
        if by_defect:
            sheet.add_share("found", labelled[name] - answers[name, NOTHING], labelled[name])
        if (labelled.keys() & reported.keys()) - {NOTHING}:
            sheet.add_share("recall", answers[name, name], labelled[name])
            sheet.add_share("precision", answers[name, name], reported[name])
        counts = {"class": name, "labelled": labelled[name], "reported": reported[name]}
        rows.append(counts | sheet.values | {"intervals": sheet.intervals})
    return rows


def confusion(answers: Answers) -> dict[str, Any]:
    true, given = (sorted(_totals(answers, side), key=lambda name: (name[0] == "(", name)) for side in (0, 1))
    return {"true": true, "given": given, "counts": [[answers[row, column] for column in given] for row in true]}


def threshold_curve(predictions: Sequence[Prediction], by_defect: bool) -> list[dict[str, float]]:
    curve = []
    for threshold in sorted(predictions[0].at_thresholds):
        outcomes, sheet = [prediction.at_thresholds[threshold] for prediction in predictions], Sheet()
        clear = [o for o, prediction in zip(outcomes, predictions, strict=True) if prediction.sample.is_clear]
        defective = [o for o, prediction in zip(outcomes, predictions, strict=True) if not prediction.sample.is_clear]
        if by_defect:
            counts = figures(outcomes)
            sheet.add("f1", counts.f1)
            sheet.add_share("recall", counts.matched, counts.labelled)
            sheet.add_share("precision", counts.matched, counts.reported)
        sheet.add_share("images_flagged", sum(bool(o.reported(0)) for o in defective), len(defective))
        sheet.add_share("false_alarms", sum(o.unseen or bool(o.findings) for o in clear), len(clear))
        curve.append({"threshold": threshold} | sheet.values)
    return curve


def _totals(answers: Answers, side: int) -> Counter[str]:
    totals: Counter[str] = Counter()
    for names, count in answers.items():
        totals[names[side]] += count
    return totals


def _longest(box: LabelBox) -> float:
    return max(box[2] - box[0], box[3] - box[1])
