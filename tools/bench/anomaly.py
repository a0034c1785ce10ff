"""Good-only inspection beside PatchCore for the same number of pixels, and the cost of teaching."""

import functools
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.patchcore import PEER_NAME, PEER_SIDE_PX, patchcore_runner
from bench.timing import Comparison, peak_mb, race
from flawline.files.images import encode_image
from flawline.inspection.stills import inspect_picture
from flawline.methods.anomaly.teaching.pictures import GoodPicture
from flawline.methods.anomaly.teaching.training import Aims, teach
from flawline.models.card import DataCredit
from flawline.models.folder import unsaved_model
from flawline.models.model import Model
from flawline.sim.materials.lumber import draw
from flawline.sim.materials.lumber_defects import MM_PER_PX

# Height, width and flaws. A tile with a plain flaw needs no second look, so clear boards take longest.
_BOARDS = ((256, 256, 0), (640, 700, 0), (1024, 1024, 0), (4096, 1024, 0), (4096, 1024, 9))


def comparisons() -> Iterator[Comparison]:
    model, teaching_ms = _teach_boards(100)
    yield Comparison("teach from 100 boards of 416 x 416", teaching_ms, remark=f"{peak_mb():.0f} MB at most")
    peer = patchcore_runner()
    for height, width, flaws in _BOARDS:
        board = draw(np.random.default_rng(1), height * MM_PER_PX, width * MM_PER_PX, flaws).pixels
        times = race({"ours": functools.partial(inspect_picture, model, board)} | ({"peer": peer} if peer else {}))
        peer_ms = times["peer"] * height * width / PEER_SIDE_PX**2 if peer else None
        name, target = (
            f"inspect {width} x {height} with {flaws} flaws, at full size",
            10 if height * width > 1e6 else None,
        )
        yield Comparison(name, times["ours"], PEER_NAME, peer_ms, target)


def taught_model() -> Model:
    return _teach_boards(12)[0]


def _teach_boards(count: int) -> tuple[Model, float]:
    """At full size, which is the slowest that a model can choose. Also the processor time, in ms."""
    random = np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"{number}.jpg") for number in range(count)]
        samples = [GoodPicture.in_file(path, path.stem) for path in paths]
        for path in paths:
            path.write_bytes(encode_image(draw(random, 100, 100, defect_count=0).pixels))
        start_s = time.process_time()
        taught = teach(samples, Aims(DataCredit(source="drawn boards", synthetic=True), halvings=0))
    return unsaved_model(taught.card, taught.payloads), (time.process_time() - start_s) * 1000
