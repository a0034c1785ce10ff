"""Fits a picture into a network's input as Ultralytics does: shrunk or enlarged evenly, centred, and padded grey."""

from dataclasses import dataclass

import cv2
import numpy as np

from flawline.types import Floats, Image

_PADDING_LEVEL = 114


@dataclass(frozen=True)
class Letterbox:
    """Sizes are width and height."""

    picture_px: tuple[int, int]
    fitted_px: tuple[int, int]
    input_px: tuple[int, int]

    @classmethod
    def of(cls, picture_px: tuple[int, int], gain: float, input_px: tuple[int, int], stride_px: int = 0) -> "Letterbox":
        """With a stride, the network takes any multiple of it, so it is padded no further."""
        width, height = (min(max(round(side * gain), 1), most) for side, most in zip(picture_px, input_px, strict=True))
        if stride_px:
            input_px = width + (input_px[0] - width) % stride_px, height + (input_px[1] - height) % stride_px
        return cls(picture_px, (width, height), input_px)

    @property
    def corner_px(self) -> np.ndarray:
        return np.subtract(self.input_px, self.fitted_px) // 2

    @property
    def gains(self) -> np.ndarray:
        return np.divide(self.fitted_px, self.picture_px)

    def filled(self, image: Image) -> Image:
        left, top = self.corner_px.tolist()
        right, bottom = (np.subtract(self.input_px, self.fitted_px) - self.corner_px).tolist()
        fitted = cv2.resize(image, self.fitted_px, interpolation=cv2.INTER_LINEAR)
        return cv2.copyMakeBorder(fitted, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(_PADDING_LEVEL,) * 3)

    def in_picture(self, boxes: Floats) -> np.ndarray:
        """N x 4 boxes of the input, in whole pixels of the picture. Those in the padding come out empty."""
        corners = (boxes.reshape(-1, 2, 2) - self.corner_px) / self.gains
        return np.clip(corners.round(), 0, self.picture_px).astype(int).reshape(-1, 4)

    def sampled(self, plane: Floats, box_px: tuple[int, int, int, int]) -> np.ndarray:
        """A coarse map of the whole input, at each pixel of a box in the picture."""
        shrink = np.divide(plane.shape[::-1], self.input_px)
        steps = self.gains * shrink
        first = (np.add(box_px[:2], 0.5) * self.gains + self.corner_px) * shrink - 0.5
        size, flags = (box_px[2] - box_px[0], box_px[3] - box_px[1]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(plane, np.c_[np.diag(steps), first], size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
