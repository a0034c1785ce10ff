"""Labelled photos of wood, described once as they are and as another rig might have taken them."""

import math
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from flawline.errors import InputError
from flawline.files.images import decode_image, encode_image, list_images, read_image
from flawline.species.catalogue import Photo
from flawline.species.description import describe
from flawline.species.photos import short_side_px, working_side_px, working_view
from flawline.species.references import Reference
from flawline.types import Floats, Image
from flawline_tools.evaluation.species_queries import Query, make_query

_MOST_PHOTOS_EACH = 10
_AUGMENTATIONS = 2


@dataclass(frozen=True, eq=False)
class Sample:
    reference: Reference
    query: Query
    augmented: Floats  # descriptions of the whole photo

    @property
    def species(self) -> str:
        return self.query.species


def read_samples(folder: Path) -> list[Sample]:
    """`folder` holds a folder for each species."""
    random, samples = np.random.default_rng(0), []
    for inner in sorted(path for path in folder.iterdir() if path.is_dir()):
        paths = list_images(inner)
        samples += [
            _sample(inner.name, path, random) for path in paths[:: math.ceil(len(paths) / _MOST_PHOTOS_EACH) or 1]
        ]
    if not samples:
        raise InputError(f"{folder}: it has no folders of photos. Give a folder with one folder for each species.")
    return samples


def _sample(species: str, path: Path, random: np.random.Generator) -> Sample:
    picture = read_image(path)
    side_px = short_side_px(picture)
    query = make_query(species, picture, side_px)
    photo = Photo(id=query.photo_id, species=species, name=path.name, side_px=side_px)
    zoom = working_side_px(side_px) / side_px
    changed = (_augmented(picture, random) for _ in range(_AUGMENTATIONS))
    augmented = np.array([describe(working_view(each, zoom * short_side_px(each))).whole for each in changed])
    return Sample(Reference(photo, path, query.plain[0].description, query.plain[0].quality), query, augmented)


def _augmented(picture: Image, random: np.random.Generator) -> Image:
    """Another turn, magnification, focus, lamp, tone curve, noise and compression."""
    zoom = math.exp(random.uniform(-0.15, 0.15))
    side_px = int(0.6 * zoom * short_side_px(picture))
    centre = np.array(picture.shape[1::-1]) / 2
    matrix = cv2.getRotationMatrix2D(centre, random.uniform(0, 360), zoom)
    matrix[:, 2] += side_px / 2 - centre
    turned = cv2.warpAffine(picture, matrix, (side_px, side_px), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)
    lit = cv2.GaussianBlur(turned, (0, 0), random.uniform(0.1, 1.2)) / 255 * random.uniform(0.55, 1.05, 3)
    noisy = 255 * lit ** math.exp(random.uniform(-0.25, 0.25)) + random.normal(0, random.uniform(0, 3), lit.shape)
    return decode_image(encode_image(noisy.clip(0, 255).astype(np.uint8), quality=int(random.uniform(60, 95))), "photo")
