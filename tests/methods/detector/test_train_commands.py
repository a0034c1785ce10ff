import json

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from flawline.sim.materials import lumber
from flawline_tools.main import main
from tests.datasets.folders import YOLO, write

pytest.importorskip("torch")
pytestmark = pytest.mark.training


def train(*arguments):
    return CliRunner().invoke(main, ["train", *map(str, arguments)], catch_exceptions=False)


def marked_board(random):
    """With a chalk mark and a knot, and their YOLO labels."""
    board = lumber.draw(random, 50, 50, 0).pixels
    lines = []
    for number, (colour, x) in enumerate((((200, 60, 20), 55), ((40, 55, 80), 150))):
        y, radius = int(random.integers(40, 170)), int(random.integers(12, 20))
        cv2.circle(board, (x, y), radius, colour, -1)
        lines.append(f"{number} {x / 208} {y / 208} {radius / 104} {radius / 104}")
    return board, "\n".join(lines)


def test_a_few_pictures_teach_lumber_classes_of_their_own(tmp_path):
    random, files = np.random.default_rng(0), {"data.yaml": "train: images\nnames: [chalk, dead_knot]"}
    for index in range(8):
        files[f"images/{index}.png"], files[f"labels/{index}.txt"] = marked_board(random)
    files["crops/chalk/1.png"] = cv2.circle(files["images/0.png"][:30, :30].copy(), (15, 15), 12, (200, 60, 20), -1)
    files["crops/dead_knot/1.png"] = cv2.circle(files["images/0.png"][:30, :30].copy(), (15, 15), 12, (40, 55, 80), -1)
    write(tmp_path, files)
    options = "--start-from", "lumber", "--steps", 70, "--crops", tmp_path / "crops", "--credit", "ours"
    result = train("detector", tmp_path / "data.yaml", "-o", tmp_path / "model", *options)
    assert result.exit_code == 0, result.output
    model = load_model(tmp_path / "model")
    findings = sorted(inspect_picture(model, marked_board(random)[0]).findings, key=lambda finding: finding.box_px)
    assert [finding.label for finding in findings] == ["chalk", "dead_knot"]
    assert model.card.data.credit == "ours"
    assert "lumber" in model.card.data.source
    assert model.card.scores["export_same_verdicts"] == 1


def textured(random, name):
    pixels = random.normal(140, 8, (40, 56, 3)).astype(np.uint8)
    if name == "scratched":
        pixels[:, random.integers(5, 50)] = 30
    return pixels


def test_class_folders_give_a_classifier_that_passes_only_the_good_class(tmp_path):
    random = np.random.default_rng(0)
    counts = {"Good": 24, "scratched": 10}
    write(tmp_path, {f"data/{n}/{i}.png": textured(random, n) for n, count in counts.items() for i in range(count)})
    for name in ("first", "second"):
        result = train("classifier", tmp_path / "data", "-o", tmp_path / name, "--steps", 50)
        assert result.exit_code == 0, result.output
    cards = [json.loads((tmp_path / name / "model.json").read_text()) for name in ("first", "second")]
    assert cards[0]["payloads"]["network.onnx"] == cards[1]["payloads"]["network.onnx"]  # one seed, one result
    model = load_model(tmp_path / "first")
    good, bad = (inspect_picture(model, textured(random, name)) for name in counts)
    assert (good.label, good.verdict, bad.label, bad.verdict) == ("Good", "pass", "scratched", "reject")
    assert bad.findings[0].box_px == (0, 0, 56, 40)


BOXES = {
    f"{kind}/{i}.{end}": text
    for i in range(4)
    for kind, end, text in (("images", "png", None), ("labels", "txt", YOLO))
}
BOXES["classes.txt"] = "knot"


@pytest.mark.parametrize(
    ("method", "files", "options", "status", "message"),
    [
        ("detector", {"a/1.png": None, "b/2.png": None}, (), 1, "train classifier"),
        ("classifier", BOXES, (), 1, "train detector"),
        (
            "detector",
            {k: v for k, v in BOXES.items() if k[:8] not in ("labels/1", "labels/2", "labels/3")},
            (),
            1,
            "too few",
        ),
        ("detector", BOXES, ("--start-from", "lumber-percentile"), 2, "Cannot start from"),
        ("detector", BOXES, ("--zoom", "nan"), 2, "not a number"),
    ],
)
def test_the_wrong_data_or_option_is_refused_before_training(tmp_path, method, files, options, status, message):
    result = train(method, write(tmp_path / "data", files), "-o", tmp_path / "model", *options)
    assert (result.exit_code, message in result.output) == (status, True), result.output
    assert not (tmp_path / "model").exists()
