import cv2
import numpy as np
import pytest

from flawline.inspection.stills import inspect_picture
from flawline.methods.anomaly.second_look import PLAIN_LOGIT, SecondLook, suspect_cells
from flawline.methods.anomaly.teaching.training import folds_in_order
from flawline.models.folder import load_model, read_model_files
from flawline.models.payloads import unpack_arrays
from tests.methods.anomaly.cloth import cloth, save_all, train

INK = (60, 75, 85)
MIDDLE = (10, 10)  # a cell


def speckled(seed):
    """Cloth with specks that belong to it, as dark as the flaws."""
    random = np.random.default_rng(seed)
    picture = cloth(random, 160, 160)
    for _ in range(random.integers(3, 12)):
        cv2.circle(picture, random.integers(160, size=2).tolist(), int(random.integers(2, 7)), INK, -1)
    return picture


def scratched(seed):
    return cv2.line(speckled(seed), (60, 100), (108, 68), INK, 2)


def suspect(logit):
    """Maps with one peak, in the middle."""
    fine = np.full((20, 20), -4, np.float32)
    fine[MIDDLE] = logit
    return fine, np.full_like(fine, -4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("speckled")
    good = save_all(folder / "good", map(speckled, range(20)))
    assert "takes a second look" in train(good, folder / "model", pixels=3e6, looks=45).stdout
    return folder


@pytest.fixture(scope="module")
def second_look(folder):
    return SecondLook.unpacked(unpack_arrays(read_model_files(folder / "model")[1]["surface.npz"]))


def test_a_scratch_is_told_from_the_specks_that_belong(folder):
    model = load_model(folder / "model")
    assert sum(bool(inspect_picture(model, speckled(seed)).findings) for seed in range(100, 120)) <= 2
    assert sum(bool(inspect_picture(model, scratched(seed)).findings) for seed in range(100, 110)) >= 9
    assert all(
        0 < inspect_picture(model, scratched(0)[:height, :width]).score < 1 for height, width in ((3, 5), (40, 160))
    )


def test_a_doubtful_place_is_cleared_or_confirmed_by_what_it_shows(second_look):
    assert np.max(second_look.revised(speckled(100), *suspect(0.1))) < 0
    fine, coarse = second_look.revised(scratched(100), *suspect(-0.5))
    assert fine[MIDDLE] > 0 and np.count_nonzero(fine > -4) == 1 and coarse.max() == -4


def test_a_plain_flaw_is_never_cleared(second_look):
    assert second_look.revised(speckled(100), *suspect(PLAIN_LOGIT))[0][MIDDLE] == PLAIN_LOGIT


def test_it_can_be_left_out(folder):
    train(folder / "good", folder / "quick", "--no-second-look", pixels=1e6, steps=100)
    assert not read_model_files(folder / "quick")[0].parameters["has_second_look"]


def test_suspect_places_lie_apart():
    logits = np.zeros((6, 12), np.float32)
    logits[2, 2], logits[3, 3], logits[2, 9] = 3, 2, 1
    assert suspect_cells(logits, 5) == [(2, 2), (2, 9)]


def test_neighbours_are_held_out_together():
    assert folds_in_order([str(number) for number in range(24)])[:10] == [0, 0, 1, 1, 2, 2, 3, 3, 0, 0]
    assert folds_in_order(list("abacde")) == [0, 1, 0, 2, 3, 0]
