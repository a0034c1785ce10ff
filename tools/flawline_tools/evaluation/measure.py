"""Measures a model or a species library on a data set. The result is plain JSON values."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flawline.cli.progress import progress_bar
from flawline.errors import InputError, SettingsError
from flawline.models.folder import load_model
from flawline.models.model import Model
from flawline.species.library import is_library
from flawline.types import Scale
from flawline_tools.datasets import Dataset, read_dataset
from flawline_tools.datasets.names import PART_NAMES, names_clear_surface, part_of_folder
from flawline_tools.datasets.sheet import write_sheet
from flawline_tools.evaluation import mistakes, scoring
from flawline_tools.evaluation.graded import score_graded
from flawline_tools.evaluation.predictions import CURVE_THRESHOLDS, Prediction, in_models_words, predict, spelt_as_in

KIND = "flawline evaluation"
_FEW_PIECES = 10


def measure(
    model_name: str,
    data: Path,
    mm_per_px: float | Scale | None = None,
    threshold: float | None = None,
    curve: bool = True,
    sheet_beside: Path | None = None,
    covered_without: Sequence[str] = (),
) -> dict[str, Any]:
    if is_library(Path(model_name)):
        return _measure_library(Path(model_name), data)
    dataset = read_dataset(data, "val", allow_unlabelled=names_clear_surface(data.resolve().name))
    model = load_model(model_name)
    model = model.with_threshold(threshold or model.threshold)
    scale = Scale.of(mm_per_px) if mm_per_px else None
    model.check_scale(scale)
    sheet_notes = [write_sheet([dataset], sheet_beside)] if sheet_beside else []
    dataset = in_models_words(dataset, model.card.classes)
    left_out = [spelt_as_in(dataset.classes, name) for name in covered_without]
    if absent := [name for name in left_out if name not in dataset.classes]:
        raise SettingsError(
            f"{data}: has no class {absent[0]} to leave out of `covered`. Its classes: {', '.join(dataset.classes)}."
        )
    with progress_bar() as progress:
        attempts = predict(model, dataset.samples, scale, CURVE_THRESHOLDS if curve else ())
        results = list(progress.track(attempts, len(dataset.samples), description="Inspecting"))
    predictions = [result for result in results if isinstance(result, Prediction)]
    unreadable = [str(result) for result in results if isinstance(result, InputError)]
    if not predictions:
        raise InputError(unreadable[0])
    about = {"name": model.name, "method": model.card.method, "digest": model.digest, "threshold": model.threshold}
    counts = {
        "source": str(data),
        "part": dataset.part,
        "pictures": len(predictions),
        "clear_pictures": sum(prediction.sample.is_clear for prediction in predictions),
        "uninspected": sum(bool(prediction.unseen) for prediction in predictions),
        "defects": sum(len(prediction.sample.labels) for prediction in predictions),
        "mm_per_px": scale and (scale.across if scale.across == scale.along else list(scale)),
    }
    notes = [*dataset.describe().splitlines(), *sheet_notes, *_cautions(model, dataset, predictions, scale)]
    if left_out:
        notes.append(f"Left out of the large defects covered: {', '.join(left_out)}.")
    scores = _scores(model, dataset, predictions, scale, left_out)
    return _report(about, counts, notes) | scores | {"unreadable": unreadable}


def _report(model: dict[str, Any], data: dict[str, Any], notes: list[str]) -> dict[str, Any]:
    empty: dict[str, Any] = {
        "figures": {},
        "intervals": {},
        "classes": [],
        "curve": [],
        "confusion": None,
        "worst": {},
        "tables": {},
    }
    return {"kind": KIND, "format": 1, "model": model, "data": data, "notes": notes, **empty, "unreadable": []}


def _scores(
    model: Model,
    dataset: Dataset,
    predictions: Sequence[Prediction],
    scale: Scale | None,
    covered_without: Sequence[str],
) -> dict[str, Any]:
    """By defect where both the labels and the model say where defects are, and otherwise by picture."""
    classes, metrics = model.card.classes, scoring.Metrics()
    locates = model.locates
    by_defect = locates and any(prediction.sample.labels for prediction in predictions)
    same_classes = not set(classes).isdisjoint(dataset.classes)
    if by_defect:
        scoring.score_defects(metrics, predictions, scale, same_classes and len(classes) > 1)
        answers, worst = scoring.defect_answers(predictions), mistakes.defect_mistakes(predictions, same_classes)
    else:
        answers = Counter(scoring.picture_answer(prediction, classes) for prediction in predictions)
        worst = mistakes.picture_mistakes(predictions, classes, same_classes)
        if same_classes:
            scoring.score_classes(metrics, answers)
    if locates and scale:
        scoring.score_false_findings(
            metrics, [each for each in predictions if by_defect or each.sample.is_clear], scale
        )
    outcomes = [each.outcome for each in predictions]
    graded = score_graded(metrics, outcomes, scale, covered_without) if by_defect and scale else {}
    scoring.score_pictures(metrics, predictions)
    return {
        "figures": metrics.values,
        "intervals": metrics.intervals,
        "classes": scoring.class_rows(answers, by_defect or not same_classes, graded),
        "curve": scoring.threshold_curve(predictions, by_defect),
        "confusion": scoring.confusion(answers),
        "worst": worst | {"uninspected": mistakes.uninspected(predictions)},
    }


def _cautions(model: Model, dataset: Dataset, predictions: Sequence[Prediction], scale: Scale | None) -> list[str]:
    shown = {label.name for prediction in predictions for label in prediction.sample.labels}
    shown |= {each.sample.image_class for each in predictions if each.sample.image_class and not each.sample.is_clear}
    unknown = sorted(shown - set(model.card.classes))
    unseen = [prediction for prediction in predictions if prediction.unseen]
    cautions = []
    if part_of_folder(Path(dataset.source).resolve().name) in PART_NAMES["train"]:
        cautions.append("If the model was trained on these pictures, the figures flatter it.")
    if unknown and len(model.card.classes) > 1:
        cautions.append(f"The model does not know these classes: {', '.join(unknown)}.")
    if unseen:
        cautions.append(f"Not inspected, and counted as wrong: {len(unseen)}. The first: {unseen[0].unseen}.")
    if 0 < (pieces := len({each.sample.piece for each in predictions if not each.sample.is_clear})) < _FEW_PIECES:
        cautions.append(f"The defects come from few pieces ({pieces}), so other pieces may fall outside the intervals.")
    if not any(prediction.sample.is_clear for prediction in predictions):
        cautions.append("No picture is clear, so nothing here says how often a good piece is rejected.")
    if not scale and model.locates:
        cautions.append("Give --mm-per-px for false alarms per metre.")
    return cautions


def _measure_library(library: Path, data: Path) -> dict[str, Any]:
    from flawline_tools.evaluation.species import evaluate_library

    result = evaluate_library(library, data)
    notes = [value for value in result.values() if isinstance(value, str)]
    return _report({"name": library.resolve().name, "method": "species"}, {"source": str(data)}, notes) | {
        "unreadable": result.pop("unreadable"),
        "figures": {name: value for name, value in result.items() if isinstance(value, int | float)},
        "tables": {name: rows for name, rows in result.items() if isinstance(rows, list) and rows},
    }
