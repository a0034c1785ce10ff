import cv2
import numpy as np
import pytest

from flawline.imaging.hulls import hulls_of
from flawline.types import Finding, Scale


def finding(mask, left=3, top=5):
    mask = np.array(mask, bool)
    return Finding("", 1.0, (left, top, left + mask.shape[1], top + mask.shape[0]), mask)


def test_each_simplified_hull_lies_within_a_pixel_of_all_of_its_mask():
    random = np.random.default_rng(0)
    masks = [random.random(random.integers(1, 30, 2)) < share for share in random.random(200) ** 3]
    findings = [finding(mask) for mask in masks if mask.any()]
    hulls = hulls_of(findings, Scale.of(1))
    for found, corners in zip(findings, np.split(hulls.corners, hulls.starts[1:-1, 1]), strict=True):
        pixels = np.argwhere(found.mask)[:, ::-1] + (3, 5)
        assert set(map(tuple, corners)) <= set(map(tuple, pixels))
        true_corners = cv2.convexHull(pixels.astype(np.int32))[:, 0].tolist()
        if len(corners) > 1 or len(true_corners) > 1:
            assert min(cv2.pointPolygonTest(corners.astype(np.int32), each, True) for each in true_corners) >= -1


@pytest.mark.parametrize(
    ("mask", "spans_mm"), [([[1]], (2, 2)), ([[1, 1, 1, 1]], (8, 2)), ([[1], [0], [1]], (6, 2)), ([[0, 0, 0]], (6, 2))]
)
def test_a_pixel_a_line_and_an_empty_mask_have_the_size_of_their_box(mask, spans_mm):
    assert hulls_of([finding(mask)], Scale.of(2)).spans_mm.tolist() == [list(spans_mm)]
