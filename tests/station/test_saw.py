"""What the saw's operator reports, and what the order makes of it."""

import csv
import random
from collections import Counter

import numpy as np
import pytest
from click.testing import CliRunner

from flawline.cli.main import main
from flawline.errors import InputError
from flawline.hardware.settings import GateSettings
from flawline.station.saw import Saw
from flawline.store import saw as saw_store
from tests.station.rigs import piece, rig_for, run_for, station_on

RANDOM = np.random.default_rng(0)
CLEAR, SPOTTED = piece(RANDOM, 500, []), piece(RANDOM, 500, [470])  # each gives two rails


@pytest.fixture
def start(spot_model, tmp_path):
    (tmp_path / "parts.csv").write_text("name,length_mm,quantity\n=Rail,100,5")

    def start(drawings, gate=None, **cutting):
        product = {"cutting": {"parts": tmp_path / "parts.csv", **cutting}}
        return station_on(rig_for(drawings), tmp_path, spot_model, product, gate=gate)

    return start


def run(station):
    run_for(station, station._clock, 100)
    return [record.id for record in station.records]


def counts(station):
    tally, parts_file = station.jobs.job.tally, station.product.judge.parts_file
    return tally.made(parts_file)["=Rail"], tally.sawn(parts_file)["=Rail"]


def saw_of(station):
    return Saw(station.reporter.store.saw, station.jobs)


def waiting(station):
    return [board.seq for board in station.reporter.store.saw.queue(100).first]


def export(state, *arguments):
    result = CliRunner().invoke(main, ["export", "--state", str(state), "--rows", "cuts", *arguments])
    assert result.exit_code == 0, result.output
    return list(csv.DictReader(result.stdout.splitlines()))


def test_what_is_skipped_or_spoiled_is_planned_again_also_after_a_restart(start, tmp_path):
    with start([CLEAR] * 4) as station:
        ids = run(station)
        assert [len(record.cuts) for record in station.records] == [2, 2, 1, 0]
        saw_of(station).settle(ids[0], "done", [1])
        with pytest.raises(InputError, match="no longer waits"):
            saw_of(station).settle(ids[0], "done")
    with start([CLEAR] * 2) as station:
        assert (waiting(station), counts(station)) == ([2, 3, 4], (4, 1))
        with pytest.raises(InputError, match="has 2 parts"):
            saw_of(station).settle(ids[1], "done", [2])
        saw_of(station).settle(ids[1], "skipped")
        run(station)
        assert [len(record.cuts) for record in station.records] == [2, 1]
        assert counts(station) == (5, 1)
    rows = export(tmp_path)
    assert [row["saw"] for row in rows] == ["done", "spoiled", "skipped", "skipped", *["waiting"] * 4]
    assert sum(row["counted"] == "True" for row in rows) == 5
    assert {(row["part"], row["length_mm"]) for row in rows} == {("'=Rail", "100")}
    export(tmp_path, "-o", str(tmp_path / "tickets.html"))
    assert (tmp_path / "tickets.html").read_text().count("<article>") == 6


@pytest.mark.parametrize(
    ("has_gate", "count_rejects", "queued", "counted"),
    [(False, False, [1, 2], 2), (True, False, [2], 2), (True, True, [1, 2], 4)],
)
def test_a_rejected_board_counts_only_if_the_owner_says_so(start, has_gate, count_rejects, queued, counted):
    gate = GateSettings(pin=17, distance_mm=600) if has_gate else None
    with start([SPOTTED, CLEAR], gate, count_rejects=count_rejects) as station:
        ids = run(station)
        assert [(record.verdict, len(record.cuts)) for record in station.records] == [("reject", 2), ("pass", 2)]
        assert (waiting(station), counts(station)) == (queued, (counted, 0))
        saw_of(station).settle(ids[1], "done", with_earlier=True)
        assert (waiting(station), counts(station)) == ([], (counted, counted))


def test_a_board_of_the_last_lot_leaves_the_new_order_alone_whatever_its_name(start):
    with start([CLEAR]) as station:
        station.jobs.start_lot("7")
        (old,) = run(station)
        station.jobs.start_lot("7")
    with start([CLEAR]) as station:
        run(station)
        saw_of(station).settle(old, "skipped")
        assert (waiting(station), counts(station)) == ([2], (2, 0))


def test_with_nobody_at_the_saw_the_queue_stays_short_and_parts_count_as_planned(start, tmp_path, monkeypatch):
    monkeypatch.setattr(saw_store, "MAX_WAITING", 2)
    with start([CLEAR] * 3) as station:
        run(station)
        assert (waiting(station), counts(station)) == ([2, 3], (5, 0))
    assert [(row["saw"], row["counted"]) for row in export(tmp_path)][:2] == [("unconfirmed", "True")] * 2


def test_after_any_presses_the_order_agrees_with_the_boards(start):
    choose = random.Random(1)
    with start([CLEAR, SPOTTED, CLEAR, CLEAR]) as station:
        ids, saw, queue = run(station), saw_of(station), station.reporter.store.saw
        for _ in range(60):
            board = queue.boards(ids)[choose.choice(ids)]
            if board.outcome == "waiting":
                spoiled = [index for index in range(len(board.parts)) if choose.random() < 0.3]
                saw.settle(board.id, choose.choice(["done", "skipped"]), spoiled, choose.random() < 0.3)
            else:
                saw.undo(board.id)
            parts = Counter(
                each for board in queue.boards(ids).values() if board.order_id for each in board.part_outcomes
            )
            assert counts(station) == (parts["waiting"] + parts["done"], parts["done"])
