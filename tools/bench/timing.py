"""Times rivals in turns, so that whatever else the machine does falls on all alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import cv2


@dataclass(frozen=True)
class Comparison:
    """One line of `make bench`: our time beside a peer's for the same job."""

    job: str
    ours_ms: float
    peer: str = ""
    peer_ms: float | None = None
    target_ratio: float | None = None
    remark: str = ""


def peak_mb(status_file: Path = Path("/proc/self/status")) -> float:
    """The most memory that a process has held. `getrusage` would count its parent's as well."""
    status = dict(line.split(":", 1) for line in status_file.read_text().splitlines())
    return int(status["VmHWM"].split()[0]) * 1024 / 1e6


def race(runners: Mapping[str, Callable[[], object]], rounds: int = 15) -> dict[str, float]:
    """The median processor time of each runner in ms, on one thread, after a first call that is not timed."""
    cv2.setNumThreads(1)
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds + 1):
        for name, run in runners.items():
            start = time.process_time()
            run()
            times[name].append((time.process_time() - start) * 1000)
    return {name: statistics.median(values[1:]) for name, values in times.items()}
