"""Fits a background tree and a defect tree for each kind of surface."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from flawline.errors import InputError
from flawline.methods.wavelet.haar import ROOT_PX, SCALES
from flawline.methods.wavelet.roughness import roughness
from flawline.types import Image
from flawline_tools.train.wavelet.pictures import Picture, block_shares, even_weights
from flawline_tools.train.wavelet.quantise import TreePair
from flawline_tools.train.wavelet.tree import coefficients, fit_tree

_LEAST_DEFECT_SHARE = 0.15  # a scratch 3 px wide still makes its block a defect
_FEWEST_BLOCKS = 20
_BLOCKS_FOR_A_SURFACE = 200
_SAMPLED_BLOCKS = 1200
_FLATTEST_SHARE = 0.75  # the paper asks for flat background samples; the rest hold marks that nobody labelled


def fit_pairs(
    pictures: Sequence[Picture], most_surfaces: int, random: np.random.Generator, advance: Callable[[float], None]
) -> tuple[NDArray[np.uint16], list[TreePair]]:
    """The roughness limits between the kinds of surface, and their trees. `advance` is given shares of the work."""
    blocks = np.concatenate([_root_blocks(picture.grey) for picture in pictures])
    rough = np.concatenate([roughness(picture.grey).ravel() for picture in pictures])
    background = np.concatenate([block_shares(picture.background, SCALES).ravel() == 1 for picture in pictures])
    defect = even_weights([block_shares(picture.defect, SCALES) >= _LEAST_DEFECT_SHARE for picture in pictures])
    _check_enough(background, "clear surface", "Add clear pictures, or a folder of patches named good or background.")
    _check_enough(defect, "defects", "Add pictures with labelled defects, or a folder of defect patches.")
    limits = _limits(rough, background, most_surfaces)
    surfaces = np.searchsorted(limits, rough, "right")
    pairs = []
    for surface in range(len(limits) + 1):
        here = surfaces == surface
        # Defects seen on too few blocks of this surface are taken from all surfaces.
        defects = defect * here if np.count_nonzero(defect * here) >= _BLOCKS_FOR_A_SURFACE else defect
        pairs.append(_fit_pair(_some(blocks, background & here, random), _some(blocks, defects, random)))
        advance(1 / (len(limits) + 1))
    return limits, pairs


def _check_enough(chosen: np.ndarray, what: str, remedy: str) -> None:
    if (count := np.count_nonzero(chosen)) < _FEWEST_BLOCKS:
        raise InputError(
            f"The training pictures hold {count} blocks of {ROOT_PX} x {ROOT_PX} pixels of {what}, "
            f"and {_FEWEST_BLOCKS} are needed. {remedy}"
        )


def _limits(rough: NDArray[np.uint16], background: np.ndarray, most_surfaces: int) -> NDArray[np.uint16]:
    """Equal shares of all blocks; a share with too little background to fit joins the next."""
    clear = np.sort(rough[background])
    limits, below = [], 0
    for limit in np.sort(rough)[np.arange(1, most_surfaces) * len(rough) // most_surfaces]:
        count = int(np.searchsorted(clear, limit))
        if min(count - below, len(clear) - count) >= _BLOCKS_FOR_A_SURFACE:
            limits.append(limit)
            below = count
    return np.array(limits, np.uint16)


def _root_blocks(grey: Image) -> Image:
    return grey.reshape(-1, ROOT_PX, grey.shape[1] // ROOT_PX, ROOT_PX).swapaxes(1, 2).reshape(-1, ROOT_PX, ROOT_PX)


def _some(blocks: Image, weights: np.ndarray, random: np.random.Generator) -> Image:
    count = min(_SAMPLED_BLOCKS, 2 * int(np.count_nonzero(weights)))
    return blocks[random.choice(len(blocks), count, p=weights / weights.sum())]


def _fit_pair(clear: Image, defective: Image) -> TreePair:
    flattest = np.argsort(clear.std(axis=(1, 2)))[: round(_FLATTEST_SHARE * len(clear))]
    background, defect = (fit_tree(coefficients(np.hstack(list(blocks)))) for blocks in (clear[flattest], defective))
    return background, defect
