"""Turns labelled sheets and folders of patches into examples, through the station's own search for candidates."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from flawline.imaging.matching import box_overlaps
from flawline.imaging.zoom import zoomed
from flawline.methods.filters.bank import cut_patches
from flawline.methods.filters.inspector import COARSEST_MM_PER_PX, working_zoom
from flawline.methods.filters.speck_measures import Speck
from flawline.methods.filters.specks import survey_sheet
from flawline.types import Floats, Image
from flawline_tools.datasets import Label, Sample

LEAST_AREA_MM2 = 0.04
COARSER_VIEWS = (1.4, 2.1, 3.2)  # each picture is also shrunk by these, so that a model bears other cameras

_SMALL_LOOKALIKE_MM2 = 0.03  # so that the network knows what lies just under the limit


@dataclass(frozen=True, eq=False)
class Example:
    name: str | None  # None for a fibre, a fold or a shadow
    patch: Floats
    speck: Speck
    least_depth: float
    mm_per_px: float
    is_shrunk: bool

    @property
    def area_mm2(self) -> float:
        return self.speck.area_px * self.mm_per_px**2


def type_of(name: str) -> str:
    """A1 to A7 are one type, told apart by area."""
    return "A" if re.fullmatch("[Aa][1-7]", name) else name.upper() if name in tuple("abcde") else name


def sample_examples(sample: Sample, mm_per_px: float) -> list[Example]:
    patch_class = None if sample.labels or sample.is_clear else sample.image_class
    return list(picture_examples(sample.read(), sample.labels, patch_class, mm_per_px))


def picture_examples(
    image: Image, labels: Sequence[Label], patch_class: str | None, mm_per_px: float
) -> Iterator[Example]:
    """`patch_class` names the speck in the middle of a picture that has no boxes."""
    zoom = working_zoom(mm_per_px)
    fine = cv2.cvtColor(zoomed(image, zoom), cv2.COLOR_BGR2GRAY)
    for view in (1.0, *COARSER_VIEWS):
        scale = mm_per_px * view / zoom
        if view > 1 and (scale > COARSEST_MM_PER_PX or min(fine.shape) < 8 * view):
            return
        grey = cv2.resize(fine, None, fx=1 / view, fy=1 / view, interpolation=cv2.INTER_AREA)
        survey = survey_sheet(grey, scale, _SMALL_LOOKALIKE_MM2)
        if patch_class:
            named = _middle_speck(survey.specks, grey.shape, patch_class)
        else:
            named = _named_specks(survey.specks, labels, view / zoom)
        patches = cut_patches(grey, [speck for speck, _ in named], scale)
        for (speck, name), patch in zip(named, patches, strict=True):
            yield Example(name and type_of(name), patch, speck, survey.least_depth, scale, view > 1)


def _middle_speck(specks: list[Speck], shape: tuple[int, ...], name: str) -> list[tuple[Speck, str | None]]:
    def prominence(speck: Speck) -> float:
        off_centre = math.hypot(speck.x / shape[1] - 0.5, speck.y / shape[0] - 0.5)
        return speck.depth * math.exp(-3 * off_centre)

    return [(max(specks, key=prominence), name)] if specks else []


def _named_specks(specks: list[Speck], labels: Sequence[Label], shrink: float) -> list[tuple[Speck, str | None]]:
    """People draw loose boxes, so the darkest speck under a box takes its name; others under it are left out."""
    boxes = np.array([speck.box_px for speck in specks]) * shrink
    overlaps = box_overlaps([label.box_px for label in labels], boxes)
    merit = overlaps * [speck.depth for speck in specks]
    names = {int(row.argmax()): label.name for row, label in zip(merit, labels, strict=True) if row.any()}
    is_clear = overlaps.sum(axis=0) == 0
    return [(speck, names.get(index)) for index, speck in enumerate(specks) if index in names or is_clear[index]]
