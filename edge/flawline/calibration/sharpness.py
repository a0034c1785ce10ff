"""How steep the sharpest edges of a picture are, whatever their contrast."""

import numpy as np

from flawline.imaging.compiled import kernel
from flawline.types import Image

_SPAN_PX = 12
_LEAST_CONTRAST = 50


@kernel
def edge_sharpness(rows: Image) -> float:
    """The share of an edge's rise that falls within two pixels: near 1 in focus, 0 where there is no edge.

    Each row gives its strongest edge, and the second sharpest row counts, as noise can flatter one.
    Only edges that run along the belt are used, since motion does not blur them.
    """
    shares = np.empty(rows.shape[0], np.float32)
    count = 0
    for row in rows[:, :, 1]:
        levels = row.astype(np.int32)
        start, rise = 0, 0
        for x in range(len(row) - _SPAN_PX):
            change = abs(int(levels[x + _SPAN_PX] - levels[x]))
            if change > rise:
                start, rise = x, change
        if rise >= _LEAST_CONTRAST:
            steepest = 0
            for x in range(max(start - 1, 0), min(start + _SPAN_PX, len(row) - 2)):
                steepest = max(steepest, abs(int(levels[x + 2] - levels[x])))
            shares[count] = min(steepest / rise, 1.0)
            count += 1
    return float(np.sort(shares[:count])[count - 2]) if count > 1 else 0.0


def target_sharpness(pixels: Image) -> float:
    """The same share for the dots in the middle of a picture of the target."""
    height, width = pixels.shape[:2]
    middle = pixels[height // 4 : -height // 4, width // 4 : -width // 4, 1].astype(np.int16)
    ink, paper = np.percentile(middle[::2, ::2], (3, 75))
    steepest = np.percentile(np.abs(middle[::2, 2:] - middle[::2, :-2]), 99.5)
    # Blur washes small dots out, which must not pass for a steep edge of little contrast.
    return min(float(steepest / max(paper - ink, 0.6 * paper)), 1.0) if paper - ink > 20 else 0.0
