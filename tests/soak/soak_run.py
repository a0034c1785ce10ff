"""The station's resident memory over a long run, with its store at its limits and a broker taking all."""

import re
from pathlib import Path
from typing import Any

from flawline.reporting.messages import PieceMessage
from tests.soak.mosquitto import Mosquitto
from tests.soak.stations import full_size_station, small_station

MOST_GROWTH = 0.10
MOST_MB = 400
_SAMPLES = 20


def run(broker: Mosquitto, state: Path, pieces: int, full_size: bool) -> dict[str, Any]:
    settings: dict[str, Any] = {"mqtt": {"url": broker.url}, "store": {"records_mb": 20, "pictures_mb": 20}}
    samples_mb: list[float] = []

    def sample(record: PieceMessage) -> None:
        if record.seq % max(pieces // _SAMPLES, 1) == 0:
            samples_mb.append(_memory_mb("VmRSS"))

    with full_size_station(state, live=False, **settings) if full_size else small_station(state, **settings) as station:
        station.reporter.on_stored = sample
        station.stop_after(pieces)
        station.run()
    growth, peak_mb = max(samples_mb) / samples_mb[0] - 1, _memory_mb("VmHWM")
    return {
        "pieces": pieces,
        "delivered": station.reporter.delivered,
        "resident_mb": " ".join(f"{mb:.0f}" for mb in samples_mb),
        "growth": round(growth, 4),
        "peak_mb": round(peak_mb),
        "state_folder_mb": round(sum(path.stat().st_size for path in state.rglob("*")) / 1e6),
        "holds": growth <= MOST_GROWTH and peak_mb < MOST_MB and station.reporter.delivered == pieces,
    }


def _memory_mb(name: str) -> float:
    return int(re.findall(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[0]) * 1024 / 1e6
