"""The three tests of Celis-Escudero et al. on a library's photos: resubstitution, leave-one-out and 60/40."""

from collections.abc import Sequence

import numpy as np

from flawline.species.library import Library
from flawline.species.references import working_picture
from flawline.species.retrieval import NEAREST_COUNT, TextureIndex
from flawline.species.texture import window_statistics
from flawline_tools.evaluation.species_queries import MOST_FOLDS

_CENTROID_COUNTS = (5, 10, 15, 20, 25, 30, 40, 50, 60)
_SPLITS = 5

Split = tuple[np.ndarray, np.ndarray]


def retrieval_table(library: Library) -> list[dict[str, float]]:
    """The paper counts a hit if any of the nearest five photos is right; `top1` and `top3` count species."""
    photos = library.photos
    if len(photos) < 2:
        return []
    statistics = np.array([window_statistics(working_picture(library.folder, photo)) for photo in photos])
    species, everything = np.array([photo.species for photo in photos]), np.arange(len(photos))
    folds = [everything[start::MOST_FOLDS] for start in range(min(len(photos), MOST_FOLDS))]
    shuffles = (np.random.default_rng(seed).permutation(everything) for seed in range(_SPLITS))
    tests = {
        "resubstitution": [(everything, everything)],
        "leave_one_out": [(np.setdiff1d(everything, fold), fold) for fold in folds],
        "split_60_40": [(order[: round(0.6 * len(order))], order[round(0.6 * len(order)) :]) for order in shuffles],
    }
    table = []
    for count in _CENTROID_COUNTS:
        hits = {name: _hit_rates(statistics, species, splits, count) for name, splits in tests.items()}
        row = {name: rates[0] for name, rates in hits.items()}
        table.append({"centroids": count, **row, "top1": hits["leave_one_out"][1], "top3": hits["leave_one_out"][2]})
    return table


def _hit_rates(
    statistics: np.ndarray, species: np.ndarray, splits: Sequence[Split], centroid_count: int
) -> list[float]:
    """In the nearest five photos, the nearest species and the nearest three; over queries whose species was learnt."""
    hits = []
    for learnt, asked in splits:
        index = TextureIndex(statistics[learnt], centroid_count)
        for number in asked[np.isin(species[asked], species[learnt])]:
            ranking = species[learnt][np.argsort(-index.likeness(statistics[number]), kind="stable")].tolist()
            place = list(dict.fromkeys(ranking)).index(species[number])
            hits.append((species[number] in ranking[:NEAREST_COUNT], place < 1, place < 3))
    return np.mean(hits or [(False,) * 3], axis=0).round(4).tolist()
