"""No two pieces share `series` and `seq`, and the demo keeps out of real folders."""

import shutil
from pathlib import Path

import pytest
from click.testing import CliRunner

from flawline.cli.demo_folder import claim_for_demo
from flawline.cli.main import main
from flawline.errors import SettingsError
from flawline.store import series
from flawline.store.database import FILE_NAME
from tests.soak.stations import small_station


def numbers_after_a_piece(station):
    station.add()
    numbers = [(record["series"], record["seq"]) for record in station.store.records()]
    station.close()
    return numbers


@pytest.mark.parametrize("how", ["copied", "copied with damage", "put back", "cloned card"])
def test_a_copy_starts_a_series_of_its_own(rig, tmp_path, monkeypatch, how):
    state, copy = tmp_path / "state", tmp_path / "copy"
    numbers_after_a_piece(rig())
    shutil.copytree(state, copy)
    first, second = numbers_after_a_piece(rig(seed=2))
    assert second == (first[0], 2)
    if how == "put back":
        shutil.copytree(copy, state, dirs_exist_ok=True)
    elif how == "cloned card":
        monkeypatch.setattr(series, "hardware_mark", lambda: "another board")
    elif how == "copied with damage":
        (copy / FILE_NAME).write_bytes(b"")
    used = copy if how.startswith("copied") else state
    new = numbers_after_a_piece(rig(state=used, seed=3))[-1]
    assert new[0] != first[0]
    assert numbers_after_a_piece(rig(state=used, seed=4))[-1] == (new[0], new[1] + 1)


def test_a_disk_image_that_was_put_back_learns_it_from_the_broker(mosquitto, rig, tmp_path):
    first = numbers_after_a_piece(rig(mosquitto))[0]
    old = {name: (tmp_path / "state" / name).read_bytes() for name in (FILE_NAME, "station.lock")}
    for seed in (2, 3):
        station = rig(mosquitto, seed=seed)
        station.run_until(lambda station=station: not station.reporter.backlog)
        station.add()
        station.run_until(lambda station=station: not station.reporter.backlog)
        assert {record["series"] for record in station.store.records()} == {first[0]}
        station.close()
    for name, content in old.items():
        (tmp_path / "state" / name).write_bytes(content)
    station = rig(mosquitto, seed=4)
    station.run_until(lambda: not station.reporter.backlog)
    assert numbers_after_a_piece(station)[-1][0] != first[0]


@pytest.mark.parametrize("material", ["lumber", "species"])
def test_the_demo_refuses_a_real_folder_and_leaves_it_as_it_was(tmp_path, material):
    state = shutil.copytree(Path(__file__).parents[1] / "released/v1/state", tmp_path / "state")
    before = (state / FILE_NAME).read_bytes()
    result = CliRunner().invoke(main, ["demo", "--material", material, "--state", str(state), "--pieces", "1"])
    assert result.exit_code
    assert "holds the records of a real station" in result.stderr
    assert (state / FILE_NAME).read_bytes() == before


def test_the_demo_takes_its_own_folder_until_a_station_has_used_it(rig, tmp_path):
    with small_station(tmp_path / "state") as demo:
        while not demo.state().rejected:
            demo.step()
    claim_for_demo(tmp_path / "state")
    numbers_after_a_piece(rig())
    with pytest.raises(SettingsError, match="real station"):
        claim_for_demo(tmp_path / "state")
