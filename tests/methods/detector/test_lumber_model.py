"""The bundled model, on drawn boards that it has not seen."""

import shutil

import cv2
import numpy as np
import pytest

from flawline.errors import InputError
from flawline.inspection.measuring import measure
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import find_model, load_model
from flawline.sim.materials import lumber
from flawline.sim.materials.lumber_defects import KNOTS, Flaw, paint
from flawline.types import Scale
from flawline_tools.datasets import Label
from flawline_tools.evaluation.matching import Outcome, figures


@pytest.fixture(scope="module")
def model():
    return load_model("lumber")


@pytest.fixture(scope="module")
def boards():
    random = np.random.default_rng(2027)
    return [lumber.draw(random, 240, 120, 4) for _ in range(16)]


def f1(model, boards, change=lambda pixels: pixels):
    labels = [[Label(defect.label, defect.box_px) for defect in board.defects] for board in boards]
    found = [inspect_picture(model, change(board.pixels)).findings for board in boards]
    return figures([Outcome(*pair) for pair in zip(labels, found, strict=True)]).f1


def test_it_is_small_and_says_where_it_came_from(model):
    assert sum(path.stat().st_size for path in find_model("lumber").iterdir()) < 2_500_000
    assert "CC BY 4.0" in model.card.data.credit
    assert "synthetic" in model.card.data.source


@pytest.mark.parametrize("gains", [(1, 1, 1), (0.7, 0.7, 0.7), (1.2, 1.05, 0.9)])
def test_it_finds_the_defects_under_several_lamps(model, boards, gains):
    assert f1(model, boards, lambda pixels: cv2.transform(pixels, np.diag(gains).astype(float))) >= 0.95


@pytest.mark.parametrize("belt", [(15, 15, 15), (60, 130, 40), (170, 90, 30), (225, 225, 225)])
def test_a_clear_board_passes_on_any_belt(model, belt):
    board = lumber.draw(np.random.default_rng(sum(belt)), 200, 100, 0).pixels
    assert (
        inspect_picture(model, cv2.copyMakeBorder(board, 40, 40, 40, 40, cv2.BORDER_CONSTANT, value=belt)).verdict
        == "pass"
    )


def test_knots_are_measured_to_within_a_millimetre(model, boards):
    errors_mm = []
    for board in boards:
        knots, found = [d for d in board.defects if d.label in KNOTS], inspect_picture(model, board.pixels).findings
        for i, j in Outcome([Label(knot.label, knot.box_px) for knot in knots], found).pairs(0):
            true_px, found_px = (measure(each, Scale.of(1)).length_mm for each in (knots[i], found[j]))
            errors_mm.append(abs(true_px - found_px) * board.mm_per_px)
    assert len(errors_mm) > 40
    assert np.median(errors_mm) < 0.85
    assert np.percentile(errors_mm, 90) < 2


@pytest.mark.parametrize(
    "area", [Flaw("wane", 0, 600, 170, 900), Flaw("wane", 583, 500, 120, 700), Flaw("blue_stain", 290, 600, 380, 900)]
)
def test_wane_and_stain_are_named_and_measured_whole(model, area):
    random = np.random.default_rng(4)
    pixels = lumber.draw(random, 290, 140, 0).pixels
    true = paint(random, pixels, area)
    [found] = inspect_picture(model, np.pad(pixels, ((0, 0), (50, 50), (0, 0)), constant_values=18), 0.24).findings
    assert found.label == area.label
    assert found.area_px == pytest.approx(true.area_px, rel=0.25)


@pytest.mark.parametrize("colour", [(50, 170, 40), (235, 235, 235), (125, 145, 200), (30, 30, 170)])
def test_foreign_matter_most_of_the_board_wide_is_unknown_at_its_whole_size(model, colour):
    pixels = lumber.draw(np.random.default_rng(5), 240, 140, 0).pixels
    [found] = inspect_picture(model, cv2.ellipse(pixels, (290, 500), (190, 150), 0, 0, 360, colour, -1), 0.24).findings
    assert found.label == "unknown"
    assert found.box_px == pytest.approx((100, 350, 480, 650), abs=20)


def test_most_worm_holes_are_not_taken_for_pin_knots_which_rules_ignore(model):
    pixels = lumber.draw(np.random.default_rng(6), 150, 140, 0).pixels
    for place in ((200, 150), (260, 300), (330, 420)):
        cv2.circle(pixels, place, 8, (18, 22, 28), -1, cv2.LINE_AA)
    assert [found.label for found in inspect_picture(model, pixels, 0.24).findings].count("unknown") >= 2


def test_a_crack_through_three_windows_is_one_defect(model):
    random = np.random.default_rng(3)
    pixels = lumber.draw(random, 850, 60, 0).pixels
    crack = paint(random, pixels, Flaw("crack", 120, 1600, 30, 1800))
    [finding] = inspect_picture(model, pixels).findings
    assert finding.label == "crack"
    assert finding.box_px[3] - finding.box_px[1] == pytest.approx(crack.box_px[3] - crack.box_px[1], rel=0.1)


@pytest.mark.parametrize("shape", [(1, 1), (7, 300), (17, 33), (255, 129)])
def test_any_size_of_picture_is_inspected(model, boards, shape):
    result = model.inspector.inspect(np.ascontiguousarray(boards[0].pixels[: shape[0], : shape[1]]), 0.001, None)
    assert 0 <= result.score < 1
    assert all(f.box_px[2] <= shape[1] and f.box_px[3] <= shape[0] for f in result.findings)


def test_a_card_with_a_class_too_few_is_refused(model, tmp_path):
    folder = shutil.copytree(find_model("lumber"), tmp_path / "edited")
    (folder / "model.json").write_text(model.card.model_copy(update={"classes": ["knot"]}).model_dump_json())
    with pytest.raises(InputError, match="another number of classes"):
        load_model(folder)
