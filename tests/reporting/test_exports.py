import csv
import io

import pytest
from click.testing import CliRunner

from flawline.cli import send
from flawline.cli.main import main
from flawline.reporting.identifications import save_identification, send_identifications
from flawline.reporting.messages import Identification
from flawline.reporting.settings import MqttSettings

TEAK = Identification(species="teak", candidates=[{"species": "teak", "score": 0.8}], note="=1+1")


@pytest.fixture
def station(rig):
    station = rig()
    station.add(300, lot="=SUM(A1)", supplier='<script>"Å",;')
    station.clock.sleep(7200)
    station.add(20, lot="L-2")
    return station


def export(station, *arguments):
    return CliRunner().invoke(main, ["export", "--state", str(station.state), *map(str, arguments)])


def rows_of(text, **options):
    return list(csv.DictReader(io.StringIO(text), **options))


def test_csv_holds_every_piece_and_names_stay_text(station, tmp_path):
    assert export(station, "-o", tmp_path / "all.csv", "--separator", "semicolon").exit_code == 0
    content = (tmp_path / "all.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbfstation;")
    rows = rows_of(content.decode("utf-8-sig"), delimiter=";")
    assert [int(row["seq"]) for row in rows] == list(range(1, 321))
    assert (rows[0]["lot"], rows[0]["supplier"], rows[0]["inspected_m2"]) == ("'=SUM(A1)", '<script>"Å",;', "0,15")


@pytest.mark.parametrize(
    ("arguments", "count"),
    [
        (["--since", "2027-03-20T10:00Z"], 20),
        (["--until", "2027-03-20T12:00+02:00"], 300),
        (["--lot", "L-2", "--rows", "defects"], 60),
        (["--rows", "lots"], 2),
        (["--lot", "none"], 0),
    ],
)
def test_filters(station, arguments, count):
    result = export(station, *arguments)
    assert (result.exit_code, len(rows_of(result.stdout))) == (0, count)


def test_the_report_stands_alone_and_tells_what_was_not_seen(station, tmp_path):
    station.reporter.report_gap(1500, "the camera stalled")
    station.reporter.report_alarm("camera", "No <b>picture.")
    station.add()
    assert export(station, "-o", tmp_path / "shift.html").exit_code == 0
    page = (tmp_path / "shift.html").read_text()
    for words in ("saw-1", "<b>321</b>", "1.50 m of belt went by unseen", "No &lt;b&gt;picture.", "&lt;script&gt;"):
        assert words in page
    assert not any(outside in page for outside in ("<script", "src=", "href=", "url("))
    assert export(station, "-o", tmp_path / "shift.html", "--lot", "none").exit_code == 0
    assert "No stored piece matches" in (tmp_path / "shift.html").read_text()


@pytest.mark.parametrize("arguments", [["--since", "1/2/27"], ["--since", "1h", "--until", "2h"], ["-o", "a.xlsx"]])
def test_wrong_usage(station, arguments):
    assert export(station, *arguments).exit_code == 2


def test_a_folder_without_records_is_named_and_left_alone(tmp_path):
    result = CliRunner().invoke(main, ["export", str(tmp_path)])
    assert (result.exit_code, "holds no records.sqlite" in result.output) == (1, True)
    assert not list(tmp_path.iterdir())


def test_an_identification_waits_for_the_network_with_no_station(mosquitto, tmp_path):
    mosquitto.kill()
    saved = save_identification(tmp_path, "rig-1", TEAK)
    delivery = send_identifications(tmp_path, "rig-1", MqttSettings(url=mosquitto.url))
    assert (delivery.waiting, "cannot be reached" in delivery.problem) == (1, True)
    mosquitto.start()
    listener = mosquitto.listen()
    for told in ("Delivered: 1. Waiting: 0.", "Delivered: 0. Waiting: 0."):
        assert told in CliRunner().invoke(send.command, ["--state", str(tmp_path), "--broker", mosquitto.url]).output
    assert [found["id"] for found in listener.wait_for("rig-1/identification")] == [saved.id]
    (row,) = rows_of(CliRunner().invoke(main, ["export", str(tmp_path), "--rows", "identifications"]).stdout)
    assert (row["species"], row["note"], row["candidates"]) == ("teak", "'=1+1", "teak 0.80")


def test_a_running_station_sends_what_a_command_saved_and_only_once(mosquitto, rig):
    listener, station = mosquitto.listen(), rig(mosquitto)
    station.run_until(lambda: listener.payloads("state"))
    save_identification(station.state, "saw-1", TEAK)
    assert send_identifications(station.state, "saw-1", MqttSettings(url=mosquitto.url), wait_s=0.2).waiting == 1
    station.run_until(lambda: not station.reporter.backlog)
    assert len(listener.wait_for("identification")) == 1
