"""The good pictures at the scale at which they are best inspected."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from flawline.errors import InputError
from flawline.files.images import read_image
from flawline.imaging.visibility import visibility
from flawline.imaging.zoom import halved
from flawline.inspection.piece_image import PieceImage
from flawline.inspection.pipeline import as_the_model_sees
from flawline.methods.anomaly.features import REACH_PX, log_light
from flawline.methods.anomaly.inspector import MOST_HALVINGS
from flawline.methods.anomaly.layout import Layout, upright
from flawline.models.tiling import Rows, Tiler
from flawline.types import Image, Inspection

_SMALLEST_SIDE_PX = 32
_WORKING_SIDES_PX = (192, 2048)  # the short side
_SOFT_RATIO = 0.25  # of `fine_detail`; photos in focus have 0.4 or more
_PICTURES_TO_CHOOSE_BY = 7
_SAMPLE_PX = 768


@dataclass(frozen=True)
class GoodPicture:
    name: str
    piece: str  # pictures of one physical piece are held out together
    read: Callable[[], PieceImage]

    @classmethod
    def in_file(cls, path: Path, piece: str) -> "GoodPicture":
        return cls(os.fsencode(path.name).decode(errors="replace"), piece, lambda: PieceImage(read_image(path)))


class GoodPictures:
    """Read one at a time, so that memory does not grow with their number."""

    def __init__(self, pictures: Sequence[GoodPicture], halvings: int | None = None) -> None:
        self._pictures = pictures
        if halvings is None:
            some = pictures[:: max(len(pictures) // _PICTURES_TO_CHOOSE_BY, 1)]
            halvings = int(np.median([halvings_for(_read(each)) for each in some]))
        self.halvings = halvings
        self.layout: Layout | None = None  # once it is known, parts are read upright

    def read(self, number: int) -> Image:
        picture = halved(_read(self._pictures[number]), self.halvings)
        return upright(picture, self.layout.locate(self.layout.thumbnail(picture)) if self.layout else None)[0]


def tiles_of(picture: Image) -> list[Image]:
    """As the station would cut it."""
    tiles = []

    def note(tile: Image, outline: object) -> Inspection:
        tiles.append(tile)
        return Inspection((), 0)

    tiler = Tiler(note, REACH_PX)
    tiler.feed(Rows(picture))
    tiler.flush()
    return tiles


def halvings_for(picture: Image) -> int:
    """A picture is halved while that loses next to nothing, or while it is larger than any flaw needs."""
    for halvings in range(MOST_HALVINGS):
        side_px = min(picture.shape[:2])
        if side_px <= _WORKING_SIDES_PX[1] and (
            side_px < 2 * _WORKING_SIDES_PX[0] or fine_detail(picture) > _SOFT_RATIO
        ):
            return halvings
        picture = halved(picture)
    return MOST_HALVINGS


def fine_detail(picture: Image) -> float:
    """The strength of the finest octave over that of the strongest of the next three, in the picture's middle."""
    top, left = (max(side - _SAMPLE_PX, 0) // 2 for side in picture.shape[:2])
    light, strengths = log_light(picture[top : top + _SAMPLE_PX, left : left + _SAMPLE_PX]), []
    for _ in range(4):
        smooth = cv2.GaussianBlur(light, (5, 5), 1)
        strengths.append(float(np.abs(light - smooth).mean()) + 1e-6)
        light = halved(smooth)
    return strengths[0] / max(strengths[1:])


def _read(source: GoodPicture) -> Image:
    picture = as_the_model_sees(source.read())
    if min(picture.shape[:2]) < _SMALLEST_SIDE_PX:
        raise InputError(
            f"{source.name}: under {_SMALLEST_SIDE_PX} pixels a side, which is too small to learn from. Remove it."
        )
    if blank := visibility(picture).blank:
        raise InputError(f"{source.name}: {blank}. Remove it, or take it again.")
    return picture
