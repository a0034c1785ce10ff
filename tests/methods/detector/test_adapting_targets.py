"""What adapting teaches the cells of a labelled area, and what it remembers."""

import cv2
import numpy as np
import pytest

from flawline.methods.detector.adaptation.examples import TrainingImage
from flawline.methods.detector.adaptation.memory import Memory
from flawline.methods.detector.adaptation.targets import TargetEncoder
from flawline.methods.detector.cells import CELL_PX, CLASSES, PRESENCE, box_of
from flawline.methods.detector.inspector import DetectorParameters

NAMES = ["wane", "crack"]
SIDE = 160
BOX = 16, 16, 144, 144


def targets_of(mask, boxes, name="wane", is_traced=True):
    """For a model that sees nothing there yet. Gives the targets, and the cells where the defect is present."""
    image = TrainingImage(mask, mask, is_traced, np.array(boxes, np.float32), [name] * len(boxes))
    output = np.full((SIDE // CELL_PX, SIDE // CELL_PX, CLASSES.start + len(NAMES)), -5, np.float32)
    encoder = TargetEncoder(NAMES, DetectorParameters(areas=NAMES, thin=["crack"]))
    targets, _ = encoder(image, output, np.random.default_rng(0))
    return targets, targets[..., PRESENCE] > 0.5


def blank():
    return np.zeros((SIDE, SIDE), np.uint8)


def parts(present):
    return cv2.connectedComponents(present.view(np.uint8))[0] - 1


def test_a_mottled_wedge_is_one_wedge_unless_it_was_outlined_so():
    mask = cv2.fillConvexPoly(blank(), np.array([(16, 16), (143, 16), (16, 143)]), 255)
    mask[48:72] = 0
    _, present = targets_of(mask, [BOX])
    assert parts(present) == 1 and not present[12:, 12:].any()
    assert parts(targets_of(mask, [BOX], is_traced=False)[1]) == 2


def test_an_area_that_cannot_be_traced_fills_its_box():
    _, present = targets_of(cv2.circle(blank(), (60, 60), 12, 255, -1), [BOX])
    assert present[3:17, 3:17].all() and not present[:2].any()


def test_a_curved_line_stays_a_line():
    _, present = targets_of(cv2.ellipse(blank(), (16, 16), (126, 126), 0, 0, 90, 255, 2), [BOX])
    assert parts(present) == 1 and not present[10:12, 10:12].any()


def test_neighbouring_cracks_learn_their_own_extents():
    boxes, mask = [(66, 16, 70, 144), (74, 64, 78, 128)], blank()
    for left, top, right, bottom in boxes:
        mask[top:bottom, left:right] = 255
    targets, _ = targets_of(mask, boxes, "crack")
    for column, box in zip((8, 9), boxes, strict=True):
        assert box_of(targets, 10, column, SIDE, SIDE) == pytest.approx(np.add(box, (-4, -4, 4, 4)), abs=0.1)


def test_the_memory_keeps_the_training_and_drops_the_oldest_adapting():
    def cells(count, value):
        return Memory(np.full((count, 1), value, np.uint8), np.zeros((count, 1), np.float32))

    memory = cells(11_000, 0)
    for turn in range(1, 7):
        memory = memory.extended(cells(4000, turn))
    assert np.bincount(memory.features[:, 0]).tolist() == [11_000, 0, 0, 4000, 4000, 4000, 4000]
