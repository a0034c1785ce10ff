"""The steps from a coarse map to a finding's mask: enlarge it, keep the shapes that belong, and crop."""

from collections.abc import Iterator

import cv2
import numpy as np

from flawline.imaging.compiled import kernel
from flawline.types import Box, Mask


def enlarged(coarse: np.ndarray, factor: int) -> np.ndarray:
    """Bilinear, with each value standing for the middle of its `factor` x `factor` pixels."""
    return cv2.resize(coarse, None, fx=factor, fy=factor, interpolation=cv2.INTER_LINEAR)


@kernel
def seeded_shapes(mask: Mask, seeds: Mask, least_share: float, connectivity: int) -> Mask:
    """The 4- or 8-connected shapes of `mask` that have more than `least_share` of their pixels in `seeds`.

    A scanline fill. On a defect's crop it is quicker than OpenCV's labelling with a look-up behind it.
    """
    height, width = mask.shape
    unvisited, kept = mask.copy(), np.zeros(mask.shape, np.bool_)
    runs = np.empty((height * (width // 2 + 1), 3), np.int32)  # row, start and stop
    diagonal = int(connectivity == 8)
    for seed_y in range(height):
        for seed_x in range(width):
            if not (unvisited[seed_y, seed_x] and seeds[seed_y, seed_x]):
                continue
            _take_run(unvisited, seed_y, seed_x, runs, 0)
            count, done, pixels, seeded = 1, 0, 0, 0
            while done < count:
                y, start, stop = runs[done, 0], runs[done, 1], runs[done, 2]
                done, pixels = done + 1, pixels + stop - start
                for x in range(np.uintp(start), np.uintp(stop)):
                    seeded += seeds[y, x]
                for row in (y - 1, y + 1):
                    if 0 <= row < height:
                        for x in range(max(start - diagonal, 0), min(stop + diagonal, width)):
                            if unvisited[np.uintp(row), np.uintp(x)]:
                                _take_run(unvisited, row, x, runs, count)
                                count += 1
            if seeded > least_share * pixels:
                for run in range(count):
                    kept[runs[run, 0], runs[run, 1] : runs[run, 2]] = True
    return kept


@kernel
def _take_run(unvisited: Mask, y: int, x: int, runs: np.ndarray, index: int) -> None:
    start, stop = x, x + 1
    while start > 0 and unvisited[y, np.uintp(start - 1)]:
        start -= 1
    while stop < unvisited.shape[1] and unvisited[y, np.uintp(stop)]:
        stop += 1
    for column in range(np.uintp(start), np.uintp(stop)):
        unvisited[y, column] = False
    runs[index, 0], runs[index, 1], runs[index, 2] = y, start, stop


def shapes(mask: Mask) -> Iterator[tuple[Box, Mask]]:
    """The box of each 8-connected shape, and the shape within it.

    For a few shapes in a large mask, following their borders is several times as quick as labelling every pixel.
    """
    borders, nesting = cv2.findContours(mask.view(np.uint8), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    for index, border in enumerate(borders):
        if nesting[0, index, 3] < 0:  # no hole's
            x, y, width, height = cv2.boundingRect(border)
            crop, (seed_x, seed_y) = mask[y : y + height, x : x + width].astype(np.uint8), border[0, 0].tolist()
            cv2.floodFill(crop, None, (seed_x - x, seed_y - y), 2, flags=8)
            yield (x, y, x + width, y + height), crop == 2


def cropped(mask: Mask, left_px: int = 0, top_px: int = 0, holding: Box | None = None) -> tuple[Box, Mask]:
    """The tightest box round a mask whose corner lies at `left_px`, `top_px`, and the mask within that box.

    The box also covers `holding`, which must lie within the mask's extent.
    """
    x, y, width, height = cv2.boundingRect(mask.view(np.uint8))
    left, top, right, bottom = left_px + x, top_px + y, left_px + x + width, top_px + y + height
    if holding and not width:
        left, top, right, bottom = holding
    elif holding:
        left, top = min(left, holding[0]), min(top, holding[1])
        right, bottom = max(right, holding[2]), max(bottom, holding[3])
    return (left, top, right, bottom), mask[top - top_px : bottom - top_px, left - left_px : right - left_px]
