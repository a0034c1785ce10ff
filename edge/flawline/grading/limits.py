"""Checks one rule against one piece: a function for each kind of limit."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate

from flawline.grading.rules import ALL, Rule
from flawline.inspection.piece import Defect, Piece

ROUNDING = 1e-9  # a defect of exactly the limit meets it, also after a change of unit


@dataclass(frozen=True)
class Breach:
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
        names = "defects" if ALL in self.rule.defects else " or ".join(map(spoken, self.rule.defects))
        return f"{names} over {self.length(self.rule.over * self.mm_per_unit)}" if self.rule.over else names

    def length(self, length_mm: float) -> str:
        if self.mm_per_unit == 1:
            return f"{round(length_mm, 1):g} mm"
        return f"{round(length_mm / self.mm_per_unit, 2):g} in"

    def describe(self, defect: Defect) -> str:
        return f"{spoken(defect.label)} of {self.length(defect.length_mm)}"


def breach_of(rule: Rule, piece: Piece, defects: Sequence[Defect], mm_per_unit: float) -> Breach | None:
    """`defects` are those that the rule applies to."""
    return _CHECKS[rule.kind](_Case(rule, piece, defects, mm_per_unit)) if defects or rule.is_of_the_piece else None


def _largest(case: _Case) -> Breach | None:
    worst = longest(case.defects)
    if worst.length_mm <= case.limit_mm + ROUNDING:
        return None
    return Breach(case.describe(worst), f"allows {case.length(case.limit_mm) if case.limit_mm else 'none'}", worst)


def _count(case: _Case) -> Breach | None:
    in_span, where = _worst_span(case, lambda _: 1)
    if len(in_span) <= case.rule.limit:
        return None
    worst = longest(in_span)
    if case.rule.count == 0 and not case.rule.over:
        return Breach(case.describe(worst), "allows none", worst)
    return Breach(f"{case.subject}: {len(in_span)}{where}", f"allows {case.rule.count or 'none'}", worst)


def _sum(case: _Case) -> Breach | None:
    in_span, where = _worst_span(case, lambda defect: defect.length_mm)
    total_mm = sum(defect.length_mm for defect in in_span)
    if total_mm <= case.limit_mm + ROUNDING:
        return None
    found = f"{case.subject}: {case.length(total_mm)} together{where}"
    return Breach(found, f"allows {case.length(case.limit_mm)}", longest(in_span))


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


def _from_edge(case: _Case) -> Breach | None:
    return _nearest(case, "an edge", lambda defect: min(defect.left_mm, case.piece.width_mm - defect.right_mm))


def _from_end(case: _Case) -> Breach | None:
    return _nearest(case, "an end", lambda defect: min(defect.start_mm, case.piece.length_mm - defect.end_mm))


def _nearest(case: _Case, border: str, distance_mm: Callable[[Defect], float]) -> Breach | None:
    worst = min(case.defects, key=distance_mm)
    gap_mm = max(distance_mm(worst), 0)
    if gap_mm + ROUNDING >= case.limit_mm:
        return None
    found = f"{case.describe(worst)}, {case.length(gap_mm)} from {border}"
    return Breach(found, f"needs {case.length(case.limit_mm)}", worst)


def _clear_percent(case: _Case) -> Breach | None:
    shortest_mm = case.rule.shortest_clear * case.mm_per_unit
    clear_mm = reached_mm = 0.0
    spans = sorted((defect.start_mm, defect.end_mm) for defect in case.defects)
    for start_mm, end_mm in (*spans, (case.piece.length_mm, case.piece.length_mm)):
        gap_mm = min(start_mm, case.piece.length_mm) - reached_mm
        if gap_mm + ROUNDING >= shortest_mm:
            clear_mm += gap_mm
        reached_mm = max(reached_mm, end_mm)
    percent = 100 * clear_mm / max(case.piece.length_mm, ROUNDING)
    if percent + ROUNDING >= case.rule.limit:
        return None
    worst = max(case.defects, key=lambda defect: defect.end_mm - defect.start_mm)
    return Breach(f"{round(percent, 1):g}% of the length is clear", f"needs {case.rule.limit:g}%", worst)


def _largest_mm2(case: _Case) -> Breach | None:
    worst = _broadest(case.defects)
    if worst.area_mm2 <= case.rule.limit + ROUNDING:
        return None
    found = f"{spoken(worst.label)} of {round(worst.area_mm2, 2):g} mm²"
    return Breach(found, f"allows {case.rule.limit:g} mm²", worst)


def _mm2_per_m2(case: _Case) -> Breach | None:
    return _per_m2(case, sum(defect.area_mm2 for defect in case.defects), " mm²/m²")


def _count_per_m2(case: _Case) -> Breach | None:
    return _per_m2(case, len(case.defects), " per m²")


def _per_m2(case: _Case, amount: float, unit: str) -> Breach | None:
    density = amount / max(case.piece.inspected_m2, ROUNDING)
    if density <= case.rule.limit + ROUNDING:
        return None
    found = f"{case.subject}: {round(density, 1):g}{unit}"
    return Breach(found, f"allows {case.rule.limit:g}{unit}", _broadest(case.defects))


def _at_least(case: _Case, size_mm: float, adjective: str) -> Breach | None:
    if size_mm + ROUNDING >= case.limit_mm:
        return None
    return Breach(f"{case.length(size_mm)} {adjective}", f"needs {case.length(case.limit_mm)}", None)


def _at_most(case: _Case, size_mm: float, adjective: str) -> Breach | None:
    if size_mm <= case.limit_mm + ROUNDING:
        return None
    return Breach(f"{case.length(size_mm)} {adjective}", f"allows {case.length(case.limit_mm)}", None)


def _bow(case: _Case) -> Breach | None:
    if case.piece.bow_mm is None:
        return Breach("the bow could not be measured", f"allows {case.length(case.limit_mm)}", None)
    return _at_most(case, case.piece.bow_mm, "of bow")


_CHECKS: dict[str, Callable[[_Case], Breach | None]] = {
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


def longest(defects: Sequence[Defect]) -> Defect:
    return max(defects, key=lambda defect: defect.length_mm)


def _broadest(defects: Sequence[Defect]) -> Defect:
    return max(defects, key=lambda defect: defect.area_mm2)


def spoken(name: str) -> str:
    return f"type {name}" if len(name) == 1 else name.replace("_", " ")
