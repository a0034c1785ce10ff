"""A small view of a picture around one of its boxes, for pages that show many."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawline.types import Image
from flawline_tools.datasets.samples import LabelBox


@dataclass(frozen=True, eq=False)
class Thumbnail:
    pixels: Image
    area: tuple[slice, slice]  # the picture's rows and columns that it shows
    zoom: float

    @classmethod
    def of(cls, image: Image, box_px: LabelBox | None, context: float, least_px: int, side_px: int) -> "Thumbnail":
        """It shows `context` times the box's longer side, and at least `least_px`; with no box, the whole picture."""
        size = np.array(image.shape[1::-1])
        start, end = np.reshape(box_px or (0, 0, *size), (2, 2))
        view = np.minimum(max(context * (end - start).max(), least_px), size).astype(int)
        left, top = np.clip((start + end - view) / 2, 0, size - view).astype(int)
        area, zoom = np.s_[top : top + view[1], left : left + view[0]], side_px / view.max()
        shown_size = np.maximum(view * zoom, 1).astype(int).tolist()
        interpolation = cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC
        return cls(cv2.resize(image[area], shown_size, interpolation=interpolation), area, zoom)

    def corners(self, box_px: LabelBox) -> np.ndarray:
        """Of a box in the picture: 2 x 2, in the thumbnail's pixels."""
        return (np.reshape(box_px, (2, 2)) - (self.area[1].start, self.area[0].start)) * self.zoom
