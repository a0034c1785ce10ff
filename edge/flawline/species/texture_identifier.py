"""Answers by the paper's texture retrieval, which always names the nearest species and trusts colour."""

from collections.abc import Sequence

import numpy as np

from flawline.species.answers import Answer, Candidate
from flawline.species.identifier import CANDIDATE_COUNT
from flawline.species.library import Library
from flawline.species.photos import working_side_px, working_view
from flawline.species.quality import fault_of, limits_from, measure_quality
from flawline.species.references import working_picture
from flawline.species.retrieval import TextureIndex
from flawline.species.texture import window_statistics
from flawline.types import Image


class TextureIdentifier:
    def __init__(self, library: Library) -> None:
        self._references = library.references()
        self._limits = limits_from([each.quality for each in self._references])
        self._side_px = working_side_px(float(np.median([each.photo.side_px for each in self._references])))
        pictures = (working_picture(library.folder, each.photo) for each in self._references)
        self._index = TextureIndex(np.array([window_statistics(picture) for picture in pictures]))

    def identify(self, pictures: Sequence[Image]) -> Answer:
        pictures = [working_view(picture, self._side_px) for picture in pictures]
        faults = tuple(fault_of(measure_quality(picture), self._limits) for picture in pictures)
        counted = [picture for picture, fault in zip(pictures, faults, strict=True) if not fault] or pictures
        likeness = self._index.likeness(np.concatenate([window_statistics(picture) for picture in counted]))
        candidates: dict[str, Candidate] = {}
        for number in np.argsort(-likeness, kind="stable"):
            photo, path = self._references[number].photo, self._references[number].path
            candidates.setdefault(photo.species, Candidate(photo.species, float(likeness[number]), photo.id, path))
        best = tuple(candidates.values())[:CANDIDATE_COUNT]
        reason = faults[0] if all(faults) else None
        return Answer(None if reason else best[0].species, best, reason, 0.0, faults)
