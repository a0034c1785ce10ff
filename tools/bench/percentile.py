"""The whole percentile inspector beside `np.percentile` alone."""

from collections.abc import Iterator
from functools import partial
from statistics import fmean

import cv2
import numpy as np

from bench.timing import Comparison, race
from flawline.inspection.stills import inspect_picture
from flawline.methods.percentile.percentiles import PERCENTS, block_percentiles
from flawline.methods.percentile.wood_shade import CELL_PX
from flawline.models.folder import load_model
from flawline.sim.materials import lumber
from flawline.types import Image

_BLOCK_PX = 32
_BELT_PX, _BELT_COLOUR = 40, (22, 26, 18)


def comparisons() -> Iterator[Comparison]:
    model = load_model("lumber-percentile")
    frames = [_frame(seed, 640, defect_count) for seed, defect_count in enumerate((0, 1, 2, 2, 3, 4))]
    for job, images, rounds in (("700 x 640 frame", frames, 7), ("700 x 6400 board", [_frame(9, 6400, 20)], 3)):
        times = [
            race({"ours": partial(inspect_picture, model, image), "peer": _peer(image)}, rounds) for image in images
        ]
        ours, peer = (fmean(each[name] for each in times) for name in ("ours", "peer"))
        yield Comparison(f"lumber-percentile, whole inspection of a {job}", ours, "np.percentile alone", peer, 20)

    image = frames[2]
    blocks = np.argwhere(np.ones([side // _BLOCK_PX for side in image.shape[:2]])).copy()
    surface = np.ones([side // CELL_PX for side in image.shape[:2]], bool)
    every = race({"ours": partial(block_percentiles, image, blocks, _BLOCK_PX, surface), "peer": _peer(image)}, 7)
    yield Comparison("Percentiles of every block of a frame", every["ours"], "np.percentile", every["peer"])


def _frame(seed: int, length_px: int, defect_count: int) -> Image:
    sides_mm = np.array([length_px, 700 - 2 * _BELT_PX]) * lumber.MM_PER_PX
    board = lumber.draw(np.random.default_rng(seed), sides_mm[0], sides_mm[1], defect_count).pixels
    return cv2.copyMakeBorder(board, 0, 0, _BELT_PX, _BELT_PX, cv2.BORDER_CONSTANT, value=_BELT_COLOUR)


def _peer(image: Image) -> partial:
    """The blocks are laid out for it beforehand, outside its time."""
    rows, columns = (side // _BLOCK_PX for side in image.shape[:2])
    grid = image[: rows * _BLOCK_PX, : columns * _BLOCK_PX].reshape(rows, _BLOCK_PX, columns, _BLOCK_PX, 3)
    blocks = grid.transpose(0, 2, 4, 1, 3).reshape(rows, columns, 3, -1)
    return partial(np.percentile, blocks, PERCENTS, axis=-1, method="inverted_cdf")
