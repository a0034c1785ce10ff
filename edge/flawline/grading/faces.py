"""Grades each face of a board by itself, and gives the board the worse or the better grade."""

from collections.abc import Callable
from dataclasses import replace

from flawline.grading.grader import UNNAMED_CLASS
from flawline.grading.judgement import Judgement
from flawline.grading.rules import Rules
from flawline.inspection.faces import faces_of
from flawline.inspection.piece import Piece


def grade_by_face(piece: Piece, grade: Callable[[Piece], Judgement], rules: Rules | None) -> Judgement:
    if piece.back is None:
        return grade(piece)
    names = [each.name for each in rules.grades] if rules else []

    def rank(judgement: Judgement) -> tuple[bool, int]:
        return judgement.verdict != "pass", names.index(judgement.grade) if judgement.grade in names else len(names)

    judgements = []
    for face, alone in faces_of(piece).items():
        judgement = grade(alone)
        if judgement.defect_index is not None:
            indexes = [index for index, defect in enumerate(piece.defects) if defect.face == face]
            reason = f"{face}: {judgement.reason}"
            judgement = replace(judgement, reason=reason, defect_index=indexes[judgement.defect_index])
        judgements.append(judgement)
    if unnamed := [judgement for judgement in judgements if judgement.rule == UNNAMED_CLASS]:
        return unnamed[0]  # the better face is no excuse for what the rules never thought of
    return (min if rules and rules.face == "better" else max)(judgements, key=rank)
