import random
from collections import Counter
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.errors import InputError
from flawline.grading.dirt import DirtCount, count_dirt
from flawline.grading.judgement import Judgement
from flawline.store.periods import periods
from flawline.store.totals import ORIGIN, Filter
from tests.soak.pieces import CLASSES, made_up_piece, provenance
from tests.store.rig import START, Rig, sections

ZONES = [ZoneInfo(name) for name in ("Europe/Helsinki", "Asia/Kathmandu", "America/Santiago", "Australia/Lord_Howe")]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Days of pieces in bursts, with a clock that is put back now and then, and the oldest dropped by retention."""
    station, chance = Rig(tmp_path_factory.mktemp("history"), store={"records_days": 6}), random.Random(3)
    for number in range(300):
        origin = {"lot": f"L-{number // 40}", "supplier": "NS"[number // 100 % 2], "product": "PQ"[number // 7 % 2]}
        station.add(chance.randint(1, 3), chance.randrange(6), **origin)
        station.clock.sleep(chance.choice([0.5, 7, 50, 900, 10_000]))
        station.clock.started -= timedelta(minutes=chance.choice([0] * 30 + [90]))
    records = list(station.store.records())
    assert records[0]["seq"] > 20
    for record in records:
        record["time"] = datetime.fromisoformat(record["time"].replace("Z", "+00:00"))
    yield station.store, records
    station.close()


@settings(max_examples=120)
@given(data=st.data())
def test_every_answer_equals_a_count_of_the_records(history, data):
    store, records = history
    moment = st.builds(
        lambda record, s: record["time"] + timedelta(seconds=s),
        st.sampled_from(records),
        st.sampled_from([0, 0.001, -20]),
    )
    choices = {"since": moment, "until": moment, "lot": st.sampled_from(["L-3", "L-7", "none"])}
    choices |= {"supplier": st.just("N"), "grade": st.sampled_from("AB"), "label": st.sampled_from(CLASSES)}
    choices["verdict"] = st.sampled_from(["pass", "reject", "uninspected"])
    choices |= {"product": st.just("Q"), "station": st.sampled_from(["saw-1", "none"])}
    names = data.draw(st.sets(st.sampled_from(sorted(choices)), max_size=3))
    chosen = Filter(**{name: data.draw(choices[name]) for name in sorted(names)})
    wanted = [
        record
        for record in records
        if all(getattr(chosen, name) in (None, record[name]) for name in (*ORIGIN, "grade", "verdict"))
        and (chosen.label is None or chosen.label in record["class_counts"])
        and (chosen.since or record["time"]) <= record["time"]
        and (chosen.until is None or record["time"] < chosen.until)
    ]
    listed = []
    while page := store.pieces(chosen, listed[-1] if listed else None, limit=97):
        listed += [row.seq for row in page]
    assert listed == [record["seq"] for record in reversed(wanted)]
    totals = store.totals(chosen)
    assert (totals.pieces, totals.rejected) == (len(wanted), sum(record["verdict"] == "reject" for record in wanted))
    assert totals.grades == Counter(record["grade"] for record in wanted if record["grade"])
    yields = [record["cut_yield"] for record in wanted if record["cut_yield"]]
    assert totals.cut_yield == (pytest.approx(sum(yields) / len(yields)) if yields else None)
    defects = Counter(d["class"] for record in wanted for d in record["defects"] if chosen.label in (None, d["class"]))
    assert {total.label: total.defects for total in store.pareto(chosen)} == defects
    for name in ORIGIN:
        assert {key: part.pieces for key, part in store.yield_by(name, chosen).items()} == Counter(
            r[name] for r in wanted
        )
    bars = store.timeline(chosen, data.draw(st.sampled_from(ZONES))).bars
    starts = Counter(max(start for start, _ in bars if start <= record["time"]) for record in wanted)
    assert {start: part.pieces for start, part in bars} == starts


@pytest.mark.parametrize("zone", ZONES, ids=str)
def test_days_start_at_local_midnight_through_summer_time(zone):
    for month in (3, 8):
        since = datetime(2027, month, 1, 5, tzinfo=timezone.utc)
        step, days = periods(since, since + timedelta(days=90), zone)
        assert step == "day"
        assert all(end.astimezone(zone).date() - start.astimezone(zone).date() == timedelta(1) for start, end in days)
        assert all((start - timedelta(seconds=1)).astimezone(zone).day != start.day for start, _ in days)


def test_the_hour_that_comes_twice_is_two_bars():
    since = datetime(2027, 10, 30, 22, tzinfo=timezone.utc)
    assert [start.hour for start, _ in periods(since, since + timedelta(hours=5), ZONES[0])[1]] == [1, 2, 3, 3, 4]


def test_a_stored_piece_comes_back_with_pictures_and_outlines(rig):
    station = rig()
    made, judgement = made_up_piece(station.chance, 4, sections())
    made = replace(made, defects=made.defects[:3], carried_defects=made.defects[3:])
    station.reporter.report_piece(made, replace(judgement, defect_index=None), START, provenance())
    station.close()
    piece = station.store.piece(made.id).piece
    assert piece.sections == made.sections
    for ours, theirs in zip(piece.defects + piece.carried_defects, made.defects + made.carried_defects, strict=True):
        assert sum(ours.outline_mm, ()) == pytest.approx(sum(theirs.outline_mm, ()), abs=0.001)
        assert (ours.label, ours.start_mm) == (theirs.label, pytest.approx(theirs.start_mm, abs=0.01))
    assert station.store.piece("no such") is None


def test_a_lots_dirt_is_the_sum_of_its_inspected_sheets(rig):
    station = rig()
    sheets = [count_dirt(areas, 0.1, grammage_g_m2=200) for areas in ([0.1, 0.5], [], [2.0], [0.2])]
    for dirt, verdict, lot in zip(sheets, ["pass", "pass", "reject", "uninspected"], "AABA", strict=True):
        piece = made_up_piece(station.chance, 0)[0]
        station.reporter.report_piece(piece, Judgement(verdict, dirt=dirt), START, provenance(lot))
    station.close()
    assert station.store.dirt_by_lot() == {"A": sum(sheets[:2], DirtCount({})), "B": sheets[2]}
    assert list(station.store.dirt_by_lot(Filter(lot="B"))) == ["B"]


def test_a_marked_piece_outlives_retention_until_its_mark_is_removed(rig):
    station = rig(store={"records_days": 1})
    marked, unmarked = station.add(2, pictures=sections())
    mark = station.store.annotations.add(marked.id, "miss", label="crack", box_mm=(1, 2, 30, 40), note="by the edge")
    station.clock.sleep(2 * 86_400)
    station.add()
    station.clock.sleep(60)
    station.add()
    assert station.store.piece(unmarked.id) is None
    kept = station.store.piece(marked.id)
    assert (kept.piece.sections, kept.annotations) == (marked.sections, [mark])
    station.store.annotations.remove(mark.id)
    assert station.store.piece(marked.id) is None
    assert not list(station.state.rglob("*.pack"))


@pytest.mark.parametrize(
    "wrong",
    [
        {"kind": "odd"},
        {"defect_index": 3},
        {"box_mm": (5, 5, 1, 9)},
        {"piece_id": "gone"},
        {"kind": "renamed"},
        {"note": "x" * 3000},
    ],
)
def test_a_wrong_mark_is_refused(rig, wrong):
    station = rig()
    with pytest.raises(InputError):
        station.store.annotations.add(**{"piece_id": station.add()[0].id, "kind": "false_alarm"} | wrong)
    assert station.store.annotations.by_piece() == {}


def test_gaps_alarms_and_gate_faults_belong_to_their_lot(rig):
    station = rig()
    (first,) = station.add(lot="L-1")
    station.reporter.report_gap(300, "in the first")
    station.add(lot="L-2", product="oak")
    station.reporter.report_alarm("camera", "in the second")
    station.reporter.report_gate(first.id, "missed", 40)
    station.add(0)

    def counts(**only):
        return [len(station.store.events(kind, Filter(**only))) for kind in ("gap", "alarm", "gate")]

    assert (counts(), counts(lot="L-1"), counts(lot="L-2")) == ([1, 1, 1], [1, 0, 1], [0, 1, 0])
    assert (counts(product="oak"), counts(station="other"), counts(grade="A")) == ([0, 1, 0], [0, 0, 0], [1, 1, 1])
