"""The belt, a file and a replay give the same answer for the same pixels."""

import tracemalloc
from dataclasses import replace
from functools import partial
from unittest import mock

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.files.images import decode_image, encode_image
from flawline.inspection.piece_image import PieceImage
from flawline.inspection.pipeline import Inspecting, inspect_piece
from flawline.inspection.replay import inspect_again
from flawline.inspection.sections import stored_bands
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from flawline.sim.materials import lumber
from flawline.sim.materials.drawing import Drawing
from flawline.types import Scale
from tests.inspection.dark_spots import SPOT, save_dark_spot_model, surface
from tests.station.rigs import MM_PER_PX, WIDTH_PX, records_of, rig_for, run_for, station_on

BELT = (20, 20, 20)


def board_on_belt(seed, length_px=2600, degrees=0.0, belt=BELT):
    random = np.random.default_rng(seed)
    spots = [(random.integers(24, WIDTH_PX - 24), y, 8) for y in range(100, length_px - 100, 230)]
    pixels = surface(random, length_px, WIDTH_PX, spots)
    pixels[190:240, :32] = belt
    pixels[-70:, -45:] = belt
    patch = cv2.copyMakeBorder(pixels, 20, 20, 24, 24, cv2.BORDER_CONSTANT, value=belt)
    turn = cv2.getRotationMatrix2D((patch.shape[1] / 2, patch.shape[0] / 2), degrees, 1)
    return cv2.warpAffine(patch, turn, patch.shape[1::-1], borderValue=belt)


def pieces_of_the_belt(drawings, state, model, **options):
    """As the line made them, with lossless pictures."""
    rig, pieces = rig_for([Drawing(pixels, MM_PER_PX) for pixels in drawings], **options), []
    lossless = mock.patch("flawline.station.loop.encode_section", partial(encode_image, suffix=".png"))
    with lossless, station_on(rig, state, model) as station:
        report = station.reporter.report_piece
        station.reporter.report_piece = lambda piece, *rest, **more: (
            pieces.append(piece) or report(piece, *rest, **more)
        )
        run_for(station, rig.clock, 100)
        station.step()
        return pieces, [station.reporter.store.piece(piece.id).piece for piece in pieces]


def test_a_replay_of_lossless_pixels_gives_the_belts_own_defects_exactly(spot_model, tmp_path):
    drawings = [board_on_belt(seed, degrees=degrees) for seed, degrees in enumerate((0, 0.7, -0.4))]
    drawings[0][800:830, :17] = 200  # a chip on the belt
    pieces, stored = pieces_of_the_belt(drawings, tmp_path, spot_model)
    assert len(pieces) == 3
    for piece, kept in zip(pieces, stored, strict=True):
        assert {defect.label for defect in piece.defects} == {"spot", "missing_material"}
        assert inspect_again(kept, Inspecting(load_model(spot_model))).defects == piece.defects


def test_stored_pictures_show_what_the_camera_saw_and_the_outline(spot_model, tmp_path):
    _, (stored,) = pieces_of_the_belt([board_on_belt(0, 600)], tmp_path, spot_model)
    (band,) = stored_bands(stored.sections)
    left = band.mask[300].argmax()
    assert decode_image(stored.sections[0].jpeg, "")[:, :8].max() < 40
    assert band.pixels[215, left + 8].max() < 40
    assert (band.mask[215, left + 8], band.mask[300, left + 8]) == (False, True)


def test_a_replay_keeps_what_was_unseen_unseen(spot_model, tmp_path):
    dropped = range(30, 33).__contains__
    (piece,), (stored,) = pieces_of_the_belt([board_on_belt(0)], tmp_path, spot_model, is_dropped=dropped)
    assert piece.unseen
    assert inspect_again(stored, Inspecting(load_model(spot_model))).unseen


def test_a_replay_of_a_web_gives_each_piece_its_own_defects(spot_model, tmp_path):
    pixels = surface(np.random.default_rng(0), 4400, WIDTH_PX, [(40, y, 10) for y in (700, 1060, 1900)])
    rig = rig_for([Drawing(pixels, MM_PER_PX)], is_web=True)
    with station_on(rig, tmp_path, spot_model, {"pieces": {"kind": "continuous", "length_mm": 250}}) as station:
        run_for(station, rig.clock, 100)
        station.step()
        stored = [station.reporter.store.piece(record.id).piece for record in station.records[:5]]
    again = [inspect_again(piece, Inspecting(load_model(spot_model))) for piece in stored]
    assert [(len(piece.defects), len(piece.carried_defects)) for piece in again] == [
        (0, 0),
        (2, 0),
        (0, 1),
        (1, 0),
        (0, 0),
    ]


