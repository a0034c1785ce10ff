"""What the store and the broker link cost, and how quickly History answers with a million pieces."""

import random
import sqlite3
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

import numpy as np

from bench.timing import Comparison, race
from flawline.clock import Clock, ManualClock
from flawline.files.images import encode_image
from flawline.grading.judgement import Judgement
from flawline.inspection.piece import Section
from flawline.mqtt.settings import MqttSettings
from flawline.sim.materials import lumber
from flawline.station.reporter import Reporter
from flawline.store.settings import StoreSettings
from flawline.store.store import Store
from flawline.store.totals import DAY_MS, ORIGIN, Filter, count_in
from flawline.trouble import Alarms
from tests.soak.mosquitto import Mosquitto, mosquitto_program
from tests.soak.pieces import made_up_piece, provenance

DAYS, PIECES_A_DAY = 365, 2740
FIRST_DAY = datetime(2026, 1, 1, tzinfo=timezone.utc)
_LOTS_A_DAY = 4
_SECTION_ROWS = 512


def comparisons() -> Iterator[Comparison]:
    with tempfile.TemporaryDirectory(prefix="flawline-bench-") as folder:
        if mosquitto_program():
            with Mosquitto(Path(folder)) as broker:
                yield from _reporting_cost(Path(folder) / "live", broker.url)
        fill_history(Path(folder) / "history")
        with closing(Store(Path(folder) / "history")) as store:
            yield from _history(store)


def fill_history(state: Path) -> None:
    """A year of round-the-clock work. One day goes through the reporter, and the others are copies of it."""
    chance, clock = random.Random(0), ManualClock(FIRST_DAY)
    reporter = Reporter(state, "saw-1", StoreSettings(), None, Alarms(clock.now_s), clock, lambda command: None)
    for number in range(PIECES_A_DAY):
        lot = number * _LOTS_A_DAY // PIECES_A_DAY
        piece = made_up_piece(chance, chance.randrange(9))
        reporter.report_piece(*piece, clock.utc(), provenance(f"L-0-{lot}", f"Mill {lot}"), wait=True)
        clock.sleep(86_400 / PIECES_A_DAY)
    reporter.close(0)
    with closing(Store(state)) as store:
        for day in range(1, DAYS):
            with store.database.writing(durable=False) as sql:
                _copy_first_day(sql, day)


def _copy_first_day(sql: sqlite3.Connection, day: int) -> None:
    lots, seqs = day * _LOTS_A_DAY, day * PIECES_A_DAY
    sql.execute(
        f"""INSERT INTO lots SELECT id + {lots}, 'L-{day}-' || (id - 1), 'Mill ' || ((id + {day}) % 12), NULL,
        product, station FROM lots WHERE id <= {_LOTS_A_DAY}"""
    )
    shifted = {"seq": f"seq + {seqs}", "time_ms": f"time_ms + {day * DAY_MS}", "lot_id": f"lot_id + {lots}"}
    shifted["id"] = f"'{day:03}' || substr(id, 4)"
    for table in ("pieces", "records"):
        columns = [shifted.get(row[1], row[1]) for row in sql.execute(f"PRAGMA table_info({table})")]
        sql.execute(f"INSERT INTO {table} SELECT {', '.join(columns)} FROM {table} WHERE seq <= {PIECES_A_DAY}")
    count_in(sql, seqs + 1, seqs + PIECES_A_DAY)


def _history(store: Store) -> Iterator[Comparison]:
    def whole_page(chosen: Filter) -> Callable[[], object]:
        questions = store.pieces, store.totals, store.pareto, store.timeline, store.dirt_by_lot
        return lambda: [
            *(ask(chosen) for ask in questions),
            store.yields(ORIGIN, chosen, 50),
        ]

    def count_every_piece() -> object:
        with store.database.reading() as sql:
            return sql.execute("SELECT verdict, grade, count(*), sum(length_mm) FROM pieces GROUP BY 1, 2").fetchall()

    ragged = FIRST_DAY + timedelta(days=20, seconds=4321.5)
    filters = {
        "no filter": Filter(),
        "a shift": Filter(ragged, ragged + timedelta(hours=8)),
        "300 days, a grade": Filter(ragged, ragged + timedelta(days=300), grade="A"),
        "a lot": Filter(lot="L-9-2"),
        "a supplier": Filter(supplier="Mill 3"),
        "the commonest class": Filter(label="live_knot"),
        "a rare class and verdict": Filter(label="marrow", verdict="reject"),
        "no match": Filter(label="crack", verdict="pass"),
    }
    times = race({name: whole_page(chosen) for name, chosen in filters.items()}, rounds=3)
    for name, elapsed_ms in times.items():
        yield Comparison(f"all of History, a million pieces: {name}", elapsed_ms)
    times = race({"ours": store.totals, "peer": count_every_piece}, rounds=1)
    yield Comparison("totals of a million pieces", times["ours"], "GROUP BY on the pieces", times["peer"])


def _reporting_cost(state: Path, url: str) -> Iterator[Comparison]:
    """Processor time from `report_piece` to the broker's acknowledgement, for a board of 1 m with 25 defects."""
    chance = random.Random(0)
    piece = made_up_piece(chance, 25, _sections())[0]
    reporter = Reporter(
        state, "saw-1", StoreSettings(), MqttSettings(url=url), Alarms(Clock().now_s), Clock(), lambda command: None
    )

    def reporting(judgement: Judgement) -> Callable[[], None]:
        def report() -> None:
            fresh = replace(piece, id=f"{chance.getrandbits(128):032x}")
            reporter.report_piece(fresh, judgement, datetime.now(timezone.utc), provenance())
            reporter.steps["store"](0)
            deadline_s = time.monotonic() + 0.1  # for the pictures, which the backlog does not count
            while reporter.backlog or time.monotonic() < deadline_s:
                reporter.steps["mqtt"](0.05)

        return report

    jobs = {"passed": Judgement("pass"), "rejected, with 3 pictures": Judgement("reject", defect_index=0)}
    times = race({name: reporting(judgement) for name, judgement in jobs.items()})
    reporter.close(0)
    for name, elapsed_ms in times.items():
        yield Comparison(f"store and publish 1 m of board: {name}", elapsed_ms)


def _sections() -> list[Section]:
    board = lumber.draw(np.random.default_rng(0), 1000, 150)
    strips = {top: board.pixels[top : top + _SECTION_ROWS] for top in range(0, len(board.pixels), _SECTION_ROWS)}
    return [
        Section(top * board.mm_per_px, 0, board.mm_per_px, strip.shape[1], len(strip), encode_image(strip))
        for top, strip in strips.items()
    ]
