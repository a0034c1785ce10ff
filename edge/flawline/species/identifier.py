"""Answers for a specimen from its photos: a species, "unknown", or what is wrong with the photos."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from flawline.errors import InputError
from flawline.species.answers import Answer, Candidate, Declaration
from flawline.species.catalogue import nearest_name, printable, species_key
from flawline.species.description import Description, describe
from flawline.species.matching import Matcher
from flawline.species.photos import SMALLEST_SIDE_PX, short_side_px, working_side_px, working_view
from flawline.species.quality import TOO_SMALL, Quality, eased_for, fault_of, limits_from, measure_quality
from flawline.species.references import Reference
from flawline.types import Floats, Image

MOST_SPECIMEN_PHOTOS = 100
CANDIDATE_COUNT = 3
_SAME_SIZE = 0.1  # as a logarithm
_PLAUSIBLE_SIDES_PX = (64, 800)
_CLEAR_LOSS = 0.6  # of the best score
_TIE = 0.03


@dataclass(frozen=True, eq=False)
class Sight:
    """One photo at one size."""

    description: Description
    quality: Quality
    too_small: bool


@dataclass(frozen=True, eq=False)
class _Reading:
    """One photo against every species."""

    scores: Floats
    closest_photos: list[int]
    remoteness: list[float]
    fault: str | None


class Identifier:
    def __init__(self, references: Sequence[Reference]) -> None:
        self._references = references
        self._matcher = Matcher([each.description for each in references], [each.photo.species for each in references])
        self._limits = limits_from([each.quality for each in references])
        self._usual_side_px = float(np.median([each.photo.side_px for each in references]))

    def identify(self, pictures: Sequence[Image], declared: str | None = None) -> Answer:
        """`pictures` all show one specimen. Poor ones are left out, unless there are no others."""
        if not 1 <= len(pictures) <= MOST_SPECIMEN_PHOTOS:
            raise InputError(f"A specimen has 1 to {MOST_SPECIMEN_PHOTOS} photos, not {len(pictures)}. Choose again.")
        return self.answer([self.look_at(picture) for picture in pictures], declared)

    def look_at(self, picture: Image) -> list[Sight]:
        """A photo of another size shows either the usual field in other pixels, or another field in the usual ones."""
        side_px, usual_px = short_side_px(picture), working_side_px(self._usual_side_px)
        cut_px = usual_px * side_px / self._usual_side_px
        sides_px = [usual_px]
        if abs(math.log(cut_px / usual_px)) > _SAME_SIZE and _PLAUSIBLE_SIDES_PX[0] <= cut_px <= _PLAUSIBLE_SIDES_PX[1]:
            sides_px.append(cut_px)
        resized = (working_view(picture, side) for side in sides_px)
        return [Sight(describe(each), measure_quality(each), side_px < SMALLEST_SIDE_PX) for each in resized]

    def answer(self, photos: Sequence[Sequence[Sight]], declared: str | None = None) -> Answer:
        readings = [self._read(sights) for sights in photos]
        usable = [reading for reading in readings if reading.fault is None]
        counted = usable or readings
        scores = np.mean([reading.scores for reading in counted], axis=0)
        order = np.argsort(-scores, kind="stable")
        best = order[0]
        reason = self._doubt(usable, int(best), scores[best]) if usable else readings[0].fault
        answer = Answer(
            species=None if reason else self._matcher.names[best],
            candidates=tuple(self._candidate(number, scores[number], counted) for number in order[:CANDIDATE_COUNT]),
            reason=reason,
            threshold=self._matcher.threshold,
            faults=tuple(reading.fault for reading in readings),
        )
        if declared is None:
            return answer
        declaration, why = _judge_declared(answer, declared, dict(zip(self._matcher.names, scores, strict=True)))
        named = (n for n, name in enumerate(self._matcher.names) if species_key(name) == species_key(declared))
        return replace(
            answer,
            declared=printable(declared),
            declaration=declaration,
            declaration_reason=why,
            declared_candidate=next((self._candidate(number, scores[number], counted) for number in named), None),
        )

    def _doubt(self, readings: Sequence[_Reading], best: int, score: float) -> str | None:
        threshold = self._matcher.threshold
        dissent = [
            each.scores.argmax() != best and each.scores.max() >= threshold > each.scores[best] for each in readings
        ]
        if np.mean(dissent) >= 0.5:
            return "unknown: the photos look like different species; check that they show one specimen"
        if score < threshold or np.mean([reading.remoteness[best] for reading in readings]) > 1:
            return "unknown: not like enough to any species in the library"
        return None

    def _read(self, sights: Sequence[Sight]) -> _Reading:
        """At the size that fits the library best. A blurred photo looks sharp if shrunk, so that size judges it too."""
        compared = [(sight, *self._matcher.compare(sight.description)) for sight in sights]
        sight, scores, photos = max(compared, key=lambda each: each[1].max())
        remoteness = [self._matcher.remoteness(sight.description, photo) for photo in photos]
        limits = self._limits
        if scores.max() >= self._matcher.threshold:
            limits = eased_for(limits, self._references[photos[scores.argmax()]].quality)
        return _Reading(scores, photos, remoteness, TOO_SMALL if sight.too_small else fault_of(sight.quality, limits))

    def _candidate(self, number: int, score: float, readings: Sequence[_Reading]) -> Candidate:
        reference = self._references[max(readings, key=lambda each: each.scores[number]).closest_photos[number]]
        return Candidate(reference.photo.species, float(np.clip(score, 0, 1)), reference.photo.id, reference.path)


def _judge_declared(answer: Answer, declared: str, scores: dict[str, float]) -> tuple[Declaration, str]:
    """A disagreement is an accusation, so it takes a clear lead over a species that the library knows."""
    names = {species_key(name): name for name in scores}
    name = names.get(species_key(declared))
    if name is None:
        hint = f"; the nearest name is {guess}" if (guess := nearest_name(declared, scores)) else ""
        return "cannot tell", f"the library has no {printable(declared)}{hint}"
    if answer.species is None:
        return "cannot tell", str(answer.reason)
    rival = max((other for other in scores if other != name), key=scores.__getitem__, default=None)
    if rival is None or scores[name] - scores[rival] >= _TIE:
        return "agrees", f"it looks most like {name}"
    if scores[name] < min(_CLEAR_LOSS * scores[rival], answer.threshold):
        return "disagrees", f"it looks like {rival}, and not like {name}"
    return "cannot tell", f"it could be {name} or {rival}"
