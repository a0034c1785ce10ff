import json
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import jsonschema
import numpy as np
import pytest

from flawline.errors import SettingsError
from flawline.files.images import decode_image, encode_image
from flawline.grading.dirt import count_dirt
from flawline.grading.judgement import Judgement
from flawline.inspection.piece import Section
from flawline.mqtt import outbox_sender
from flawline.mqtt.embedded_broker import embedded_broker
from flawline.reporting.messages import SCHEMAS, Identification, StationState
from flawline.reporting.schemas import schema_files
from tests.soak.mosquitto import Listener, wait_until
from tests.soak.pieces import made_up_piece, provenance
from tests.species.woods import save_identification
from tests.store.rig import sections

ROOT = Path(__file__).parents[2]
USERS = {"saw-1": "hunter2-secret", "dashboard": "reader"}
LOGIN = {"username": "saw-1", "password": USERS["saw-1"]}
DASHBOARD = ("dashboard", "reader")


def ids(pieces):
    return [piece["id"] if isinstance(piece, dict) else piece.id for piece in pieces]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_each_piece_arrives_once_and_the_count_goes_on_after_a_restart(mosquitto, rig, protocol):
    listener, made = mosquitto.listen(), []
    for _ in range(2):
        station = rig(mosquitto, protocol=protocol, seed=len(made))
        made += station.add(250)
        station.reporter.close(20)
        assert (station.reporter.delivered, station.reporter.backlog) == (250, 0)
    wait_until(lambda: len(listener.payloads("availability")) == 4)
    assert listener.payloads("availability") == [b"online", b"offline"] * 2
    assert ids(listener.json("piece")) == ids(made)
    assert [piece["seq"] for piece in listener.json("piece")] == list(range(1, 501))
    late = mosquitto.listen()
    assert (late.wait_for("state")[0]["last_seq"], late.json("piece")) == (500, [])


def test_the_embedded_broker_delivers(rig):
    with embedded_broker(0) as url:
        listener = Listener(int(url.rsplit(":", 1)[1]), "flawline/+/piece", None, 1)
        station = rig(type("Broker", (), {"url": url}), protocol="3.1.1")
        made = station.add(30)
        station.reporter.close(20)
        assert ids(listener.wait_for("piece", 30)) == ids(made)


def test_the_published_schemas_are_current():
    published = {path.name: json.loads(path.read_text()) for path in (ROOT / "docs/schemas").glob("*.json")}
    generated = {name: json.loads(text) for name, text in schema_files().items()}
    assert published == generated, "run: python -m flawline.reporting.schemas docs/schemas"


def test_every_kind_of_message_fits_its_published_schema(mosquitto, rig):
    listener, station = mosquitto.listen(), rig(mosquitto, commands=True)
    reporter = station.reporter
    piece, judgement = made_up_piece(station.chance, 3)
    piece = replace(piece, score=float("nan"), length_mm=np.float32(1000))
    reporter.report_piece(piece, replace(judgement, dirt=count_dirt([0.1], 1)), station.clock.utc(), provenance())
    reporter.report_alarm("camera", "No picture.")
    reporter.report_gap(12.5, "a frame was dropped")
    reporter.report_gate(piece.id, "missed", 4)
    reporter.report_gate("another", "diverted", 0)
    save_identification(station.state, "saw-1", Identification(species=None, reason="blurred"))
    reporter.report_state(StationState(state="drift", alarms={"drift": "The light changed."}))
    station.run_until(lambda: listener.payloads("state"))
    listener.publish("flawline/saw-1/cmd", json.dumps({"command": "pause", "time": station.clock.utc().isoformat()}))
    topics = {name: name.replace("-", "/") for name in SCHEMAS}
    station.run_until(lambda: all(listener.payloads(topic) for topic in topics.values()))
    for name, topic in topics.items():
        jsonschema.validate(listener.json(topic)[0], json.loads((ROOT / f"docs/schemas/{name}.json").read_text()))
    assert [gate["outcome"] for gate in listener.json("gate")] == ["missed"]
    assert listener.json("piece")[0]["time"] == "2027-03-20T09:00:00.000Z"
    assert station.store.piece(piece.id).gate == "missed"


