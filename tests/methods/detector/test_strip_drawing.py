import numpy as np
import pytest

from flawline.imaging.masks import paint_mask
from flawline.sim.materials.steel import MM_PER_PX, draw
from flawline.sim.materials.steel_defects import KINDS


def test_drawings_join_without_a_step():
    random = np.random.default_rng(0)
    first, second = (draw(random, length_mm, 100).pixels[..., 0].astype(float) for length_mm in (150, 90))
    across_the_join, within = first[-8:].mean(0) - second[:8].mean(0), first[-8:].mean(0) - first[-16:-8].mean(0)
    assert abs(across_the_join.mean()) < 0.3
    assert across_the_join.std() < 1.5 * within.std()


def test_masks_cover_what_was_changed():
    marked, clear = (draw(np.random.default_rng(1), 400, 200, count) for count in (24, 0))
    changed = np.abs(marked.pixels[..., 0].astype(int) - clear.pixels[..., 0]) > 15
    assert {defect.label for defect in marked.defects} == set(KINDS)
    assert paint_mask(marked.defects, *changed.shape)[changed].mean() > 0.9
    for defect in marked.defects:
        left, top, right, bottom = defect.box_px
        assert changed[top:bottom, left:right][defect.mask].mean() > 0.03


@pytest.mark.parametrize("size_mm", [(0.1, 0.1), (5, 300), (300, 5)])
def test_any_size_can_be_drawn(size_mm):
    drawing = draw(np.random.default_rng(0), *size_mm, defect_count=2)
    assert drawing.pixels.shape == (*(max(round(side / MM_PER_PX), 1) for side in size_mm), 3)
