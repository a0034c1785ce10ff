from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from flawline.imaging.noise import smooth_noise
from flawline.inspection.piece_image import PieceImage
from flawline.inspection.pipeline import Inspecting, inspect_piece
from flawline.inspection.sections import encode_section
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from flawline.sim.materials import lumber
from flawline.store.corrected import corrected_boxes, labelled_spans
from flawline.types import Scale
from flawline.web.adapting_job import examples_of
from tests.grading import pieces


@pytest.mark.parametrize("degrees", [0, 3, -3])
def test_boxes_lie_on_their_defects_however_askew_the_piece_lay(degrees):
    board = lumber.draw(np.random.default_rng(0), 240, 80, 0).pixels
    for middle in ((60, 90), (270, 900)):
        cv2.circle(board, middle, 22, (20, 25, 40), -1)
    turn = cv2.getRotationMatrix2D((166, 500), degrees, 1) + np.array([[0, 0, 60], [0, 0, 12]])
    pixels, mask = (cv2.warpAffine(each, turn, (460, 1024)) for each in (board, np.ones(board.shape[:2], np.uint8)))
    rows = mask.any(axis=1)
    image = PieceImage(pixels[rows], mask[rows] > 0, Scale.of(0.24))
    piece = inspect_piece(image, replace(Inspecting(load_model("lumber")), encode=encode_section)).as_piece("one")
    [(span, boxes)] = labelled_spans(SimpleNamespace(piece=piece, annotations=[]))
    dark = cv2.inRange(span.pixels, (10, 15, 30), (30, 35, 50))
    _, _, stats, middles = cv2.connectedComponentsWithStats(dark)
    spots = middles[1:][stats[1:, cv2.CC_STAT_AREA] > 1000]
    boxed = np.array([np.reshape(box, (2, 2)).mean(axis=0) for _, box in boxes])
    assert len(spots) == 2
    assert np.abs(spots[:, None] - boxed).max(axis=2).min(axis=1).max() < 5


def test_the_dirty_belt_beside_a_stored_piece_is_no_defect_to_learn_from():
    random, model = np.random.default_rng(0), load_model("lumber")
    board = lumber.draw(random, 500, 80, 0).pixels
    turn = cv2.getRotationMatrix2D((166, 1040), 1, 1) + np.array([[0, 0, 60], [0, 0, 0]])
    face, mask = (cv2.warpAffine(each, turn, (460, 2080)) for each in (board, np.ones(board.shape[:2], np.uint8)))
    dust = (55 + 25 * smooth_noise(random, mask.shape, (80, 80))).clip(20, 110).astype(np.uint8)
    image = PieceImage(np.where(mask[..., None], face, dust[..., None]), mask > 0, Scale.of(0.24))
    piece = inspect_piece(image, Inspecting(model, encode=encode_section)).as_piece("one")
    stored = SimpleNamespace(piece=piece, annotations=[])
    spans = [span for span, _ in labelled_spans(stored)]
    assert not piece.defects
    assert any(inspect_picture(model, span.pixels, 0.24).findings for span in spans)
    assert not any(inspect_picture(model, span.on_plain_belt(), 0.24).findings for span in spans)
    assert [example.inspected(model).verdict for example in examples_of(stored, is_known=False)] == ["pass", "pass"]


@pytest.mark.parametrize(
    ("label", "box_mm", "labels"),
    [
        ("dead_knot", (44, 94, 56, 106), ["stamp"]),
        ("dead_knot", (30, 80, 70, 120), ["dead_knot", "stamp"]),
        ("unknown", (30, 80, 70, 120), ["stamp"]),
        ("unknown", (60, 80, 90, 120), ["unknown", "stamp"]),
    ],
)
def test_a_box_drawn_over_a_finding_takes_its_place(label, box_mm, labels):
    piece = pieces.board(replace(pieces.defect(along_mm=100, across_mm=50, size_mm=10), label=label))
    drawn = SimpleNamespace(kind="miss", face="front", label="stamp", box_mm=box_mm)
    assert [name for name, _ in corrected_boxes(SimpleNamespace(piece=piece, annotations=[drawn]))] == labels
