"""Reads the empty belt: its colours, the lane between the rails, and a fixed patch by which to watch the light."""

import cv2
import numpy as np

from flawline.calibration.shots import Unfit
from flawline.tracking.view import gap_rows
from flawline.types import Box, Floats, Image

_BELT_TOLERANCE = 25
_RIM_PX = 4
_PATCH_LEVELS = (60, 235)
_LEAST_PATCH_PX = 12
_LEAST_ROW_STEP = 1.25  # a roller's rim; dust changes more gently
_ROW_STEP_PX = 8
_DARKEST_REFERENCE = 20.0  # levels; the belt's colours are kept as whole numbers
_LARGEST_THING_SHARE = 0.01


def row_gains(empty: Image) -> Floats:
    """How much brighter each row is than those in which pieces are looked for, height x 1.

    All 1 but for rollers or a gap between two belts.
    """
    width = empty.shape[1]
    levels = np.maximum(np.median(empty[:, width // 3 : -width // 3].mean(axis=2), axis=1), 1)
    levels = cv2.blur(levels.astype(np.float32)[:, None], (1, 3))
    steps = (levels[_ROW_STEP_PX:] + _BELT_TOLERANCE) / (levels[:-_ROW_STEP_PX] + _BELT_TOLERANCE)
    if max(steps.max(), 1 / steps.min()) < _LEAST_ROW_STEP:
        return np.ones_like(levels)
    usual, gap = float(np.median(levels)), gap_rows(levels)
    return levels / (min(usual, max(float(np.median(levels[gap])), _DARKEST_REFERENCE)) if gap else usual)


def without_rows(empty: Image, gains: Floats) -> Image:
    """The belt as it would look with no rollers."""
    return cv2.convertScaleAbs(empty / gains[..., None])


def belt_colours(empty: Image) -> Image:
    return np.median(empty, axis=0).round().astype(np.uint8)


def find_lane(empty: Image, stray_share: float = 0.2) -> tuple[int, int]:
    """From the first to the last column that looks like the middle of the view, but for a share of its rows."""
    width = empty.shape[1]
    smooth = cv2.blur(empty, (3, 9))[::2]
    middle = smooth[::2, width // 3 : -width // 3 : 4]
    belt = np.median(middle, axis=(0, 1))
    dust = np.median(np.abs(middle - belt).max(axis=2))
    unlike = np.abs(smooth - belt).max(axis=2) > _BELT_TOLERANCE + max(0.15 * belt.max(), 2 * dust)
    is_belt = (unlike.mean(axis=0) < stray_share).astype(np.uint8)
    columns = np.flatnonzero(cv2.morphologyEx(is_belt[None], cv2.MORPH_OPEN, np.ones((1, width // 16 * 2 + 1))))
    if len(columns) < width / 4:
        raise Unfit("What lies in the middle of the view is not even. Take off all else, and brush off dust.")
    left, right = int(columns[0]), int(columns[-1]) + 1
    return left + _RIM_PX * (left > 0), right - _RIM_PX * (right < width)


def check_empty(empty: Image, lane_px: tuple[int, int]) -> None:
    """Dust and a few chips may stay; the station learns them."""
    lane = cv2.blur(empty[:, slice(*lane_px)], (5, 5))[::2, ::2]
    apart = np.abs(lane.astype(np.int16) - belt_colours(lane)).max(axis=2)
    if (apart > 2 * _BELT_TOLERANCE + 2 * np.median(apart)).mean() > _LARGEST_THING_SHARE:
        raise Unfit("Something lies on the belt. Clear it, and brush off dust.")


def find_patch(empty: Image, lane_px: tuple[int, int]) -> Box | None:
    """The largest even, light rectangle outside the lane."""
    grey = cv2.blur(empty.mean(axis=2, dtype=np.float32), (5, 5))
    light = cv2.inRange(grey, *_PATCH_LEVELS)
    light[:, slice(*lane_px)] = 0
    stats = cv2.connectedComponentsWithStats(light)[2][1:]
    for left, top, width, height, _ in sorted(stats.tolist(), key=lambda row: -row[4]):
        rim = _RIM_PX + 2
        inside = grey[top + rim : top + height - rim, left + rim : left + max(width - rim, 0)]
        if min(width, height) - 2 * rim >= _LEAST_PATCH_PX and inside.std() < 0.1 * inside.mean():
            return left + rim, top + rim, left + width - rim, top + height - rim
    return None
