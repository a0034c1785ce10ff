import numpy as np
import pytest

from flawline.imaging.boxes import intersection, iou, non_maximum_suppression


def test_boxes_that_only_touch_share_nothing():
    assert intersection((0, 0, 2, 2), (2, 0, 4, 2)) is None
    assert intersection((0, 0, 2, 2), (1, 1, 4, 4)) == (1, 1, 2, 2)
    assert iou((0, 0, 2, 2), (2, 0, 4, 2)) == 0
    assert iou((0, 0, 2, 2), (1, 0, 3, 2)) == pytest.approx(1 / 3)


@pytest.mark.parametrize(
    ("most_covered", "most_iou", "area_ratio", "kept"),
    [(0.6, 1.0, np.inf, [1, 2, 3]), (0.6, 0.25, np.inf, [1, 3]), (0.6, 0.25, 12.0, [1, 0, 3])],
)
def test_suppression_keeps_the_best_of_each_defect(most_covered, most_iou, area_ratio, kept):
    # A speck within the best box, the best, one that half overlaps it, and one that overlaps only that.
    boxes = np.array([(1, 1, 3, 3), (0, 0, 10, 10), (5, 0, 15, 10), (10, 0, 20, 10)])
    scores = np.array([0.8, 0.9, 0.7, 0.6])
    assert non_maximum_suppression(boxes, scores, most_covered, most_iou, area_ratio).tolist() == kept
