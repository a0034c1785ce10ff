"""Where a library is weak, from how its own photos fare when each is left out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from flawline.species.library import Library
from flawline.species.matching import Matcher

ENOUGH_PHOTOS = 3
_MOST_LOOK_ALIKES = 3


@dataclass(frozen=True)
class Review:
    """Of one species."""

    advice: list[str]
    odd_photos: dict[str, str]  # by id, the other species that each would be named as


def review_library(library: Library) -> dict[str, Review]:
    catalogue = library.catalogue
    if not catalogue.photos:
        return {}
    identifier = library.identifier()
    matcher, reviews = identifier.matcher, {}
    for number, name in enumerate(matcher.names):
        rows = np.flatnonzero(matcher.labels == number)
        odd = {
            identifier.references[row].photo.id: other
            for row in rows.tolist()
            if (other := _mistaken_for(matcher, row))
        }
        advice = [*_about_photos(matcher, number, rows), *_about_look_alikes(matcher, number, rows)]
        if twin := catalogue.spelt_like(name):
            advice.insert(0, f"Spelt almost like {twin}. If they are one species, merge them.")
        reviews[name] = Review(advice, odd)
    return reviews


def _mistaken_for(matcher: Matcher, row: int) -> str | None:
    evidence, own = matcher.own_evidence[row], matcher.labels[row]
    if np.isnan(evidence[own]):
        return None
    best = evidence.argmax()
    return matcher.names[best] if best != own and evidence[best] >= matcher.naming_threshold else None


def _about_photos(matcher: Matcher, number: int, rows: np.ndarray) -> Iterator[str]:
    if len(rows) < ENOUGH_PHOTOS:
        yield f"Needs more photos: {ENOUGH_PHOTOS} or more, from different trees."
    elif missed := int((matcher.own_evidence[rows, number] < matcher.naming_threshold).sum()):
        yield f"Needs more photos: {missed} of its {len(rows)} would not be recognised from the others."


def _about_look_alikes(matcher: Matcher, number: int, rows: np.ndarray) -> Iterator[str]:
    """Species that one of its photos would pass for, or one of whose photos would pass for it."""
    reached = np.fmax.reduce(matcher.own_evidence[rows], axis=0)
    np.fmax.at(reached, matcher.labels, matcher.own_evidence[:, number])
    reached[number] = -np.inf
    closest = np.argsort(-reached)[:_MOST_LOOK_ALIKES]
    if names := [matcher.names[other] for other in closest if reached[other] >= matcher.naming_threshold]:
        yield f"Easily confused with {', '.join(names)}."
