from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.errors import SettingsError
from flawline.grading.dirt import DEFAULT_SIZE_CLASSES
from flawline.inspection.stills import inspect_picture
from flawline.methods.filters.inspector import settle_types
from flawline.models.folder import load_model
from flawline.sim.materials import pulp
from tests.methods.filters.sheets import SCALE, add_line, add_oval, blank, photograph

PX_PER_MM2 = 1 / SCALE**2


@pytest.fixture(scope="module")
def model():
    """The method alone: these sheets have no texture, which the soundness check takes for a blank picture."""
    return replace(load_model("pulp"), check=None)


def areas_mm2(model, picture):
    result = inspect_picture(model, picture, SCALE)
    assert result.unseen is None
    return sorted(finding.area_px / PX_PER_MM2 for finding in result.findings)


def test_the_bundled_model_says_that_it_is_synthetic_and_agrees_with_the_dirt_count(model):
    assert model.card.data.synthetic
    assert model.card.parameters["types_from_mm2"] == {size.name: size.from_mm2 for size in DEFAULT_SIZE_CLASSES}


def test_it_asks_for_the_scale(model):
    with pytest.raises(SettingsError, match="--mm-per-px"):
        inspect_picture(model, photograph(blank()))


@pytest.mark.parametrize(("mm_per_px", "tolerance"), [(0.015, 0.03), (0.05, 0.04), (SCALE, 0.05), (0.12, 0.25)])
def test_types_and_areas_hold_at_any_scale(model, mm_per_px, tolerance):
    specks = [("E", None, 0.08), ("D", None, 0.2), ("C", None, 0.45), ("B", None, 0.8), ("A", "A1", 1), ("A", "A7", 5)]
    light = blank(int(8 / mm_per_px), int(30 / mm_per_px))
    for index, (*_, area) in enumerate(specks):
        add_oval(light, (2.53 + 4.7 * index) / mm_per_px, 4.01 / mm_per_px, area / mm_per_px**2)
    found = sorted(inspect_picture(model, photograph(light), mm_per_px).findings, key=lambda finding: finding.box_px)
    assert [(finding.label, finding.subtype) for finding in found] == [speck[:2] for speck in specks]
    assert [f.area_px * mm_per_px**2 for f in found] == pytest.approx([speck[2] for speck in specks], rel=tolerance)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(st.floats(35, 900), st.floats(0, 1), st.floats(0.3, 0.95), st.floats(1, 1.5), st.integers(90, 240))
def test_area_depends_on_neither_place_nor_darkness_nor_exposure(model, area_px, offset, depth, stretch, level):
    picture = photograph(add_oval(blank(120, 120), 60 + offset, 60 - offset, area_px, depth, stretch), level, noise=1)
    assert areas_mm2(model, picture) == pytest.approx([area_px / PX_PER_MM2], rel=0.04)


def test_specks_under_the_limit_are_left_out(model):
    light = add_oval(add_oval(blank(), 100, 100, 0.02 * PX_PER_MM2), 300, 300, 0.055 * PX_PER_MM2)
    assert areas_mm2(model, photograph(light)) == pytest.approx([0.055], rel=0.1)


@pytest.mark.parametrize(("thickness_px", "depth", "blur_px"), [(1, 0.3, 0), (2, 0.8, 0), (6, 0.25, 2), (30, 0.3, 6)])
def test_a_fibre_or_fold_is_not_dirt_but_a_speck_on_it_is(model, thickness_px, depth, blur_px):
    light = add_line(blank(), [(0, 100), (640, 400)], thickness_px, depth, blur_px)
    assert areas_mm2(model, photograph(light)) == []
    add_oval(add_oval(light, 320, 250, 0.45 * PX_PER_MM2), 160, 175, 0.8 * PX_PER_MM2)
    assert areas_mm2(model, photograph(light)) == pytest.approx([0.45, 0.8], rel=0.15)


@pytest.mark.parametrize(("depth", "blur_px"), [(0.3, 0.1), (0.5, 10), (0.6, 30)])
def test_specks_are_found_in_and_beside_a_shadow(model, depth, blur_px):
    light = blank()
    light[:, 300:] = 1 - depth
    light = add_oval(cv2.GaussianBlur(light, None, blur_px), 120, 350, 30 * PX_PER_MM2, 0.4, blur_px=12)
    add_oval(add_oval(light, 500, 100, 45), 100, 100, 45)
    assert areas_mm2(model, photograph(light)) == pytest.approx([0.2, 0.2], rel=0.05)


