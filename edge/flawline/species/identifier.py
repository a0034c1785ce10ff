"""Answers for a specimen from its photos: a species, "unknown", or what is wrong with the photos."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from flawline.errors import InputError
from flawline.species.answers import Answer, Candidate
from flawline.species.declarations import judge_declared
from flawline.species.description import Description, describe
from flawline.species.matching import Matcher, likeness
from flawline.species.metric import WoodMetric, bundled_metric
from flawline.species.names import nearest_name, printable, species_key
from flawline.species.photos import SMALLEST_SIDE_PX, short_side_px, working_side_px, working_view
from flawline.species.quality import TOO_SMALL, Quality, eased_for, fault_of, limits_from, measure_quality
from flawline.species.references import Reference
from flawline.types import Floats, Image

MOST_SPECIMEN_PHOTOS = 100
CANDIDATE_COUNT = 3
_SAME_SIZE = 0.1  # as a logarithm
_PLAUSIBLE_SIDES_PX = (64, 800)


@dataclass(frozen=True, eq=False)
class PhotoFeatures:
    """One photo at one size."""

    description: Description
    quality: Quality
    too_small: bool


@dataclass(frozen=True, eq=False)
class _Reading:
    """One photo against every species."""

    evidence: Floats
    closest_photos: list[int]
    fault: str | None


class Identifier:
    def __init__(
        self,
        references: Sequence[Reference],
        other_names: Mapping[str, str] | None = None,
        metric: WoodMetric | None = None,
    ) -> None:
        """`other_names` gives the species that each stands for."""
        self.references = references
        descriptions, species = [each.description for each in references], [each.photo.species for each in references]
        self.matcher = Matcher(descriptions, species, metric or bundled_metric())
        self._names = {**(other_names or {}), **{name: name for name in self.matcher.names}}
        self._species_by_key = {species_key(name): species for name, species in self._names.items()}
        self._limits = limits_from([each.quality for each in references])
        self.usual_side_px = float(np.median([each.photo.side_px for each in references]))

    def identify(self, pictures: Sequence[Image], declared: str | None = None) -> Answer:
        """`pictures` all show one specimen. Poor ones are left out, unless there are no others."""
        if not 1 <= len(pictures) <= MOST_SPECIMEN_PHOTOS:
            raise InputError(f"A specimen has 1 to {MOST_SPECIMEN_PHOTOS} photos, not {len(pictures)}. Choose again.")
        return self.answer([extract_features(picture, self.usual_side_px) for picture in pictures], declared)

    def answer(self, photos: Sequence[Sequence[PhotoFeatures]], declared: str | None = None) -> Answer:
        readings = [self._read(features) for features in photos]
        usable = [reading for reading in readings if reading.fault is None]
        counted = usable or readings
        evidence = np.mean([reading.evidence for reading in counted], axis=0)
        order = np.argsort(-evidence, kind="stable")
        best = order[0]
        reason = self._doubt(usable, int(best), evidence[best]) if usable else readings[0].fault
        answer = Answer(
            species=None if reason else self.matcher.names[best],
            candidates=tuple(self._candidate(number, evidence[number], counted) for number in order[:CANDIDATE_COUNT]),
            reason=reason,
            threshold=likeness(self.matcher.naming_threshold),
            faults=tuple(reading.fault for reading in readings),
            agree_threshold=likeness(self.matcher.agreeing_thresholds[best]),
        )
        if declared is None:
            return answer
        answer = replace(answer, declared=printable(declared), declaration="cannot tell", declaration_reason=reason)
        if (species := self._species_by_key.get(species_key(declared))) is None:
            hint = f"; the nearest name is {guess}" if (guess := nearest_name(declared, self._names)) else ""
            return replace(answer, declaration_reason=f"the library has no {answer.declared}{hint}")
        number = self.matcher.names.index(species)
        return _judged(answer, self._candidate(number, evidence[number], counted))

    def _doubt(self, readings: Sequence[_Reading], best: int, evidence: float) -> str | None:
        threshold = self.matcher.naming_threshold
        dissent = [each.evidence.max() >= threshold > each.evidence[best] for each in readings]
        if np.mean(dissent) >= 0.5:
            return "unknown: the photos look like different species; check that they show one specimen"
        return "unknown: not like enough to any species in the library" if evidence < threshold else None

    def _read(self, features: Sequence[PhotoFeatures]) -> _Reading:
        """At the size that fits the library best. A blurred photo looks sharp if shrunk, so that size judges it too."""
        compared = [(at_size, self.matcher.compare(at_size.description)) for at_size in features]
        at_size, found = max(compared, key=lambda each: each[1].evidence.max())
        limits = self._limits
        if found.evidence.max() >= self.matcher.naming_threshold:
            limits = eased_for(limits, self.references[found.closest_photos[found.evidence.argmax()]].quality)
        fault = TOO_SMALL if at_size.too_small else fault_of(at_size.quality, limits)
        return _Reading(found.evidence, found.closest_photos, fault)

    def _candidate(self, number: int, evidence: float, readings: Sequence[_Reading]) -> Candidate:
        reference = self.references[max(readings, key=lambda each: each.evidence[number]).closest_photos[number]]
        return Candidate(reference.photo.species, likeness(evidence), reference.photo.id, reference.path)


def extract_features(picture: Image, usual_side_px: float) -> list[PhotoFeatures]:
    """A photo of another size shows either the usual field in other pixels, or another field in the usual ones."""
    side_px, usual_px = short_side_px(picture), working_side_px(usual_side_px)
    cut_px = usual_px * side_px / usual_side_px
    sides_px = [usual_px]
    if abs(math.log(cut_px / usual_px)) > _SAME_SIZE and _PLAUSIBLE_SIDES_PX[0] <= cut_px <= _PLAUSIBLE_SIDES_PX[1]:
        sides_px.append(cut_px)
    resized = (working_view(picture, side) for side in sides_px)
    return [PhotoFeatures(describe(each), measure_quality(each), side_px < SMALLEST_SIDE_PX) for each in resized]


def _judged(answer: Answer, declared: Candidate) -> Answer:
    answer = replace(answer, declared_candidate=declared)
    if answer.species is None:
        return answer
    scores = {each.species: each.score for each in (*answer.candidates, declared)}
    declaration, why = judge_declared(declared.species, scores, answer.threshold, answer.agree_threshold)
    return replace(answer, declaration=declaration, declaration_reason=why)
