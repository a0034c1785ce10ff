"""Asks libraries about woods that they know and woods that they do not."""

import functools
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from flawline.files.images import read_image
from flawline.sim.materials.species import under_warm_dim_lamp
from flawline.species.answers import Answer
from flawline.species.description import describe
from flawline.species.identifier import Identifier, PhotoFeatures, extract_features
from flawline.species.metric import WoodMetric
from flawline.species.names import species_key
from flawline.species.photos import short_side_px, working_side_px, working_view
from flawline.species.quality import measure_quality
from flawline.species.references import Reference, kept_copy, photo_id
from flawline.types import Image

MOST_FOLDS = 100  # beyond this, several are left out at a time, so that the work grows only as the library does
_TURN_DEGREES = 37
_DRAWS = 20
_MOST_PHOTOS_EACH = 5
_MOST_ASKED = 100


@dataclass(frozen=True, eq=False)
class Query:
    species: str  # as `species_key` spells it
    photo_id: str
    plain: list[PhotoFeatures]
    changed: list[PhotoFeatures]  # turned, and under a warmer, dimmer lamp


@dataclass(frozen=True, eq=False)
class SampledLibrary:
    """A library of some species. More photos let more strangers in, so those meet it with none kept out."""

    photos: list[Reference]
    kept_out: set[str]  # a photo of each species that has several
    metric: WoodMetric | None
    enrolled: list[Query]
    strangers: list[Query]

    @functools.cached_property
    def whole(self) -> Identifier:
        return Identifier(self.photos, metric=self.metric)

    @functools.cached_property
    def without_kept_out(self) -> Identifier:
        return Identifier([each for each in self.photos if each.photo.id not in self.kept_out], metric=self.metric)


def make_query(species: str, picture: Image, usual_side_px: float) -> Query:
    features = (extract_features(each, usual_side_px) for each in (picture, _changed(picture)))
    return Query(species_key(species), photo_id(kept_copy(picture)), *features)


def known_woods(references: Sequence[Reference], queries: Sequence[Query]) -> dict[str, float]:
    """Each photo against the library without it, if that still has its species."""
    answers: list[tuple[str, Answer, Answer]] = []
    for fold in (queries[start::MOST_FOLDS] for start in range(min(len(queries), MOST_FOLDS))):
        left_out = {query.photo_id for query in fold}
        rest = [each for each in references if each.photo.id not in left_out]
        known = {species_key(each.photo.species) for each in rest}
        if asked := [query for query in fold if query.species in known]:
            identifier = Identifier(rest)
            answers += [
                (each.species, identifier.answer([each.plain], each.species), identifier.answer([each.changed]))
                for each in asked
            ]
    return {"queries": len(answers)} | _shares(
        top1=[_among(species, plain, 1) for species, plain, _ in answers],
        top3=[_among(species, plain, 3) for species, plain, _ in answers],
        top1_turned_other_lamp=[_among(species, changed, 1) for species, _, changed in answers],
        known_named_rightly=[_names(species, plain) for species, plain, _ in answers],
        known_named_wrongly=[bool(plain.species) and not _names(species, plain) for species, plain, _ in answers],
        true_declaration_disputed=[plain.declaration == "disagrees" for _, plain, _ in answers],
        refused_as_poor=[any(answer.faults) for _, *both in answers for answer in both],
    )


def unknown_woods(references: Sequence[Reference], queries: Sequence[Query]) -> dict[str, float]:
    """Each photo against the library without its whole species."""
    names, refused = sorted({query.species for query in queries}), []
    for fold in (set(names[start::MOST_FOLDS]) for start in range(min(len(names), MOST_FOLDS))):
        if rest := [each for each in references if species_key(each.photo.species) not in fold]:
            identifier = Identifier(rest)
            refused += [identifier.answer([each.plain]).species is None for each in queries if each.species in fold]
    return _shares(unknown_refused=refused)


