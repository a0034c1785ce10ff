"""A piece is measured in its own frame, however it lies."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.inspection.piece_image import PieceImage
from flawline.inspection.pipeline import Inspecting, inspect_piece
from flawline.models.folder import load_model
from flawline.sim.materials.drawing import Drawing
from flawline.types import Scale
from tests.inspection.dark_spots import surface
from tests.station.rigs import MM_PER_PX
from tests.tracking.test_dirty_belt import board, rig_with, run


def turned(pixels, mask, degrees):
    turn = cv2.getRotationMatrix2D((pixels.shape[1] / 2, pixels.shape[0] / 2), degrees, 1)
    turn[:, 2] += np.subtract((400, 400), (pixels.shape[1] / 2, pixels.shape[0] / 2))
    mask = cv2.warpAffine(mask * np.uint8(255), turn, (800, 800)) > 127
    rows = np.flatnonzero(mask.any(axis=1))
    pixels = cv2.warpAffine(pixels, turn, (800, 800), borderMode=cv2.BORDER_REPLICATE)
    pixels[~mask] = (70, 115, 40)
    return PieceImage(pixels[rows], mask[rows], Scale.of(0.5))


@settings(max_examples=25)
@given(degrees=st.floats(-40, 40), is_broken=st.booleans())
def test_skew_changes_neither_size_nor_places(spot_model, degrees, is_broken):
    pixels = surface(np.random.default_rng(0), 600, 200, [(30, 100, 8), (170, 450, 8)])
    mask = np.add(*np.mgrid[:600, :200]) < (740 if is_broken else 800)
    face = inspect_piece(turned(pixels, mask, degrees), Inspecting(load_model(spot_model)))
    assert (face.length_mm, face.width_mm, face.bow_mm) == pytest.approx((300, 100, 0), abs=0.7)
    places = [(defect.across_mm, defect.along_mm) for defect in face.defects if defect.label == "spot"]
    assert np.allclose(places, [(15, 50), (85, 225)], atol=1.2)
    assert len(face.defects) == 2 + is_broken


def test_ends_that_are_a_little_out_of_square_lack_nothing(spot_model):
    y, x = np.mgrid[:600, :200]
    image = turned(surface(np.random.default_rng(0), 600, 200), (y > 0.08 * x) & (y < 584 + 0.08 * x), 2)
    face = inspect_piece(image, Inspecting(load_model(spot_model)))
    assert (face.verdict, face.length_mm) == ("pass", pytest.approx(292, abs=0.7))


def bowed(bow_mm):
    straight = board(0, 1200)
    y, x = np.mgrid[:1200, :200].astype(np.float32)
    x -= 20 + bow_mm / MM_PER_PX * (1 - (y / 600 - 1) ** 2)
    pixels = cv2.remap(straight.pixels, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    return Drawing(pixels, MM_PER_PX, mask=(x >= 0) & (x < 150))


@pytest.mark.parametrize("bow_mm", [0, 6])
def test_bow_is_reported_and_sliding_on_the_belt_is_no_bow(spot_model, tmp_path, bow_mm):
    rig = rig_with([bowed(bow_mm)], stretches=[(0, 600)])
    scene = rig.belt.scene
    rig.belt.scene = lambda top_px, size_px: np.roll(scene(top_px, size_px), round(10 * np.sin(top_px / 300)), axis=1)
    (record,), _ = run(rig, tmp_path, spot_model)
    assert (record.verdict, record.bow_mm) == ("pass", pytest.approx(bow_mm, abs=1))
