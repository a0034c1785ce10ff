"""Outlines and sizes of findings."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np
from numpy.typing import NDArray

from flawline.types import Box, Finding, Image, Mask


def contours(mask: Mask) -> list[NDArray[np.int32]]:
    """The outer edges of a mask's parts, each N x 2 as x, y."""
    found, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    return [points[:, 0] for points in found]


def mask_within(finding: Finding, box: Box) -> Mask:
    """The finding's mask as it lies in another box of the same picture."""
    left, top, right, bottom = box
    mask = np.zeros((bottom - top, right - left), bool)
    _paint(mask, finding.moved(-left, -top))
    return mask


def covered_share(finding: Finding, others: Iterable[Finding]) -> float:
    """The share of a finding's pixels that lie in any of the others."""
    left, top = finding.box_px[:2]
    covered = paint_mask((other.moved(-left, -top) for other in others), *finding.mask.shape)
    return int(np.count_nonzero(covered & finding.mask)) / max(int(np.count_nonzero(finding.mask)), 1)


def paint_mask(findings: Iterable[Finding], height_px: int, width_px: int) -> Mask:
    mask = np.zeros((height_px, width_px), bool)
    for finding in findings:
        _paint(mask, finding)
    return mask


def rescaled(finding: Finding, across: float, along: float) -> Finding:
    """The finding in a picture `across` times as wide and `along` times as high."""
    x0, y0, x1, y1 = finding.box_px
    left, top = int(x0 * across), int(y0 * along)
    width, height = max(round(x1 * across) - left, 1), max(round(y1 * along) - top, 1)
    cover = cv2.resize(finding.mask.astype(np.float32), (width, height), interpolation=cv2.INTER_LINEAR)
    return replace(
        finding,
        box_px=(left, top, left + width, top + height),
        mask=cover >= cover.max() / 2,
        exact_area_px=finding.area_px * across * along,
    )


def draw_overlay(image: Image, findings: Iterable[Finding]) -> Image:
    """A copy of the picture with each finding outlined and named."""
    overlay = image.copy()
    for finding in findings:
        left, top = finding.box_px[:2]
        cv2.polylines(
            overlay,
            [points + np.array((left, top), np.int32) for points in contours(finding.mask)],
            True,
            (0, 0, 255),
            2,
        )
        caption, place = f"{finding.label} {finding.score:.2f}", (left, max(top - 6, 12))
        (width, height), below = cv2.getTextSize(caption, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
        cv2.rectangle(overlay, (left, place[1] - height), (left + width, place[1] + below), (0, 0, 0), -1)
        cv2.putText(overlay, caption, place, cv2.FONT_HERSHEY_SIMPLEX, 0.5, (255, 255, 255), 1, cv2.LINE_AA)
    return overlay


def _paint(mask: Mask, finding: Finding) -> None:
    x0, y0, x1, y1 = finding.box_px
    left, top, right, bottom = max(x0, 0), max(y0, 0), min(x1, mask.shape[1]), min(y1, mask.shape[0])
    if left < right and top < bottom:
        mask[top:bottom, left:right] |= finding.mask[top - y0 : bottom - y0, left - x0 : right - x0]
