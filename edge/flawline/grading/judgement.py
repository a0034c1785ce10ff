"""What was decided about a piece."""

from dataclasses import dataclass

from flawline.grading.dirt import DirtCount
from flawline.types import Verdict


@dataclass(frozen=True)
class Cut:
    start_mm: float
    end_mm: float
    part: str
    value: float


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    reason: str | None = None
    grade: str | None = None
    rule: str | None = None  # the one that kept it from the next better grade
    defect_index: int | None = None  # into `defects`: the one that decided
    cuts: tuple[Cut, ...] = ()
    cut_yield: float | None = None  # the share of the length that became parts
    order_id: str | None = None  # of the order that the cuts count against
    dirt: DirtCount | None = None
