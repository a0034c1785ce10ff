"""SIGKILL for the station and for the broker, at random moments; then a count of what a subscriber got."""

import multiprocessing
import os
import random
import signal
import time
from contextlib import closing
from pathlib import Path
from typing import Any

from flawline.store.store import Store
from tests.soak.mosquitto import Mosquitto, wait_until

_LINE_BYTES = 33  # a piece's id in the journal
_KILLED_WHILE_STARTING = 0.15
_LONGEST_WAIT_S = 120


def run(broker: Mosquitto, state: Path, kills: int, outages: int, pieces: int, seed: int) -> dict[str, Any]:
    chance, journal = random.Random(seed), state.with_name("committed")
    journal.touch()
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(["tests.soak.warm"])
    moments = sorted((chance.randrange(pieces), fault) for fault in ["kill"] * kills + ["outage"] * outages)

    def committed() -> int:
        return journal.stat().st_size // _LINE_BYTES

    def start() -> Any:
        process = forks.Process(target=_live, args=(state, broker.url, journal), daemon=True)
        process.start()
        return process

    def wait_for(count: int) -> None:
        wait_until(lambda: committed() >= count or not station.is_alive(), _LONGEST_WAIT_S)
        if not station.is_alive():
            raise RuntimeError(f"The station ended by itself, with status {station.exitcode}.")

    def restore_broker() -> None:
        # The promise ends at the broker, so the station is held until the subscriber is back.
        os.kill(station.pid, signal.SIGSTOP)
        broker.start("max_inflight_messages 0")
        witnesses.append(broker.listen("flawline/+/piece", qos=0))
        os.kill(station.pid, signal.SIGCONT)

    witnesses: list[Any] = []
    station, broker_is_up, last_alive = start(), False, 0
    try:
        for moment, fault in moments:
            if not broker_is_up and (fault == "outage" or chance.random() < 0.5):
                restore_broker()
                broker_is_up = True
            if fault == "outage" or chance.random() > _KILLED_WHILE_STARTING:
                wait_for(max(moment, last_alive + 1))
            time.sleep(chance.uniform(0, 0.2))
            if fault == "outage":
                broker.kill()
                broker_is_up = False
            else:
                station.kill()
                station.join()
                station, last_alive = start(), committed()
        if not broker_is_up:
            restore_broker()
        wait_for(max(pieces, last_alive + 1))
        with closing(Store(state)) as store:
            wait_until(lambda: _backlog(store) < 200, _LONGEST_WAIT_S)
        station.terminate()
        station.join(_LONGEST_WAIT_S)
    finally:
        station.kill()
    broker.kill()
    arrived = [(record["seq"], record["id"]) for witness in witnesses for record in witness.json("piece")]
    return {"kills": kills, "outages": outages} | _audit(state, set(journal.read_text().split()), arrived)


def _live(state: Path, url: str, journal: Path) -> None:
    from tests.soak.stations import small_station

    with journal.open("ab", buffering=0) as file, small_station(state, mqtt={"url": url}) as station:
        station.reporter.on_stored = lambda record: file.writelines([f"{record.id}\n".encode()])
        signal.signal(signal.SIGTERM, lambda *_: station.stop())
        station.run()


def _backlog(store: Store) -> int:
    with store.database.reading() as sql:
        return sql.execute("SELECT count(*) FROM outbox WHERE kind = 'piece'").fetchone()[0]


def _audit(state: Path, announced: set[str], arrived: list[tuple[int, str]]) -> dict[str, Any]:
    with closing(Store(state)) as store:
        stored = {(record["seq"], record["id"]) for record in store.records()}
        counted = store.totals().pieces
        with store.database.reading() as sql:
            integrity = sql.execute("PRAGMA integrity_check").fetchone()[0]
    distinct = set(arrived)
    faults = {
        "committed_but_not_stored": len(announced - {piece_id for _, piece_id in stored}),
        "stored_but_not_arrived": len(stored - distinct),
        "arrived_but_not_stored": len(distinct - stored),
        "under_two_ids": len(distinct) - len({seq for seq, _ in distinct}),
        "gaps_in_seq": max(seq for seq, _ in stored) - len(stored),
        "totals_off_by": counted - len(stored),
    }
    holds = integrity == "ok" and not any(faults.values())
    return {
        "stored": len(stored),
        "sent_again": len(arrived) - len(distinct),
        **faults,
        "integrity": integrity,
        "holds": holds,
    }
