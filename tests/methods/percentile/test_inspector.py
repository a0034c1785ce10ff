import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawline.errors import InputError
from flawline.inspection.measuring import measure
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model, read_model_files, unsaved_model
from flawline.models.payloads import pack_arrays, unpack_arrays
from flawline.types import Scale
from flawline_tools.datasets import Label
from flawline_tools.evaluation.matching import Outcome, figures
from tests.methods.percentile.boards import DARK_BELT, board, on_belt, with_knot


@pytest.fixture(scope="module")
def model():
    return load_model("lumber-percentile")


def test_it_finds_the_defects_of_drawn_boards(model):
    drawings = [board(seed, seed % 3) for seed in range(18)]
    outcomes = [
        Outcome([Label(d.label, d.box_px) for d in each.defects], inspect_picture(model, each.pixels).findings)
        for each in drawings
    ]
    assert figures(outcomes).f1 > 0.8
    assert figures(outcomes).clear_flagged == 0


@pytest.mark.parametrize("belt", [DARK_BELT, (60, 130, 40), (160, 80, 30), (128, 128, 128), (235, 235, 235)])
@pytest.mark.parametrize("degrees", [0, 4])
def test_belt_and_edges_are_no_defects(model, belt, degrees):
    assert inspect_picture(model, on_belt(board(0).pixels, belt, degrees)).verdict == "pass"


def test_belt_between_two_boards_and_far_beyond_them_is_no_defect(model):
    two = np.hstack([on_belt(board(0).pixels), on_belt(board(3).pixels)])
    assert inspect_picture(model, cv2.copyMakeBorder(two, 0, 2000, 0, 0, cv2.BORDER_REPLICATE)).verdict == "pass"


@pytest.mark.parametrize("belt", [DARK_BELT, (60, 130, 40)])
def test_an_empty_belt_never_passes(model, belt):
    noise = np.random.default_rng(0).integers(0, 9, (300, 300, 3))
    assert inspect_picture(model, np.uint8(noise + belt)).verdict == "uninspected"


@pytest.mark.parametrize("centre", [(200, 200), (192, 224), (207, 213)])
def test_a_knot_is_outlined_to_the_pixel_wherever_the_blocks_fall(model, centre):
    (knot,) = inspect_picture(model, with_knot(board(0).pixels, centre)).findings
    measured = measure(knot, Scale.of(1))
    assert (measured.length_mm, measured.width_mm) == pytest.approx((41, 29), abs=2.5)
    assert knot.area_px == pytest.approx(np.pi * 14.5 * 20.5, rel=0.1)


@pytest.mark.parametrize(
    ("centre", "radii"),
    [((0, 200), (30, 30)), ((200, 230), (110, 110)), ((200, 230), (6, 900)), ((200, 230), (900, 12))],
    ids=["on the edge", "huge", "split from end to end", "right across"],
)
def test_black_defects_are_not_taken_for_belt(model, centre, radii):
    pixels = cv2.ellipse(board(0).pixels.copy(), centre, radii, 0, 0, 360, DARK_BELT, -1)
    assert inspect_picture(model, on_belt(pixels)).verdict == "reject"


@pytest.mark.parametrize(("width_px", "gain"), [(1, 0.45), (2, 0.3), (14, 0.15)])
def test_a_crack_is_found_and_named_at_its_length(model, width_px, gain):
    pixels = board(0).pixels
    line = cv2.polylines(
        np.zeros_like(pixels), [np.int32([(200, 60), (206, 230), (203, 400)])], False, (1, 1, 1), width_px
    )
    cracked = cv2.GaussianBlur(np.uint8(pixels * np.where(line, gain, 1)), None, 0.6)
    (crack,) = inspect_picture(model, cracked, 0.24).defects
    assert (crack.label, crack.length_mm) == ("crack", pytest.approx(340 * 0.24, rel=0.1))


def test_a_grey_camera_serves(model):
    grey = [
        cv2.cvtColor(on_belt(pixels)[..., 1], cv2.COLOR_GRAY2BGR)
        for pixels in (board(0).pixels, with_knot(board(0).pixels, (99, 99)))
    ]
    assert [inspect_picture(model, image).verdict for image in grey] == ["pass", "reject"]


def test_a_knot_on_a_seam_is_found_once(model):
    assert len(inspect_picture(model, with_knot(board(0, 0, 400).pixels, (200, 1024))).findings) == 1


def test_defects_below_the_minimum_size_are_dropped():
    card, payloads = read_model_files("lumber-percentile")
    coarse = card.model_copy(update={"parameters": card.parameters | {"min_area_px": 1200}})
    image = with_knot(with_knot(board(0).pixels, (100, 100)), (300, 300), (24, 30))
    assert [len(inspect_picture(unsaved_model(each, payloads), image).findings) for each in (card, coarse)] == [2, 1]


@given(st.integers(1, 150), st.integers(1, 150), st.sampled_from([1, 4, 16]))
def test_any_picture_gives_findings_within_it(model, height, width, speck_px):
    specks = np.random.default_rng(width).random((height, width, 1)).repeat(speck_px, 0).repeat(speck_px, 1)
    image = np.uint8((0.3 + 0.7 * specks[:height, :width]) * (120, 180, 230))
    for finding in model.inspector.inspect(image, 0.01, None).findings:
        left, top, right, bottom = finding.box_px
        assert 0 <= left < right <= width
        assert 0 <= top < bottom <= height
        assert finding.mask.shape == (bottom - top, right - left)


def test_tables_that_do_not_fit_are_refused():
    card, payloads = read_model_files("lumber-percentile")
    arrays = unpack_arrays(payloads["tables.npz"])
    with pytest.raises((InputError, ValueError), match="do not fit"):
        unsaved_model(card, {"tables.npz": pack_arrays(arrays | {"block_features": arrays["block_features"] + 500})})
