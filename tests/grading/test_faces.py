import math

import pytest

from flawline.grading.judge import Judge, JudgingSettings
from flawline.grading.parts_file import read_parts
from flawline.inspection.faces import faces_of, joined
from flawline.store.corrected import box_of
from tests.grading.pieces import CLASSES, board, defect

RULES = """
face: {face}
grades:
  - name: A
    rules: [{{defects: dead_knot, count: 1}}]
  - name: B
    rules: [{{defects: dead_knot, count: 2}}]
"""


def judged(tmp_path, face, on_front, on_back):
    (tmp_path / "rules.yaml").write_text(RULES.format(face=face))
    piece = joined(board(*on_front), board(*on_back))
    return Judge(JudgingSettings(rules=tmp_path / "rules.yaml"), CLASSES).preview(piece)


@pytest.mark.parametrize(
    ("face", "on_front", "on_back", "grade"),
    [
        ("worse", 1, 1, "A"),  # a knot through the board is not counted twice
        ("worse", 1, 2, "B"),
        ("worse", 3, 0, None),
        ("better", 3, 2, "B"),
        ("better", 1, 3, "A"),
        ("better", 3, 3, None),
    ],
)
def test_a_board_gets_the_grade_of_its_worse_or_better_face(tmp_path, face, on_front, on_back, grade):
    judgement = judged(tmp_path, face, [defect()] * on_front, [defect()] * on_back)
    assert (judgement.grade, judgement.verdict) == (grade, "pass" if grade else "reject")


def test_the_deciding_defect_is_found_on_its_face(tmp_path):
    judgement = judged(tmp_path, "worse", [defect()], [defect(), defect(size_mm=20)])
    assert (judgement.defect_index, judgement.reason) == (2, "back: dead knot: 2; grade A allows 1")


def test_the_better_face_does_not_excuse_an_unnamed_class(tmp_path):
    assert judged(tmp_path, "better", [], [defect("crack")]).verdict == "reject"


def test_the_back_is_mirrored_and_stretched_into_the_fronts_frame_and_out_again():
    back = board(defect(along_mm=2005, across_mm=30), length_mm=2010)
    piece = joined(board(), back)
    assert (piece.defects[0].end_mm, piece.defects[0].left_mm, piece.defects[0].right_mm) == pytest.approx(
        (2000, 115, 125)
    )
    assert box_of(faces_of(piece)["back"].defects[0]) == pytest.approx(box_of(back.defects[0]))


def test_a_part_may_tolerate_more_on_its_back(tmp_path):
    file = tmp_path / "parts.csv"
    file.write_text(
        "name,length_mm,live_knot,crack,Back live knot,back_other\nshelf,900,10,none,40,any\nrail,500,10,,,\n"
    )
    shelf, rail = read_parts(file, CLASSES, {})
    assert [shelf.largest_mm(label, "front") for label in CLASSES] == [10, -1, 0]
    assert [shelf.largest_mm(label, "back") for label in CLASSES] == [40, math.inf, 0]
    assert [rail.largest_mm(label, "back") for label in CLASSES] == [10, -1, -1]
