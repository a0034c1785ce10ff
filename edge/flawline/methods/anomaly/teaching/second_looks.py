"""Learns what the suspect places of good pieces look like, and lets made-up flaws decide whether that helps."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.methods.anomaly.features import CELL_PX, cell_features
from flawline.methods.anomaly.heads import Head, flaw_logits
from flawline.methods.anomaly.inspector import USUAL_LOGIT
from flawline.methods.anomaly.second_look import (
    Cell,
    Gaussian,
    GoodPlaces,
    SecondLook,
    embeddings_at,
    gist,
    look_count,
    square_at,
    suspect_cells,
)
from flawline.methods.anomaly.teaching.flaws import KINDS, add_flaws, augment
from flawline.methods.anomaly.teaching.pictures import GoodPictures, tiles_of
from flawline.methods.anomaly.teaching.training_sets import random_cut
from flawline.models.backbone import EMBEDDING_WIDTH
from flawline.types import Floats, Image

_AUGMENTED_LOOKS, _FLAWS = 300, 120  # over all pictures
_AUGMENTED_SIDE_PX, _FLAWED_SIDE_PX = 144, 200
_MOST_PLACES = 400
_SHRINKAGE = 0.2  # of the mean variance
_SPREAD = (0.2, 0.8)  # quantiles
_LEAST_NOVELTY_SPREAD = 0.12  # one even lot must not make any difference enormous
_LEAST_GAIN = 0.005  # in AUROC; less is not worth the time

Heads = Mapping[str, Head]


@dataclass(frozen=True, eq=False)
class _Look:
    logit: float  # by the heads that had not seen the picture
    embeddings: Floats


@dataclass(frozen=True, eq=False)
class _Seen:
    """Of one good picture."""

    fold: int
    looks: list[_Look]  # those that the station would take
    augmented: list[Floats]
    flaws: list[_Look]

    @property
    def good(self) -> list[Floats]:
        return [look.embeddings for look in self.looks] + self.augmented


def learn_second_look(
    random: np.random.Generator,
    pictures: GoodPictures,
    folds: Sequence[int],
    heads: Sequence[Heads],
    limit_of: Callable[[np.ndarray], float],
    advance: Callable[[float], object],
) -> tuple[SecondLook | None, np.ndarray]:
    """None where it does not help; and each picture's held-out logit. `heads[fold]` did not learn from that fold."""
    seen = []
    for number, fold in enumerate(folds):
        picture, own = pictures.read(number), heads[fold]
        shares = (_share(total, number, len(folds)) for total in (_AUGMENTED_LOOKS, _FLAWS))
        looks, augmented = _good_looks(random, picture, own, len(next(shares)))
        seen.append(_Seen(fold, looks, augmented, [*_flaw_looks(random, picture, own, next(shares))]))
        advance(1 / len(folds))
    whole, held_out = _good_places(random, seen, len(heads))

    def measured(looks: Sequence[_Look], fold: int) -> np.ndarray:
        return np.array([(look.logit, held_out[fold].novelty(look.embeddings)) for look in looks])

    good = [measured(each.looks, each.fold) for each in seen]
    flaws = [measured([look], each.fold) for each in seen for look in each.flaws]
    second_look = _calibrated(whole, good, limit_of)
    good_before, flaws_before = (np.array([own[:, 0].max() for own in group]) for group in (good, flaws))
    good_after, flaws_after = (
        np.array([max(second_look.logit(*look) for look in own) for own in group]) for group in (good, flaws)
    )
    if flaws and _auroc(flaws_after, good_after) >= _auroc(flaws_before, good_before) + _LEAST_GAIN:
        return second_look, good_after
    return None, good_before