def test_records_wait_for_a_broker_that_is_absent_at_the_start_or_killed(mosquitto, rig):
    mosquitto.kill()
    station = rig(mosquitto)
    for total in (20, 40):
        made = station.add(20)
        station.run_until(lambda: "broker" in station.alarms.standing)
        assert station.reporter.backlog == 20
        mosquitto.start()
        listener = mosquitto.listen()
        station.run_until(lambda total=total: station.reporter.delivered == total)
        assert ids(listener.wait_for("piece", 20)) == ids(made)
        assert listener.payloads("availability") == [b"online"]
        assert (station.alarms.standing, station.reporter.backlog) == ({}, 0)
        mosquitto.kill()


def test_a_wrong_password_is_told_and_never_shown(mosquitto, rig, tmp_path):
    mosquitto.start(users=USERS)
    station = rig(mosquitto, username="saw-1", password="wrong-secret")
    station.add(3)
    station.run_until(lambda: station.alarms.standing)
    assert "Check username and password" in station.alarms.standing["broker"]
    assert "secret" not in str(station.alarms.standing)
    station.close()
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbfhunter2-secret\r\n")
    listener = mosquitto.listen("#", DASHBOARD)
    rig(mosquitto, username="saw-1", password_file=tmp_path / "password").reporter.close(20)
    assert len(listener.wait_for("piece", 3)) == 3
    written = [path.read_bytes() for path in station.state.glob("*")] + [heard.payload for heard in listener.heard]
    assert b"secret" not in b"".join(written)


def test_a_refused_record_stays_and_the_alarm_gets_through(mosquitto, rig, monkeypatch):
    monkeypatch.setattr(outbox_sender, "RETRY_REFUSED_S", 0.1)
    acl = (ROOT / "examples/mosquitto/acl").read_text()
    mosquitto.start(users=USERS, acl=acl.replace("pattern write flawline/%u/piece\n", ""))
    listener, station = mosquitto.listen(login=DASHBOARD), rig(mosquitto, **LOGIN)
    made = station.add(30)
    station.run_until(lambda: station.alarms.standing)
    problem = station.alarms.standing["broker_refusal"]
    assert "flawline/saw-1/piece (Not authorized)" in problem
    station.reporter.report_alarm("broker_refusal", problem)
    station.run_until(lambda: listener.payloads("alarm") and station.reporter.backlog == 30)
    assert station.reporter.delivered == 0
    mosquitto.start(users=USERS, acl=acl)
    listener = mosquitto.listen(login=DASHBOARD)
    station.run_until(lambda: not station.reporter.backlog)
    assert ids(listener.wait_for("piece", 30)) == ids(made)
    assert station.alarms.standing == {}


def test_the_example_acl_keeps_a_station_from_speaking_for_another(mosquitto, rig):
    mosquitto.start(users=USERS, acl=(ROOT / "examples/mosquitto/acl").read_text())
    station = rig(mosquitto, station="saw-2", **LOGIN)
    station.add()
    station.run_until(lambda: station.alarms.standing)
    assert station.reporter.delivered == 0


@pytest.mark.parametrize(
    ("limit", "protocol"),
    [("", "5"), ("max_packet_size 30000", "5"), ("max_packet_size 30000", "3.1.1"), ("message_size_limit 50000", "5")],
)
def test_a_piece_with_thousands_of_defects_arrives_and_blocks_nothing(mosquitto, rig, limit, protocol):
    mosquitto.start(limit)
    listener, station = mosquitto.listen(), rig(mosquitto, protocol=protocol)
    made = station.add(2) + station.add(defects=3000) + station.add(2)
    station.run_until(lambda: not station.reporter.backlog)
    wait_until(lambda: set(ids(listener.json("piece"))) == set(ids(made)))
    large = next(piece for piece in listener.json("piece") if piece["seq"] == 3)
    assert large["defect_count"] == 3000 == len(large["defects"]) + large["defects_omitted"]
    assert len(large["defects"]) > 40
    assert large["defects"][large["defect_index"]]["class"] == "crack"
    assert len(station.store.piece(large["id"]).record.defects) == 3000


