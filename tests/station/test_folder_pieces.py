import json
from contextlib import closing

import numpy as np
import pytest
from click.testing import CliRunner

from flawline.cli.main import main
from flawline.clock import Clock
from flawline.files.images import encode_image
from flawline.files.settings import read_settings
from flawline.hardware.wiring import open_devices
from flawline.station.settings import StationSettings
from flawline.station.station import Station
from flawline.store.store import Store
from flawline.store.totals import Filter
from tests.inspection.dark_spots import surface

GOOD = encode_image(surface(np.random.default_rng(0), 200, 160), ".png")
SMALL = encode_image(surface(np.random.default_rng(0), 100, 160), ".png")


@pytest.fixture
def station_file(tmp_path, spot_model):
    def write(pictures, kind="triggered"):
        (tmp_path / "drop").mkdir()
        (tmp_path / "rig").mkdir()
        (tmp_path / "rig/profile.yaml").write_text("size_px: [160, 200]\nmm_per_px: 0.5\n")
        for name, content in zip("abcde", pictures, strict=False):
            (tmp_path / f"drop/{name}.png").write_bytes(content)
        (tmp_path / "s.yaml").write_text(
            "camera: {kind: folder, path: drop, watch: false}\nweb: false\n"
            f"products: {{p: {{profile: rig, model: {json.dumps(str(spot_model))}, pieces: {{kind: {kind}}}}}}}"
        )
        return tmp_path / "s.yaml"

    return write


def test_every_file_gets_a_record_that_names_it(station_file, tmp_path):
    result = CliRunner().invoke(main, ["run", str(station_file([GOOD[:99], GOOD, SMALL]))])
    assert "Pieces judged: 3 (1 pass, 0 reject, 2 uninspected)" in result.stdout
    with closing(Store(tmp_path / "state")) as store:
        damaged, good, small = store.records(Filter())
    assert [each["file"] for each in (damaged, good, small)] == ["a.png", "b.png", "c.png"]
    assert "a.png" in damaged["reason"]
    assert small["reason"].startswith("c.png: The camera gives 160 x 100")


def test_a_recording_without_pieces_says_so(station_file):
    assert "Pieces judged: 0" in CliRunner().invoke(main, ["run", str(station_file([]))]).stdout


def test_a_station_is_blind_until_it_sees_a_piece(station_file):
    settings, states = read_settings(station_file([b"", b"", b"", GOOD]), StationSettings), []
    with Station(settings, open_devices(settings), Clock()) as station:
        while station.step():
            states.append(station.state().state)
    assert states[:4] == ["running", "running", "blind", "running"]
