"""From good pictures to a model: lessons, a head for each fold, and a limit from the pieces that each never saw."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from flawline.errors import InputError
from flawline.inspectors.card import DataCredit, ModelCard
from flawline.inspectors.good_only import ARRAYS_NAME, USUAL_SUSPICION, GoodOnlyParameters
from flawline.inspectors.good_only_judges import VIEWS, Head, surface_looks
from flawline.inspectors.payloads import pack_arrays
from flawline.inspectors.scan import Scan
from flawline.types import Floats, Image, Inspection
from flawline.vision.surface_cells import REACH_PX, cell_features
from flawline.vision.visibility import visibility
from flawline_tools.datasets import Sample, folds_by_piece
from flawline_tools.teaching.fitting import fit_head, joined, pick_prototypes
from flawline_tools.teaching.lessons import Lessons
from flawline_tools.teaching.limits import highest_likely_rate, limit_for
from flawline_tools.teaching.pictures import GoodPictures

FEWEST_PICTURES, FEWEST_PIECES, MOST_PICTURES = 10, 5, 5000
_FOLDS = 4
_LOOKS = 60_000
_STRANGENESS_MARGIN = 1.6
_LEAST_STRANGENESS = 1.4  # good pieces of another lot reach about 1
_SURE = 6  # in logits; on a very even surface a head is this sure even of faint flaws
_LEAST_SPREAD = 0.3  # in logits; pieces that are all alike would make any difference enormous


@dataclass(frozen=True)
class Aims:
    source: DataCredit
    mm_per_px: float | None = None
    false_reject_rate: float = 0.04
    halvings: int | None = None
    seed: int = 0


@dataclass(frozen=True)
class Taught:
    card: ModelCard
    payloads: Mapping[str, bytes]
    rejected: tuple[Path, ...]  # by the heads that had not seen them; the worst first


@dataclass(frozen=True, eq=False)
class _Examination:
    peaks: Floats  # one for each head
    looks: Floats
    clipped: float
    grey: bool


def teach(samples: Sequence[Sample], aims: Aims, advance: Callable[[float], object] = lambda share: None) -> Taught:
    """`advance` is told each share of the work that is done."""
    piece_count = _count_pieces(samples)
    random = np.random.default_rng(aims.seed)
    pictures = GoodPictures([each.path for each in samples], aims.halvings)
    folds = folds_by_piece(samples, _FOLDS, aims.seed)
    heads, faint_levels = _fit_heads(random, pictures, folds, advance)
    examinations = []
    for number, fold in enumerate(folds):
        strangers = {name: heads[name][fold] for name in heads}
        examinations.append(_examine(random, pictures.read(number), strangers, _LOOKS // len(folds)))
        advance(0.2 / len(folds))
    peaks = np.array([each.peaks for each in examinations])
    zeros, units = _scales(peaks, faint_levels, piece_count, aims.false_reject_rate)
    prototypes, radius = pick_prototypes(np.concatenate([each.looks for each in examinations]))
    arrays = {"prototypes": prototypes}
    for name, zero, unit in zip(heads, zeros, units, strict=True):
        arrays |= joined(heads[name], zero, unit).packed(name)
    suspicion = ((peaks - zeros) / units).max(axis=1)
    rejected = [samples[number] for number in np.argsort(-suspicion) if suspicion[number] >= 0]
    parameters = GoodOnlyParameters(
        halvings=pictures.halvings,
        grey=all(each.grey for each in examinations),
        strangeness_limit=max(_STRANGENESS_MARGIN * radius, _LEAST_STRANGENESS),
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
    return Taught(card, {ARRAYS_NAME: pack_arrays(arrays)}, tuple(each.path for each in rejected))


def _count_pieces(samples: Sequence[Sample]) -> int:
    pieces = len({sample.piece for sample in samples})
    if not FEWEST_PICTURES <= len(samples) <= MOST_PICTURES:
        raise InputError(
            f"There are {len(samples)} good pictures. Give {FEWEST_PICTURES} to {MOST_PICTURES}; 100 do well."
        )
    if pieces < FEWEST_PIECES:
        raise InputError(
            f"By their names, such as {samples[0].path.name}, the pictures show only {pieces} of the {FEWEST_PIECES} "
            "pieces that a threshold needs. Add pieces, or name the pictures 1.jpg, 2.jpg ... if each shows another."
        )
    return pieces


def _fit_heads(
    random: np.random.Generator, pictures: GoodPictures, folds: Sequence[int], advance: Callable[[float], object]
) -> tuple[dict[str, list[Head]], Floats]:
    """For each name, the heads fitted without fold 0, without fold 1 and so on; and the level of its faint flaws."""
    courses = [Lessons(name) for name in VIEWS]
    for number, fold in enumerate(folds):
        picture = pictures.read(number)
        for lessons in courses:
            lessons.add(random, picture, fold, 1 / len(folds))
        advance(0.6 / len(folds))
    heads = {}
    for lessons in courses:
        heads[lessons.head] = [fit_head(random, *lessons.without(fold)) for fold in range(_FOLDS)]
        advance(0.2 / len(courses))
    return heads, np.array([lessons.faint_level(heads[lessons.head]) for lessons in courses], np.float32)


def _examine(random: np.random.Generator, picture: Image, heads: Mapping[str, Head], look_count: int) -> _Examination:
    """In the windows that the station would cut."""
    peaks, looks, clipped = [], [], []

    def note(window: Image) -> Inspection:
        features = cell_features(window)
        peaks.append([head.judge(VIEWS[name].of(features)).max() for name, head in heads.items()])
        planes = surface_looks(features)
        looks.append(planes.reshape(len(planes), -1).T)
        clipped.append(visibility(window).clipped_share)
        return Inspection((), 0)

    scan = Scan(note, REACH_PX, clipped_limit=1)
    scan.feed(picture)
    scan.flush()
    return _Examination(
        np.max(peaks, axis=0),
        random.permutation(np.concatenate(looks))[:look_count].copy(),
        max(clipped),
        bool((picture[::8, ::8] == picture[::8, ::8, :1]).all()),
    )


def _scales(peaks: Floats, faint_levels: Floats, piece_count: int, false_reject_rate: float) -> tuple[Floats, Floats]:
    """Each head's limit and unit. The heads are put on one scale, and share the false rejects.

    Pieces of one lot can be so alike that the next lot would all fail, so no limit goes below the faint flaws.
    """
    usual, poor = np.quantile(peaks, (0.5, 0.9), axis=0)
    spreads = np.maximum(poor - usual, _LEAST_SPREAD)
    margin = max(limit_for(((peaks - usual) / spreads).max(axis=1), piece_count, false_reject_rate), 1)
    limits = np.maximum(usual + spreads * margin, np.minimum(faint_levels, _SURE))
    return limits, (usual - limits) / USUAL_SUSPICION


def _scores(samples: Sequence[Sample], rejected: Sequence[Sample], false_reject_rate: float) -> dict[str, float]:
    pieces, rejected_pieces = (len({sample.piece for sample in group}) for group in (samples, rejected))
    return {
        "pictures": len(samples),
        "pieces": pieces,
        "rejected_pictures": len(rejected),
        "rejected_pieces": rejected_pieces,
        "false_reject_aim": false_reject_rate,
        "false_reject_bound": round(highest_likely_rate(rejected_pieces, pieces), 4),
    }