def sampled_libraries(
    references: Sequence[Reference], queries: Sequence[Query], size: int, metric: WoodMetric | None = None
) -> Iterator[SampledLibrary]:
    """Libraries of `size` species, each species in as many as any other."""
    random = np.random.default_rng(size)
    groups: dict[str, list[Reference]] = {}
    for number in random.permutation(len(references)):
        groups.setdefault(species_key(references[number].photo.species), []).append(references[number])
    names = random.permutation(sorted(groups))
    for start in range(min(len(names), 2 * _DRAWS) if size < len(names) else 0):
        chosen = {name: _rolled(groups[name], start)[:_MOST_PHOTOS_EACH] for name in np.roll(names, -start)[:size]}
        photos = [each for group in chosen.values() for each in group]
        kept_out = {group[0].photo.id for group in chosen.values() if len(group) > 1}
        held = {each.photo.id for each in photos} - kept_out
        asked = [queries[number] for number in random.permutation(len(queries))]
        enrolled = [each for each in asked if each.species in chosen and each.photo_id not in held]
        strangers = [each for each in asked if each.species not in chosen]
        yield SampledLibrary(photos, kept_out, metric, enrolled[:_MOST_ASKED], strangers[:_MOST_ASKED])


def papers_checked(libraries: Iterable[SampledLibrary]) -> dict[str, float]:
    """Each stranger is declared as the species that it is closest to, as a forger who knew the library would."""
    true: list[tuple[str, Answer]] = []
    false: list[Answer] = []
    for library in libraries:
        ask = library.whole.answer
        true += [
            (each.species, library.without_kept_out.answer([each.plain], each.species)) for each in library.enrolled
        ]
        for each in library.strangers:
            answer = ask([each.plain])
            false.append(ask([each.plain], answer.species) if answer.species else answer)
    return _shares(
        strangers_agreed=[answer.declaration == "agrees" for answer in false],
        strangers_refused=[answer.species is None for answer in false],
        top1=[_among(species, answer, 1) for species, answer in true],
        enrolled_named=[_names(species, answer) for species, answer in true],
        true_papers_agreed=[answer.declaration == "agrees" for _, answer in true],
        true_papers_disputed=[answer.declaration == "disagrees" for _, answer in true],
    )


def one_photo_each(pairs: Sequence[tuple[Reference, list[PhotoFeatures]]], enrolled_count: int) -> dict[str, float]:
    """Some species, drawn at random, get one photo each. All are asked about another part of that photo."""
    random, named, refused = np.random.default_rng(0), [], []
    for _ in range(_DRAWS if enrolled_count else 0):
        drawn = [pairs[number] for number in random.permutation(len(pairs))]
        identifier = Identifier([reference for reference, _ in drawn[:enrolled_count]])
        named += [
            identifier.answer([features]).species == each.photo.species for each, features in drawn[:enrolled_count]
        ]
        refused += [identifier.answer([features]).species is None for _, features in drawn[enrolled_count:]]
    return _shares(named_rightly=named, unknown_refused=refused)


def halves(reference: Reference) -> tuple[Reference, list[PhotoFeatures]]:
    """A reference made of the left half of its photo, and what is seen of the right half."""
    picture = read_image(reference.path)
    middle = picture.shape[1] // 2
    left, right = picture[:, :middle], picture[:, middle:]
    working = working_view(left, working_side_px(short_side_px(left)))
    photo = reference.photo.model_copy(update={"side_px": short_side_px(left)})
    half = replace(reference, photo=photo, description=describe(working), quality=measure_quality(working))
    return half, extract_features(_changed(right), photo.side_px)


def _rolled(photos: list[Reference], steps: int) -> list[Reference]:
    return photos[steps % len(photos) :] + photos[: steps % len(photos)]


def _changed(picture: Image) -> Image:
    """The largest square that a turn leaves whole."""
    turn = math.radians(_TURN_DEGREES)
    side_px = max(int(short_side_px(picture) / (math.cos(turn) + math.sin(turn))), 1)
    centre = np.array(picture.shape[1::-1]) / 2
    matrix = cv2.getRotationMatrix2D(centre, _TURN_DEGREES, 1)
    matrix[:, 2] += side_px / 2 - centre
    return under_warm_dim_lamp(cv2.warpAffine(picture, matrix, (side_px, side_px), borderMode=cv2.BORDER_REFLECT))


def _among(species: str, answer: Answer, count: int) -> bool:
    return species in [species_key(candidate.species) for candidate in answer.candidates[:count]]


def _names(species: str, answer: Answer) -> bool:
    return answer.species is not None and _among(species, answer, 1)


def _shares(**outcomes: Sequence[bool]) -> dict[str, float]:
    return {name: round(float(np.mean(values)), 4) for name, values in outcomes.items() if values}
