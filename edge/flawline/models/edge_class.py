"""Names by its place what a method could not name by its look: wane is bark or shaded wood along a side."""

import colorsys
from dataclasses import replace

import cv2
import numpy as np

from flawline.models.mirroring import Edges
from flawline.models.soundness.unknown import LABEL as UNKNOWN
from flawline.types import Finding, Image

_REACH_PX = 24  # an outline may stop this short of the side
_LEAST_ROW_SHARE = 0.5
_LEAST_SLENDERNESS = 2.0  # length over mean width; a hand or a spill reaches further in
_MOST_WIDTH_SHARE = 0.5  # of the piece's
_GREY_SATURATION = 0.15
_BROWN_HUES = 12, 55  # in degrees; by hue, since cameras differ most in saturation


def named_by_place(finding: Finding, label: str, outline: Edges | None, pixels: Image) -> Finding:
    """An unknown band along a side of the piece gets `label`, if it is grey or brown and darker than its rows."""
    if finding.label != UNKNOWN:
        return finding
    left, top, right, bottom = finding.box_px
    mask, rows = finding.mask, pixels[top:bottom]
    sides = np.array([[0, pixels.shape[1]]]) if outline is None else outline[top:bottom]
    width_px = finding.area_px / len(mask)
    if width_px > min(len(mask) / _LEAST_SLENDERNESS, _MOST_WIDTH_SHARE * np.ptp(sides, axis=1).max()):
        return finding
    gaps = left + mask.argmax(axis=1) - sides[:, 0], sides[:, 1] - right + mask[:, ::-1].argmax(axis=1)
    if max(np.mean((gap <= _REACH_PX) & mask.any(axis=1)) for gap in gaps) < _LEAST_ROW_SHARE:
        return finding
    colour = cv2.mean(rows[:, left:right], np.ascontiguousarray(mask).view(np.uint8))[:3]
    hue, saturation, _ = colorsys.rgb_to_hsv(*colour[::-1])
    is_bark_like = saturation < _GREY_SATURATION or _BROWN_HUES[0] < 360 * hue < _BROWN_HUES[1]
    is_darker = colour[1] < np.median(rows[::8, sides.min() : sides.max() : 8, 1])
    return replace(finding, label=label) if is_bark_like and is_darker else finding
