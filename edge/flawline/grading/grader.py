"""Gives a piece the best grade whose rules it meets, and says what kept it from the one above."""

from bisect import bisect_right
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate

from flawline.grading.judgement import Judgement
from flawline.grading.rules import ALL, UNKNOWN, Grade, Rule, Rules
from flawline.inspection.piece import Defect, Piece

UNNAMED_CLASS = "unnamed class"

_ROUNDING = 1e-9  # a defect of exactly the limit meets it, also after a change of unit


@dataclass(frozen=True)
class _Breach:
    found: str
    allowed: str
    defect: Defect | None


@dataclass(frozen=True)
class _Case:
    """One rule, and the defects of one piece that it applies to."""

    rule: Rule
    piece: Piece
    defects: Sequence[Defect]
    mm_per_unit: float

    @property
    def limit_mm(self) -> float:
        share = (
            self.rule.plus_width_percent * self.piece.width_mm + self.rule.plus_length_percent * self.piece.length_mm
        )
        return self.rule.limit * self.mm_per_unit + share / 100

    @property
    def subject(self) -> str:
        names = "defects" if ALL in self.rule.defects else " or ".join(map(_spoken, self.rule.defects))
        return f"{names} over {self.length(self.rule.over * self.mm_per_unit)}" if self.rule.over else names

    def length(self, length_mm: float) -> str:
        if self.mm_per_unit == 1:
            return f"{round(length_mm, 1):g} mm"
        return f"{round(length_mm / self.mm_per_unit, 2):g} in"

    def describe(self, defect: Defect) -> str:
        return f"{_spoken(defect.label)} of {self.length(defect.length_mm)}"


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
            and defect.length_mm + _ROUNDING >= self._smallest.get(defect.label, 0) * self._rules.mm_per_unit
            and defect.area_mm2 + _ROUNDING >= self._smallest_mm2.get(defect.label, 0)
        )

    def _first_breach(self, grade: Grade, piece: Piece, defects: Sequence[Defect]) -> tuple[int, _Breach] | None:
        mm_per_unit = self._rules.mm_per_unit
        for number, rule in enumerate(grade.rules):
            labels, over_mm = self._labels[rule], rule.over * mm_per_unit + _ROUNDING if rule.over else -1
            chosen = [defect for defect in defects if defect.label in labels and defect.length_mm > over_mm]
            applies = chosen or rule.is_of_the_piece
            if applies and (breach := _CHECKS[rule.kind](_Case(rule, piece, chosen, mm_per_unit))):
                return number, breach
        return None


def reject_any_defect(piece: Piece) -> Judgement:
    """The judgement where there are no rules."""
    defects = (*piece.defects, *piece.carried_defects)
    return _reject_for(piece, defects) if defects else Judgement("pass")


def _reject_for(piece: Piece, defects: Sequence[Defect]) -> Judgement:
    worst = _longest(defects)
    others = f" and {len(defects) - 1} more" if len(defects) > 1 else ""
    reason = f"{_spoken(worst.label)} of {round(worst.length_mm, 1):g} mm{others}"
    return Judgement("reject", reason, rule="no defects", defect_index=_index_in(piece, worst))


def _largest(case: _Case) -> _Breach | None:
    worst = _longest(case.defects)
    if worst.length_mm <= case.limit_mm + _ROUNDING:
        return None
    return _Breach(case.describe(worst), f"allows {case.length(case.limit_mm) if case.limit_mm else 'none'}", worst)


def _count(case: _Case) -> _Breach | None:
    crowd, where = _worst_span(case, lambda _: 1)
    if len(crowd) <= case.rule.limit:
        return None
    worst = _longest(crowd)
    if case.rule.count == 0 and not case.rule.over:
        return _Breach(case.describe(worst), "allows none", worst)
    return _Breach(f"{case.subject}: {len(crowd)}{where}", f"allows {case.rule.count or 'none'}", worst)


def _sum(case: _Case) -> _Breach | None:
    crowd, where = _worst_span(case, lambda defect: defect.length_mm)
    total_mm = sum(defect.length_mm for defect in crowd)
    if total_mm <= case.limit_mm + _ROUNDING:
        return None
    found = f"{case.subject}: {case.length(total_mm)} together{where}"
    return _Breach(found, f"allows {case.length(case.limit_mm)}", _longest(crowd))


def _worst_span(case: _Case, weight: Callable[[Defect], float]) -> tuple[Sequence[Defect], str]:
    """The defects whose centres lie in the heaviest span of the rule's length, and where that is."""
    if case.rule.in_any is None:
        return case.defects, ""
    span_mm = case.rule.in_any * case.mm_per_unit
    defects = sorted(case.defects, key=lambda defect: defect.along_mm)
    places = [defect.along_mm for defect in defects]
    totals = [0, *accumulate(map(weight, defects))]
    ends = [bisect_right(places, place + span_mm) for place in places]
    first = max(range(len(defects)), key=lambda start: totals[ends[start]] - totals[start])
    return defects[first : ends[first]], f" within {case.length(span_mm)}"


def _from_edge(case: _Case) -> _Breach | None:
    return _nearest(case, "an edge", lambda defect: min(defect.left_mm, case.piece.width_mm - defect.right_mm))


def _from_end(case: _Case) -> _Breach | None:
    return _nearest(case, "an end", lambda defect: min(defect.start_mm, case.piece.length_mm - defect.end_mm))


