"""How far the network's cells are from their targets."""

import torch
from torch import Tensor
from torch.nn import functional

from flawline.methods.detector.cells import CLASSES, FIT, OUTLINE, PRESENCE, SIDE_GROWTH, SIDE_PX, SIDES
from flawline_tools.train.detector import targets as wanted
from flawline_tools.train.detector.recipe import LossWeights
from flawline_tools.train.detector.targets import Batch

_FIT_SHARE = 0.04  # of the boxes' loss
_USUAL_CELLS = 25 * 25
_NEAR_CELLS = 3


def detection_loss(cells: Tensor, batch: Batch, weights: LossWeights) -> Tensor:
    # One split, since each slice would cost a whole tensor of zeros on the way back.
    sizes = [1, 1, SIDES.stop - SIDES.start, OUTLINE.stop - OUTLINE.start, cells.shape[-1] - CLASSES.start]
    parts = cells.float().split(sizes, -1)
    fit, presence, (sides, outline, classes) = parts[FIT][..., 0], parts[PRESENCE][..., 0], parts[2:]
    targets = batch.targets
    # The first two add up over a patch's area; the last two are one verdict for each patch, however large.
    by_area = weights.box * (_box_loss(fit, sides, targets) + _class_loss(classes, targets))
    by_area = by_area + weights.presence * _presence_loss(presence, targets, weights.clear)
    by_patch = weights.verdict * _verdict_loss(presence, targets) + weights.outline * _outline_loss(outline, batch)
    return (by_area * _USUAL_CELLS / fit[0].numel() + by_patch) / len(cells)


def _box_loss(fit: Tensor, sides: Tensor, targets: Tensor) -> Tensor:
    inside = targets[..., wanted.BOX] > 0
    boxed = targets[inside]
    overlap = _overlap(SIDE_PX * torch.exp(SIDE_GROWTH * sides[inside].clamp(-10, 14)), boxed[:, wanted.SIDES :])
    true_fit = boxed[:, wanted.CENTRALITY] * (overlap.detach() / 0.6).clamp(max=1)
    misfit = functional.binary_cross_entropy_with_logits(
        fit, torch.zeros_like(fit).masked_scatter(inside, true_fit), targets[..., wanted.FIT], reduction="sum"
    )
    return (boxed[:, wanted.BOX] * -2 * overlap.log()).sum() + _FIT_SHARE * misfit


def _overlap(a: Tensor, b: Tensor) -> Tensor:
    """Intersection over union of boxes given as distances from one point."""

    def area(sides: Tensor) -> Tensor:
        return (sides[:, 0] + sides[:, 2]) * (sides[:, 1] + sides[:, 3])

    shared = area(torch.minimum(a, b))
    return shared / (area(a) + area(b) - shared)


def _class_loss(logits: Tensor, targets: Tensor) -> Tensor:
    named = targets[..., wanted.NAMING] > 0
    kinds, weights = targets[..., wanted.CLASS][named].long(), targets[..., wanted.NAMING][named]
    return (weights * functional.cross_entropy(logits[named], kinds, reduction="none", label_smoothing=0.02)).sum()


def _presence_loss(logits: Tensor, targets: Tensor, clear_weight: float) -> Tensor:
    """The many plainly clear cells are played down, as in the focal loss of Lin et al. (2017)."""
    clear = targets[..., wanted.CLEAR] * logits.sigmoid().detach() * functional.softplus(logits)
    return (targets[..., wanted.PRESENT] * functional.softplus(-logits) + clear_weight * clear).sum()


def _verdict_loss(logits: Tensor, targets: Tensor) -> Tensor:
    """Some cell on a patch's defects must be sure, and no cell on clear surface may be."""
    inside = targets[..., wanted.PRESENT] > 0
    near = functional.max_pool2d(inside.float(), 2 * _NEAR_CELLS + 1, 1, _NEAR_CELLS) > 0
    logits, inside, clear = logits.flatten(1), inside.flatten(1), ((targets[..., wanted.CLEAR] > 0) & ~near).flatten(1)

    def peak(where: Tensor) -> Tensor:
        return logits.masked_fill(~where, -8).topk(4).values.mean(1)

    defective = inside.any(1)
    # Beside labelled defects lie small ones that nobody labelled, so an alarm there is less wrong.
    alarms = (1.5 - 1.3 * defective) * functional.softplus(peak(clear))
    each = functional.binary_cross_entropy_with_logits(
        logits, inside.float(), (inside | clear).float(), reduction="sum"
    )
    return (defective * functional.softplus(-peak(inside)) + alarms).sum() + each / _USUAL_CELLS


def _outline_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Cross-entropy, and each patch's intersection over union, so that a thin crack counts as a wide stain does."""
    logits, known = logits.flatten(1), (batch.outlines.flatten(1) >= 0).float()
    truth, answer = batch.outlines.flatten(1) * known, logits.sigmoid() * known
    shared, true_areas = (truth * answer).sum(1), truth.sum(1)
    missed = (1 - shared / (true_areas + answer.sum(1) - shared + 1)) * (true_areas > 0)
    entropy = functional.binary_cross_entropy_with_logits(logits, truth, known, reduction="sum")
    return missed.sum() + 2 * entropy / logits.shape[1]
