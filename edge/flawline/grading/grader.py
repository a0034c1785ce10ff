"""Gives a piece the best grade whose rules it meets, and says what kept it from the one above."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from flawline.grading.judgement import Judgement
from flawline.grading.limits import ROUNDING, Breach, breach_of, longest, spoken
from flawline.grading.rules import ALL, UNKNOWN, Grade, Rule, Rules
from flawline.inspection.piece import Defect, Piece

UNNAMED_CLASS = "unnamed class"


class Grader:
    def __init__(self, rules: Rules, classes: Sequence[str]) -> None:
        self._rules = rules
        self._covered = rules.covered_classes(classes)
        classes = sorted({*classes, *rules.named_classes, UNKNOWN})  # a size floor for `all` holds for unknown too
        self._ignored = self._covered & rules.classes_of(rules.ignore or (), classes)
        self._smallest = _by_class(rules.ignore_below, rules, classes)
        self._smallest_mm2 = _by_class(rules.ignore_below_mm2, rules, classes)
        self._labels = {rule: rules.classes_of(rule.defects, classes) for grade in rules.grades for rule in grade.rules}

    def grade(self, piece: Piece) -> Judgement:
        defects = [defect for defect in (*piece.defects, *piece.carried_defects) if self._counts(defect)]
        if uncovered := [defect for defect in defects if defect.label not in self._covered]:
            blamed = _reject_for(piece, uncovered)
            return replace(blamed, reason=f"{blamed.reason}; the rules do not name this class", rule=UNNAMED_CLASS)
        reason = rule = index = None
        for grade in self._rules.grades:
            broken = self._first_breach(grade, piece, defects)
            if broken is None:
                return Judgement(grade.verdict, reason, grade.name, rule, index)
            number, breach = broken
            reason = f"{breach.found}; grade {grade.name} {breach.allowed}"
            rule = f"{grade.name}.{number + 1}: {_as_written(grade.rules[number])}"
            index = _index_in(piece, breach.defect)
        return Judgement("reject", reason, None, rule, index)

    def _counts(self, defect: Defect) -> bool:
        return (
            defect.label not in self._ignored
            and defect.length_mm + ROUNDING >= self._smallest.get(defect.label, 0) * self._rules.mm_per_unit
            and defect.area_mm2 + ROUNDING >= self._smallest_mm2.get(defect.label, 0)
        )

    def _first_breach(self, grade: Grade, piece: Piece, defects: Sequence[Defect]) -> tuple[int, Breach] | None:
        mm_per_unit = self._rules.mm_per_unit
        for number, rule in enumerate(grade.rules):
            labels, over_mm = self._labels[rule], rule.over * mm_per_unit + ROUNDING if rule.over else -1
            chosen = [defect for defect in defects if defect.label in labels and defect.length_mm > over_mm]
            if breach := breach_of(rule, piece, chosen, mm_per_unit):
                return number, breach
        return None


def reject_any_defect(piece: Piece) -> Judgement:
    """The judgement where there are no rules."""
    defects = (*piece.defects, *piece.carried_defects)
    return _reject_for(piece, defects) if defects else Judgement("pass")


def _reject_for(piece: Piece, defects: Sequence[Defect]) -> Judgement:
    worst = longest(defects)
    others = f" and {len(defects) - 1} more" if len(defects) > 1 else ""
    reason = f"{spoken(worst.label)} of {round(worst.length_mm, 1):g} mm{others}"
    return Judgement("reject", reason, rule="no defects", defect_index=_index_in(piece, worst))


def _by_class(amounts: Mapping[str, float], rules: Rules, classes: Sequence[str]) -> dict[str, float]:
    """A class's own amount overrides its group's, and that overrides the one for all."""
    broadest_first = sorted(amounts, key=lambda name: (name != ALL, name not in rules.groups))
    return {label: amounts[name] for name in broadest_first for label in rules.classes_of([name], classes)}


def _as_written(rule: Rule) -> str:
    numbers = rule.model_dump(exclude={"defects"}, exclude_defaults=True)
    subject = "piece" if rule.is_of_the_piece else " or ".join(rule.defects)
    return ", ".join([subject, *(f"{key} {value:g}" for key, value in numbers.items())])


def _index_in(piece: Piece, defect: Defect | None) -> int | None:
    return next((index for index, own in enumerate(piece.defects) if own is defect), None)