@pytest.mark.parametrize(("verdict", "count"), [("reject", 3), ("pass", 1)])
def test_a_defects_picture_shows_it_on_the_topic_that_the_record_names(mosquitto, rig, verdict, count):
    listener, station = mosquitto.listen(), rig(mosquitto)
    piece, _ = made_up_piece(station.chance, 5)
    surface, spot = np.full((1000, 150, 3), 200, np.uint8), piece.defects[4]
    surface[round(spot.start_mm) : round(spot.end_mm), round(spot.left_mm) : round(spot.right_mm)] = 0
    piece = replace(piece, sections=(Section(0, 0, 1, 150, 1000, encode_image(surface)),))
    station.reporter.report_piece(piece, Judgement(verdict, defect_index=4), station.clock.utc(), provenance())
    station.reporter.close(20)
    topics = [defect["image"] for defect in listener.wait_for("piece")[0]["defects"]]
    assert sum(map(bool, topics)) == count
    wait_until(lambda: listener.payloads(topics[4]))
    dark_px = np.count_nonzero(decode_image(listener.payloads(topics[4])[0], "picture")[..., 0] < 100)
    assert dark_px == pytest.approx(spot.length_mm**2, rel=0.25)


def test_pictures_shrink_to_the_brokers_limit(mosquitto, rig):
    mosquitto.start("max_packet_size 2000")
    listener, station = mosquitto.listen("flawline/+/image/#"), rig(mosquitto)
    station.add(4, defects=40, pictures=sections())
    station.reporter.close(20)
    wait_until(lambda: len(listener.heard) >= 3)
    assert station.reporter.delivered == 4
    assert all(decode_image(heard.payload, "picture").size for heard in listener.heard)


def test_tls_verifies_the_broker(mosquitto, rig, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 2"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    mosquitto.start(f"certfile {certificate}", f"keyfile {key}", f"cafile {certificate}", "require_certificate true")
    own = {"certificate_file": certificate, "key_file": key}
    for host, trust in (("127.0.0.1", {}), ("localhost", {"ca_file": certificate})):
        station = rig(mosquitto, url=f"mqtts://{host}:{mosquitto.port}", **own, **trust)
        station.add(100, defects=20)
        station.run_until(lambda station=station: station.alarms.standing)
        assert "not trusted" in station.alarms.standing["broker"]
        station.close()
    station = rig(mosquitto, url=f"mqtts://127.0.0.1:{mosquitto.port}", ca_file=certificate, **own)
    station.reporter.close(20)
    assert station.reporter.delivered == 200
    with pytest.raises(SettingsError, match=r"key\.pem: cannot be used for TLS"):
        rig(mosquitto, url="mqtts://127.0.0.1", ca_file=key)


def test_discovery_is_sent_again_when_home_assistant_is_born(mosquitto, rig):
    listener, station = mosquitto.listen("#"), rig(mosquitto, commands=["pause"])
    station.run_until(lambda: listener.payloads("state") and listener.payloads("saw-1/flawline_rejected/config"))
    listener.publish("homeassistant/status", "online")
    station.run_until(
        lambda: len(listener.payloads("flawline_rejected/config")) == len(listener.payloads("state")) == 2
    )
    assert listener.json("flawline_pause/config")[0]["command_topic"] == "~/cmd"
    assert listener.payloads("flawline_trigger/config")[0] == b""


def test_two_stations_with_one_name_both_deliver_and_say_so(mosquitto, rig, tmp_path):
    twins = [rig(mosquitto, state=tmp_path / name, seed=name) for name in "ab"]
    for count in range(1, 4):
        for twin in twins:
            twin.add()
            twin.reporter.report_state(StationState(state="running", passed=count))
            twin.run_until(lambda twin=twin, count=count: twin.reporter.delivered == count)
    for twin in twins:
        twin.run_until(lambda twin=twin: list(twin.alarms.standing) == ["twin"])


def test_idle_steps_sleep(mosquitto, rig):
    station = rig(mosquitto)
    station.add()
    station.run_until(lambda: station.reporter.delivered)
    for step in station.reporter.steps.values():
        turns, until_s = 0, time.monotonic() + 0.3
        while time.monotonic() < until_s:
            step(0.1)
            turns += 1
        assert turns < 10
