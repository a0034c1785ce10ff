import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.errors import SettingsError
from flawline.inspection.measuring import measure
from flawline.inspection.piece_image import PieceImage
from flawline.inspection.pipeline import Inspecting, inspect_piece
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from flawline.types import Finding, Scale
from tests.inspection.dark_spots import POISON, SPOT, save_dark_spot_model, surface

RANDOM = np.random.default_rng(0)


def shapes(inspection):
    return sorted((finding.box_px, finding.area_px) for finding in inspection.findings)


@settings(max_examples=25)
@given(dx=st.integers(-70, 70), dy=st.integers(-70, 70), radius=st.integers(3, 120))
def test_a_defect_near_the_corner_of_four_windows_is_found_once_and_whole(spot_model, dx, dy, radius):
    model = load_model(spot_model)
    image = np.full((1500, 2200, 3), 160, np.uint8)
    cv2.circle(image, (1120 + dx, 1024 + dy), radius, SPOT, -1)
    with mock.patch("flawline.models.tiling._WIDEST_PX", 2048):  # keeps the picture small
        assert shapes(inspect_picture(model, image)) == shapes(model.inspector.inspect(image, 0.5, None))


def test_a_crack_through_many_windows_is_one_defect_and_its_neighbour_another(spot_model):
    image = surface(RANDOM, 5000, 200)
    image[100:4900, 50:54] = SPOT
    image[1000:1050, 58:62] = SPOT
    boxes = [finding.box_px for finding in inspect_picture(load_model(spot_model), image).findings]
    assert boxes == [(50, 100, 54, 4900), (58, 1000, 62, 1050)]


@settings(max_examples=10)
@given(rows=st.integers(5, 900), threaded=st.booleans())
def test_rows_fed_bit_by_bit_give_what_the_whole_picture_gives(spot_model, rows, threaded):
    model = load_model(spot_model)
    image = surface(RANDOM, 3300, 120, [(60, y, 14) for y in range(32, 3300, 124)])
    with ThreadPoolExecutor(2) as pool:
        bands = (PieceImage(image[top : top + rows]) for top in range(0, len(image), rows))
        in_bands = inspect_piece(bands, Inspecting(model, pool=pool if threaded else None))
        assert shapes(in_bands) == shapes(inspect_picture(model, image))


def test_a_long_board_needs_little_memory_beyond_its_pixels(spot_model):
    model, image = load_model(spot_model), surface(RANDOM, 20_000, 700, [(300, 1024 * n, 20) for n in range(1, 19)])
    tracemalloc.start()
    found = inspect_picture(model, image).findings
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(found) == 18
    assert peak < image.nbytes / 4


@pytest.mark.parametrize(("level", "word"), [(0, "dark"), (9, "dark"), (128, "blank"), (255, "burnt out")])
def test_a_picture_that_shows_nothing_does_not_pass(spot_model, level, word):
    result = inspect_picture(load_model(spot_model), np.full((300, 300, 3), level, np.uint8))
    assert result.verdict == "uninspected"
    assert word in result.unseen


def test_glare_on_one_stretch_spoils_a_long_picture(spot_model):
    image = surface(RANDOM, 8000, 200)
    image[4100:4700] = 255
    assert inspect_picture(load_model(spot_model), image).verdict == "uninspected"


def test_an_inspector_that_fails_gives_its_reason(spot_model):
    image = surface(RANDOM, 100, 100)
    image[:9, :9] = POISON
    assert "poisoned" in inspect_picture(load_model(spot_model), image).unseen


def test_findings_come_back_in_the_pixels_of_the_picture_given(spot_model, tmp_path):
    model = save_dark_spot_model(tmp_path, mm_per_px=0.2)
    (finding,) = inspect_picture(model, surface(RANDOM, 400, 400, [(200, 100, 40)]), mm_per_px=0.1).findings
    assert finding.box_px == pytest.approx((160, 60, 241, 141), abs=2)
    assert finding.area_px == pytest.approx(np.pi * 40**2, rel=0.03)
    with pytest.raises(SettingsError, match="too coarse"):
        inspect_picture(model, surface(RANDOM, 40, 40), mm_per_px=0.6)


@pytest.mark.parametrize("angle", [0, 30, 45, 90])
def test_sizes_come_from_the_outline_at_any_angle(angle):
    mask = cv2.ellipse(np.zeros((201, 201), np.uint8), (100, 100), (50, 20), angle, 0, 360, 1, -1) > 0
    defect = measure(Finding("knot", 1, (0, 300, 201, 501), mask), Scale.of(0.1))
    assert (defect.length_mm, defect.width_mm) == pytest.approx((10.1, 4.1), abs=0.2)
    assert (defect.across_mm, defect.along_mm) == pytest.approx((10.05, 40.05), abs=0.1)
