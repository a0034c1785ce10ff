import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.imaging.colour_cells import cell_size_px, colour_cells
from flawline.imaging.survey import is_mosaic, survey


def coloured(grey):
    return cv2.cvtColor(np.clip(grey, 0, 255).round().astype(np.uint8), cv2.COLOR_GRAY2BGR)


def test_white_noise_has_its_deviation_and_no_detail_structure_or_direction():
    seen = survey(coloured(np.random.default_rng(0).normal(100, 8, (300, 300))))
    assert seen.level == pytest.approx(100, abs=3)
    assert seen.noise == pytest.approx(0.08, rel=0.1)
    assert max(seen.detail) < seen.noise / 3
    assert seen.structure == pytest.approx((1 / 8, 1 / 32), rel=0.4)
    assert seen.coherence < 0.15


@pytest.mark.parametrize("turns", [0, 1])
def test_lines_are_coherent_detail_across_them_and_no_noise(turns):
    lines = np.tile(120 + 20 * np.sin(np.arange(300) / 2), (300, 1))
    seen = survey(coloured(np.rot90(lines, turns)))
    assert seen.coherence > 0.95
    assert seen.noise == 0
    assert seen.detail[1] > 0.05


def test_a_mosaic_is_told_from_a_weave_of_nearly_the_same_pitch():
    y, x = np.mgrid[:200, :200]
    noise = np.random.default_rng(0).normal(0, 3, y.shape)
    assert is_mosaic(coloured(np.array([[170, 150], [150, 130]])[y % 2, x % 2] + noise))
    assert not is_mosaic(coloured(150 + 30 * np.sin(x * 2.9) + 30 * np.sin(y * 3.0) + noise))


@settings(max_examples=40)
@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([None, 0.24, 0.0667, 0.04]))
def test_cells_hold_the_colour_of_an_even_picture_of_any_size(height, width, mm_per_px):
    image, size_px = np.full((height, width, 3), (60, 100, 128), np.uint8), cell_size_px(mm_per_px)
    cells = colour_cells(image, size_px)
    assert cells.shape == (3, height // size_px, width // size_px)
    assert np.allclose(cells.T, (np.log(100), 0.68, 0.06), atol=1e-3)
    assert survey(image).level == 128
