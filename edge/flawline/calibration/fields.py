"""Dark and flat field: corrected = (raw - dark) x white / (flat - dark), for each colour, on power-law levels."""

from collections.abc import Iterable

import cv2
import numpy as np

from flawline.calibration.shots import Unfit, reduced
from flawline.types import Image

_FLAT_CELL_PX, _DARK_CELL_PX = 4, 32
_SMOOTHING_CELLS = 2
_DEEPEST_SHADE = 0.2
_BRIGHTEST_DARK = 32


def flat_field(frames: Iterable[Image], lane_px: tuple[int, int] | None, table: Image | None) -> np.ndarray:
    """In raw levels. Only the lane has to be covered by the card."""
    flat = _mean(frames, _FLAT_CELL_PX)
    left, right = (side // _FLAT_CELL_PX for side in lane_px or (0, flat.shape[1] * _FLAT_CELL_PX))
    lane = flat[:, left:right]
    grey = np.maximum(lane.mean(axis=2), 1)
    if (lane > 252).mean() > 0.002:
        raise Unfit("The card is burnt out in places. Use a matt card, or less light, and go back a step.")
    if (np.abs(grey / _smoothed(grey, 6) - 1) > 0.12).mean() > 0.002:
        raise Unfit("Something other than the card is in view. Use a clean, plain one that fills the whole picture.")
    if shading(lane, table, 1) > 1 - _DEEPEST_SHADE or grey.max() < 50:
        raise Unfit("Part of the view gets too little light to be evened out. Spread the lamp's light more widely.")
    return _smoothed(flat, _SMOOTHING_CELLS)


def dark_field(frames: Iterable[Image]) -> np.ndarray:
    dark = _mean(frames, _DARK_CELL_PX)
    if dark.max() > _BRIGHTEST_DARK or np.ptp(dark.mean(axis=2)) > 5:
        raise Unfit("Light still reaches the camera. Cover the lens fully.")
    return dark


def shading(flat: np.ndarray, table: Image | None, gamma: float) -> float:
    """The share of the light that the darkest part lacks; with a gamma of 1, the share of the level."""
    grey = np.maximum(_recoded(flat, table).mean(axis=2), 1)
    return float(1 - (grey.min() / grey.max()) ** gamma)


def gain_field(flat: np.ndarray, dark: np.ndarray | None, white_level: float, table: Image | None) -> np.ndarray:
    signal = _recoded(flat, table) - (0 if dark is None else cv2.resize(dark, flat.shape[1::-1]))
    return (white_level / np.maximum(signal, white_level / 15)).astype(np.float16)


def _recoded(field: np.ndarray, table: Image | None) -> np.ndarray:
    return field if table is None else np.interp(field, np.arange(256), table)


def _mean(frames: Iterable[Image], cell_px: int) -> np.ndarray:
    return np.mean([reduced(pixels, cell_px) for pixels in frames], axis=0)


def _smoothed(field: np.ndarray, sigma_cells: int) -> np.ndarray:
    """Carries the slope on past the rim, where shading is steepest and a mirrored rim would flatten it."""
    rim = 3 * sigma_cells
    padded = np.pad(field, [(rim, rim)] * 2 + [(0, 0)] * (field.ndim - 2), "reflect", reflect_type="odd")
    return cv2.GaussianBlur(padded, (0, 0), sigma_cells)[rim:-rim, rim:-rim]
