from datetime import timedelta

import pytest

from flawline.reporting import host
from flawline.reporting.messages import Identification, StationState
from flawline.store import retention
from tests.species.woods import save_identification
from tests.store.rig import sections

DAY_S = 86_400


def seqs(station):
    return [record["seq"] for record in station.store.records()]


def later(station, seconds=60):
    station.clock.sleep(seconds)
    for _ in range(3):
        station.reporter.steps["store"](0)


def test_pictures_stay_within_their_size_and_their_records_stay(rig):
    station = rig(store={"pictures_mb": 1})
    made = [station.add(pictures=sections())[0] for _ in range(60)]
    assert 0.7e6 < sum(path.stat().st_size for path in station.state.rglob("*.pack")) < 1.2e6
    assert seqs(station) == list(range(1, 61))
    assert [bool(station.store.piece(piece.id).piece.sections) for piece in (made[0], made[-1])] == [False, True]
    assert [row.has_pictures for row in station.store.pieces(limit=60)[::59]] == [True, False]


def test_age_takes_pictures_first_and_never_an_undelivered_record(mosquitto, rig):
    station = rig(mosquitto, store={"pictures_days": 1, "records_days": 3})
    station.add(5, pictures=sections())
    later(station, 2 * DAY_S)
    assert not any(row.has_pictures for row in station.store.pieces())
    later(station, 2 * DAY_S)
    station.add()
    assert seqs(station) == [1, 2, 3, 4, 5, 6]
    station.run_until(lambda: not station.reporter.backlog)
    later(station)
    assert seqs(station) == [6]
    assert station.alarms.standing == {}


def test_size_drops_delivered_records_quietly_and_others_with_an_alarm(mosquitto, rig):
    station = rig(mosquitto, store={"records_mb": 1})
    for _ in range(8):
        station.add(100, defects=20)
        station.run_until(lambda: not station.reporter.backlog)
    assert 1 < seqs(station)[0] < 700
    assert station.alarms.standing == {}
    mosquitto.kill()
    for _ in range(8):
        station.add(100, defects=20)
    later(station)
    first_kept = seqs(station)[0]
    assert "records_dropped" in station.alarms.standing
    assert station.store.totals().pieces == len(seqs(station))
    mosquitto.start()
    listener = mosquitto.listen()
    station.run_until(lambda: not station.reporter.backlog)
    assert listener.wait_for("piece", 1601 - first_kept)[0]["seq"] == first_kept
    assert sum(int(alarm["message"].split()[4]) for alarm in listener.json("alarm")) == first_kept - 801


@pytest.mark.parametrize(("synced", "kept"), [(False, [1, 2, 3]), (True, [3])])
def test_a_date_ages_records_only_if_a_time_server_vouches_for_it(rig, monkeypatch, synced, kept):
    monkeypatch.setattr(host, "clock_is_synced", lambda: synced)
    station = rig()
    station.add(3)
    station.clock.started += timedelta(days=3650)
    station.reporter.report_state(StationState(state="idle"))
    later(station)
    assert seqs(station) == kept
    assert "clock_jump" in station.alarms.standing


def test_records_made_before_the_clock_was_set_are_flagged_and_kept(rig, monkeypatch):
    monkeypatch.setattr(host, "clock_is_synced", lambda: True)
    station = rig()
    station.clock.started -= timedelta(days=57 * 365)
    station.add(2)
    station.clock.started += timedelta(days=57 * 365)
    station.add()
    later(station)
    assert [record["clock_synced"] for record in station.store.records()] == [False, False, True]


def test_passed_pieces_keep_pictures_only_within_the_days_allowance(rig):
    station = rig(store={"passed_pictures_mb_a_day": 0.5})
    station.add(40, defects=8, pictures=sections())
    rows = station.store.pieces()
    assert all(row.has_pictures for row in rows if row.verdict != "pass")
    assert 0 < sum(row.has_pictures for row in rows if row.verdict == "pass") < 8


def test_a_nearly_full_disk_costs_pictures_and_raises_an_alarm(rig):
    first = rig()
    first.add(3, pictures=sections())
    first.close()
    station = rig(store={"keep_free_mb": 1e12}, seed=2)
    station.add(pictures=sections())
    assert [row.has_pictures for row in station.store.pieces()] == [False] * 4
    assert "nearly full" in station.alarms.standing["disk"]


def test_alarms_are_bounded_and_identifications_are_kept(rig, monkeypatch):
    monkeypatch.setattr(retention, "MAX_EVENTS", 10)
    station = rig()
    save_identification(station.state, "saw-1", Identification(species="teak"))
    for number in range(30):
        station.reporter.report_alarm("camera", str(number))
    station.add()
    later(station)
    assert [int(alarm["message"]) for alarm in station.store.events("alarm")] == list(range(29, 19, -1))
    assert len(station.store.events("identification")) == 1
