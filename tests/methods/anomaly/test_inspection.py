from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.imaging.masks import paint_mask
from flawline.inspection.stills import inspect_picture
from flawline.sim.materials.drawing import Drawing
from tests.methods.anomaly.cloth import cloth
from tests.station.rigs import MM_PER_PX, STEADY, WIDTH_PX, records_of, rig_for

DARK = (40, 50, 60)


def fresh(height=256, width=192, seed=1):
    return cloth(np.random.default_rng(seed), height, width)


def test_good_pieces_pass(model):
    assert [inspect_picture(model, fresh(seed=seed)).verdict for seed in range(1, 31)].count("pass") >= 28


@pytest.mark.parametrize(
    "draw",
    [
        lambda image, colour: cv2.circle(image, (90, 100), 5, colour, -1),
        lambda image, colour: cv2.line(image, (30, 40), (120, 190), colour, 3),
        lambda image, colour: cv2.ellipse(image, (100, 130), (45, 30), 20, 0, 360, colour, -1),
        lambda image, colour: cv2.circle(image, (191, 255), 16, colour, -1),
    ],
    ids=["speck", "crack", "stain", "chip"],
)
def test_a_flaw_is_outlined_closely(model, draw):
    (finding,) = inspect_picture(model, draw(fresh(), DARK)).findings
    truth, found = draw(np.zeros((256, 192), np.uint8), 1) > 0, paint_mask([finding], 256, 192)
    assert (truth & found).sum() / (truth | found).sum() > 0.6


def test_a_change_of_texture_alone_is_found(model):
    image = fresh()
    image[80:170, 50:140] = cv2.blur(image, (7, 7))[80:170, 50:140]
    assert paint_mask(inspect_picture(model, image).findings, 256, 192)[80:170, 50:140].mean() > 0.7


@pytest.mark.parametrize("change", [lambda image: image[..., ::-1], lambda image: cv2.blur(image, (9, 9))])
def test_a_piece_that_is_wrong_all_over_is_rejected(model, change):
    assert paint_mask(inspect_picture(model, change(fresh())).findings, 256, 192).mean() > 0.9


def test_scores_rise_with_the_flaw_and_sensitivity_moves_the_limit(model):
    images = [fresh() for _ in range(5)]
    for image, shade in zip(images, (1, 0.85, 0.7, 0.5, 0.2), strict=True):
        image[100:110, 90:100] = image[100:110, 90:100] * shade
    scores = [round(inspect_picture(model, image).score, 4) for image in images]
    assert scores == sorted(set(scores)) and scores[0] > 0 and scores[-1] < 1
    for sensitivity in -1, 0, 1:
        tuned = model.with_sensitivity(sensitivity)
        assert [bool(inspect_picture(tuned, image).findings) for image in images] == [
            s >= tuned.threshold for s in scores
        ]


def test_a_flaw_on_a_seam_of_a_long_piece_counts_once(model):
    image = fresh(2600)
    for row in 300, 1024, 2050:
        cv2.circle(image, (90, row), 6, DARK, -1)
    with ThreadPoolExecutor(2) as pool:
        findings = inspect_picture(model, image, pool=pool).findings
    assert [(each.box_px[1] + each.box_px[3]) / 2 for each in findings] == pytest.approx([300, 1024, 2050], abs=2)


@settings(max_examples=40)
@given(st.integers(1, 70), st.integers(1, 70))
def test_any_size_gives_findings_inside_the_picture(model, height, width):
    image = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    result = inspect_picture(model, image)
    assert 0 < result.score < 1
    for finding in result.findings:
        left, top, right, bottom = finding.box_px
        assert 0 <= left < right <= width and 0 <= top < bottom <= height
        assert finding.mask.shape == (bottom - top, right - left)


def test_on_the_belt(taught, tmp_path):
    pieces = [fresh(700, WIDTH_PX, seed) for seed in range(1, 5)]
    cv2.circle(pieces[2], (40, 400), 6, DARK, -1)
    rig = rig_for([Drawing(pixels, MM_PER_PX) for pixels in pieces], STEADY)
    records = records_of(rig, tmp_path, taught[0])
    assert [record.verdict for record in records] == ["pass", "pass", "reject", "pass"]
