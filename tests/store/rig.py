"""A reporter whose steps the test runs itself, on one thread."""

import random
import time
from datetime import datetime, timezone

import numpy as np
import pytest

from flawline.clock import ManualClock
from flawline.files.images import encode_image
from flawline.grading.judgement import Judgement
from flawline.inspection.piece import Section
from flawline.mqtt.settings import MqttSettings
from flawline.station.reporter import Reporter
from flawline.store.settings import StoreSettings
from flawline.trouble import Alarms
from tests.soak.pieces import made_up_piece, provenance

START = datetime(2027, 3, 20, 9, tzinfo=timezone.utc)


def sections(seed=0):
    """Two, of 500 mm each, at 1 mm a pixel."""
    noise = np.random.default_rng(seed).integers(0, 255, (2, 500, 150, 3), np.uint8)
    return [Section(500.0 * n, 0.0, 1.0, 150, 500, encode_image(noise[n], quality=50)) for n in range(2)]


class Rig:
    def __init__(self, state, broker=None, store=None, station="saw-1", seed=1, **mqtt):
        self.state, self.clock, self.chance, self.commands = state, ManualClock(START), random.Random(seed), []
        settings = MqttSettings(**{"url": broker.url} | mqtt) if broker else None
        limits = StoreSettings(**{"keep_free_mb": 5} | (store or {}))
        self.alarms = Alarms(self.clock.now_s)
        self.reporter = Reporter(state, station, limits, settings, self.alarms, self.clock, self._obey)
        self.store, self.on_command = self.reporter.store, lambda command: None

    def _obey(self, command):
        self.commands.append(command)
        self.on_command(command)

    def add(self, count=1, defects=3, pictures=(), lot="L-1", supplier="North mill", commit=True, product="pine"):
        made = [made_up_piece(self.chance, defects, pictures) for _ in range(count)]
        running = provenance(lot, supplier, product)
        self.reporter.running = lambda: running
        for piece, judgement in made:
            assert self.reporter.report_piece(piece, judgement, self.clock.utc(), running, wait=True)
        if commit:
            self.reporter.steps["store"](0)
        return [piece for piece, _ in made]

    def add_unseen(self, *reasons):
        for reason in reasons:
            piece, _ = made_up_piece(self.chance, 0, ())
            self.reporter.report_piece(
                piece, Judgement("uninspected", reason), self.clock.utc(), provenance(), wait=True
            )
        self.reporter.steps["store"](0)

    def run_until(self, condition, timeout_s=20):
        deadline = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline, self.alarms.standing
            self.reporter.steps["store"](0)
            self.reporter.steps["mqtt"](0.01)

    def close(self):
        self.reporter.close(0)


@pytest.fixture
def rig(tmp_path, request):
    """Makes reporters, by default all on one state folder, and closes them afterwards."""

    def make(broker=None, state=tmp_path / "state", **options):
        made = Rig(state, broker, **options)
        request.addfinalizer(made.close)
        return made

    return make
