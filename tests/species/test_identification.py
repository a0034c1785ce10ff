import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.sim.materials.species import under_warm_dim_lamp
from flawline.species.library import Library
from tests.species.woods import ENROLLED, STRANGER, photo


@pytest.mark.parametrize("name", ENROLLED)
def test_another_piece_is_named_under_another_lamp(library, name):
    answer = library.identify([under_warm_dim_lamp(photo(name))])
    assert (answer.species, answer.reason) == (name, None)
    scores = [candidate.score for candidate in answer.candidates]
    assert len(scores) == 3 and scores == sorted(scores, reverse=True)
    assert answer.candidates[0].photo_path in map(library.path_of, library.catalogue.species()[name])


@settings(max_examples=8)
@given(st.integers(0, 3), st.tuples(*[st.floats(0.5, 1.1)] * 3), st.floats(0.6, 1))
def test_turn_colour_and_fall_off_of_the_light_hardly_change_the_score(library, turns, gains, far_side):
    plain = photo("drawn meranti")
    lit = np.rot90(plain, turns) * np.array(gains) * np.linspace(1, far_side, 256)[:, None]
    before, after = (library.identify([each]) for each in (plain, lit.clip(0, 255).astype(np.uint8)))
    assert after.species == before.species == "drawn meranti"
    assert after.candidates[0].score == pytest.approx(before.candidates[0].score, abs=0.15)


def test_a_wood_never_enrolled_is_unknown_but_has_candidates(library):
    answer = library.identify([photo(STRANGER)])
    assert (answer.species, answer.headline, len(answer.candidates)) == (None, "unknown", 3)


def test_one_photo_of_one_species_is_enough_to_refuse_others(tmp_path):
    library = Library(tmp_path, create=True)
    library.enrol([("meranti", "a", photo("drawn meranti", 1))])
    assert library.identify([photo("drawn meranti")]).species == "meranti"
    assert library.identify([photo("drawn maple")]).species is None


def _with_glare(pixels):
    return cv2.circle(pixels, (128, 128), 60, (255, 255, 255), -1)


def _blurred_and_noisy(pixels):
    noise = np.random.default_rng(0).normal(0, 2, pixels.shape)
    return (cv2.GaussianBlur(pixels, (0, 0), 20) + noise).astype(np.uint8)


@pytest.mark.parametrize(
    ("spoil", "word"),
    [
        (lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 3), "blurred"),
        (lambda pixels: cv2.blur(pixels, (21, 1)), "blurred"),
        (_blurred_and_noisy, "blurred"),
        (lambda pixels: pixels // 10, "dark"),
        (np.zeros_like, "dark"),
        (_with_glare, "glare"),
        (lambda pixels: np.full_like(pixels, 128), "blank"),
        (lambda pixels: pixels[:1, :50], "small"),
    ],
)
def test_a_poor_photo_is_refused_with_the_reason(library, spoil, word):
    answer = library.identify([spoil(photo("drawn meranti"))], "drawn meranti")
    assert (answer.species, answer.declaration) == (None, "cannot tell")
    assert word in answer.reason
    assert all(0 <= candidate.score <= 1 for candidate in answer.candidates)


def test_a_dim_rig_is_judged_by_its_own_photos(library, tmp_path):
    dim = Library(tmp_path, create=True)
    dim.enrol((name, name, photo(name, 1) // 6) for name in ENROLLED[:2] + ENROLLED[-1:])
    query = photo("drawn meranti") // 7
    assert "dark" in library.identify([query]).reason
    assert dim.identify([query]).species == "drawn meranti"


def test_a_poor_photo_is_left_out_of_a_specimen(library):
    good = photo("drawn oak")
    answer = library.identify([good // 20, good])
    assert [bool(fault) for fault in answer.faults] == [True, False]
    assert answer.candidates == library.identify([good]).candidates


def test_more_pixels_a_wider_field_and_a_black_surround_give_the_same_species(library):
    name = "drawn meranti"
    in_a_tube = photo(name) * cv2.circle(np.zeros((256, 256, 1), np.uint8), (128, 128), 125, 1, -1)
    for pixels in cv2.resize(photo(name), (2000, 2000)), photo(name, side_px=512), in_a_tube:
        assert library.identify([pixels]).species == name


@pytest.mark.parametrize(
    ("shown", "declared", "expected", "words"),
    [
        ("drawn oak", "Drawn_Oak", "agrees", "drawn oak"),
        ("drawn oak", "drawn maple", "disagrees", "looks like drawn oak"),
        ("drawn oak", "drawn oka", "cannot tell", "nearest name is drawn oak"),
        (STRANGER, "drawn oak", "cannot tell", "unknown"),
    ],
)
def test_a_declared_species(library, shown, declared, expected, words):
    answer = library.identify([photo(shown)], declared)
    assert answer.declaration == expected
    assert words in answer.declaration_reason


def test_look_alikes_are_not_accused(own_library):
    own_library.enrol(("twin", str(seed), photo("drawn meranti", seed)) for seed in (1, 2))
    for declared in "twin", "drawn meranti":
        assert own_library.identify([photo("drawn meranti")], declared).declaration != "disagrees"


def test_photos_of_two_woods_do_not_make_a_specimen(library):
    answer = library.identify([photo("drawn oak"), photo("drawn rosewood")])
    assert answer.species is None and "different species" in answer.reason
