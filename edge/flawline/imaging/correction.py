"""Flat field, white balance and lens correction, applied to only those rows of a frame that are needed."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.imaging.compiled import flat_rows, kernel
from flawline.types import Floats, Image

GAMMA = 2.2
"""Ordinary pictures hold light to the power of one over this."""
_GAIN_BITS = 10
_FIELD_ROWS = 4  # of the picture share a row of the fields, which are smooth and would else be most of what is read


@dataclass(frozen=True, eq=False)
class Correction:
    """corrected = (table[straightened raw] - dark) x gain. The fields have the corrected picture's width."""

    height_px: int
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
            """Band by band, since whole frames of floats would set the station's peak of memory."""
            small = np.full((1, 1, 3), default, np.float32) if field is None else field.astype(np.float32)
            return cv2.merge([_spread_band(band, size_px, maps) for band in cv2.split(small)])

        fixed_gain = np.clip(np.rint(spread(gain, 1) * 2**_GAIN_BITS), 0, 2**14).astype(np.uint16)
        dark_levels = np.clip(np.rint(spread(dark, 0)), 0, 255).astype(np.uint8)
        return cls(size_px[1], dark_levels, fixed_gain, maps, slice(None), table)

    @property
    def size_px(self) -> tuple[int, int]:
        return self.dark.shape[1], self.height_px

    def of_columns(self, columns: slice) -> "Correction":
        """The same correction for some columns of the whole frame only."""

        def cut(array: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray(array[:, columns])

        maps = self.maps and (cut(self.maps[0]), cut(self.maps[1]))
        return replace(self, dark=cut(self.dark), gain=cut(self.gain), maps=maps, columns=columns)

    def apply(self, raw: Image, rows: slice = slice(None), drift_gain: float = 1.0) -> Image:
        """`drift_gain` makes up for a lamp that has drifted since calibration."""
        field_rows = np.arange(self.height_px)[rows]
        left, stop, step = self.columns.indices(raw.shape[1])
        source, source_rows = np.ascontiguousarray(raw), field_rows.copy()
        if self.maps or step > 1 or self.table is not None:
            if self.maps:
                source = _straighten(raw, (self.maps[0][rows], self.maps[1][rows]))
            else:
                source = _pick(source, source_rows, left, stop, step) if step > 1 else raw[rows, left:stop]
            source = source if self.table is None or not source.size else cv2.LUT(source, self.table)
            source_rows, left = np.arange(len(field_rows)), 0
        flat = _level(
            flat_rows(source),
            source_rows,
            3 * left,
            flat_rows(self.dark),
            flat_rows(self.gain),
            field_rows // _FIELD_ROWS,
            float(drift_gain),
        )
        return flat.reshape(len(flat), self.dark.shape[1], 3)


def _spread_band(small: Floats, size_px: tuple[int, int], maps: tuple[np.ndarray, np.ndarray] | None) -> Floats:
    band = cv2.resize(small, size_px, interpolation=cv2.INTER_LINEAR)
    band = band if maps is None else _straighten(band, maps)
    band = cv2.copyMakeBorder(band, 0, -size_px[1] % _FIELD_ROWS, 0, 0, cv2.BORDER_REPLICATE)
    return cv2.resize(band, (size_px[0], len(band) // _FIELD_ROWS), interpolation=cv2.INTER_AREA)


def _straighten(image: np.ndarray, maps: tuple[np.ndarray, np.ndarray]) -> np.ndarray:
    return cv2.remap(image, *maps, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


@kernel
def _pick(raw: Image, rows: np.ndarray, start: int, stop: int, step: int) -> Image:
    """`raw[rows, start:stop:step]`, which numpy copies ten times slower."""
    picked = np.empty((len(rows), (stop - start + step - 1) // step, 3), np.uint8)
    for y in range(picked.shape[0]):
        for x in range(picked.shape[1]):
            for band in range(3):
                picked[y, x, band] = raw[rows[y], start + x * step, band]
    return picked


@kernel
def _level(
    raw: Image, rows: np.ndarray, left: int, darks: Image, gains: np.ndarray, field_rows: np.ndarray, drift: float
) -> Image:
    """Each row of the arrays is flat."""
    corrected, gain = np.empty((len(rows), darks.shape[1]), np.uint8), np.empty(darks.shape[1], np.uint16)
    for y in range(len(rows)):
        if y == 0 or field_rows[y] != field_rows[y - 1]:
            calibrated = gains[field_rows[y]]
            for index in range(len(gain)):
                gain[index] = np.uint16(np.float32(calibrated[index]) * np.float32(drift) + np.float32(0.5))
        _level_row(raw[rows[y], left:], darks[field_rows[y]], gain, corrected[y])
    return corrected


@kernel
def _level_row(raw: Image, dark: Image, gain: np.ndarray, out: Image) -> None:
    """In 16 bits, by the upper half of a product: twice as quick as in floats, and as exact."""
    u8, u16, u32 = np.uint8, np.uint16, np.uint32
    for index in range(len(out)):
        light = u16(u16(u8(max(raw[index], dark[index]) - dark[index])) << u16(17 - _GAIN_BITS))
        twice = u16(u32(u32(light) * u32(gain[index])) >> u32(16))
        # What the sensor clipped stays white, so that glare is still known for what it is.
        out[index] = u8(255) if raw[index] == 255 else u8(min(u16(u16(twice + u16(1)) >> u16(1)), u16(255)))
