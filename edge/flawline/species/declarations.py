"""Checks the species on a load's papers against what the wood looks like."""

from collections.abc import Mapping
from typing import Any

from flawline.species.answers import Declaration
from flawline.species.catalogue import Catalogue
from flawline.species.names import is_slip, species_key

_CLEAR_LOSS = 0.6  # of the best likeness
_TIE = 0.03


def judge_declared(
    declared: str, scores: Mapping[str, float], threshold: float, agree_threshold: float
) -> tuple[Declaration, str]:
    """For a wood that was named. `scores` are the likenesses of the declared species and of the closest ones.

    To agree confirms papers, so it takes more than a name does. To disagree accuses, so it takes a clear lead.
    """
    own = scores[declared]
    rival = max((other for other in scores if other != declared), key=scores.__getitem__, default=None)
    if rival is None or own - scores[rival] >= _TIE:
        if own >= agree_threshold:
            return "agrees", f"it looks most like {declared}"
        return "cannot tell", f"it is closest to {declared}, but other woods can come as close"
    if is_slip(declared, rival):
        return "cannot tell", f"the library has both {declared} and {rival}; merge them if they are one species"
    if own < min(_CLEAR_LOSS * scores[rival], threshold):
        return "disagrees", f"it looks like {rival}, and not like {declared}"
    return "cannot tell", f"it could be {declared} or {rival}"


def judge_again(record: Mapping[str, Any], declared: str, catalogue: Catalogue | None) -> tuple[Declaration, str]:
    """For corrected papers, by the likenesses that were saved. The photos are not compared again."""
    if record["species"] is None:
        return "cannot tell", record["reason"]
    scores = {each["species"]: each["score"] for each in record["candidates"]}
    known = catalogue.resolve(declared) if catalogue else None
    species = next((name for name in scores if species_key(name) == species_key(known or declared)), None)
    if species is None and known and catalogue and catalogue.digest == record["library_hash"]:
        species, scores = known, scores | {known: min(scores.values())}  # it was no closer than those that were saved
    if species is None or not record.get("threshold"):
        return "cannot tell", f"the saved answer says nothing of {declared}; identify the specimen again"
    return judge_declared(species, scores, record["threshold"], record["agree_threshold"])
