import csv
import io

import pytest
from click.testing import CliRunner

from flawline.cli.main import main
from flawline.cli.species import send
from flawline.mqtt.settings import MqttSettings
from flawline.reporting.messages import Identification
from flawline.species.delivery import send_identifications
from tests.species.woods import save_identification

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


def test_a_tsv_file_has_tabs(station, tmp_path):
    assert export(station, "-o", tmp_path / "all.tsv").exit_code == 0
    assert (tmp_path / "all.tsv").read_text("utf-8-sig").startswith("station\tseq\t")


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


def test_a_blind_shift_inspected_nothing_and_the_report_says_why(rig, tmp_path):
    station = rig()
    station.add_unseen("53% is burnt out", "too <b>dark", "61.5% is burnt out")
    export(station, "-o", tmp_path / "shift.html")
    page = (tmp_path / "shift.html").read_text()
    assert all(words in page for words in ("<b>0.0 m²", "61.5% is burnt out<td>2", "too &lt;b&gt;dark<td>1"))
    export(station, "-o", tmp_path / "shift.html", "--verdict", "pass")
    assert "burnt out" not in (tmp_path / "shift.html").read_text()


def test_a_class_may_be_written_as_the_report_writes_it(station):
    exact = rows_of(export(station, "--rows", "defects", "--class", "dead_knot").stdout)
    assert exact and rows_of(export(station, "--rows", "defects", "--class", "Dead knot").stdout) == exact


@pytest.mark.parametrize(("option", "told"), [("--lot", "lots: 'L-2'"), ("--supplier", "'North mill'")])
def test_a_name_that_no_piece_has_is_answered_with_those_stored(station, option, told):
    assert told in export(station, option, "L2").stderr


def test_specimens_are_chosen_by_lot_and_printed_as_specimens(rig, tmp_path):
    station, rows = rig(), ("--rows", "identifications")
    for lot in ("T-1", "T-2", None):
        found = TEAK.model_copy(update={"lot": lot, "declared": "<i>oak", "declaration": "disagrees"})
        save_identification(station.state, "rig-1", found)
    assert [row["lot"] for row in rows_of(export(station, *rows, "--lot", "T-2").stdout)] == ["T-2"]
    assert "'T-1'" in export(station, *rows, "--lot", "T1").stderr
    assert "--rows identifications" in export(station).stderr
    refused = export(station, *rows, "--grade", "A")
    assert (refused.exit_code, refused.stdout) == (2, "")
    export(station, *rows, "-o", tmp_path / "day.html")
    page = (tmp_path / "day.html").read_text()
    assert all(words in page for words in ("specimens: rig-1", "declared: 3.", "&lt;i&gt;oak", "not proof"))


def test_a_rig_that_logs_in_under_another_name_is_told_and_can_send(mosquitto, tmp_path):
    mosquitto.start(users={"rig-1": "secret"}, acl="pattern write flawline/%u/identification\n")
    save_identification(tmp_path, "station-0a1b", TEAK)
    (tmp_path / "password").write_text("secret\n")
    login = ["--broker", mosquitto.url, "--username", "rig-1", "--password-file", str(tmp_path / "password")]
    refused = CliRunner().invoke(main, ["send", str(tmp_path), *login])
    assert refused.exit_code == 1 and "named station-0a1b, but logs in as rig-1. --station" in refused.stderr
    assert CliRunner().invoke(main, ["send", str(tmp_path), *login, "--station", "a/#"]).exit_code == 2
    assert "Delivered: 1." in CliRunner().invoke(main, ["send", str(tmp_path), *login, "--station", "rig-1"]).stdout


def test_the_parts_list_of_the_station_is_not_overwritten(station, tmp_path):
    (tmp_path / "parts.csv").write_text("length_mm\n600\n")
    (tmp_path / "s.yaml").write_text(
        f"state: {station.state}\ncamera: {{kind: usb}}\n"
        "products: {pine: {profile: p, model: lumber, cutting: {parts: parts.csv}}}"
    )
    for name, status in [("parts.csv", 2), ("out.csv", 0), ("out.csv", 0)]:
        result = CliRunner().invoke(main, ["export", str(tmp_path / "s.yaml"), "-o", str(tmp_path / name)])
        assert result.exit_code == status
    assert (tmp_path / "parts.csv").read_text() == "length_mm\n600\n"
