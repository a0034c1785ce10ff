"""How long the page for many stations takes to answer, over HTTP, on a large store."""

import json
import random
import statistics
import time
from collections import Counter
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path
from typing import Any
from urllib.parse import urlencode
from urllib.request import ProxyHandler, build_opener

from flawline.fleet.collection import Collection
from flawline.fleet.watcher import Watcher
from flawline.mqtt.settings import MqttSettings
from flawline.station.web_settings import WebSettings
from flawline.store.database import Database
from flawline.store.settings import StoreSettings
from flawline.store.totals import DAY_MS, count_all, to_ms
from flawline.web.server import serve_site
from flawline.web.stations import watcher_routes
from tests.soak.mosquitto import Mosquitto
from tests.soak.pieces import made_up_piece

AIM_MS = 200
_PIECES_A_LOT = 500
_REPEATS = 3


def run(broker: Mosquitto, state: Path, pieces: int, stations: int, days: int) -> dict[str, Any]:
    with closing(Collection(state, StoreSettings())) as collection:
        fill(collection.store.database, pieces, stations, days)
        return {"pieces": pieces, "stations": stations, "days": days} | measure(broker.url, collection, state)


def measure(broker_url: str, collection: Collection, state: Path) -> dict[str, Any]:
    """The aim is held against processor time, which other work on the machine does not lengthen."""

    def since(hours: float) -> dict[str, str]:
        return {"since": (datetime.now(timezone.utc) - timedelta(hours=hours)).isoformat()}

    filters = {"all time": {}, "8 hours": since(8), "7 days": since(7 * 24), "30 days": since(30 * 24)}
    for only in (
        {"station": "saw-02"},
        {"lot": "L-1"},
        {"supplier": "mill 3"},
        {"product": "oak"},
        {"label": "marrow"},
    ):
        filters[next(iter(only))] = only
    filters |= {"verdict": {"verdict": "uninspected"}, "none match": {"label": "crack", "grade": "A"}}
    times_ms, opener = {}, build_opener(ProxyHandler({}))
    with (
        closing(Watcher(MqttSettings(url=broker_url), collection)) as watcher,
        serve_site(WebSettings(port=0), state, watcher_routes(watcher, "mm")) as site,
    ):
        for name, chosen in filters.items():
            tries = []
            for _ in range(_REPEATS):
                started = time.process_time(), time.monotonic()
                opener.open(f"{site.url}api/history?{urlencode(chosen | {'zone': 'Europe/Helsinki'})}").read()
                tries.append((time.process_time() - started[0], time.monotonic() - started[1]))
            times_ms[name] = [round(1000 * statistics.median(column)) for column in zip(*tries, strict=True)]
    shown = {name: f"{processor_ms} ({wall_ms})" for name, (processor_ms, wall_ms) in times_ms.items()}
    return {"processor_ms (wall_ms)": shown, "holds": max(both[0] for both in times_ms.values()) <= AIM_MS}


def fill(database: Database, pieces: int, stations: int, days: int) -> None:
    """Only the rows that History reads, since whole records would take minutes to make."""
    chance, start_ms = random.Random(0), to_ms(datetime.now(timezone.utc)) - days * DAY_MS
    kinds = []
    for piece, judgement in (made_up_piece(chance, chance.randrange(9)) for _ in range(2000)):
        classes = {label: (count, 90.0 * count) for label, count in Counter(d.label for d in piece.defects).items()}
        cut_mm = judgement.cut_yield and 1000 * judgement.cut_yield
        kinds.append((judgement.verdict, judgement.grade or "", json.dumps(classes), len(piece.defects), cut_mm))

    def lot_id(seq: int) -> int:
        return seq // (stations * _PIECES_A_LOT) * stations + seq % stations

    with database.writing() as sql:
        sql.executemany(
            "INSERT INTO lots (id, lot, supplier, product, station) VALUES (?, ?, ?, ?, ?)",
            (
                (n, f"L-{n}", f"mill {chance.randrange(8)}", chance.choice(["pine", "oak"]), f"saw-{n % stations:02}")
                for n in range(lot_id(pieces) + stations)
            ),
        )
        sql.executemany(
            """INSERT INTO pieces (seq, time_ms, lot_id, verdict, grade, classes, defects, cut_mm,
            length_mm, width_mm, inspected_m2, value, synced, run_s, id, product)
            VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, 1000, 150, 0.15, 2.5, 1, 0, printf('%032x', ?1), 'pine')""",
            (
                (seq, start_ms + seq * days * DAY_MS // pieces, lot_id(seq), *chance.choice(kinds))
                for seq in range(1, pieces + 1)
            ),
        )
        count_all(sql)
