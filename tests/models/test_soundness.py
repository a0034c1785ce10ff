"""The bundled models, on drawn material that they did not learn from."""

import json
from functools import cache

import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from flawline.inspection.piece_image import PieceImage
from flawline.inspection.recording import with_sound_surface
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model, read_model_files, save_model
from flawline.models.soundness.record import SURFACE_NAME
from flawline.sim.materials import lumber, pulp, steel
from flawline_tools.main import main as tools
from tests.inspection.dark_spots import surface

MODELS = ["lumber", "lumber-percentile", "steel", "steel-wavelet", "pulp"]
model = cache(load_model)


@cache
def _clear(name):
    material, length_mm, width_mm = {"lumber": (lumber, 150, 140), "steel": (steel, 120, 120), "pulp": (pulp, 40, 40)}[
        name.split("-")[0]
    ]
    return material.draw(np.random.default_rng(3), length_mm, width_mm, 0)


def clear(name):
    return _clear(name).pixels.copy()


def inspect(name, pixels, used=None):
    return inspect_picture(used or model(name), pixels, _clear(name).mm_per_px)


def as_bytes(values):
    return np.clip(values, 0, 255).astype(np.uint8)


def noise(shape, deviation):
    return np.random.default_rng(0).normal(0, deviation, (*shape[:2], 1)).repeat(3, axis=2)


def mosaic(pixels):
    y, x = np.indices(pixels.shape[:2])
    band = y % 2 + x % 2
    return cv2.cvtColor(as_bytes(pixels[y, x, band] * np.array([0.6, 1, 0.8])[band]), cv2.COLOR_GRAY2BGR)


def without_record(name, folder):
    card, payloads = read_model_files(name)
    del payloads[SURFACE_NAME]
    return save_model(folder, card, payloads)


SPOILT = {
    "too dark": lambda pixels: as_bytes(pixels * 0.13),
    "too soft": lambda pixels: as_bytes(cv2.GaussianBlur(pixels, None, 14) + noise(pixels.shape, 0.5)),
    "blank": lambda pixels: as_bytes(128 + noise(pixels.shape, 3)),
    "too noisy": lambda pixels: as_bytes(pixels + noise(pixels.shape, 90)),
    "Bayer": mosaic,
}


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("cause", SPOILT)
def test_what_cannot_be_judged_is_uninspected_with_the_cause(name, cause):
    assert cause in inspect(name, SPOILT[cause](clear(name))).unseen


@pytest.mark.parametrize("name", MODELS)
def test_motion_blur_is_uninspected_and_a_little_passes(name):
    def smeared(length_px):
        return inspect(name, as_bytes(cv2.blur(clear(name), (1, length_px)) + noise(clear(name).shape, 1.5)))

    assert "too soft" in smeared(40).unseen
    assert smeared(3).verdict == "pass"


def test_steel_that_fades_into_darkness_does_not_pass():
    pixels = clear("steel")[:200, :200] * np.linspace(1.2, -0.1, 200).clip(0.1, 1)[:, None, None]
    assert inspect("steel", as_bytes(pixels)).verdict != "pass"


def test_strong_grain_that_shows_through_a_blur_is_too_soft():
    pixels = clear("lumber").astype(np.float32)
    blurred = cv2.GaussianBlur(1.6 * pixels - 0.6 * pixels.mean(axis=(0, 1)), None, 5)
    assert "too soft" in inspect("lumber", as_bytes(blurred + noise(pixels.shape, 1.5))).unseen


def test_a_picture_that_is_half_blurred_is_uninspected():
    pixels = clear("lumber")
    pixels[:330] = cv2.GaussianBlur(pixels, None, 14)[:330]
    assert "part of the picture" in inspect("lumber-percentile", pixels).unseen


@pytest.mark.parametrize("rows", [slice(200, 380), slice(0, 250)])
@pytest.mark.parametrize("columns", [slice(150, 400), slice(None)])
def test_a_white_label_on_pulp_is_unknown_and_a_hard_shadow_is_not(rows, columns):
    labelled, shaded = clear("pulp"), clear("pulp")
    labelled[rows, columns] = labelled.mean(axis=(0, 1)) * 1.12
    shaded[rows] = shaded[rows] * 0.85
    (label,) = inspect("pulp", labelled).findings
    assert label.label == "unknown"
    assert label.area_px == pytest.approx(labelled[rows, columns, 0].size, rel=0.3)
    assert inspect("pulp", shaded).verdict == "pass"


def test_a_wide_smooth_band_of_earlywood_is_sound():
    pixels = clear("lumber")
    pixels[:, 240:330] = pixels.mean(axis=(0, 1)) * 1.1
    assert inspect("lumber-percentile", pixels).verdict == "pass"