@pytest.mark.parametrize("belt", [BELT, (70, 130, 40), (200, 90, 20)])
def test_a_photo_gives_the_sizes_and_places_that_the_belt_gives(spot_model, tmp_path, belt):
    (record,) = records_of(rig_for([Drawing(board_on_belt(1, 900), MM_PER_PX)]), tmp_path, spot_model)
    face = inspect_picture(load_model(spot_model), board_on_belt(1, 900, belt=belt), MM_PER_PX)
    assert (face.length_mm, face.width_mm) == pytest.approx((record.length_mm, record.width_mm), abs=1)
    for found, on_belt in zip(face.defects, record.defects, strict=True):
        assert (found.along_mm, found.across_mm) == pytest.approx((on_belt.along_mm, on_belt.across_mm), abs=2.5)
    assert face.findings[0].box_px[1] == 20 + 100 - 8


@pytest.mark.parametrize("degrees", [0, 12, 45, 90])
def test_a_whole_board_lacks_nothing_however_it_is_turned(spot_model, degrees):
    photo = cv2.copyMakeBorder(
        surface(np.random.default_rng(0), 400, 120), 60, 60, 200, 200, cv2.BORDER_CONSTANT, value=BELT
    )
    photo = cv2.warpAffine(photo, cv2.getRotationMatrix2D((260, 260), degrees, 1), (520, 520), borderValue=BELT)
    assert "missing_material" not in [found.label for found in inspect_picture(load_model(spot_model), photo).findings]


def test_specks_beyond_the_ends_are_no_part_of_a_photographed_board_but_a_black_band_is(spot_model):
    photo = cv2.copyMakeBorder(
        surface(np.random.default_rng(0), 400, 200), 60, 60, 30, 30, cv2.BORDER_CONSTANT, value=BELT
    )
    photo[20:23, 90:115] = photo[490:494, 5:30] = 150
    model = load_model(spot_model)
    face = inspect_picture(model, photo, 1)
    assert (face.length_mm, face.defects) == (400, ())
    photo[420:440] = BELT
    face = inspect_picture(model, photo, 1)
    assert face.length_mm == 400
    assert face.defects


@pytest.mark.parametrize("shaded", [np.s_[400:], np.s_[:, 380:]])
@pytest.mark.parametrize("light", [0.07, 0.15])
def test_a_hard_shadow_on_a_photographed_board_is_not_taken_for_the_belt(shaded, light):
    board = lumber.draw(np.random.default_rng(0), 150, 140, 0).pixels
    pixels = cv2.copyMakeBorder(board, 0, 0, 50, 50, cv2.BORDER_CONSTANT, value=BELT)
    model, on_belt = load_model("lumber"), pixels.copy()
    pixels[shaded] = pixels[shaded] * light
    on_belt[shaded] = BELT
    assert inspect_picture(model, on_belt, 0.24).verdict == "pass"
    assert inspect_picture(model, pixels, 0.24).verdict != "pass"


def test_a_surface_that_fills_the_picture_is_no_background_to_a_stain_on_it(spot_model):
    pixels = surface(np.random.default_rng(0), 400, 400, [(30, 30, 8)])
    pixels[60:340, 100:300] = 250
    face = inspect_picture(load_model(spot_model), pixels, 1)
    assert (face.width_mm, len(face.defects)) == (400, 1)


def test_pixels_that_are_not_square_are_measured_in_true_millimetres(spot_model, tmp_path):
    pixels = cv2.ellipse(surface(np.random.default_rng(0), 300, 400), (200, 150), (50, 20), 0, 0, 360, SPOT, -1)
    model = save_dark_spot_model(tmp_path, mm_per_px=0.3)
    face = inspect_picture(model, pixels, Scale(0.2, 0.5))
    assert face.findings[0].box_px == pytest.approx((150, 130, 251, 171), abs=2)
    assert (face.defects[0].length_mm, face.defects[0].width_mm) == pytest.approx((20.5, 20.5), abs=0.7)
    assert (face.length_mm, face.width_mm) == (150, 80)


@settings(max_examples=8)
@given(rows=st.integers(3, 700), seed=st.integers(0, 99))
def test_the_division_into_bands_changes_nothing(spot_model, rows, seed):
    pixels = board_on_belt(seed, degrees=0.6)[22:-22]
    whole, inspecting = (
        PieceImage(pixels, pixels[..., 0] > 40, Scale.of(0.5), "back"),
        Inspecting(load_model(spot_model)),
    )
    cuts = [slice(top, top + rows) for top in range(0, len(pixels), rows)]
    bands = [replace(whole, pixels=pixels[cut], mask=whole.mask[cut]) for cut in cuts]
    defects = inspect_piece(whole, inspecting).defects
    assert inspect_piece(bands, inspecting).defects == defects
    assert {defect.face for defect in defects} == {"back"}


def test_a_long_piece_in_bands_needs_little_memory(spot_model):
    pixels = np.pad(surface(np.random.default_rng(0), 500, 600), ((0, 0), (40, 40), (0, 0)))
    bands = (PieceImage(pixels.copy(), pixels[..., 0] > 0, Scale.of(0.24)) for _ in range(120))
    inspecting = Inspecting(load_model(spot_model))
    inspect_piece(next(bands), inspecting)
    tracemalloc.start()
    face = inspect_piece(bands, inspecting)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert face.verdict == "pass"
    assert peak < 120 * pixels.nbytes / 5
