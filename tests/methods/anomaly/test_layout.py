"""Drawn plates with holes and a label: each flaw here looks like something that good plates have elsewhere."""

import cv2
import numpy as np
import pytest

from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from tests.methods.anomaly.cloth import save_all, train

HOLES = (130, 160), (270, 160), (130, 240), (200, 240)


def plate(random, holes=HOLES, label=(240, 220), degrees=0.0, is_scratched=False):
    """Also where the hole that may be missing lies in the picture."""
    grain = cv2.blur(random.normal(0, 14, (400, 400)), (9, 1))
    light = cv2.rectangle(np.full((400, 400), 35.0), (95, 125), (305, 275), 160, -1)
    for middle in holes:
        cv2.circle(light, middle, 11, 35, -1)
    cv2.rectangle(light, label, (label[0] + 44, label[1] + 24), 225, -1)
    if is_scratched:
        cv2.line(light, (165, 150), (215, 195), 95, 2)
    turn = cv2.getRotationMatrix2D((200, 200), degrees + random.uniform(-3, 3), 1)
    turn[:, 2] += random.uniform(-15, 15, 2)
    light = cv2.warpAffine(light * (1 + grain / 160), turn, (400, 400), borderMode=cv2.BORDER_REFLECT)
    light = cv2.GaussianBlur(light, (0, 0), 0.7) * random.uniform(0.9, 1.1) + random.normal(0, 2, light.shape)
    return np.dstack([light.clip(0, 255).astype(np.uint8)] * 3), turn @ (*HOLES[1], 1)


@pytest.fixture(scope="module")
def plates(tmp_path_factory):
    folder, random = tmp_path_factory.mktemp("plates"), np.random.default_rng(0)
    result = train(save_all(folder / "good", [plate(random)[0] for _ in range(16)]), folder / "model", "--shrink", 1)
    assert "share one layout" in result.output
    return load_model(folder / "model")


@pytest.mark.parametrize("degrees", [0, 25, 90, 200])
def test_a_part_may_lie_any_way_but_nothing_on_it_may_be_missing_or_moved(plates, degrees):
    random = np.random.default_rng(degrees + 1)
    assert not inspect_picture(plates, plate(random, degrees=degrees)[0]).findings
    pixels, (x, y) = plate(random, holes=(HOLES[0], *HOLES[2:]), degrees=degrees)
    [(left, top, right, bottom)] = [found.box_px for found in inspect_picture(plates, pixels).findings]
    assert left < x < right < left + 60 and top < y < bottom < top + 60
    for flaw in ({"label": (240, 200)}, {"holes": (*HOLES, (200, 160))}, {"is_scratched": True}):
        assert inspect_picture(plates, plate(random, degrees=degrees, **flaw)[0]).findings


def test_an_empty_view_is_not_the_part(plates):
    empty = np.random.default_rng(0).normal(35, 2, (400, 400, 1)).astype(np.uint8).repeat(3, axis=2)
    assert inspect_picture(plates, empty).verdict != "pass"


def test_a_weave_has_no_layout(taught):
    assert "layout" not in taught[1]
