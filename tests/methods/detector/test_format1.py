import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.methods.detector.cells import PARTS
from flawline.methods.detector.format1.cells import CLASSES, HEAT, OUTLINE, SIDES, decode
from flawline.methods.detector.format1.cores import REACH_CELLS
from flawline.methods.detector.outlines import outline

NAMES = ["knot", "crack"]
SIZE_PX = (160, 640)


def grid():
    cells = np.zeros((SIZE_PX[1] // 8, SIZE_PX[0] // 8, CLASSES.start + 2), np.float32)
    cells[..., HEAT] = cells[..., OUTLINE] = -9
    return cells


def mark(cells, box, core, name="knot", heat=3.0):
    """As a perfect network would: the cells of `core` (left, top, right, bottom) tell of `box`, as far as they see."""
    for y in range(core[1], core[3]):
        for x in range(core[0], core[2]):
            middle = np.array([x, y, x, y]) * 8 + 4
            cells[y, x, SIDES] = np.minimum((np.array(box) - middle) * (-1, -1, 1, 1), 8 * REACH_CELLS) / 8
            cells[y, x, HEAT], cells[y, x, OUTLINE] = heat, 4
            cells[y, x, CLASSES.start + NAMES.index(name)] = 5


def found(cells, threshold=0.5):
    return [(finding.label, finding.box_px) for finding in decode(cells, NAMES, threshold, SIZE_PX)[0]]


def test_clear_cells_give_no_finding_but_a_score():
    findings, score = decode(grid(), NAMES, 0.05, SIZE_PX)
    assert findings == []
    assert score == pytest.approx(1 / (1 + np.exp(9)), rel=1e-3)


def test_a_crack_far_longer_than_a_cell_sees_is_one_defect_with_its_true_ends():
    cells = grid()
    mark(cells, (36, 20, 52, 620), (5, 4, 6, 76), "crack")
    [(label, box)] = found(cells)
    assert label == "crack"
    assert box == pytest.approx((36, 20, 52, 620), abs=3)


def test_the_pieces_of_a_broken_crack_are_joined_but_a_parallel_crack_is_not():
    cells = grid()
    mark(cells, (36, 20, 52, 200), (5, 4, 6, 24), "crack")
    mark(cells, (36, 216, 52, 400), (5, 28, 6, 49), "crack", heat=0)
    mark(cells, (68, 20, 84, 200), (9, 4, 10, 24), "crack", heat=2)
    assert np.allclose([box for _, box in found(cells, 0.7)], [(36, 20, 52, 400), (68, 20, 84, 200)], atol=3)


def test_two_knots_joined_by_faint_cells_stay_two():
    cells = grid()
    mark(cells, (16, 16, 48, 48), (3, 3, 5, 5))
    mark(cells, (48, 16, 80, 48), (7, 3, 9, 5), heat=2)
    cells[3, 5:7, HEAT] = -2
    findings = decode(cells, NAMES, 0.5, SIZE_PX)[0]
    assert [round(sum(finding.box_px[::2]) / 2) for finding in findings] == [32, 64]


def test_a_knot_at_the_end_of_a_crack_is_a_defect_of_its_own():
    cells = grid()
    mark(cells, (24, 16, 64, 56), (4, 3, 7, 6), heat=4)
    mark(cells, (36, 52, 52, 300), (5, 7, 6, 36), "crack")
    mark(cells, (36, 52, 52, 300), (5, 6, 6, 7), "crack", heat=1)
    assert [label for label, _ in found(cells)] == ["knot", "crack"]


@settings(max_examples=25)
@given(st.integers(0, 999), st.integers(9, 90), st.integers(9, 90))
def test_any_cells_give_sound_findings_and_a_higher_threshold_only_drops_some(seed, width, height):
    cells = np.random.default_rng(seed).normal(0, 3, (12, 12, CLASSES.start + 2)).astype(np.float32)
    cells[..., HEAT] -= 4
    findings, score = decode(cells, NAMES, 0.1, (width, height))
    for finding in findings:
        left, top, right, bottom = finding.box_px
        assert 0 <= left < right <= width and 0 <= top < bottom <= height
        assert finding.mask.shape == (bottom - top, right - left) and finding.mask.any()
        assert finding.score <= score
    strict = decode(cells, NAMES, 0.6, (width, height))[0]
    assert [f.box_px for f in strict] == [f.box_px for f in findings if f.score >= 0.6]
    assert bool(strict) == (score >= 0.6)


def outlined(half, box, around):
    cells = np.zeros((8, 8, CLASSES.start + 2), np.float32)
    cells[..., OUTLINE] = half.reshape(8, PARTS, 8, PARTS).transpose(0, 2, 1, 3).reshape(8, 8, -1)
    return outline(cells[..., OUTLINE], box, around)


@pytest.mark.parametrize("box", [(0, 0, 64, 64), (3, 8, 41, 63), (16, 5, 24, 30)])
def test_the_outline_is_that_of_opencvs_bilinear_enlargement(box):
    half = np.random.default_rng(0).normal(0, 3, (32, 32)).astype(np.float32)
    expected = cv2.resize(half, (64, 64), interpolation=cv2.INTER_LINEAR) > -0.5
    assert (outlined(half, box, box)[1] == expected[box[1] : box[3], box[0] : box[2]]).all()


def test_the_box_grows_to_hold_its_own_shape_and_leaves_out_a_neighbour():
    half = np.full((32, 32), -5, np.float32)
    half[8:16, 6:14] = half[8:16, 19:30] = 5
    box, mask = outlined(half, (16, 14, 40, 34), (10, 8, 46, 40))
    assert box == (12, 14, 40, 34)
    assert mask[:, :16].sum() == mask.sum() == 16 * 16
