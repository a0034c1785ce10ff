"""A model before and after adapting, on pieces that it did not learn from, and whether they are enough to tell."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from flawline.imaging.matching import best_first, box_overlaps, one_to_one
from flawline.inspection.missing_material import LABEL as MISSING
from flawline.types import Inspection, LabelledBox

_FEWEST_DEFECTS = 20
_BY_CHANCE = 0.05

Tally = Counter[str]
"""Counts of defects that were `found`, `missed` and `misnamed`, and of `false` alarms."""


def tally(boxes: Sequence[LabelledBox], result: Inspection) -> Tally:
    """Boxes are paired one to one, best overlap first, whatever their classes."""
    findings = [] if result.unseen else [found for found in result.findings if found.label != MISSING]
    pairs = one_to_one(best_first(box_overlaps([box for _, box in boxes], [found.box_px for found in findings])))
    misnamed = sum(boxes[own][0] != findings[other].label for own, other in pairs)
    false = len(findings) - len(pairs) + bool(result.unseen)
    return Counter(found=len(pairs), missed=len(boxes) - len(pairs), misnamed=misnamed, false=false)


@dataclass(frozen=True)
class Comparison:
    """By piece."""

    before: Mapping[str, Tally]
    after: Mapping[str, Tally]

    @property
    def totals(self) -> tuple[Tally, Tally]:
        return sum(self.before.values(), Counter()), sum(self.after.values(), Counter())

    @property
    def changes(self) -> tuple[int, int]:
        """The pieces with fewer mistakes than before, and those with more."""
        gains = [_mistakes(self.before[piece]) - _mistakes(after) for piece, after in self.after.items()]
        return sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)

    @property
    def outcome(self) -> str:
        """`better`, `worse` or `unclear`, by a sign test over the pieces."""
        better, worse = self.changes
        changed = better + worse
        chance = sum(math.comb(changed, count) for count in range(min(better, worse) + 1)) / 2**changed
        return "unclear" if chance > _BY_CHANCE else "better" if better > worse else "worse"

    def rows(self) -> list[tuple[str, int, int]]:
        before, after = self.totals
        names = {
            "found": "Defects found",
            "missed": "Missed",
            "misnamed": "Found but misnamed",
            "false": "False alarms",
        }
        return [(words, before[key], after[key]) for key, words in names.items()] if self.after else []

    def sentences(self) -> Iterator[str]:
        if not self.after:
            yield "Too few to tell whether it is better: no piece was left to try it on. Review more pieces."
            return
        (better, worse), (before, _) = self.changes, self.totals
        yield (
            f"Each of {len(self.after)} pieces was inspected by a model that had not learnt from it: "
            f"{better} had fewer mistakes than before, and {worse} had more."
        )
        if self.outcome == "unclear":
            yield "That is too few to tell whether it is better. Review more pieces, above all those with mistakes."
        elif self.outcome == "worse":
            yield "It is worse. Look for defects that were left unmarked, and for classes that are named unevenly."
        elif (defects := before["found"] + before["missed"]) < _FEWEST_DEFECTS:
            yield f"It is better, but these pieces have too few defects ({defects}) to tell how many it will miss."
        else:
            yield "It is better."


def _mistakes(counts: Tally) -> int:
    return counts["missed"] + counts["false"] + counts["misnamed"]
