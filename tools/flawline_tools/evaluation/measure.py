"""Measures a model or a species library on a data set. The result is plain JSON values."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from flawline.cli.progress import progress_bar
from flawline.errors import InputError
from flawline.inspectors.model import Model
from flawline.inspectors.model_folder import load_model
from flawline_tools.datasets import Dataset, read_dataset
from flawline_tools.datasets.parts import PART_NAMES
from flawline_tools.datasets.samples import names_clear_surface
from flawline_tools.evaluation import mistakes, scoring
from flawline_tools.evaluation.trials import CURVE_THRESHOLDS, Trial, in_models_words, run_trials

KIND = "flawline evaluation"
_FEW_PIECES = 10


def measure(
    model_name: str, data: Path, mm_per_px: float | None = None, threshold: float | None = None, curve: bool = True
) -> dict[str, Any]:
    if (Path(model_name) / "library.json").is_file():
        return _measure_library(Path(model_name), data)
    dataset = read_dataset(data, "val", allow_unlabelled=names_clear_surface(data.resolve().name))
    model = load_model(model_name)
    model = model.with_threshold(threshold or model.threshold)
    model.check_scale(mm_per_px)
    dataset = in_models_words(dataset, model.card.classes)
    with progress_bar() as progress:
        attempts = run_trials(model, dataset.samples, mm_per_px, CURVE_THRESHOLDS if curve else ())
        results = list(progress.track(attempts, len(dataset.samples), description="Inspecting"))
    trials = [result for result in results if isinstance(result, Trial)]
    unreadable = [str(result) for result in results if isinstance(result, InputError)]
    if not trials:
        raise InputError(unreadable[0])
    about = {"name": model.name, "method": model.card.method, "digest": model.digest, "threshold": model.threshold}
    counts = {
        "source": str(data),
        "part": dataset.part,
        "pictures": len(trials),
        "clear_pictures": sum(trial.sample.is_clear for trial in trials),
        "uninspected": sum(bool(trial.unseen) for trial in trials),
        "defects": sum(len(trial.sample.labels) for trial in trials),
        "mm_per_px": mm_per_px,
    }
    notes = [*dataset.describe().splitlines(), *_cautions(model, dataset, trials, mm_per_px)]
    return _report(about, counts, notes) | _scores(model, dataset, trials, mm_per_px) | {"unreadable": unreadable}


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


def _scores(model: Model, dataset: Dataset, trials: Sequence[Trial], mm_per_px: float | None) -> dict[str, Any]:
    """By defect where both the labels and the model say where defects are, and otherwise by picture."""
    classes, sheet = model.card.classes, scoring.Sheet()
    locates = model.card.method != "classifier"
    by_defect = locates and any(trial.sample.labels for trial in trials)
    same_classes = not set(classes).isdisjoint(dataset.classes)
    if by_defect:
        scoring.score_defects(sheet, trials, mm_per_px, same_classes and len(classes) > 1)
        answers, worst = scoring.defect_answers(trials), mistakes.defect_mistakes(trials, same_classes)
    else:
        answers = Counter(scoring.picture_answer(trial, classes) for trial in trials)
        worst = mistakes.picture_mistakes(trials, classes, same_classes)
        if same_classes:
            scoring.score_classes(sheet, answers)
    if locates and mm_per_px:
        scoring.score_false_findings(sheet, [t for t in trials if by_defect or t.sample.is_clear], mm_per_px)
    scoring.score_pictures(sheet, trials)
    return {
        "figures": sheet.values,
        "intervals": sheet.intervals,
        "classes": scoring.class_rows(answers, by_defect or not same_classes),
        "curve": scoring.threshold_curve(trials, by_defect),
        "confusion": scoring.confusion(answers),
        "worst": worst | {"uninspected": mistakes.uninspected(trials)},
    }


def _cautions(model: Model, dataset: Dataset, trials: Sequence[Trial], mm_per_px: float | None) -> list[str]:
    shown = {label.name for trial in trials for label in trial.sample.labels}
    shown |= {t.sample.image_class for t in trials if t.sample.image_class and not t.sample.is_clear}
    unknown, unseen = sorted(shown - set(model.card.classes)), [trial for trial in trials if trial.unseen]
    cautions = []
    if Path(dataset.source).resolve().name.casefold() in PART_NAMES["train"]:
        cautions.append("If the model was trained on these pictures, the figures flatter it.")
    if unknown and len(model.card.classes) > 1:
        cautions.append(f"The model does not know these classes: {', '.join(unknown)}.")
    if unseen:
        cautions.append(f"Not inspected, and counted as wrong: {len(unseen)}. The first: {unseen[0].unseen}.")
    if 0 < (pieces := len({t.sample.piece for t in trials if not t.sample.is_clear})) < _FEW_PIECES:
        cautions.append(f"The defects come from few pieces ({pieces}), so other pieces may fall outside the intervals.")
    if not any(trial.sample.is_clear for trial in trials):
        cautions.append("No picture is clear, so nothing here says how often a good piece is rejected.")
    if not mm_per_px and model.card.method != "classifier":
        cautions.append("Give --mm-per-px for false alarms per metre.")
    return cautions


def _measure_library(library: Path, data: Path) -> dict[str, Any]:
    from flawline_tools.evaluation.species import evaluate_library

    result = evaluate_library(library, data)
    notes = [value for value in result.values() if isinstance(value, str)]
    return _report({"name": library.resolve().name, "method": "species"}, {"source": str(data)}, notes) | {
        "figures": {name: value for name, value in result.items() if isinstance(value, int | float)},
        "tables": {name: rows for name, rows in result.items() if isinstance(rows, list) and rows},
    }
