import json
import subprocess
import sys
from functools import partial

import cv2
import numpy as np
import pytest

from flawline.imaging.noise import smooth_noise
from flawline.inspection.piece_image import PieceImage
from flawline.inspection.stills import inspect_picture
from flawline.methods.anomaly.teaching.known_flaws import with_known_flaws
from flawline.methods.anomaly.teaching.limits import highest_likely_rate, limit_for, pieces_to_show
from flawline.methods.anomaly.teaching.pictures import GoodPicture, halvings_for
from flawline.methods.anomaly.teaching.sound_surface import with_fitting_surface
from flawline.methods.anomaly.teaching.summary import summary
from flawline.methods.anomaly.teaching.training import Taught
from flawline.models.folder import load_model, read_model_files, unsaved_model
from flawline.models.soundness.record import SURFACE_NAME, SoundSurface
from tests.methods.anomaly.cloth import cloth, save_all, train

RANDOM = np.random.default_rng(0)


def test_the_summary_says_what_so_few_pieces_can_show(taught, model):
    assert "24 pictures of 24 pieces" in taught[1]
    assert model.card.scores["false_reject_bound"] > 0.11
    assert f"under {model.card.scores['false_reject_bound']:.0%}" in taught[1]


def test_a_flawed_piece_among_the_good_is_named_and_does_not_blind_the_model(taught, tmp_path):
    pictures = [cloth(RANDOM) for _ in range(12)]
    cv2.circle(pictures[7], (90, 90), 8, (30, 30, 30), -1)
    assert (
        "Least like the rest: 7.png"
        in train(save_all(tmp_path / "good", pictures), tmp_path / "model", pixels=3e6).stdout
    )
    assert inspect_picture(
        load_model(tmp_path / "model"), cv2.circle(cloth(RANDOM), (50, 150), 8, (30, 30, 30), -1)
    ).findings
    files = [np.load(folder / "surface.npz") for folder in (taught[0], tmp_path / "model")]
    shapes = [{name: file[name].shape for name in file if not name.startswith("second_")} for file in files]
    assert shapes[0] == shapes[1]


def test_a_shrunk_model_reports_in_the_pictures_own_pixels(tmp_path):
    pictures = [cv2.resize(cloth(RANDOM), (383, 511)) for _ in range(11)]
    save_all(tmp_path / "data/good", pictures[:10])
    save_all(tmp_path / "data/torn", [np.zeros((50, 50, 3), np.uint8)])
    output = train(tmp_path / "data", tmp_path / "model", "--shrink", 2, pixels=3e6).stdout
    assert "Left out 1 " in output and "1/2 size" in output
    (finding,) = inspect_picture(
        load_model(tmp_path / "model"), cv2.circle(pictures[10], (200, 300), 12, (30, 30, 30), -1)
    ).findings
    assert finding.box_px == pytest.approx((188, 288, 213, 313), abs=3)


@pytest.mark.parametrize(
    ("count", "name", "last", "words"),
    [
        (9, "{}.png", cloth(RANDOM), "Give 10 to"),
        (12, "roll1-{}.png", cloth(RANDOM), "only 1 of the 5 pieces"),
        (12, "{}.png", np.zeros((64, 64, 3), np.uint8), "11.png: the picture is too dark"),
        (12, "{}.png", cloth(RANDOM, 8), "11.png: under 32 pixels"),
    ],
)
def test_unfit_pictures_are_explained(tmp_path, count, name, last, words):
    pictures = [cloth(RANDOM, 64, 64)] * (count - 1) + [last]
    result = train(save_all(tmp_path / "good", pictures, name), tmp_path / "model", pixels=1e5)
    assert result.exit_code == 1 and words in result.stderr and not (tmp_path / "model").exists()


def test_the_scale_follows_the_detail():
    soft = (128 + 30 * smooth_noise(RANDOM, (800, 800), (24, 24))).clip(0, 255).astype(np.uint8)
    assert halvings_for(cloth(RANDOM, 800, 800)) == 0
    assert halvings_for(cv2.cvtColor(soft, cv2.COLOR_GRAY2BGR)) >= 1
    assert halvings_for(np.tile(cloth(RANDOM), (9, 11, 1))) == 1