def test_a_record_of_the_first_format_still_opens(tmp_path):
    card, payloads = read_model_files("steel-wavelet")
    record = json.loads(payloads[SURFACE_NAME]) | {"format": 1}
    for name in ("least_weak_detail", "least_isotropy", "least_evenness"):
        del record["judgeable"][name]
    del record["material"]["pigment"], record["colours"]["is_plain"]
    old = save_model(tmp_path, card, payloads | {SURFACE_NAME: json.dumps(record).encode()})
    assert inspect("steel", clear("steel"), old).verdict == "pass"
    assert "unlike the material" in inspect("steel", clear("lumber"), old).unseen


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("gains", [(1, 1, 1), (0.5, 0.5, 0.5), (0.85, 0.95, 1.05)])
def test_clear_surface_passes_under_a_dimmer_warmer_or_uneven_lamp(name, gains):
    pixels = clear(name) * gains * np.linspace(1, 0.7, clear(name).shape[1])[:, None]
    assert inspect(name, as_bytes(pixels)).verdict == "pass"


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("colour", [(200, 130, 90), (90, 190, 90), (150, 110, 220)])
def test_foreign_matter_is_reported_at_its_whole_size(name, colour):
    pixels = clear(name)
    height, width = pixels.shape[:2]
    cv2.ellipse(pixels, (width // 2, height // 2), (120, 170), 0, 0, 360, colour, -1)
    result = inspect(name, pixels)
    assert result.verdict == "reject"
    assert any(defect.length_mm == pytest.approx(340 * _clear(name).mm_per_px, rel=0.12) for defect in result.defects)


def test_a_stain_over_most_of_a_long_board_is_one_defect_and_the_wood_is_none():
    pixels = np.concatenate([clear("lumber"), clear("lumber")[::-1]] * 3)
    pixels[300:-300, 40:400] = pixels[300:-300, 40:400] * (1, 0.9, 0.4)
    (stain,) = [each for each in inspect("lumber-percentile", pixels).findings if each.label == "unknown"]
    assert stain.box_px == pytest.approx((40, 300, 400, len(pixels) - 300), abs=10)


@pytest.mark.parametrize("radius_px", [50, 110, 220])
def test_a_soft_blot_is_unknown_at_any_size(radius_px):
    sheet = pulp.draw(np.random.default_rng(0), 60, 60, 0).pixels
    blot = cv2.circle(np.zeros(sheet.shape, np.float32), (450, 450), radius_px, (0.6,) * 3, -1)
    findings = inspect("pulp", as_bytes(sheet * (1 - cv2.blur(blot, (radius_px, radius_px))))).findings
    assert [len(each.mask) for each in findings] == [pytest.approx(2 * radius_px, rel=0.25)]


def test_sensitivity_moves_the_smallest_unknown_spot():
    pixels = clear("pulp")
    cv2.circle(pixels, (300, 300), 18, (250, 205, 180), -1)
    verdicts = [inspect("pulp", pixels, model("pulp").with_sensitivity(each)).verdict for each in (-1, 1)]
    assert verdicts == ["pass", "reject"]


@pytest.mark.parametrize(
    ("name", "other"), [("steel-wavelet", "lumber"), ("pulp", "lumber"), ("lumber-percentile", "pulp")]
)
def test_another_material_is_uninspected(name, other):
    pixels = as_bytes(clear(other) + noise(clear(other).shape, 2))
    assert "unlike the material" in inspect(name, pixels).unseen


def test_a_sharp_speck_shows_that_a_featureless_sheet_is_in_focus():
    pixels = cv2.circle(np.full((400, 400, 3), 200, np.uint8), (200, 200), 6, (50, 50, 50), -1)
    assert inspect("pulp", pixels).verdict == "reject"
    assert inspect("pulp", cv2.GaussianBlur(pixels, None, 5)).verdict == "uninspected"


def test_a_model_without_a_record_still_refuses_the_unseeable_and_finds_a_tear(tmp_path):
    old = without_record("steel-wavelet", tmp_path)
    assert inspect("steel", clear("steel"), old).verdict == "pass"
    for cause, spoil in SPOILT.items():
        assert cause in inspect("steel", spoil(clear("steel")), old).unseen
    torn = clear("steel")
    torn[:, 200:340] = 8
    assert any(each.mask.shape[0] > 0.9 * len(torn) for each in inspect("steel", torn, old).findings)


def test_a_feature_that_every_sound_piece_has_is_not_unknown(tmp_path, spot_model):
    random = np.random.default_rng(0)

    def part(radius):
        return cv2.circle(surface(random, 200, 200), (100, 100), radius, (200, 160, 40), -1)

    card, payloads = read_model_files(spot_model)
    taught = save_model(tmp_path, card, with_sound_surface(card, payloads, (PieceImage(part(11)) for _ in range(12))))
    assert inspect_picture(taught, part(11)).verdict == "pass"
    assert [each.label for each in inspect_picture(taught, part(40)).findings] == ["unknown"]


def test_recording_its_own_stock_lets_a_model_inspect_brown_pulp(tmp_path):
    def brown(seed):
        return as_bytes(pulp.draw(np.random.default_rng(seed), 20, 20, 0).pixels * (0.5, 0.75, 0.95))

    assert inspect("pulp", brown(20)).verdict == "uninspected"
    command = ["record-surface", "-m", "pulp", "--mm-per-px", "0.0667", "-o", str(tmp_path / "kraft"), str(tmp_path)]
    for seed in range(10):
        if seed == 9:
            assert "too few" in CliRunner().invoke(tools, command).output
        cv2.imwrite(str(tmp_path / f"{seed}.png"), brown(seed))
    assert CliRunner().invoke(tools, command).exit_code == 0
    assert inspect("pulp", brown(20), load_model(tmp_path / "kraft")).verdict == "pass"


@pytest.mark.parametrize("side", [0, 1])
def test_a_crack_beside_an_edge_is_kept_and_a_rounded_edge_is_not(spot_model, side):
    def findings(columns):
        board = surface(np.random.default_rng(0), 300, 200)
        board[:, columns] = 70
        picture = np.pad(board[:, :: 1 - 2 * side], ((0, 0), (30, 30), (0, 0)))
        return inspect_picture(load_model(spot_model), np.ascontiguousarray(picture), 0.24).findings

    assert [each.mask.shape[0] for each in findings(slice(7, 10))] == [300]
    assert not findings(slice(0, 5))
