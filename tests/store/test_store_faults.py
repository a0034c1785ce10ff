import random
import resource
import shutil
import sqlite3
from contextlib import closing, contextmanager

import pytest
from click.testing import CliRunner

from flawline.cli.main import main
from flawline.errors import DeviceError
from flawline.grading.judgement import Judgement
from flawline.reporting.messages import StationState
from flawline.store import database, recorder, state_folder
from flawline.store.scratch import scratch_folder
from flawline.store.store import Store
from tests.soak.mosquitto import wait_until
from tests.soak.pieces import made_up_piece, provenance
from tests.store.rig import START, sections

PAGE = 4096


@contextmanager
def full_disk():
    """The kernel refuses this process every write to a file."""
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def overwrite(path, page, seed=0):
    with path.open("r+b") as file:
        file.seek(page * PAGE)
        file.write(random.Random(seed).randbytes(PAGE))


def root_page(path, name):
    with closing(sqlite3.connect(path)) as sql:
        return sql.execute("SELECT rootpage - 1 FROM sqlite_master WHERE name = ?", (name,)).fetchone()[0]


def test_on_a_full_disk_records_wait_then_are_refused_and_none_is_lost_in_silence(mosquitto, rig, monkeypatch):
    monkeypatch.setattr(recorder, "MAX_QUEUED_PIECES", 10)
    listener, station, pictures = mosquitto.listen(), rig(mosquitto), sections()
    made = station.add(5)
    with full_disk():
        station.run_until(lambda: station.reporter.delivered == 5)
        made += station.add(10, pictures=pictures)
        kept = station.reporter.report_piece(*made_up_piece(station.chance, 1), START, provenance(), wait=True)
        problems = station.alarms.standing
    assert not kept
    assert set(problems) == {"disk", "unrecorded"}
    station.run_until(lambda: station.reporter.delivered == 15 and not station.reporter.backlog)
    arrived = [(piece["seq"], piece["id"]) for piece in listener.wait_for("piece", 15)]
    assert arrived == [(seq, piece.id) for seq, piece in enumerate(made, 1)]
    assert listener.wait_for("alarm")[0]["message"].startswith("1 pieces were diverted")
    assert "disk" not in station.alarms.standing


def test_stopping_on_a_full_disk_says_what_was_lost(rig):
    station = rig()
    with full_disk():
        station.add(3)
        with pytest.raises(DeviceError, match="3 records were lost"):
            station.close()
    assert len(rig().add()) == 1


@pytest.mark.parametrize(
    "damage", ["header", "empty", "deleted", "outbox", "totals", "records", "pieces", "cut", *range(4)]
)
def test_a_damaged_database_is_rescued_and_the_count_goes_on(mosquitto, rig, damage):
    first = rig(mosquitto)
    made = first.add(150, defects=6)
    first.close()
    path = first.state / database.FILE_NAME
    pages = path.stat().st_size // PAGE
    match damage:
        case "deleted":
            path.unlink()
        case "empty" | "cut":
            path.write_bytes(path.read_bytes()[: 0 if damage == "empty" else (pages - 3) * PAGE])
        case "header":
            overwrite(path, 0)
        case str():
            overwrite(path, root_page(path, damage))
        case int():
            overwrite(path, random.Random(damage).randrange(25, pages), damage)
    listener, station = mosquitto.listen(), rig(mosquitto, seed=2)
    assert "store_damaged" in station.alarms.standing
    station.add()
    station.run_until(lambda: not station.reporter.backlog)
    wait_until(lambda: len(listener.payloads("piece")) == station.reporter.delivered)
    *rescued, new = listener.json("piece")
    assert all(made[piece["seq"] - 1].id == piece["id"] and piece["series"] == new["series"] for piece in rescued)
    assert new["seq"] == 151
    least = {"header": 0, "empty": 0, "deleted": 0, "records": 0, "outbox": 150, "totals": 150}.get(damage, 110)
    assert len(rescued) >= least
    assert station.store.totals().pieces == len(list(station.store.records())) >= least