@pytest.mark.parametrize("count", [10, 30, 300])
@pytest.mark.parametrize("law", ["gumbel", "normal"])
def test_the_limit_gives_about_the_rate_asked_for(count, law):
    draw = getattr(np.random.default_rng(0), law)
    limits = np.array([limit_for(draw(size=count), count, 0.04) for _ in range(300)])
    assert 0.02 < (draw(size=(2000, 1)) > limits).mean() < 0.075


def test_bounds_agree_with_the_tables():
    assert highest_likely_rate(0, 10) == pytest.approx(0.259, abs=1e-3)
    assert highest_likely_rate(2, 100) == pytest.approx(0.0616, abs=1e-3)
    assert highest_likely_rate(5, 5) == 1
    assert highest_likely_rate(300, 5000) == pytest.approx(0.066, abs=1e-3)
    assert pieces_to_show(0.05) == 59


def test_teaching_imports_nothing_of_the_training_extra():
    script = "import json, sys, flawline.methods.anomaly.teaching.training; print(json.dumps(list(sys.modules)))"
    modules = json.loads(subprocess.check_output([sys.executable, "-c", script]))
    assert not {"torch", "sklearn", "onnx", "pywt"} & set(modules)  # numba itself looks whether scipy is there


def test_the_smallest_pictures_can_be_taught(tmp_path):
    good = save_all(tmp_path / "good", [cloth(RANDOM, 32, 32) for _ in range(10)])
    assert train(good, tmp_path / "model", pixels=3e6, steps=100).exit_code == 0
    assert inspect_picture(load_model(tmp_path / "model"), np.full((32, 32, 3), (200, 20, 20), np.uint8)).findings


def test_known_flaws_lower_the_threshold_and_are_counted_without_flattery(taught):
    card, payloads = read_model_files(taught[0])
    random, model = np.random.default_rng(1), unsaved_model(card, payloads)
    sound = cloth(random)
    spotted = (cv2.circle(sound.copy(), (90, 90), 3, (sound[90, 90] * gain).tolist(), -1) for gain in np.r_[1:0:-0.01])
    faint = next(picture for picture in spotted if inspect_picture(model, picture).score > 0.3)
    plain = cv2.circle(cloth(random), (90, 90), 9, (20, 20, 20), -1)
    scores = [inspect_picture(model, picture).score for picture in (sound, faint, plain)]
    assert scores[0] < scores[1] < card.threshold < scores[2]
    pictures = {"sound": sound, "faint": faint, "plain": plain}
    flawed = [GoodPicture(name, name, partial(PieceImage, pixels)) for name, pixels in pictures.items()]
    result = with_known_flaws(Taught(card, payloads, (), {"a": scores[0], "b": scores[0] / 2}), flawed)
    assert scores[0] < result.card.threshold < scores[1]
    text = " ".join(summary(result))
    assert "caught 1 of the 3" in text  # the faint one is caught only by the threshold that it set itself
    assert "to be caught: sound." in text
    assert with_known_flaws(result, flawed[2:]).card.threshold == result.card.threshold


@pytest.mark.parametrize(("marked", "is_kept"), [(1, True), (2, False)])
def test_the_check_of_colours_is_dropped_if_it_rejects_good_pieces(taught, marked, is_kept):
    card, payloads = read_model_files(taught[0])
    card = card.model_copy(update={"threshold": 0.999999})  # as if the heads had learnt that the marks belong
    pictures = [cloth(RANDOM) for _ in range(60)]
    for picture in pictures[:marked]:
        picture[80:160, 50:130] = picture[80:160, 50:130] * (1.3, 0.6, 0.3)
    samples = [GoodPicture("", "", partial(PieceImage, picture)) for picture in pictures]
    surface = SoundSurface.model_validate_json(with_fitting_surface(card, payloads, samples)[SURFACE_NAME])
    assert (surface.colours is not None) == is_kept
