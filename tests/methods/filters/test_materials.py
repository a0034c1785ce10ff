from itertools import combinations

import cv2
import numpy as np
import pytest

from flawline.imaging.masks import paint_mask
from flawline.sim.materials import lumber, pulp


@pytest.mark.parametrize("material", [lumber, pulp])
@pytest.mark.parametrize(("length_mm", "width_mm"), [(0.5, 0.5), (3, 40), (90, 30)])
def test_a_drawing_has_the_size_asked_for_and_repeats_with_its_seed(material, length_mm, width_mm):
    first, second = (material.draw(np.random.default_rng(1), length_mm=length_mm, width_mm=width_mm) for _ in range(2))
    assert first.pixels.shape == (round(length_mm / first.mm_per_px), round(width_mm / first.mm_per_px), 3)
    assert np.array_equal(first.pixels, second.pixels)


@pytest.mark.parametrize(("material", "size_mm"), [(lumber, (600, 140)), (pulp, (40, 40))])
def test_defects_lie_apart_and_are_darker_than_the_surface(material, size_mm):
    random = np.random.default_rng(2)
    for _ in range(4):
        drawing = material.draw(random, *size_mm, defect_count=8)
        grey = cv2.cvtColor(drawing.pixels, cv2.COLOR_BGR2GRAY)
        masks = [paint_mask([defect], *grey.shape) for defect in drawing.defects]
        assert len(masks) == 8
        assert not any((first & second).any() for first, second in combinations(masks, 2))
        assert max(grey[mask].mean() for mask in masks) < 0.9 * grey.mean()


def test_a_third_of_boards_are_clear_and_the_rest_show_every_class():
    random = np.random.default_rng(3)
    boards = [lumber.draw(random, 250, 70).defects for _ in range(120)]
    assert 28 <= sum(not defects for defects in boards) <= 52
    labels = {defect.label for defects in boards for defect in defects}
    assert labels == {"live_knot", "dead_knot", "missing_knot", "crack", "resin", "wane", "blue_stain"}


def test_a_specks_stated_area_is_the_light_that_it_holds_back():
    plain = pulp.Paper((200, 200, 200), 0, 0, 0.5, 0, folds_per_dm=0, shadows_per_dm=0, speck_depths=(0.5, 0.5))
    drawing = pulp.draw(np.random.default_rng(4), 40, 40, 30, plain)
    held_back_px = (1 - drawing.pixels[..., 1] / 200).sum() / 0.5
    assert held_back_px == pytest.approx(sum(speck.area_px for speck in drawing.defects), rel=0.02)


def test_stretches_of_web_join_without_a_step():
    random, paper = np.random.default_rng(5), pulp.Paper(grain=0, folds_per_dm=8, shadows_per_dm=8)
    first, second = (pulp.draw(random, 40, 30, 0, paper).pixels.astype(int) for _ in range(2))
    assert np.abs(first[-1] - second[0]).max() <= 2
    assert first[-1].std(axis=0).min() > 1.5
