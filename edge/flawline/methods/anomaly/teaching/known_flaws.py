"""Lets a few pieces that are known to be flawed lower the threshold, and tells how many such pieces are caught."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from flawline.inspection.pipeline import Inspecting, inspect_piece
from flawline.methods.anomaly.teaching.limits import highest_likely_rate
from flawline.methods.anomaly.teaching.pictures import GoodPicture
from flawline.methods.anomaly.teaching.training import Taught
from flawline.models.folder import unsaved_model


def with_known_flaws(taught: Taught, flawed: Sequence[GoodPicture]) -> Taught:
    """Each flawed piece counts as caught only by a threshold that was set without it."""
    card, by_piece = taught.card, defaultdict[str, float](float)
    inspecting = Inspecting(unsaved_model(card, taught.payloads), "any")
    for picture in flawed:
        by_piece[picture.piece] = max(by_piece[picture.piece], inspect_piece(picture.read(), inspecting).score)
    bad, good = np.array(list(by_piece.values())), np.sort(list(taught.good_scores.values()))
    floor = good[-1 - int(card.scores["false_reject_aim"] * len(good))]
    threshold = _threshold(bad, floor, card.threshold)
    caught = sum(bool(score >= _threshold(np.delete(bad, at), floor, card.threshold)) for at, score in enumerate(bad))
    rejected = int(np.count_nonzero(good >= threshold))
    scores = card.scores | {
        "rejected_pieces": rejected,
        "false_reject_bound": round(highest_likely_rate(rejected, len(good)), 4),
        "flawed_pieces": len(bad),
        "caught_pieces": caught,
        "catch_bound": round(1 - highest_likely_rate(len(bad) - caught, len(bad)), 4),
    }
    missed = tuple(dict.fromkeys(each.name for each in flawed if by_piece[each.piece] < threshold))
    return replace(taught, card=card.model_copy(update={"threshold": threshold, "scores": scores}), missed=missed)


def _threshold(bad: np.ndarray, floor: float, taught: float) -> float:
    """Halfway from the good pieces to the faintest flaw that stands out from them.

    It is never raised: a few plain flaws say nothing of the faint ones.
    """
    catchable = bad[bad > floor]
    return min(float(floor + catchable.min()) / 2, taught) if len(catchable) else taught
