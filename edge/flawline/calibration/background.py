"""Reads the empty belt: its colour, the lane between the rails, and a fixed patch by which to watch the light."""

import cv2
import numpy as np

from flawline.calibration.shots import Unfit
from flawline.types import Box, Image

_BELT_TOLERANCE = 25
_RIM_PX = 4
_PATCH_LEVELS = (60, 235)
_LEAST_PATCH_PX = 12


def belt_colours(empty: Image) -> Image:
    return np.median(empty, axis=0).round().astype(np.uint8)


def find_lane(empty: Image, stray_share: float = 0.03) -> tuple[int, int]:
    """From the first to the last column that looks like the middle of the view, but for a share of its rows."""
    width = empty.shape[1]
    belt = np.median(empty[::4, width // 3 : -width // 3 : 4], axis=(0, 1))
    unlike = np.abs(cv2.blur(empty, (3, 9))[::2] - belt).max(axis=2) > _BELT_TOLERANCE + 0.15 * belt.max()
    is_belt = (unlike.mean(axis=0) < stray_share).astype(np.uint8)
    columns = np.flatnonzero(cv2.morphologyEx(is_belt[None], cv2.MORPH_OPEN, np.ones((1, width // 16 * 2 + 1))))
    if len(columns) < width / 4:
        raise Unfit("What lies in the middle of the view is not even. Take off all else, and brush off dust.")
    left, right = int(columns[0]), int(columns[-1]) + 1
    return left + _RIM_PX * (left > 0), right - _RIM_PX * (right < width)


def check_empty(empty: Image, lane_px: tuple[int, int]) -> None:
    lane = empty[:, slice(*lane_px)]
    if (np.abs(lane.astype(np.int16) - belt_colours(lane)).max(axis=2) > 2 * _BELT_TOLERANCE).mean() > 0.01:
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