def test_damage_met_while_running_is_rescued_too(mosquitto, rig, monkeypatch):
    monkeypatch.setattr(state_folder, "_CHECKED_WHOLE_BYTES", 0)
    first = rig(mosquitto)
    first.add(20)
    first.close()
    overwrite(first.state / database.FILE_NAME, root_page(first.state / database.FILE_NAME, "class_totals"))
    listener, station = mosquitto.listen(), rig(mosquitto, seed=2)
    station.add(2)
    station.run_until(lambda: station.reporter.delivered >= 22)
    assert [piece["seq"] for piece in listener.wait_for("piece", 22)] == list(range(1, 23))
    assert list(station.alarms.standing) == ["store_damaged"]


def test_one_garbled_record_is_told_of_and_blocks_nothing(mosquitto, rig):
    station = rig(mosquitto)
    station.add(3)
    with station.store.database.writing() as sql:
        sql.execute("UPDATE records SET zipped = x'00' WHERE seq = 2")
    station.run_until(lambda: not station.reporter.backlog)
    assert (station.reporter.delivered, list(station.alarms.standing)) == (2, ["record_damaged"])


def test_an_export_gives_the_sound_records_and_names_the_damaged_one(rig):
    station = rig()
    station.add(4)
    with station.store.database.writing() as sql:
        sql.execute("UPDATE records SET zipped = substr(zipped, 1, 90) || zeroblob(200) WHERE seq = 1")
    result = CliRunner().invoke(main, ["export", "--state", str(station.state)])
    assert [line.split(",")[1] for line in result.stdout.splitlines()] == ["seq", "2", "3", "4"]
    assert "damaged: piece 1." in result.stderr
    assert len(list(station.store.records())) == 3  # as the page's download reads them
    assert "piece 1 is damaged" in station.alarms.standing["record_damaged"]


def test_pictures_cut_short_by_a_power_cut_count_as_missing(rig):
    station = rig()
    made = station.add(2, pictures=sections())
    (pack,) = station.state.rglob("*.pack")
    pack.write_bytes(pack.read_bytes()[:-5000] + bytes(5000))
    assert [len(station.store.piece(piece.id).piece.sections) for piece in made] == [2, 0]


def test_an_older_format_is_migrated_and_a_newer_one_refused(rig, monkeypatch):
    station = rig()
    station.add(2)
    station.close()
    with monkeypatch.context() as patch:
        patch.setattr(database, "MIGRATIONS", (*database.MIGRATIONS, "ALTER TABLE lots ADD COLUMN note TEXT"))
        with closing(Store(station.state)) as store, store.database.reading() as sql:
            assert sql.execute("SELECT lot, note FROM lots").fetchall() == [("L-1", None)]
    with pytest.raises(DeviceError, match="Update flawline"):
        rig()
    assert not list(station.state.glob("damaged*"))


def test_a_file_name_that_is_not_utf8_stops_nothing(rig):
    station, odd = rig(), b"caf\xe9".decode(errors="surrogateescape")
    station.reporter.report_piece(
        made_up_piece(station.chance, 0)[0], Judgement("uninspected", odd), START, provenance(odd)
    )
    station.reporter.report_alarm("camera", odd)
    station.reporter.report_state(StationState(state="idle", alarms={"camera": odd}))
    station.close()
    assert (station.store.pieces()[0].reason, station.store.events("alarm")[0]["message"]) == ("caf?", "caf?")


def test_a_rescue_keeps_the_numbers_of_classes(rig):
    first = rig()
    first.add(20)
    first.store.annotations.numbered_classes("pine", ["wane", "crack"])
    first.close()
    overwrite(first.state / database.FILE_NAME, root_page(first.state / database.FILE_NAME, "totals"))
    assert rig().store.annotations.numbered_classes("pine", ["crack"]) == ["wane", "crack"]


def test_a_start_removes_the_scratch_folders_that_nobody_uses(rig, tmp_path):
    (state := tmp_path / "state").mkdir()
    with scratch_folder(state) as in_use:
        left_by_a_power_cut = shutil.copytree(in_use, in_use.with_suffix(".copy"))
        rig()
        assert (in_use.exists(), left_by_a_power_cut.exists()) == (True, False)
