"""Counts specks by size, and gives their area per square metre and per kilogram."""

import bisect
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

CONFIDENCE = 0.95


class SizeClass(BaseModel):
    """Holds the specks from `from_mm2` up to the next class's limit."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    name: str = Field(min_length=1, max_length=40)
    from_mm2: float = Field(ge=0, le=1e6)


def _distinct(size_classes: tuple[SizeClass, ...]) -> tuple[SizeClass, ...]:
    if not len(size_classes) == len({c.name for c in size_classes}) == len({c.from_mm2 for c in size_classes}):
        raise ValueError("give each size class a name and a from_mm2 of its own")
    return size_classes


SizeClasses = Annotated[tuple[SizeClass, ...], Field(min_length=1, max_length=100), AfterValidator(_distinct)]
"""The type for a settings field."""

# Each limit lies midway, by ratio, between two of the usual sizes 0.08, 0.20, 0.45, 0.80 and 1.0 mm².
DEFAULT_SIZE_CLASSES = tuple(
    SizeClass(name=name, from_mm2=from_mm2)
    for name, from_mm2 in (("E", 0.04), ("D", 0.126), ("C", 0.3), ("B", 0.6), ("A", 0.894))
)


@dataclass(frozen=True)
class DirtCount:
    """Sums only, so that `a + b` gives a lot's count from its sheets'. `DirtCount({})` is the empty count."""

    counts: Mapping[str, int]  # by size class, smallest first
    inspected_m2: float = 0.0
    area_mm2: float = 0.0
    squared_areas_mm4: float = 0.0
    largest_mm2: float = 0.0  # with no speck, the smallest that would have counted
    mass_kg: float | None = None  # None unless the grammage of all that was inspected is known

    def __add__(self, other: "DirtCount") -> "DirtCount":
        masses = [part.mass_kg for part in (self, other) if part.inspected_m2]
        return DirtCount(
            {name: self.counts.get(name, 0) + other.counts.get(name, 0) for name in {**self.counts, **other.counts}},
            self.inspected_m2 + other.inspected_m2,
            self.area_mm2 + other.area_mm2,
            self.squared_areas_mm4 + other.squared_areas_mm4,
            max(self.largest_mm2, other.largest_mm2),
            None if None in masses or not masses else sum(filter(None, masses)),
        )

    @property
    def count(self) -> int:
        return sum(self.counts.values())

    @property
    def mm2_per_m2(self) -> float | None:
        """None where nothing was inspected: that is not the same as clean."""
        return self.area_mm2 / self.inspected_m2 if self.inspected_m2 else None

    @property
    def mm2_per_kg(self) -> float | None:
        return self.area_mm2 / self.mass_kg if self.mass_kg else None

    @property
    def mm2_per_m2_interval(self) -> tuple[float, float] | None:
        """The 95% interval for specks that fall at random: the gamma method of Fay and Feuer.

        For specks of one size it is the exact Poisson interval; mixed sizes widen it.
        """
        if not self.inspected_m2:
            return None
        tail, one_more = (1 - CONFIDENCE) / 2, self.largest_mm2
        low = _gamma_quantile(tail, self.area_mm2, self.squared_areas_mm4)
        high = _gamma_quantile(1 - tail, self.area_mm2 + one_more, self.squared_areas_mm4 + one_more**2)
        return low / self.inspected_m2, high / self.inspected_m2

    def summary(self) -> dict[str, Any]:
        """The figures that users read, ready for JSON."""
        return {
            "counts": dict(self.counts),
            "inspected_m2": self.inspected_m2,
            "area_mm2": self.area_mm2,
            "mm2_per_m2": self.mm2_per_m2,
            "mm2_per_m2_interval": self.mm2_per_m2_interval,
            "mm2_per_kg": self.mm2_per_kg,
        }


def count_dirt(
    areas_mm2: Iterable[float],
    inspected_m2: float,
    size_classes: Sequence[SizeClass] = DEFAULT_SIZE_CLASSES,
    grammage_g_m2: float | None = None,
) -> DirtCount:
    """Specks below the smallest class are left out of the counts and of the area alike."""
    classes = sorted(size_classes, key=lambda size_class: size_class.from_mm2)
    limits_mm2 = [size_class.from_mm2 for size_class in classes]
    counted = [float(area) for area in areas_mm2 if area >= limits_mm2[0]]
    counts = {size_class.name: 0 for size_class in classes}
    for area in counted:
        counts[classes[bisect.bisect(limits_mm2, area) - 1].name] += 1
    return DirtCount(
        counts,
        inspected_m2,
        math.fsum(counted),
        math.fsum(area**2 for area in counted),
        max(counted, default=limits_mm2[0] or DEFAULT_SIZE_CLASSES[0].from_mm2),
        inspected_m2 * grammage_g_m2 / 1000 if grammage_g_m2 else None,
    )


def _gamma_quantile(share: float, mean: float, variance: float) -> float:
    if not variance:
        return mean
    shape = mean**2 / variance
    # Wilson and Hilferty's cube is within 0.01% from a shape of 100; below that, Newton's steps finish the job.
    x = shape * (1 - 1 / (9 * shape) + NormalDist().inv_cdf(share) / (3 * math.sqrt(shape))) ** 3
    for _ in range(4 if shape < 100 else 0):
        density = math.exp((shape - 1) * math.log(x) - x - math.lgamma(shape))
        x -= _gamma_series(shape, x) - share / density
    return x * variance / mean


def _gamma_series(shape: float, x: float) -> float:
    """The gamma distribution's share below `x`, over its density there."""
    total = term = x / shape
    while term > 1e-12 * total:
        shape += 1
        term *= x / shape
        total += term
    return total
