"""Importing this runs a station briefly, so that processes forked afterwards start in a moment, not in seconds."""

import tempfile
from pathlib import Path

from tests.soak.stations import small_station

with tempfile.TemporaryDirectory(prefix="flawline-faults-") as _state, small_station(Path(_state)) as _station:
    for _ in range(10):
        _station.step()
