"""A large backlog goes to the broker while the station inspects full-size boards in real time."""

import random
import threading
import time
from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import Any

from flawline.clock import Clock
from flawline.mqtt.settings import MqttSettings
from flawline.station.reporter import Reporter
from flawline.store.settings import StoreSettings
from flawline.trouble import Alarms
from tests.soak.mosquitto import Mosquitto, wait_until
from tests.soak.pieces import made_up_piece, provenance
from tests.soak.stations import full_size_station

AIM_PER_S = 2000
_DEFECTS = 8


def run(broker: Mosquitto, state: Path, records: int) -> dict[str, Any]:
    broker.kill()
    fill_outbox(state, MqttSettings(url=broker.url), records)
    verdicts: Counter[str] = Counter()
    with full_size_station(state, live=True, mqtt={"url": broker.url}) as station:
        station.reporter.on_stored = lambda record: verdicts.update([record.verdict])
        inspection = threading.Thread(target=station.run)
        inspection.start()
        try:
            wait_until(lambda: verdicts.total() >= 2, 120, 0.1)  # the first board may be cut by the start
            broker.start()
            wait_until(lambda: station.reporter.delivered)
            before, started_s, started_cpu_s = verdicts.copy(), time.monotonic(), time.process_time()
            wait_until(lambda: station.reporter.delivered >= records, 600, 0.05)
            elapsed_s, cpu_s = time.monotonic() - started_s, time.process_time() - started_cpu_s
            count = verdicts.total()
            wait_until(lambda: verdicts.total() > count, 60, 0.1)  # the board that was in view
        finally:
            station.stop()
            inspection.join()
        meanwhile = verdicts - before
    return {
        "records": records,
        "per_s": round(records / elapsed_s),
        "per_processor_s": round(records / cpu_s),
        "boards_meanwhile": dict(meanwhile),
        "backlog_left": station.reporter.backlog,
        "holds": records / elapsed_s >= AIM_PER_S and not meanwhile["uninspected"] and not station.reporter.backlog,
    }


def fill_outbox(state: Path, mqtt: MqttSettings, records: int) -> None:
    chance, clock = random.Random(0), Clock()
    kinds = [made_up_piece(chance, _DEFECTS) for _ in range(100)]
    reporter = Reporter(state, "demo", StoreSettings(), mqtt, Alarms(clock.now_s), clock, lambda command: None)
    for number in range(records):
        piece, judgement = kinds[number % len(kinds)]
        reporter.report_piece(replace(piece, id=f"{number:032x}"), judgement, clock.utc(), provenance(), wait=True)
    reporter.close(0)
