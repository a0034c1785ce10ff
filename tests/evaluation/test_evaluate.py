import json
import re

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from flawline.models.card import DataCredit, ModelCard
from flawline.models.folder import save_model
from flawline.models.registry import INSPECTORS, Inspector
from flawline.types import Finding, Inspection, Scale
from flawline_tools.datasets import Label
from flawline_tools.evaluation import accuracy
from flawline_tools.evaluation.graded import score_graded
from flawline_tools.evaluation.matching import Outcome
from flawline_tools.evaluation.scoring import Metrics
from flawline_tools.main import main
from tests.datasets.folders import write
from tests.methods.percentile.boards import board, with_knot

MODEL = "lumber-percentile"
CLEAR = board(0).pixels
KNOTTY = with_knot(CLEAR, (200, 200))
HOSTILE = "<img src=x onerror=alert(1)>"


def line(name, *defects):
    return json.dumps({"image": name, "defects": [{"class": kind, "box_px": box} for kind, box in defects]}) + "\n"


@pytest.fixture
def data(tmp_path):
    """One knot found and one label missed; one clear picture passed and one flagged."""
    labels = line("a.png", ("Dead knot", (184, 178, 217, 223)), (HOSTILE, (10, 10, 40, 40)))
    return write(tmp_path / "set", {"a.png": KNOTTY, "b.png": CLEAR, "c.png": KNOTTY, "labels.jsonl": labels})


def evaluate(data, *options, status=0):
    page = data.parent / "report.html"
    result = CliRunner().invoke(
        main, ["evaluate", "-m", MODEL, str(data), "-o", str(page), *options], catch_exceptions=False
    )
    assert result.exit_code == status, result.output
    return result, json.loads(page.with_suffix(".json").read_text()), page.read_text()


def test_small_defects_do_not_count_towards_a_grade_and_a_crack_in_pieces_is_covered():
    def found(*boxes):
        return [Finding("x", 1, box, np.zeros((0, 0), bool)) for box in boxes]

    crack, knot, speck = Label("crack", (0, 0, 8, 100)), Label("knot", (50, 0, 60, 20)), Label("knot", (80, 0, 99, 9))
    pieces = found((0, 0, 8, 28), (0, 50, 8, 78))
    outcomes = [Outcome([crack, knot, speck], [*pieces, *found(knot.box_px)]), Outcome([], found((0, 0, 30, 10)))]
    sheet = Metrics()
    by_class = score_graded(sheet, outcomes, Scale(0.25, 0.7))
    assert sheet.values == {"graded_f1": 0.4, "graded_recall": 0.5, "covered": 1, "graded_false_alarms": 0}
    assert by_class["crack"].values == {"graded_found": 0, "covered": 1}


def test_pixels_that_are_not_square_are_measured_along_the_belt(data):
    _, report, _ = evaluate(data, "--mm-per-px", "0.24,0.25")
    assert report["data"]["mm_per_px"] == [0.24, 0.25]
    assert report["figures"]["false_alarms_per_m"] == pytest.approx(1 / (3 * len(CLEAR) * 0.25e-3), abs=1e-3)


def test_a_class_can_be_left_out_of_covered(data, monkeypatch):
    monkeypatch.setattr("flawline_tools.evaluation.graded.GRADED_MM", 5)
    monkeypatch.setattr("flawline_tools.evaluation.graded.LARGE_MM", 5)
    scale = "--mm-per-px", "0.24"
    before = evaluate(data, *scale)[1]
    result, after, _ = evaluate(data, *scale, "--covered-without", HOSTILE.upper())
    assert (before["figures"]["covered"], after["figures"]["covered"]) == (0.5, 1)
    assert after["classes"] == before["classes"] and after["figures"]["graded_f1"] == before["figures"]["graded_f1"]
    assert f"Left out of the large defects covered: {HOSTILE}." in result.output
    assert "has no class crak" in evaluate(data, *scale, "--covered-without", "crak", status=2)[0].output


def test_figures_of_known_mistakes(data):
    result, report, _ = evaluate(data, "--mm-per-px", "0.24", "--json")
    assert json.loads(result.stdout) == report
    figures = report["figures"]
    assert [figures[name] for name in ("f1", "recall", "precision", "false_alarms", "auroc")] == [0.5] * 4 + [0.75]
    assert figures["false_alarms_per_m"] == pytest.approx(1 / (3 * len(CLEAR) * 0.24e-3), abs=1e-3)
    assert {row["class"]: row["found"] for row in report["classes"] if row["labelled"]} == {"dead_knot": 1, HOSTILE: 0}
    assert np.sum(report["confusion"]["counts"]) == 3
    assert [mistake["box_px"] for mistake in report["worst"]["missed"]] == [[10, 10, 40, 40]]
    assert len(report["curve"]) >= 10


