"""Writes an evaluation as one page that needs no other file, as JSON, and as a few lines for the terminal."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import jinja2

from flawline.errors import SettingsError
from flawline.files.durable import write_durably
from flawline_tools.evaluation.measure import KIND
from flawline_tools.evaluation.mistakes import thumbnail_uri

MEANINGS = {
    "f1": ("F1", "Recall and precision in one figure; 1 is perfect."),
    "recall": ("Recall", "Labelled defects that were found."),
    "precision": ("Precision", "Findings that match a label."),
    "type_accuracy": ("Type accuracy", "Found defects that got the right name."),
    "accuracy": ("Accuracy", "Pictures that got the right class."),
    "mean_recall": ("Mean recall", "The same, with every class counting alike."),
    "images_detected": ("Pictures detected", "Defective pictures with a finding on a defect."),
    "images_flagged": ("Pictures rejected", "Defective pictures with any finding."),
    "false_alarms": ("Clear pictures flagged", "Good pictures that would not pass."),
    "false_alarms_per_m": ("False alarms per metre", "Findings that match no label, along the pictures' height."),
    "graded_f1": ("Graded F1", "F1 for defects of 10 mm or more, which decide a grade."),
    "graded_recall": ("Graded recall", "Labelled defects of 10 mm or more that were found."),
    "covered": ("Large defects covered", "Those of 40 mm or more that findings match, or half cover."),
    "graded_false_alarms": ("Clear pictures downgraded", "Good pictures with a finding of 10 mm or more."),
    "auroc": ("AUROC", "The chance that a defective picture scores above a clear one."),
    "mask_iou": ("Mask IoU", "Overlap of the outlines with the true masks."),
    "size_error_px": ("Size error, px", "Mean difference in the box's longest side."),
    "area_error": ("Area error", "Mean difference in area, as a share of the true one."),
    "median_ms": ("Time, ms", "Median processor time for a picture."),
}


def report_paths(output: Path) -> tuple[Path, Path]:
    """The page and the JSON file. Neither may replace anything but an earlier evaluation, such as labels or a model."""
    named = output.suffix.lower() in (".html", ".htm", ".json") and not output.is_dir()
    base = output if named else output / "evaluation.html"
    paths = base.with_suffix(".html") if base.suffix.lower() == ".json" else base, base.with_suffix(".json")
    for path in filter(Path.exists, paths):
        with path.open("rb") as file:
            if KIND.encode() not in file.read(256):
                raise SettingsError(f"{path}: exists and is not an evaluation. Give another name with -o.")
    return paths


def write_report(report: Mapping[str, Any], page: Path, figures: Path) -> None:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("flawline_tools.evaluation", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(thumbnail=thumbnail_uri, number=_number, title_of=_title, file_name=_file_name)
    html = templates.get_template("report.html.jinja").render(report, meanings=MEANINGS)
    write_durably(page, html.encode(errors="replace"))
    write_durably(figures, json.dumps(report, indent=2).encode() + b"\n")


def summary_lines(report: Mapping[str, Any]) -> Iterator[str]:
    yield from (note.encode(errors="replace").decode() for note in report["notes"])
    model = report["model"]
    yield f"\n{model['name']}" + (f" at threshold {model['threshold']:g}" if "threshold" in model else "")
    for name, value in report["figures"].items():
        interval = report["intervals"].get(name)
        spread = f"  (95%: {interval[0]:.2f} to {interval[1]:.2f})" if interval else ""
        yield f"  {_title(name):<28}{_number(value):>8}{spread}"


def _title(name: str) -> str:
    return MEANINGS[name][0] if name in MEANINGS else name.replace("_", " ").capitalize()


def _number(value: object) -> str:
    return (
        f"{value:.{3 if abs(value) < 10 else 1}f}" if isinstance(value, float) else "–" if value is None else str(value)
    )


def _file_name(path: str) -> str:
    return "/".join(Path(path).parts[-2:])
