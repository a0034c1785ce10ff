"""Backup, restore and moves, by command, on a station that runs."""

import io
import shutil
import zipfile
from contextlib import ExitStack
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from flawline.calibration.profile import load_profile
from flawline.cli.main import main
from flawline.files.settings import read_settings
from flawline.station import restore
from flawline.station.jobs import JobManager
from flawline.station.settings import StationSettings
from flawline.store.store import Store
from tests.web.shop import boards
from tests.web.workshop import STATION, Workshop, eventually


def flawline(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A station with parts outside its folder, a profile chosen on the page, a count and a pause."""
    root = tmp_path_factory.mktemp("old")
    (root / "parts.csv").write_text("name,length_mm,quantity\nBlock,120,9\n")
    with ExitStack() as stack:
        shop = Workshop(stack, root / "saw", boards(0) * 9, f"{STATION}    cutting: {{parts: {root}/parts.csv}}\n")
        shop.station.jobs.use_profile(shutil.copytree(root / "saw/profiles/pine", root / "saw/state/profiles/lamp"))
        shop.station.jobs.start_lot("7")
        records = shop.run(1)
        shop.station.pause()
        eventually(lambda: any(root.glob("saw/state/parts-made/*.json")))
        flawline("backup", "--state", root / "saw/state", "-o", root / "all.zip")
        flawline("backup", shop.file, "--no-pictures", "-o", root / "small.zip")

        first = shop.station
        first.resume()
        later = shop.run(2)[-1]
        assert "What it replaced is in" in flawline("restore", root / "all.zip", shop.file)
        eventually(lambda: shop.station is not first)
        shop.wait_until_up()
        status = shop.api.get("status").json()
        shop.station.resume()
        assert shop.run(1)[0].series != later.series  # or dashboards would see its number twice
    return SimpleNamespace(
        root=root, archive=root / "all.zip", records=records, later=later, status_after_restore=status
    )


def assert_is_whole(file, saved, has_pictures=True):
    settings = read_settings(file, StationSettings)
    jobs, store = JobManager(settings, load_profile), Store(settings.state)
    product = jobs.job.product
    assert (product.settings.profile, jobs.job.lot) == (str(settings.state.resolve() / "profiles/lamp"), "7")
    assert jobs.job.tally.made(product.judge.parts_file) == {"Block": 2}
    stored = store.piece(saved.records[0].id)
    assert (stored.record, bool(stored.piece.sections)) == (saved.records[0], has_pictures)
    assert "# the one with the blue cable" in file.read_text()
    store.close()


def test_a_running_station_takes_up_a_restore_and_stays_paused(saved):
    status = saved.status_after_restore
    assert (status["state"]["state"], status["parts"][0]["made"]) == ("paused", 2)
    assert status["recent"][0]["seq"] < saved.later.seq
    (aside,) = saved.root.glob("saw/state/replaced-*")
    assert Store(aside).piece(saved.later.id).piece.sections


def test_a_backup_is_restored_at_any_path(saved, tmp_path):
    flawline("restore", saved.root / "small.zip", tmp_path / "new place/mill.yaml")
    assert_is_whole(tmp_path / "new place/mill.yaml", saved, has_pictures=False)
    assert str(saved.root) not in (tmp_path / "new place/mill.yaml").read_text()
    printed = flawline("restore", saved.archive, "--state", tmp_path / "alone")
    assert f"flawline run {tmp_path}/alone/settings/station.yaml" in printed
    assert_is_whole(tmp_path / "alone/settings/station.yaml", saved)


def test_a_new_station_restores_from_its_guide_and_keeps_its_code(saved, tmp_path):
    with ExitStack() as stack:
        shop = Workshop(stack, tmp_path, boards(0), text=None)
        shop.api.post("sign-in", json={"password": shop.access.code}).raise_for_status()
        assert shop.api.post("restore/check", content=saved.archive.read_bytes()).json()["station"] == "saw-1"
        shop.api.post("restore/confirm").raise_for_status()
        shop.wait_until_up()
        assert shop.api.get("status").json()["state"]["lot"] == "7"
    assert shop.access.code in shop.file.read_text()


def test_a_station_that_is_copied_elsewhere_finds_its_choices_and_counts(saved, tmp_path):
    flawline("restore", saved.archive, tmp_path / "a/station.yaml")
    JobManager(read_settings(tmp_path / "a/station.yaml", StationSettings), load_profile).note_places()
    (tmp_path / "a").rename(tmp_path / "b")
    assert_is_whole(tmp_path / "b/station.yaml", saved)


def test_a_restore_that_is_cut_off_is_finished_by_the_next_start(saved, tmp_path, monkeypatch):
    moves, move = iter(range(3)), restore._move
    with monkeypatch.context() as patch, pytest.raises(StopIteration):
        patch.setattr(restore, "_move", lambda *paths: (next(moves), move(*paths)))
        flawline("restore", saved.archive, tmp_path / "station.yaml")
    assert restore.Restore(tmp_path / "state").finish()
    assert_is_whole(tmp_path / "station.yaml", saved)


def repacked(archive, change):
    with zipfile.ZipFile(archive) as old, zipfile.ZipFile(content := io.BytesIO(), "w") as new:
        for name, data in change({name: old.read(name) for name in old.namelist()}).items():
            new.writestr(name, data)
    return content.getvalue()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda files: files | {"state/../../outside": b""}, "paths outside its folder"),
        (lambda files: files | {"backup.json": b'{"format": 2}'}, "later flawline"),
        (lambda files: files | {"state/records.sqlite": files["state/records.sqlite"][:9000]}, "its database"),
        (lambda files: {"photo.jpg": b""}, "not a flawline backup"),
    ],
)
def test_a_bad_backup_changes_nothing(saved, tmp_path, change, message):
    (tmp_path / "bad.zip").write_bytes(repacked(saved.archive, change))
    (tmp_path / "station.yaml").write_text("mine")
    assert message in flawline("restore", tmp_path / "bad.zip", tmp_path / "station.yaml", status=1)
    assert sorted(path.name for path in tmp_path.rglob("*") if path.is_file()) == ["bad.zip", "station.yaml"]
    assert (tmp_path / "station.yaml").read_text() == "mine"


def test_a_backup_that_was_unpacked_and_packed_again_is_restored(saved, tmp_path):
    content = repacked(saved.archive, lambda files: {f"saw backup/{name}": data for name, data in files.items()})
    (tmp_path / "again.zip").write_bytes(content)
    flawline("restore", tmp_path / "again.zip", tmp_path / "station.yaml")
    assert_is_whole(tmp_path / "station.yaml", saved)