@pytest.mark.parametrize("depth", [0.3, 0.95])
@pytest.mark.parametrize("area_mm2", [12, 35, 50, 400])
@pytest.mark.parametrize("blur_px", [0, 2])
def test_a_blot_is_one_defect(model, area_mm2, depth, blur_px):
    light = add_oval(blank(), 300, 240, area_mm2 * PX_PER_MM2, depth, blur_px=blur_px)
    assert areas_mm2(model, photograph(light)) == pytest.approx([area_mm2], rel=0.02)


@pytest.mark.parametrize("depth", [0.4, 0.9])
def test_a_blot_across_four_windows_is_one_defect(model, depth):
    light = add_oval(blank(1800, 2200), 1100, 1000, 3000 * PX_PER_MM2, depth)
    assert areas_mm2(model, photograph(light)) == pytest.approx([3000], rel=0.01)


@pytest.mark.parametrize("depth", [0.35, 0.8])
def test_a_speck_tangled_in_black_fibres_keeps_its_own_area(model, depth):
    light = add_oval(blank(), 300, 240, 3 * PX_PER_MM2, depth)
    add_line(add_line(light, [(270, 200), (320, 290)], 2, 0.7), [(260, 250), (350, 245)], 1, 0.7)
    assert areas_mm2(model, photograph(light)) == pytest.approx([3], rel=0.1)


def test_a_pen_stroke_is_dirt(model):
    light = add_line(blank(), [(50, 100), (300, 150), (600, 400)], 8, 0.85)
    assert areas_mm2(model, photograph(light)) == pytest.approx([(light < 1).sum() / PX_PER_MM2], rel=0.05)


def test_light_through_holes_and_past_the_edge_is_not_dirt(model):
    light = add_oval(add_oval(blank(), 100, 100, 45), 300, 300, 100 * PX_PER_MM2, depth=-2)
    light[:, 520:] = 3
    assert areas_mm2(model, photograph(light, level=130)) == pytest.approx([0.2], rel=0.05)


@pytest.mark.parametrize(
    ("camera", "mm_per_px", "reason"),
    [
        ({"level": 21}, SCALE, "dark"),
        ({"level": 300}, SCALE, "burnt out"),
        ({"level": 170, "noise": 60}, SCALE, "noisy"),
        ({}, 0.5, "coarse"),
    ],
)
def test_a_sheet_that_cannot_show_dirt_never_passes(model, camera, mm_per_px, reason):
    result = inspect_picture(model, photograph(blank(), **camera), mm_per_px)
    assert result.verdict == "uninspected"
    assert reason in result.unseen


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.integers(1, 70), st.integers(1, 70), st.integers(1, 24), st.sampled_from([0.004, 0.04, SCALE, 0.29]))
def test_findings_lie_inside_any_picture(model, height, width, block_px, mm_per_px):
    blocks = np.random.default_rng(height).choice(np.uint8([0, 120, 200, 255]), (70, 70), p=[0.1, 0.1, 0.7, 0.1])
    grey = blocks.repeat(block_px, 0)[:height].repeat(block_px, 1)[:, :width]
    result = model.inspector.inspect(np.dstack([grey] * 3), 0.01, mm_per_px)
    assert 0 <= result.score <= 1
    for finding in result.findings:
        left, top, right, bottom = finding.box_px
        assert 0 <= left < right <= width
        assert 0 <= top < bottom <= height
        assert finding.mask.shape == (bottom - top, right - left)


def test_the_network_settles_only_ties():
    responses = np.float32([[5, 4, -9], [5, -4, -9]])
    probabilities = np.float32([[0.1, 0.3, 0.6, 0], [0.1, 0.3, 0.6, 0]])
    assert settle_types(responses, probabilities).tolist() == [1, 0]


def test_a_drawn_web_gives_its_specks_and_nothing_at_its_joints(model):
    random = np.random.default_rng(11)
    drawings = [pulp.draw(random, 40, 50, 6) for _ in range(5)]
    truth = sorted(speck.area_px / PX_PER_MM2 for drawing in drawings for speck in drawing.defects)
    assert areas_mm2(model, np.vstack([drawing.pixels for drawing in drawings])) == pytest.approx(truth, rel=0.15)
