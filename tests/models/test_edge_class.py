import numpy as np
import pytest

from flawline.models.edge_class import named_by_place
from flawline.types import Finding

BARK, GREY, PALE, GREEN, BLUE = (40, 60, 90), (90, 90, 92), (200, 230, 250), (40, 120, 40), (150, 90, 60)


@pytest.mark.parametrize(
    ("box_px", "colour", "label"),
    [
        ((50, 0, 110, 500), BARK, "wane"),
        ((50, 0, 110, 500), (10, 50, 100), "wane"),
        ((50, 0, 110, 500), (30, 30, 160), "unknown"),
        ((380, 100, 445, 400), GREY, "wane"),
        ((200, 0, 260, 500), BARK, "unknown"),
        ((50, 200, 200, 350), BARK, "unknown"),
        ((50, 0, 300, 600), BARK, "unknown"),
        ((50, 0, 110, 500), PALE, "unknown"),
        ((50, 0, 110, 500), GREEN, "unknown"),
        ((50, 0, 110, 500), BLUE, "unknown"),
    ],
)
def test_only_a_dark_brown_or_grey_band_along_a_side_is_named(box_px, colour, label):
    left, top, right, bottom = box_px
    pixels = np.full((600, 500, 3), (110, 160, 200), np.uint8)
    pixels[top:bottom, left:right] = colour
    found = Finding("unknown", 0.9, box_px, np.ones((bottom - top, right - left), bool))
    assert named_by_place(found, "wane", np.tile([50, 450], (600, 1)), pixels).label == label
