"""Flat field, white balance and lens correction, applied to only those rows of a frame that are needed."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import kernel
from flawline.types import Image

GAMMA = 2.2
"""Ordinary pictures hold light to the power of one over this."""
_GAIN_BITS = 10


@dataclass(frozen=True, eq=False)
class Correction:
    """corrected = (table[straightened raw] - dark) x gain. The fields have the corrected picture's height and width."""

    dark: Image
    gain: NDArray[np.uint16]
    maps: tuple[np.ndarray, np.ndarray] | None  # for cv2.remap, in its fixed-point form
    columns: slice  # of the raw frame, where there are no maps
    table: Image | None = None  # 256 levels, for a camera whose response is not the power law that is wanted

    @classmethod
    def build(
        cls,
        size_px: tuple[int, int],
        dark: np.ndarray | None = None,
        gain: np.ndarray | None = None,
        source_xy: NDArray[np.float32] | None = None,
        table: Image | None = None,
    ) -> "Correction":
        """`dark` and `gain` cover the raw frame at any resolution, with three channels.

        `source_xy`, height x width x 2, tells for each corrected pixel where it lies in the raw frame.
        """
        maps = None if source_xy is None else cv2.convertMaps(source_xy, None, cv2.CV_16SC2)

        def spread(field: np.ndarray | None, default: float) -> np.ndarray:
            small = np.full((1, 1, 3), default, np.float32) if field is None else field.astype(np.float32)
            full = cv2.resize(small, size_px, interpolation=cv2.INTER_LINEAR)
            return full if maps is None else _straighten(full, maps)

        fixed_gain = np.clip(np.rint(spread(gain, 1) * 2**_GAIN_BITS), 0, 2**14).astype(np.uint16)
        return cls(np.clip(np.rint(spread(dark, 0)), 0, 255).astype(np.uint8), fixed_gain, maps, slice(None), table)

    @property
    def size_px(self) -> tuple[int, int]:
        return self.dark.shape[1], self.dark.shape[0]

    def of_columns(self, columns: slice) -> "Correction":
        """The same correction for some columns of the whole frame only."""

        def cut(array: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(array[:, columns])

        maps = self.maps and (cut(self.maps[0]), cut(self.maps[1]))
        return replace(self, dark=cut(self.dark), gain=cut(self.gain), maps=maps, columns=columns)

    def apply(self, raw: Image, rows: slice = slice(None), drift_gain: float = 1.0) -> Image:
        """`drift_gain` makes up for a lamp that has drifted since calibration."""
        if self.maps:
            picked = _straighten(raw, (self.maps[0][rows], self.maps[1][rows]))
        else:
            start, stop, step = self.columns.indices(raw.shape[1])
            picked = (
                _pick_columns(raw[rows], start, stop, step)
                if step > 1
                else np.ascontiguousarray(raw[rows, self.columns])
            )
        if self.table is not None and picked.size:
            picked = cv2.LUT(picked, self.table)
        corrected = np.empty_like(picked)
        _level(
            picked.ravel(),
            self.dark[rows].ravel(),
            self.gain[rows].ravel(),
            drift_gain / 2**_GAIN_BITS,
            corrected.ravel(),
        )
        return corrected


def _straighten(image: np.ndarray, maps: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    return cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@kernel
def _pick_columns(raw: Image, start: int, stop: int, step: int) -> Image:
    """`raw[:, start:stop:step]`, which numpy copies ten times slower."""
    picked = np.empty((raw.shape[0], (stop - start + step - 1) // step, 3), np.uint8)
    for y in range(picked.shape[0]):
        for x in range(picked.shape[1]):
            for band in range(3):
                picked[y, x, band] = raw[y, start + x * step, band]
    return picked


@kernel
def _level(raw: np.ndarray, dark: np.ndarray, gain: np.ndarray, scale: float, out: np.ndarray) -> None:
    factor, half, white = np.float32(scale), np.float32(0.5), np.float32(255)
    for index in range(raw.size):
        level = (np.float32(raw[index]) - np.float32(dark[index])) * np.float32(gain[index]) * factor + half
        # What the sensor clipped stays white, so that glare is still known for what it is.
        out[index] = np.uint8(255) if raw[index] == 255 else np.uint8(min(max(level, np.float32(0)), white))
