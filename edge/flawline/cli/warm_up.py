"""Compiles the per-pixel loops ahead of time, by putting drawn material through calibration and a station."""

import tempfile
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import Path

import numpy as np

from flawline.calibration.focus import FocusWatch
from flawline.calibration.session import Calibration
from flawline.calibration.steps import Plan
from flawline.cli.capacity import LoadTest, load_test_feed, load_test_products
from flawline.cli.simulated import MATERIALS, simulated_station
from flawline.clock import ManualClock
from flawline.files.bundled import bundled
from flawline.inspection import stills
from flawline.models.card import CARD_NAME
from flawline.sim.feeds import drawn_mm_per_px
from flawline.sim.rig import PROFILE_NAME, Rig

_WIDTH_PX, _ROWS_PER_S = 400, 6000


def warm_up() -> Iterator[str]:
    """Yields the name of each part as it starts on it."""
    for card in sorted(bundled("models").glob(f"*/{CARD_NAME}")):
        model = card.parent.name
        if (material := model.partition("-")[0]) in MATERIALS:
            yield model
            _inspect(_load_test(material, model))
    yield "calibration and single pictures"
    rig = _rig(_load_test("lumber", "lumber"))
    with Calibration(rig.devices, Plan()) as calibration:
        for _ in calibration.steps:
            calibration.measure()
    FocusWatch(rig.find_profile(PROFILE_NAME)).sharpness(np.zeros((*rig.optics.size_px[::-1], 3), np.uint8))
    stills.compile_kernels()


def _load_test(material: str, model: str) -> LoadTest:
    return LoadTest(material, model, (_WIDTH_PX, _WIDTH_PX), drawn_mm_per_px(material), _WIDTH_PX, piece_rows=2500)


def _rig(load_test: LoadTest) -> Rig:
    feed = load_test_feed(load_test)
    return Rig(replace(feed, drawings=islice(feed.drawings, 2)), [(0, _ROWS_PER_S * feed.mm_per_px)], ManualClock())


def _inspect(load_test: LoadTest) -> None:
    with (
        tempfile.TemporaryDirectory(prefix="flawline-compile-") as state,
        simulated_station(
            _rig(load_test), Path(state), load_test_products(load_test), belt={"travel": "pictures"}, threads=1
        ) as station,
    ):
        while station.step():
            station.live()
