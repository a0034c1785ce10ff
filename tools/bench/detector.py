"""The lumber detector's whole inspection against YOLO26n's network alone."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bench.timing import Comparison, race
from bench.yolo import PEER_NAME, yolo_runner
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from flawline.sim.materials import lumber

_FRAME_MM = 640 * 0.24, 700 * 0.24
_BELT_PX = 50


def comparisons() -> Iterator[Comparison]:
    model, random, peer = load_model("lumber"), np.random.default_rng(0), yolo_runner()
    frame = lumber.draw(random, *_FRAME_MM, defect_count=3).pixels
    board = lumber.draw(random, 2400, _FRAME_MM[1], defect_count=30).pixels
    on_belt = frame.copy()
    on_belt[:, :_BELT_PX] = on_belt[:, -_BELT_PX:] = 18
    for job, pixels in (("with 3 defects", frame), ("with belt on both sides", on_belt)):
        times = race({"frame": partial(inspect_picture, model, pixels, 0.24)} | ({"peer": peer} if peer else {}))
        yield Comparison(f"lumber: a 700 x 640 frame {job}", times["frame"], PEER_NAME, times.get("peer"), 25)
        # As on a station, where no other network empties the caches between frames.
        alone_ms = race({"frame": partial(inspect_picture, model, pixels, 0.24)}, 50)["frame"]
        yield Comparison("lumber: the same, frame after frame", alone_ms, PEER_NAME, times.get("peer"), 25)
    yield Comparison(
        "lumber: a 2.4 m board with 30 defects", race({"board": lambda: inspect_picture(model, board)}, 5)["board"]
    )