def test_the_page_stands_alone_and_names_stay_text(data):
    _, report, page = evaluate(data)
    assert HOSTILE not in page
    assert "&lt;img" in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}
    assert "false_alarms_per_m" not in report["figures"]


def test_masks_give_an_overlap(tmp_path):
    mask = cv2.ellipse(np.zeros(CLEAR.shape[:2], np.uint8), (200, 200), (14, 20), 0, 0, 360, 255, -1)
    _, report, _ = evaluate(write(tmp_path / "set", {"images/a.png": KNOTTY, "masks/a.png": mask}))
    assert report["figures"]["mask_iou"] > 0.85
    assert "type_accuracy" not in report["figures"]


def test_class_folders_are_judged_by_picture(tmp_path):
    pictures = {"good/1.png": CLEAR, "dead_knot/1.png": KNOTTY, "dead_knot/2.png": CLEAR}
    _, report, _ = evaluate(write(tmp_path / "set", pictures))
    assert [report["figures"][name] for name in ("accuracy", "images_flagged", "false_alarms")] == [0.6667, 0.5, 0]
    assert report["worst"]["missed"][0]["image"].endswith("2.png")


class TellsByBrightness(Inspector):
    context_px = None

    def __init__(self, card, payloads):
        pass

    def raw_output(self, image):
        return image.mean(axis=(0, 1))

    def inspect(self, image, threshold, mm_per_px):
        if image.mean() > 100:
            return Inspection((), 0.0, "good")
        return Inspection((Finding("burnt", 1.0, (0, 0, *image.shape[1::-1]), image[..., 0] >= 0),), 1.0, "burnt")


def test_a_classifier_is_judged_by_its_labels(tmp_path, monkeypatch):
    monkeypatch.setitem(INSPECTORS, "classifier", "tests.evaluation.test_evaluate:TellsByBrightness")
    card = ModelCard(method="classifier", classes=["burnt", "good"], threshold=0.5, data=DataCredit(source="none"))
    save_model(tmp_path / "model", card, {})
    pictures = {"OK/1.png": CLEAR, "Burnt/1.png": CLEAR // 3, "Burnt/2.png": CLEAR // 4, "Burnt/3.png": CLEAR}
    _, report, _ = evaluate(write(tmp_path / "set", pictures), "-m", str(tmp_path / "model"))
    assert report["confusion"] == {"true": ["burnt", "good"], "given": ["burnt", "good"], "counts": [[2, 1], [0, 1]]}
    assert (report["figures"]["accuracy"], report["figures"]["mean_recall"]) == (0.75, 0.8333)


def test_unreadable_pictures_are_named_and_dark_ones_count_as_wrong(data):
    result, report, _ = evaluate(write(data, {"broken.jpg": b"no", "dark.png": CLEAR // 40}), status=1)
    assert "broken.jpg" in result.output
    assert report["data"]["uninspected"] == 1
    assert report["figures"]["false_alarms"] == 0.6667


def test_only_an_earlier_evaluation_is_overwritten(data):
    evaluate(data)
    evaluate(data)
    (data.parent / "report.json").write_text('{"mine": 1}')
    assert evaluate(data, status=2)[1] == {"mine": 1}


def test_accuracy_fails_below_a_floor_and_updates(data, tmp_path):
    floors = tmp_path / "floors.json"

    def check(limits, *options, folder=tmp_path):
        if limits:
            floors.write_text(json.dumps({"format": 1, "checks": {MODEL: {"data": "set", "limits": limits}}}))
        return CliRunner().invoke(accuracy.command, [*options, str(floors), str(folder), MODEL])

    assert check({"f1": 0.5, "false_alarms": 0.5}).exit_code == 0
    assert check({"false_alarms": 0.4}).exit_code == 1
    assert check({"size_error_px": 100}).exit_code == 0
    assert "Dropped: lumber-percentile f1" in check({"f1": 0.6}).output
    assert check(None, "--update").exit_code == check(None).exit_code == 0
    assert json.loads(floors.read_text())["checks"][MODEL]["limits"] == {"f1": 0.48}
    absent = check(None, folder=tmp_path / "nowhere")
    assert absent.exit_code == 1
    assert "no data folder" in absent.output
