"""What an industrial camera's files do not say of themselves: their bit depth and Bayer pattern."""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from flawline.errors import InputError
from flawline.types import Image

Bayer = Literal["RGGB", "BGGR", "GRBG", "GBRG"]

_MOSAIC_CONTRAST = 0.12  # between red and blue sites, as a share of the brightest
_LEAST_MOSAIC_SIDE_PX, _MOSAIC_SAMPLE_PX = 64, 512


@dataclass(frozen=True)
class RawFormat:
    bits: int | None = None  # of files with more than 8: white is 2 ** bits - 1
    bayer: Bayer | None = None  # the first two pixels of the first two rows

    def develop(self, values: np.ndarray, name: str) -> Image:
        """8-bit B, G, R from grey or B, G, R of any depth."""
        if values.dtype != np.uint8:
            values = self._to_8_bits(values, name)
        if not self.bayer:
            return values if values.ndim == 3 else cv2.cvtColor(values, cv2.COLOR_GRAY2BGR)
        if values.ndim == 3 and np.ptp(values[::8, ::8], axis=2).max() > 2:
            raise InputError(f"{name}: it is in colour already. State no Bayer pattern for it.")
        mosaic = values if values.ndim == 2 else cv2.extractChannel(values, 1)
        return cv2.cvtColor(mosaic, getattr(cv2, f"COLOR_Bayer{self.bayer}2BGR"))

    def _to_8_bits(self, values: np.ndarray, name: str) -> Image:
        highest, bits = values.max(), self.bits or 16
        if values.dtype.kind == "f" or values.min() < 0 or highest >= 2**16:
            raise InputError(f"{name}: its values do not tell where white is. Save it with 8 or 16 bits.")
        if not self.bits and highest < 2**14:
            likely = 12 if highest < 2**12 else 14
            raise InputError(
                f"{name}: its values reach {highest}, which does not tell where white is. State the depth, with "
                f"`inspect --bits {likely}` or a folder camera's `bits: {likely}`, or save it with 8 bits."
            )
        if highest >= 2**bits:
            raise InputError(f"{name}: its values reach {highest}, which {bits} bits cannot hold. State more bits.")
        return (values >> (bits - 8)).astype(np.uint8)


AS_SAVED = RawFormat()


def refuse_mosaic(grey: Image, name: str) -> None:
    """Of the four sites in a Bayer cell, the two green ones on a diagonal are alike, and the other two differ."""
    if min(grey.shape[:2]) < _LEAST_MOSAIC_SIDE_PX:
        return
    top, left = (max(side - _MOSAIC_SAMPLE_PX, 0) // 2 for side in grey.shape[:2])
    middle = grey[top : top + _MOSAIC_SAMPLE_PX, left : left + _MOSAIC_SAMPLE_PX, 0]
    sites = [float(middle[row::2, column::2].mean()) for row in (0, 1) for column in (0, 1)]
    alike, unlike = sorted([abs(sites[0] - sites[3]), abs(sites[1] - sites[2])])
    if unlike > _MOSAIC_CONTRAST * max(*sites, 40) and alike < unlike / 5:
        raise InputError(
            f"{name}: it is a colour camera's raw mosaic. State the pattern, with `inspect --bayer RGGB` or a folder "
            "camera's `bayer: RGGB`, or save it in colour."
        )
