"""Many real stations on one broker, followed by the real `flawline watch`."""

import json
import signal
import subprocess
import sys
import time
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import Any

from tests.soak.mosquitto import Mosquitto, wait_until
from tests.soak.stations import small_station


def run(broker: Mosquitto, state: Path, stations: int, pieces: int) -> dict[str, Any]:
    broker.start("log_type subscribe")
    arguments = [sys.executable, "-m", "flawline", "watch", "--broker", broker.url, "--json", "--seconds", "3600"]
    heed_ctrl_c = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a shell's background job ignores it
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True, preexec_fn=heed_ctrl_c) as watch:
        try:
            wait_until(lambda: "flawline/+/piece" in (broker.folder / "mosquitto.log").read_text(), 60)
            delivered = _run_stations(broker, state, stations, pieces)
            time.sleep(0.5)
        finally:
            watch.send_signal(signal.SIGINT)
        rows = [json.loads(line) for line in watch.communicate()[0].splitlines()]
    shown, missing = {row["station"]: row["pieces"] for row in rows}, sum(row["missing"] for row in rows)
    return {
        "stations_shown": len(rows),
        "pieces_sent": sum(delivered.values()),
        "pieces_shown": sum(shown.values()),
        "missing": missing,
        "repeats": sum(row["repeats"] for row in rows),
        "holds": shown == delivered and not missing,
    }


def _run_stations(broker: Mosquitto, state: Path, count: int, pieces: int) -> dict[str, int]:
    with ExitStack() as stack:
        names = [f"saw-{number:02}" for number in range(1, count + 1)]
        fleet = [
            stack.enter_context(small_station(state / name, station=name, mqtt={"url": broker.url})) for name in names
        ]
        while behind := [station for station in fleet if station.reporter.delivered < pieces]:
            for station in behind:
                station.step()
    return {station.name: station.reporter.delivered for station in fleet}
