"""The faults that need the whole station, and the short forms of `python -m tests.soak`."""

import shutil
import subprocess
import sys

from click.testing import CliRunner

from flawline.cli.main import main
from flawline.files.bundled import bundled
from flawline.mqtt.settings import MqttSettings
from tests.soak import drain_run, fleet_run, kills_run
from tests.soak.mosquitto import wait_until
from tests.soak.stations import small_station


def demo(*arguments):
    return CliRunner().invoke(main, ["demo", "--fast", "--no-web", "--pieces", "2", *map(str, arguments)])


def test_kills_and_outages_lose_nothing(mosquitto, tmp_path):
    figures = kills_run.run(mosquitto, tmp_path / "state", kills=6, outages=2, pieces=200, seed=1)
    assert figures["holds"], figures
    assert figures["stored"] >= 200


def test_a_fleet_shows_in_watch_with_no_gap(mosquitto, tmp_path):
    figures = fleet_run.run(mosquitto, tmp_path, stations=5, pieces=5)
    assert figures["holds"], figures
    assert figures["stations_shown"] == 5


def test_a_backlog_drains_in_order_while_pieces_are_inspected(mosquitto, tmp_path):
    drain_run.fill_outbox(tmp_path, MqttSettings(url=mosquitto.url), 1000)
    listener = mosquitto.listen("flawline/+/piece")
    with small_station(tmp_path, mqtt={"url": mosquitto.url}) as station:
        station.stop_after(50)
        station.run()
    assert [piece["seq"] for piece in listener.wait_for("piece", 1050)] == list(range(1, 1051))


def test_a_killed_demo_leaves_its_will_and_a_second_station_is_kept_out(mosquitto, tmp_path):
    listener = mosquitto.listen()
    options = ["--no-web", "--broker", mosquitto.url, "--state", str(tmp_path)]
    with subprocess.Popen([sys.executable, "-m", "flawline", "demo", *options], stdout=subprocess.DEVNULL) as first:
        try:
            wait_until(lambda: listener.payloads("availability"), 120)
            second = demo(*options)
            assert first.poll() is None
        finally:
            first.kill()
    assert second.exit_code == 1
    assert "another station is using this state folder" in second.output
    wait_until(lambda: listener.payloads("availability") == [b"online", b"offline"])


def test_a_subscriber_gets_one_message_for_each_piece_of_the_demo(mosquitto):
    listener = mosquitto.listen()
    assert demo("--broker", mosquitto.url).exit_code == 0
    wait_until(lambda: b"offline" in listener.payloads("availability"))
    assert [piece["seq"] for piece in listener.json("piece")] == [1, 2]
    last = listener.json("state")[-1]
    assert (last["last_seq"], last["passed"] + last["rejected"] + last["uninspected"], last["backlog"]) == (2, 2, 0)


def test_a_damaged_model_stops_the_start_and_nothing_is_reported(mosquitto, tmp_path):
    listener = mosquitto.listen()
    model = shutil.copytree(bundled("models") / "lumber", tmp_path / "model")
    weights = max(model.iterdir(), key=lambda path: path.stat().st_size)
    weights.write_bytes(weights.read_bytes()[:-100])
    result = demo("--broker", mosquitto.url, "-m", model)
    assert result.exit_code == 1
    assert f"{weights.name}: damaged" in result.output
    assert not listener.heard
