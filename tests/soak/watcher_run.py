"""Many stations deliver while the real `flawline watch --web` is killed again and again; then totals are compared."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Any

from flawline.clock import Clock
from flawline.mqtt.settings import MqttSettings
from flawline.station.reporter import Reporter
from flawline.store.settings import StoreSettings
from flawline.store.store import Store
from flawline.store.totals import Filter, Totals
from flawline.trouble import Alarms
from tests.soak.mosquitto import Mosquitto, wait_until
from tests.soak.pieces import made_up_piece, provenance

AIM_PER_S = 2000
_DEFECTS = 8
_PIECES_A_TURN = 4


def run(broker: Mosquitto, state: Path, stations: int, kills: int, backlog: int, seed: int) -> dict[str, Any]:
    broker.start("log_type subscribe")
    chance, folder = random.Random(seed), state / "watch"
    with ExitStack() as stack:
        names = [f"saw-{number:02}" for number in range(1, stations + 1)]
        fleet = {name: stack.enter_context(_station(broker, state, name)) for name in names}
        with _watch(broker, folder):
            wait_until(lambda: "flawline/+/image" in (broker.folder / "mosquitto.log").read_text(), 120)
        store = stack.enter_context(closing(Store(folder)))
        behind = []
        for _ in range(kills):
            _produce(fleet, chance, _PIECES_A_TURN)
            with _watch(broker, folder):
                stored = store.last_seq()
                wait_until(lambda stored=stored: store.last_seq() > stored, 120)
                _produce(dict(chance.sample(list(fleet.items()), chance.randint(1, stations))), chance, _PIECES_A_TURN)
            behind.append(_made(fleet) - store.last_seq())
        _produce(fleet, chance, backlog // stations)
        with _watch(broker, folder) as watch:
            speed = _time_intake(store, watch, _made(fleet))
        unlike = [name for name, own in fleet.items() if not _agree(store, Filter(station=name), own.store)]
        figures = {"stations": stations, "kills": kills, "kills_with_records_under_way": sum(map(bool, behind))}
        figures |= {"pieces_made": _made(fleet), "pieces_stored": store.totals().pieces, "stations_that_differ": unlike}
    is_whole = not unlike and figures["pieces_made"] == figures["pieces_stored"]
    return figures | speed | {"holds": is_whole and speed["per_processor_s"] >= AIM_PER_S}


@contextmanager
def _station(broker: Mosquitto, state: Path, name: str) -> Iterator[Reporter]:
    """Its real store, outbox and link, without a camera."""
    mqtt, clock = MqttSettings(url=broker.url, home_assistant=False), Clock()
    reporter = Reporter(state / name, name, StoreSettings(), mqtt, Alarms(clock.now_s), clock, lambda command: None)
    try:
        yield reporter
    finally:
        reporter.close(0)


@contextmanager
def _watch(broker: Mosquitto, folder: Path) -> Iterator[subprocess.Popen[bytes]]:
    """Ends with SIGKILL."""
    options = ["--web", "--broker", broker.url, "--state", str(folder), "--port", "0", "--seconds", "900"]
    with subprocess.Popen([sys.executable, "-m", "flawline", "watch", *options], stdout=subprocess.DEVNULL) as watch:
        try:
            yield watch
        finally:
            watch.kill()


def _produce(fleet: dict[str, Reporter], chance: random.Random, count: int) -> None:
    for reporter in fleet.values():
        for _ in range(count):
            made = made_up_piece(chance, _DEFECTS)
            reporter.report_piece(*made, Clock().utc(), provenance(f"L-{chance.randrange(3)}"), wait=True)
        reporter.steps["store"](0)
        while reporter.backlog:
            reporter.steps["mqtt"](0.005)


def _made(fleet: dict[str, Reporter]) -> int:
    return sum(reporter.store.last_seq() for reporter in fleet.values())


def _time_intake(store: Store, watch: subprocess.Popen[bytes], total: int) -> dict[str, int]:
    def processor_s() -> float:
        fields = Path(f"/proc/{watch.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    before = store.last_seq()
    wait_until(lambda: store.last_seq() > before, 120)
    count, started_s, started_processor_s = total - store.last_seq(), time.monotonic(), processor_s()
    wait_until(lambda: store.last_seq() >= total, 300, 0.02)
    return {
        "per_s": round(count / (time.monotonic() - started_s)),
        "per_processor_s": round(count / max(processor_s() - started_processor_s, 0.01)),
    }


def _agree(store: Store, chosen: Filter, own: Store) -> bool:
    def rounded(totals: Totals) -> dict[str, Any]:
        return {name: round(value, 5) if isinstance(value, float) else value for name, value in vars(totals).items()}

    def answers(store: Store, chosen: Filter) -> tuple[Any, ...]:
        lots = {lot: rounded(totals) for lot, totals in store.yield_by("lot", chosen).items()}
        classes = {total.label: (total.pieces, total.defects) for total in store.pareto(chosen)}
        return rounded(store.totals(chosen)), lots, classes, {record["id"] for record in store.records(chosen)}

    return answers(store, chosen) == answers(own, Filter())
