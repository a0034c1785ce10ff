"""The whole percentile inspector beside `np.percentile` alone. With DATA set, also on real frames."""

import os
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean

import cv2
import numpy as np

from bench.timing import Comparison, race
from flawline.files.images import decode_image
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
    jobs = [("a drawn 700 x 640 frame", frames, 7), ("a drawn 700 x 6400 board", [_frame(9, 6400, 20)], 3)]
    if real := sorted(Path(os.environ.get("DATA", "")).glob("lumber/val/images/*")):
        jobs.append(("a real 700 x 640 frame", [decode_image(path.read_bytes(), path.name) for path in real[::2]], 3))
    for job, images, rounds in jobs:
        times = [
            race(
                {
                    "peer": _peer(image),
                    "whole": partial(inspect_picture, model, image),
                    "method": partial(model.inspector.inspect, image, model.threshold, None),
                },
                rounds,
            )
            for image in images
        ]
        whole, method, peer = (fmean(each[name] for each in times) for name in ("whole", "method", "peer"))
        yield Comparison(f"lumber-percentile, whole inspection of {job}", whole, "np.percentile alone", peer, 40)
        yield Comparison("  the method alone", method, "np.percentile alone", peer)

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
