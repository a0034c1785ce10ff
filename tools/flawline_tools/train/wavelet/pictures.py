"""Grey pictures with what is known of each pixel, from masks, boxes or folders of patches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from flawline.methods.wavelet.haar import padded_to_roots
from flawline.types import Image, Mask
from flawline_tools.datasets import Label, Sample

_MOST_MEGAPIXELS = 100


@dataclass(frozen=True, eq=False)
class Picture:
    """Mirrored out to whole root blocks. A pixel may be neither: in a loose box, but outside the mask."""

    grey: Image
    defect: Mask
    background: Mask
    outlined: bool  # `defect` is a true mask, not boxes


def read_pictures(samples: Sequence[Sample], random: np.random.Generator) -> list[Picture]:
    """A random choice of the samples, up to a total size that bounds the trainer's memory."""
    pictures, pixels = [], 0
    for index in random.permutation(len(samples)):
        pictures.append(read_picture(samples[index]))
        pixels += pictures[-1].grey.size
        if pixels > _MOST_MEGAPIXELS * 1e6:
            break
    # A texture such as crazing goes on beyond its boxes, so their surroundings count only where masks give too little.
    around = {True: 0, False: 0}
    for picture in pictures:
        around[picture.outlined] += int(picture.background.sum()) if picture.defect.any() else 0
    if around[True] < around[False]:
        return pictures
    return [replace(picture, background=picture.background & picture.outlined) for picture in pictures]


def labels_of(sample: Sample, size_px: tuple[int, ...]) -> tuple[Label, ...]:
    """A patch from a folder of defects is one defect from edge to edge."""
    if sample.labels or sample.is_clear:
        return sample.labels
    return (Label(sample.image_class or "", (0, 0, size_px[1], size_px[0])),)


def read_picture(sample: Sample) -> Picture:
    grey = cv2.cvtColor(sample.read(), cv2.COLOR_BGR2GRAY)
    boxed = np.zeros(grey.shape, bool)
    for label in labels_of(sample, grey.shape):
        left, top, right, bottom = map(round, label.box_px)
        boxed[top:bottom, left:right] = True
    mask = sample.true_mask()
    defect = boxed if mask is None else mask
    defect, background = (padded_to_roots(marked.view(np.uint8)).view(bool) for marked in (defect, ~(boxed | defect)))
    return Picture(padded_to_roots(grey), defect, background, outlined=mask is not None)


def even_weights(blocks: Sequence[np.ndarray]) -> np.ndarray:
    """Weights for all pictures' blocks, in one row, under which a thin scratch counts as much as a wide field."""
    return np.concatenate([marked.ravel() / max(np.count_nonzero(marked), 1) for marked in blocks])


def block_shares(mask: Mask, scale: int) -> np.ndarray:
    """The share of each block of that scale, from 1, that the mask covers."""
    return cv2.resize(mask.astype(np.float32), None, fx=0.5**scale, fy=0.5**scale, interpolation=cv2.INTER_AREA)
