"""A picture counts as done only together with its record. A kill is a copy of the folder, taken in mid-run."""

import json
import os
import shutil
from contextlib import closing, contextmanager

import numpy as np
import pytest

from flawline.clock import Clock
from flawline.files.images import encode_image
from flawline.files.settings import read_settings
from flawline.hardware.wiring import open_devices
from flawline.station.folder_journal import FolderJournal
from flawline.station.settings import StationSettings
from flawline.station.station import Station
from flawline.store.store import Store
from flawline.store.taken_files import taken_files
from tests.inspection.dark_spots import surface
from tests.store.test_store_faults import full_disk

PICTURE = encode_image(surface(np.random.default_rng(0), 200, 160), ".png")


@pytest.fixture
def station(tmp_path, spot_model):
    (tmp_path / "rig").mkdir()
    (tmp_path / "rig/profile.yaml").write_text("size_px: [160, 200]\nmm_per_px: 0.5\n")
    (tmp_path / "drop").mkdir()

    @contextmanager
    def running(state="state", pieces="{kind: triggered}"):
        (tmp_path / "s.yaml").write_text(
            f"camera: {{kind: folder, path: drop}}\nweb: false\nstate: {state}\n"
            f"products: {{p: {{profile: rig, model: {json.dumps(str(spot_model))}, pieces: {pieces}}}}}"
        )
        settings = read_settings(tmp_path / "s.yaml", StationSettings)
        with Station(settings, open_devices(settings), Clock()) as made:
            yield made

    return running


def drop(folder, *names, changed_s=1000):
    for name in names:
        (folder / "drop" / name).write_bytes(PICTURE)
        os.utime(folder / "drop" / name, (changed_s, changed_s))


def files_after_a_run(station, state="state"):
    with station(state) as running:
        for _ in range(6):
            running.step()
    with closing(Store(running.state_folder)) as store:
        return [record["file"] for record in store.records()]


def test_a_restart_gives_only_the_pictures_that_came_since(station, tmp_path):
    drop(tmp_path, os.fsdecode(b"b\xe5.png"), "c.png")
    assert files_after_a_run(station) == ["b?.png", "c.png"]
    drop(tmp_path, "a.png")
    drop(tmp_path, "c.png", changed_s=2000)
    assert files_after_a_run(station) == files_after_a_run(station) == ["b?.png", "c.png", "a.png", "c.png"]
    (tmp_path / "drop/a.png").unlink()
    files_after_a_run(station)
    with closing(Store(tmp_path / "state")) as store, store.database.reading() as sql:
        assert len(taken_files(sql)) == 2


def test_after_a_kill_each_picture_has_one_record(station, tmp_path, monkeypatch):
    drop(tmp_path, "a.png", "b.png", "c.png")
    with station() as running:
        with monkeypatch.context() as patch:  # the kill comes straight after the record's commit
            patch.setattr(FolderJournal, "note_inspected", lambda *_: None)
            running.step()
        with full_disk():
            for _ in range(4):
                running.step()
            running.devices.camera.close()
        assert running.state().passed == 3
        shutil.copytree(tmp_path / "state", tmp_path / "killed")
    assert files_after_a_run(station, "killed") == files_after_a_run(station) == ["a.png", "b.png", "c.png"]


def test_the_frames_of_a_web_are_done_only_behind_its_records(station, tmp_path):
    web = surface(np.random.default_rng(0), 2600, 160)
    for number in range(25):  # 50 mm apart
        (tmp_path / f"drop/{number:02}.png").write_bytes(encode_image(web[100 * number :][:200], ".png"))
        os.utime(tmp_path / f"drop/{number:02}.png", (1000, 1000))
    with station(pieces="{kind: continuous, length_mm: 150}") as running:
        store = running.reporter.store
        for _ in range(25):
            running.step()
            with store.database.reading() as sql:
                done = len(taken_files(sql))
            assert not done or 50 * done + 50 <= 1000 * store.totals().length_m
        assert done >= 6
