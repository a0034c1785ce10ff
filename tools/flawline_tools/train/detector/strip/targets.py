"""What the strip network should answer for a patch, and the loss of what it did answer."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from flawline.imaging.compiled import kernel
from flawline.methods.detector.box_votes import CLASSES, FIT, OUTLINE, PRESENCE, SIDE_GROWTH, SIDE_PX, SIDES
from flawline.methods.detector.cells import CELL_PX, PARTS
from flawline_tools.train.detector.strip.patches import UNKNOWN, Boxes, Views

_CENTRALITY, _BOX_WEIGHT, _FIT_WEIGHT, _CLASS, _SIDES = range(5)
_FIT_SHARE, _PRESENCE_SHARE, _OUTLINE_SHARE = 0.04, 1.2, 9.0  # of the loss, beside the boxes' 1
_USUAL_CELLS = 25 * 25
_NEAR_CELLS = 3


class Batch(NamedTuple):
    pictures: Tensor  # N x H x W bytes
    targets: Tensor  # N x rows x columns x 8
    outlines: Tensor  # N x H/2 x W/2 bytes
    known: Tensor  # the same shape: where the outline was labelled


def cut_batch(views: Views, count: int, side_px: int) -> Batch:
    patches = [views.patch(side_px, side_px) for _ in range(count)]
    targets = np.zeros((count, side_px // CELL_PX, side_px // CELL_PX, _SIDES + 4), np.float32)
    for patch, target in zip(patches, targets, strict=True):
        _paint(patch.boxes, target)
    outlines = np.stack([cv2.resize(p.outline, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for p in patches])
    known = np.stack([patch.outline[::2, ::2] != UNKNOWN for patch in patches])
    return Batch(*map(torch.from_numpy, (np.stack([patch.grey for patch in patches]), targets, outlines, known)))


@kernel
def _paint(boxes: Boxes, target: np.ndarray) -> None:
    """A cell answers for the box in which it lies most centrally."""
    target[..., _FIT_WEIGHT] = 1
    for left, top, right, bottom, kind in boxes:
        across, along = max(right - left, 1.5 * CELL_PX) / 2, max(bottom - top, 1.5 * CELL_PX) / 2
        cells = 4 * across * along / CELL_PX**2
        for row in range(len(target)):
            for column in range(len(target)):
                x, y, cell = (column + 0.5) * CELL_PX, (row + 0.5) * CELL_PX, target[row, column]
                dx, dy = abs(x - (left + right) / 2) / across, abs(y - (top + bottom) / 2) / along
                if max(dx, dy) >= 1 or (1 - dx**2) * (1 - dy**2) <= cell[_CENTRALITY]:
                    continue
                cell[_CENTRALITY], cell[_CLASS] = (1 - dx**2) * (1 - dy**2), kind
                # Large boxes count for more than small ones, but not by their area.
                cell[_BOX_WEIGHT] = cell[_CENTRALITY] ** 2 * cells**-0.85
                cell[_FIT_WEIGHT] = min((60 / cells) ** 0.6, 2.0)
                for side, distance in enumerate((x - left, y - top, right - x, bottom - y)):
                    cell[_SIDES + side] = max(distance, 1.0)


def strip_loss(cells: Tensor, batch: Batch) -> Tensor:
    cells, targets = cells.float(), batch.targets
    inside = targets[..., _CENTRALITY] > 0
    answered, wanted = cells[inside], targets[inside]
    sides = SIDE_PX * torch.exp(SIDE_GROWTH * answered[:, SIDES].clamp(-10, 14))
    overlap = _overlap(sides, wanted[:, _SIDES:])
    kind = functional.cross_entropy(
        answered[:, CLASSES], wanted[:, _CLASS].long(), reduction="none", label_smoothing=0.02
    )
    boxes = (wanted[:, _BOX_WEIGHT] * (2.0 * -overlap.log() + kind)).sum()

    fit = torch.zeros_like(targets[..., 0]).masked_scatter(
        inside, wanted[:, _CENTRALITY] * (overlap.detach() / 0.6).clamp(max=1)
    )
    fit_loss = functional.binary_cross_entropy_with_logits(
        cells[..., FIT], fit, targets[..., _FIT_WEIGHT], reduction="sum"
    )
    presence = _presence_loss(cells[..., PRESENCE], inside, batch.known[:, ::PARTS, ::PARTS])
    # The last two are one verdict for each patch, however large; the first two add up over its area.
    patches = inside[0].numel() / _USUAL_CELLS
    by_area = (boxes + _FIT_SHARE * fit_loss) / patches
    return (by_area + _PRESENCE_SHARE * presence + _OUTLINE_SHARE * _outline_loss(cells, batch)) / len(cells)


def _overlap(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union of boxes given as distances from one point."""

    def area(sides: Tensor) -> Tensor:
        return (sides[:, 0] + sides[:, 2]) * (sides[:, 1] + sides[:, 3])

    shared = area(torch.minimum(a, b))
    return shared / (area(a) + area(b) - shared)


def _presence_loss(logits: Tensor, inside: Tensor, known: Tensor) -> Tensor:
    """Some cell on a patch's defects must be sure, and no cell on clear surface may be: the verdict on a picture."""
    clear = known & (functional.max_pool2d(inside.float(), 2 * _NEAR_CELLS + 1, 1, _NEAR_CELLS) == 0)
    logits, inside, clear = logits.flatten(1), inside.flatten(1), clear.flatten(1)

    def peak(where: Tensor) -> Tensor:
        return logits.masked_fill(~where, -8).topk(4).values.mean(1)

    defective = inside.any(1)
    # Beside labelled defects lie small ones that nobody labelled, so an alarm there is less wrong.
    verdicts = defective * functional.softplus(-peak(inside)) + (1.5 - 1.3 * defective) * functional.softplus(
        peak(clear)
    )
    each = functional.binary_cross_entropy_with_logits(
        logits, inside.float(), (inside | clear).float(), reduction="sum"
    )
    return verdicts.sum() + each / _USUAL_CELLS


def _outline_loss(cells: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy, and each patch's intersection over union, so that a thin scratch counts as a wide patch does."""
    count, rows, columns, _ = cells.shape
    logits = cells[..., OUTLINE].reshape(count, rows, columns, PARTS, PARTS).transpose(2, 3).flatten(1)
    known = batch.known.flatten(1).float()
    truth, answer = batch.outlines.flatten(1) * known / 255, logits.sigmoid() * known
    shared = (truth * answer).sum(1)
    missed = (1 - shared / (truth.sum(1) + answer.sum(1) - shared + 1)) * (truth.sum(1) > 0)
    return (
        missed.sum()
        + 2 * functional.binary_cross_entropy_with_logits(logits, truth, known, reduction="sum") / logits.shape[1]
    )
