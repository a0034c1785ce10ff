import itertools
import math
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from flawline.grading import cut_list
from flawline.grading.cut_list import Part, Saw, best_cuts
from tests.grading.pieces import CLASSES, defect


def tolerated(part, face):
    return {**part.tolerated_mm, **(part.tolerated_on_back_mm if face == "back" else {})}


def fits(part, start, length_mm, defects, saw):
    end = start + part.length_mm
    return (
        saw.end_trim_mm <= start
        and end <= length_mm - saw.end_trim_mm
        and all(
            each.length_mm <= tolerated(part, each.face).get(each.label, -1)
            or end + saw.clearance_mm <= each.start_mm
            or each.end_mm + saw.clearance_mm <= start
            for each in defects
        )
    )


def brute_force(length_mm, defects, parts, saw):
    """Tries every part, and none, at every millimetre."""
    allowed = [[fits(part, start, length_mm, defects, saw) for part in parts] for start in range(int(length_mm) + 1)]

    @cache
    def best(start, left):
        if start > length_mm:
            return 0
        options = [best(start + 1, left)]
        for index, part in enumerate(parts):
            if allowed[start][index] and left[index]:
                rest = (*left[:index], left[index] - 1, *left[index + 1 :])
                options.append(part.value + best(math.ceil(start + part.length_mm + saw.kerf_mm), rest))
        return max(options)

    return best(0, tuple(math.inf if part.quantity is None else part.quantity for part in parts))


def small_case(seed):
    random = np.random.default_rng(seed)

    def quarters(low, high):
        return int(random.integers(low * 4, high * 4 + 1)) / 4

    length_mm = quarters(5, 90)
    defects = [defect(CLASSES[random.integers(3)], quarters(1, 8), quarters(-2, 92)) for _ in range(random.integers(6))]
    parts = [
        Part(
            f"part {number}",
            quarters(4, 30),
            quarters(0, 9),
            (None, 0, 1, 1, 2, 3)[random.integers(6)],
            {label: quarters(0, 9) for label in CLASSES if random.random() < 0.6},
        )
        for number in range(random.integers(1, 6))
    ]
    return length_mm, defects, parts, Saw(quarters(0, 3), quarters(0, 4), quarters(0, 2))


def assert_can_be_sawn(cuts, length_mm, defects, parts, saw):
    by_name = {part.name: part for part in parts}
    for cut in cuts:
        assert cut.end_mm - cut.start_mm == by_name[cut.part].length_mm
        assert fits(by_name[cut.part], cut.start_mm, length_mm, defects, saw)
    assert all(after.start_mm - before.end_mm >= saw.kerf_mm for before, after in itertools.pairwise(cuts))
    for name, count in Counter(cut.part for cut in cuts).items():
        assert by_name[name].quantity is None or count <= by_name[name].quantity


@pytest.mark.parametrize("widths", [cut_list.SEARCH_WIDTHS, (1, 4000)], ids=["as shipped", "poor first guess"])
def test_equals_brute_force_on_a_thousand_cases(widths, monkeypatch):
    monkeypatch.setattr(cut_list, "SEARCH_WIDTHS", widths)
    for seed in range(1000):
        case = small_case(seed)
        result = best_cuts(*case)
        assert_can_be_sawn(result.cuts, *case)
        assert result.proven_best
        assert sum(cut.value for cut in result.cuts) == pytest.approx(brute_force(*case)), seed


def test_equals_brute_force_with_faces_and_widths():
    changed = 0
    for seed in range(500):
        random, (length_mm, one_faced, parts, saw) = np.random.default_rng([seed, 1]), small_case(seed)
        defects = [replace(each, face=("front", "back")[random.integers(2)]) for each in one_faced]
        parts = [
            replace(
                part,
                width_mm=(None, 80, 100, 120)[random.integers(4)],
                tolerated_on_back_mm={label: random.integers(12) for label in CLASSES if random.random() < 0.7},
            )
            for part in parts
        ]
        narrow = [part for part in parts if (part.width_mm or 0) <= 100]
        cuts = best_cuts(length_mm, defects, parts, saw, 100).cuts
        assert_can_be_sawn(cuts, length_mm, defects, narrow, saw)
        assert sum(cut.value for cut in cuts) == pytest.approx(brute_force(length_mm, defects, narrow, saw)), seed
        changed += cuts != best_cuts(length_mm, one_faced, parts, saw, 100).cuts
    assert changed > 20


def test_a_search_at_its_limit_says_so_and_can_still_be_sawn(monkeypatch):
    monkeypatch.setattr(cut_list, "SEARCH_WIDTHS", (1,))
    cases = [small_case(seed) for seed in range(200)]
    results = [best_cuts(*case) for case in cases]
    assert not all(result.proven_best for result in results)
    for case, result in zip(cases, results, strict=True):
        assert_can_be_sawn(result.cuts, *case)


def test_only_parts_that_the_board_is_wide_enough_for_are_cut():
    for seed in range(100):
        length_mm, defects, parts, saw = small_case(seed)
        parts = [replace(part, width_mm=(None, 80, 90, 90.5)[(seed + at) % 4]) for at, part in enumerate(parts)]
        fitting = [part for part in parts if part.width_mm != 90.5]
        cuts = best_cuts(length_mm, defects, parts, saw, width_mm=90).cuts
        assert_can_be_sawn(cuts, length_mm, defects, fitting, saw)
        assert sum(cut.value for cut in cuts) == pytest.approx(brute_force(length_mm, defects, fitting, saw))


def test_no_kerf_is_needed_after_the_last_part():
    cuts = best_cuts(223, [], [Part("slat", 100, 1)], Saw(kerf_mm=3, end_trim_mm=10)).cuts
    assert [(cut.start_mm, cut.end_mm) for cut in cuts] == [(10, 110), (113, 213)]
