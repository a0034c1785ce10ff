"""From good pictures to a model: training sets, a head for each fold, and a limit from held-out pieces."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from flawline.errors import InputError
from flawline.imaging.visibility import visibility
from flawline.methods.anomaly.features import cell_features
from flawline.methods.anomaly.heads import FEATURE_SETS, Head, surface_embeddings
from flawline.methods.anomaly.inspector import ARRAYS_NAME, USUAL_LOGIT, AnomalyParameters, score_of
from flawline.methods.anomaly.teaching.fitting import fit_head, joined, pick_prototypes
from flawline.methods.anomaly.teaching.flaws import is_grey
from flawline.methods.anomaly.teaching.layouts import learn_layout
from flawline.methods.anomaly.teaching.limits import highest_likely_rate, limit_for
from flawline.methods.anomaly.teaching.pictures import GoodPicture, GoodPictures, tiles_of
from flawline.methods.anomaly.teaching.second_looks import learn_second_look
from flawline.methods.anomaly.teaching.sound_surface import with_fitting_surface
from flawline.methods.anomaly.teaching.training_sets import TrainingSet
from flawline.models.card import DataCredit, ModelCard
from flawline.models.payloads import pack_arrays
from flawline.types import Floats, Image

FEWEST_PICTURES, FEWEST_PIECES, MOST_PICTURES = 10, 5, 5000
_FOLDS, _RUNS = 4, 12
_LAYOUT_SHARE = 0.1  # of the false rejects
_EMBEDDINGS = 60_000
_ANOMALY_MARGIN = 1.6
_LEAST_ANOMALY_LIMIT = 1.4  # good pieces of another lot reach about 1
_SURE = 6  # in logits; on a very even surface a head is this sure even of faint flaws
_LEAST_SPREAD = 0.3  # in logits; pieces that are all alike would make any difference enormous


@dataclass(frozen=True)
class Aims:
    source: DataCredit
    mm_per_px: float | None = None
    false_reject_rate: float = 0.04
    halvings: int | None = None
    seed: int = 0
    may_have_layout: bool = True
    may_look_twice: bool = True


@dataclass(frozen=True)
class Taught:
    card: ModelCard
    payloads: Mapping[str, bytes]
    rejected: tuple[str, ...]  # by the heads that had not seen them; the worst first
    good_scores: Mapping[str, float]  # of each piece, by the same heads
    missed: tuple[str, ...] = ()  # of the pictures that are known to be flawed


@dataclass(frozen=True, eq=False)
class _Examination:
    peaks: Floats  # one for each head
    embeddings: Floats
    clipped: float
    grey: bool


def teach(
    samples: Sequence[GoodPicture], aims: Aims, advance: Callable[[float], object] = lambda share: None
) -> Taught:
    """`advance` is told each share of the work that is done."""
    piece_count = _count_pieces(samples)
    random = np.random.default_rng(aims.seed)
    pictures = GoodPictures(samples, aims.halvings)
    folds = folds_in_order([each.piece for each in samples])
    if aims.may_have_layout:
        pictures.layout = learn_layout(pictures, folds, _LAYOUT_SHARE * aims.false_reject_rate)
    heads, faint_levels = _fit_heads(random, pictures, folds, advance)
    examinations = []
    for number, fold in enumerate(folds):
        held_out = {name: heads[name][fold] for name in heads}
        examinations.append(_examine(random, pictures.read(number), held_out, _EMBEDDINGS // len(folds)))
        advance(0.1 / len(folds))
    peaks = np.array([each.peaks for each in examinations])
    zeros, units = _scales(peaks, faint_levels, piece_count, aims.false_reject_rate)
    prototypes, radius = pick_prototypes(np.concatenate([each.embeddings for each in examinations]))
    arrays = {"prototypes": prototypes} | (pictures.layout.packed() if pictures.layout else {})
    for name, zero, unit in zip(heads, zeros, units, strict=True):
        arrays |= joined(heads[name], zero, unit).packed(name)
    logit = ((peaks - zeros) / units).max(axis=1)
    second_look = None
    if aims.may_look_twice:
        scaled = [
            {
                name: joined([heads[name][fold]], zero, unit)
                for name, zero, unit in zip(heads, zeros, units, strict=True)
            }
            for fold in range(_FOLDS)
        ]
        limit_of = partial(limit_for, piece_count=piece_count, false_reject_rate=aims.false_reject_rate)
        second_look, logit = learn_second_look(
            random, pictures, folds, scaled, limit_of, lambda done: advance(0.35 * done)
        )
        arrays |= second_look.packed() if second_look else {}
    rejected = [samples[number] for number in np.argsort(-logit) if logit[number] >= 0]
    parameters = AnomalyParameters(
        halvings=pictures.halvings,
        grey=all(each.grey for each in examinations),
        strangeness_limit=max(_ANOMALY_MARGIN * radius, _LEAST_ANOMALY_LIMIT),
        has_layout=pictures.layout is not None,
        has_second_look=second_look is not None,
    )
    card = ModelCard(
        method="good-only",
        classes=["anomaly"],
        threshold=0.5,
        mm_per_px=aims.mm_per_px,
        clipped_limit=min(0.25 + max(each.clipped for each in examinations), 1),
        parameters=parameters.model_dump(),
        data=aims.source,
        scores=_scores(samples, rejected, aims.false_reject_rate),
    )
    shuffled = [samples[number] for number in random.permutation(len(samples))]
    payloads = with_fitting_surface(card, {ARRAYS_NAME: pack_arrays(arrays)}, shuffled)
    good_scores = {samples[number].piece: score_of(logit[number]) for number in np.argsort(logit)}
    return Taught(card, payloads, tuple(each.name for each in rejected), good_scores)


def _count_pieces(samples: Sequence[GoodPicture]) -> int:
    pieces = len({sample.piece for sample in samples})
    if not FEWEST_PICTURES <= len(samples) <= MOST_PICTURES:
        raise InputError(
            f"There are {len(samples)} good pictures. Give {FEWEST_PICTURES} to {MOST_PICTURES}; 100 do well."
        )
    if pieces < FEWEST_PIECES:
        raise InputError(
            f"By their names, such as {samples[0].name}, the pictures show only {pieces} of the {FEWEST_PIECES} "
            "pieces that a threshold needs. Add pieces, or name the pictures 1.jpg, 2.jpg ... if each shows another."
        )
    return pieces


def folds_in_order(pieces: Sequence[str]) -> list[int]:
    """Each picture's fold. Pieces that follow each other are often alike, so they are held out together.

    The runs are dealt out in turn: with one run to a fold, a whole kind of piece that was taught would seem new.
    """
    places = {piece: place for place, piece in enumerate(dict.fromkeys(pieces))}
    runs = min(_RUNS, len(places))
    return [places[piece] * runs // len(places) % _FOLDS for piece in pieces]


def _fit_heads(
    random: np.random.Generator, pictures: GoodPictures, folds: Sequence[int], advance: Callable[[float], object]
) -> tuple[dict[str, list[Head]], Floats]:
    """For each name, the heads fitted without fold 0, without fold 1 and so on; and the level of its faint flaws."""
    training_sets = [TrainingSet(name) for name in FEATURE_SETS]
    for number, fold in enumerate(folds):
        picture = pictures.read(number)
        for training_set in training_sets:
            training_set.add(random, picture, fold, 1 / len(folds))
        advance(0.4 / len(folds))
    heads = {}
    for training_set in training_sets:
        heads[training_set.head] = [fit_head(random, *training_set.without(fold)) for fold in range(_FOLDS)]
        advance(0.15 / len(training_sets))
    return heads, np.array(
        [training_set.faint_level(heads[training_set.head]) for training_set in training_sets], np.float32
    )


def _examine(
    random: np.random.Generator, picture: Image, heads: Mapping[str, Head], embedding_count: int
) -> _Examination:
    peaks, embeddings, clipped = [], [], []
    for tile in tiles_of(picture):
        features = cell_features(tile)
        peaks.append([head.judge(FEATURE_SETS[name].of(features)).max() for name, head in heads.items()])
        planes = surface_embeddings(features)
        embeddings.append(planes.reshape(len(planes), -1).T)
        clipped.append(visibility(tile).clipped_share)
    return _Examination(
        np.max(peaks, axis=0),
        random.permutation(np.concatenate(embeddings))[:embedding_count].copy(),
        max(clipped),
        is_grey(picture),
    )


def _scales(peaks: Floats, faint_levels: Floats, piece_count: int, false_reject_rate: float) -> tuple[Floats, Floats]:
    """Each head's limit and unit. The heads are put on one scale, and share the false rejects.

    Pieces of one lot can be so alike that the next lot would all fail, so no limit goes below the faint flaws.
    """
    usual, poor = np.quantile(peaks, (0.5, 0.9), axis=0)
    spreads = np.maximum(poor - usual, _LEAST_SPREAD)
    margin = max(limit_for(((peaks - usual) / spreads).max(axis=1), piece_count, false_reject_rate), 1)
    limits = np.maximum(usual + spreads * margin, np.minimum(faint_levels, _SURE))
    return limits, (usual - limits) / USUAL_LOGIT


def _scores(
    samples: Sequence[GoodPicture], rejected: Sequence[GoodPicture], false_reject_rate: float
) -> dict[str, float]:
    pieces, rejected_pieces = (len({sample.piece for sample in group}) for group in (samples, rejected))
    return {
        "pictures": len(samples),
        "pieces": pieces,
        "rejected_pictures": len(rejected),
        "rejected_pieces": rejected_pieces,
        "false_reject_aim": false_reject_rate,
        "false_reject_bound": round(highest_likely_rate(rejected_pieces, pieces), 4),
    }