def _nearest(case: _Case, border: str, distance_mm: Callable[[Defect], float]) -> _Breach | None:
    worst = min(case.defects, key=distance_mm)
    gap_mm = max(distance_mm(worst), 0)
    if gap_mm + _ROUNDING >= case.limit_mm:
        return None
    found = f"{case.describe(worst)}, {case.length(gap_mm)} from {border}"
    return _Breach(found, f"needs {case.length(case.limit_mm)}", worst)


def _clear_percent(case: _Case) -> _Breach | None:
    shortest_mm = case.rule.shortest_clear * case.mm_per_unit
    clear_mm = reached_mm = 0.0
    spans = sorted((defect.start_mm, defect.end_mm) for defect in case.defects)
    for start_mm, end_mm in (*spans, (case.piece.length_mm, case.piece.length_mm)):
        gap_mm = min(start_mm, case.piece.length_mm) - reached_mm
        if gap_mm + _ROUNDING >= shortest_mm:
            clear_mm += gap_mm
        reached_mm = max(reached_mm, end_mm)
    percent = 100 * clear_mm / max(case.piece.length_mm, _ROUNDING)
    if percent + _ROUNDING >= case.rule.limit:
        return None
    worst = max(case.defects, key=lambda defect: defect.end_mm - defect.start_mm)
    return _Breach(f"{round(percent, 1):g}% of the length is clear", f"needs {case.rule.limit:g}%", worst)


def _largest_mm2(case: _Case) -> _Breach | None:
    worst = _broadest(case.defects)
    if worst.area_mm2 <= case.rule.limit + _ROUNDING:
        return None
    found = f"{_spoken(worst.label)} of {round(worst.area_mm2, 2):g} mm²"
    return _Breach(found, f"allows {case.rule.limit:g} mm²", worst)


def _mm2_per_m2(case: _Case) -> _Breach | None:
    return _per_m2(case, sum(defect.area_mm2 for defect in case.defects), " mm²/m²")


def _count_per_m2(case: _Case) -> _Breach | None:
    return _per_m2(case, len(case.defects), " per m²")


def _per_m2(case: _Case, amount: float, unit: str) -> _Breach | None:
    density = amount / max(case.piece.inspected_m2, _ROUNDING)
    if density <= case.rule.limit + _ROUNDING:
        return None
    found = f"{case.subject}: {round(density, 1):g}{unit}"
    return _Breach(found, f"allows {case.rule.limit:g}{unit}", _broadest(case.defects))


def _at_least(case: _Case, size_mm: float, adjective: str) -> _Breach | None:
    if size_mm + _ROUNDING >= case.limit_mm:
        return None
    return _Breach(f"{case.length(size_mm)} {adjective}", f"needs {case.length(case.limit_mm)}", None)


def _at_most(case: _Case, size_mm: float, adjective: str) -> _Breach | None:
    if size_mm <= case.limit_mm + _ROUNDING:
        return None
    return _Breach(f"{case.length(size_mm)} {adjective}", f"allows {case.length(case.limit_mm)}", None)


def _bow(case: _Case) -> _Breach | None:
    if case.piece.bow_mm is None:
        return _Breach("the bow could not be measured", f"allows {case.length(case.limit_mm)}", None)
    return _at_most(case, case.piece.bow_mm, "of bow")


_CHECKS: dict[str, Callable[[_Case], _Breach | None]] = {
    "largest": _largest,
    "count": _count,
    "sum": _sum,
    "from_edge": _from_edge,
    "from_end": _from_end,
    "clear_percent": _clear_percent,
    "largest_mm2": _largest_mm2,
    "mm2_per_m2": _mm2_per_m2,
    "count_per_m2": _count_per_m2,
    "length_at_least": lambda case: _at_least(case, case.piece.length_mm, "long"),
    "length_at_most": lambda case: _at_most(case, case.piece.length_mm, "long"),
    "width_at_least": lambda case: _at_least(case, case.piece.width_mm, "wide"),
    "width_at_most": lambda case: _at_most(case, case.piece.width_mm, "wide"),
    "bow": _bow,
}


def _by_class(amounts: Mapping[str, float], rules: Rules, classes: Sequence[str]) -> dict[str, float]:
    """A class's own amount overrides its group's, and that overrides the one for all."""
    broadest_first = sorted(amounts, key=lambda name: (name != ALL, name not in rules.groups))
    return {label: amounts[name] for name in broadest_first for label in rules.classes_of([name], classes)}


def _as_written(rule: Rule) -> str:
    numbers = rule.model_dump(exclude={"defects"}, exclude_defaults=True)
    subject = "piece" if rule.is_of_the_piece else " or ".join(rule.defects)
    return ", ".join([subject, *(f"{key} {value:g}" for key, value in numbers.items())])


def _longest(defects: Sequence[Defect]) -> Defect:
    return max(defects, key=lambda defect: defect.length_mm)


def _broadest(defects: Sequence[Defect]) -> Defect:
    return max(defects, key=lambda defect: defect.area_mm2)


def _index_in(piece: Piece, defect: Defect | None) -> int | None:
    return next((index for index, own in enumerate(piece.defects) if own is defect), None)


def _spoken(name: str) -> str:
    return f"type {name}" if len(name) == 1 else name.replace("_", " ")