def _share(total: int, number: int, count: int) -> range:
    return range(total * number // count, total * (number + 1) // count)


def _first_logits(image: Image, heads: Heads) -> Floats:
    return np.maximum(*flaw_logits(heads, cell_features(image)))


def _look(image: Image, logits: Floats, cell: Cell) -> _Look:
    return _Look(float(logits[cell]), embeddings_at(image, cell).astype(np.float16))


def _good_looks(
    random: np.random.Generator, picture: Image, heads: Heads, augmented_count: int
) -> tuple[list[_Look], list[np.ndarray]]:
    """The station's looks; and the embeddings of more suspect places, as another lot might show them."""
    looks, augmented, tiles = [], [], tiles_of(picture)
    for number, tile in enumerate(tiles):
        logits = _first_logits(tile, heads)
        looks += [_look(tile, logits, cell) for cell in suspect_cells(logits, look_count(tile))]
        for cell in suspect_cells(logits, len(_share(augmented_count, number, len(tiles)))):
            square, place_px = square_at(tile, cell, _AUGMENTED_SIDE_PX)
            changed = augment(random, square)
            row, column = place_px * changed.shape[:2] // (_AUGMENTED_SIDE_PX * CELL_PX)
            augmented.append(embeddings_at(changed, (row, column)).astype(np.float16))
    return looks, augmented


def _flaw_looks(random: np.random.Generator, picture: Image, heads: Heads, numbers: range) -> Iterator[_Look]:
    """At made-up flaws of each kind in turn."""
    kinds = list(KINDS.values())
    for number in numbers:
        flawed, owners = add_flaws(random, random_cut(random, picture, _FLAWED_SIDE_PX), kinds[number % len(kinds)])
        if owners.any():
            own = (owners == owners.max()).astype(np.uint8)
            covered = cv2.dilate(own, np.ones((CELL_PX, CELL_PX), np.uint8), anchor=(0, 0))[::CELL_PX, ::CELL_PX]
            logits = np.where(covered, _first_logits(flawed, heads), -np.inf)
            yield _look(flawed, logits, *suspect_cells(logits, 1))


def _good_places(
    random: np.random.Generator, seen: Sequence[_Seen], fold_count: int
) -> tuple[GoodPlaces, list[GoodPlaces]]:
    """Of all pictures; and without fold 0, without fold 1 and so on."""
    whole, held_out = _gaussians(seen, fold_count)
    places = [(each.fold, embeddings) for each in seen for embeddings in each.good]
    places = [places[number] for number in random.permutation(len(places))[:_MOST_PLACES]]
    folds, gists = np.array([fold for fold, _ in places]), np.array([gist(own) for _, own in places])
    distances = np.array([held_out[fold].distance(own) for fold, own in places], np.float32)
    return GoodPlaces(whole, gists, distances), [
        GoodPlaces(gaussian, gists[folds != fold], distances[folds != fold]) for fold, gaussian in enumerate(held_out)
    ]


def _gaussians(seen: Sequence[_Seen], fold_count: int) -> tuple[Gaussian, list[Gaussian]]:
    moments = np.zeros((fold_count, EMBEDDING_WIDTH + 1, EMBEDDING_WIDTH + 1))
    for each in seen:
        rows = np.concatenate(each.good, dtype=np.float32)
        rows = np.pad(rows, ((0, 0), (0, 1)), constant_values=1)  # so that the product holds sums and count too
        moments[each.fold] += rows.T @ rows
    total = moments.sum(axis=0)
    return _gaussian(total), [_gaussian(total - own) for own in moments]


def _gaussian(moments: np.ndarray) -> Gaussian:
    means = moments / moments[-1, -1]
    mean = means[-1, :-1]
    covariance = means[:-1, :-1] - np.outer(mean, mean)
    covariance += (_SHRINKAGE * covariance.diagonal().mean() + 1e-7) * np.eye(EMBEDDING_WIDTH)
    return Gaussian(mean.astype(np.float32), np.linalg.inv(np.linalg.cholesky(covariance)).T.astype(np.float32))


def _calibrated(places: GoodPlaces, good: Sequence[np.ndarray], limit_of: Callable[[np.ndarray], float]) -> SecondLook:
    """Logit and novelty count alike, each by its spread. `good` has both for each look at each picture."""
    logits, novelties = np.array([own.max(axis=0) for own in good]).T
    logit_spread, novelty_spread = (np.ptp(np.quantile(peaks, _SPREAD)) for peaks in (logits, novelties))
    weight = float(logit_spread / max(novelty_spread, _LEAST_NOVELTY_SPREAD))
    sums = np.array([(own @ (1, weight)).max() for own in good])
    usual = float(np.median(sums))
    # On an even surface the heads' limits were lifted to the faint flaws. The next lot needs that room here too.
    room = max(limit_of(sums) - usual - min(limit_of(logits), 0), -float(np.median(logits)), 1)
    scale = -USUAL_LOGIT / room
    return SecondLook(places, scale, scale * weight, -scale * (usual + room))


def _auroc(flawed: np.ndarray, good: np.ndarray) -> float:
    return float((flawed[:, None] > good).mean())
