import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawline.imaging.matching import box_overlaps
from flawline.types import Finding
from flawline_tools.datasets import Label
from flawline_tools.evaluation.intervals import count_interval, share_interval
from flawline_tools.evaluation.matching import Outcome, auroc, choose_threshold, figures

BOX = (0, 0, 10, 10)
BOXES = st.lists(st.tuples(*[st.integers(0, 9)] * 4).map(lambda n: (n[0], n[1], n[0] + n[2] + 1, n[1] + n[3] + 1)))


def found(score, box=BOX, label="knot"):
    return Finding(label, score, box, np.ones((1, 1), bool))


def match_boxes(truth, boxes):
    return Outcome([Label("knot", box) for box in truth], [found(1, box) for box in boxes]).pairs(0)


def test_boxes_match_from_three_tenths_and_the_best_wins():
    assert match_boxes([BOX], [(0, 0, 10, 3)]) == [(0, 0)]
    assert match_boxes([BOX], [(0, 0, 10, 2.9)]) == []
    assert match_boxes([BOX], [(0, 0, 10, 5), (0, 0, 10, 9), (0, 0, 10, 6)]) == [(0, 1)]


@given(BOXES, BOXES)
def test_matching_is_one_to_one_and_leaves_no_pair(truth, boxes):
    pairs, overlaps = match_boxes(truth, boxes), box_overlaps(truth, boxes)
    rows, columns = [i for i, _ in pairs], [j for _, j in pairs]
    assert len(set(rows)) == len(set(columns)) == len(pairs)
    assert (overlaps[rows, columns] >= 0.3).all()
    assert (np.delete(np.delete(overlaps, rows, 0), columns, 1) < 0.3).all()


def test_figures_and_what_was_not_seen():
    knot = [Label("knot", BOX)]
    outcomes = [
        Outcome(knot, [found(0.9, label="resin"), found(0.6), found(0.1, (50, 50, 60, 60))]),
        Outcome(knot, [found(0.9)], unseen=True),
        Outcome(knot, [found(0.9, (0, 0, 100, 100))]),
        Outcome([], [], unseen=True),
        Outcome([], [found(0.2)]),
    ]
    result = figures(outcomes, 0.5)
    assert (result.matched, result.labelled, result.reported, result.pictures_detected) == (1, 3, 3, 1)
    assert result.false_alarms == 0.5


def test_the_threshold_lies_midway_between_noise_and_defects():
    outcomes = [Outcome([Label("knot", BOX)], [found(0.8)]), Outcome([], [found(0.4)])]
    assert choose_threshold(outcomes) == pytest.approx(0.6, abs=0.011)


def test_auroc_counts_ties_half():
    assert auroc([3, 2], [2, 1]) == 3.5 / 4


def test_intervals_match_the_tables():
    assert share_interval(0, 30) == pytest.approx((0, 0.1135), abs=1e-3)
    assert share_interval(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-3)
    assert count_interval(10) == pytest.approx((4.80, 18.39), abs=0.02)
