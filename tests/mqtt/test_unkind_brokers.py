import ssl
import subprocess
from contextlib import closing

import pytest

from flawline.mqtt import in_flight, size_limit
from tests.mqtt.gateway import Gateway
from tests.soak.mosquitto import wait_until


def all_arrive(station, listener, made):
    station.run_until(lambda: not station.reporter.backlog)
    wait_until(lambda: {piece["id"] for piece in listener.json("piece")} == {piece.id for piece in made})


def test_dropped_publishes_raise_an_alarm_and_are_sent_again_more_slowly(mosquitto, rig, monkeypatch):
    monkeypatch.setattr(in_flight, "ANSWER_WITHIN_S", 1)
    with closing(Gateway(mosquitto, per_s=100)) as gateway:
        listener, station = mosquitto.listen(), rig(gateway)
        made = station.add(230, defects=0)
        station.run_until(lambda: "broker_stall" in station.alarms.standing)
        all_arrive(station, listener, made)
        station.run_until(lambda: not station.alarms.standing)
        assert gateway.connections == 2  # the slower pace was never cut off
        assert len(listener.payloads("state")) >= 2


def test_a_broker_that_hangs_up_on_discovery_still_gets_the_records(mosquitto, rig):
    with closing(Gateway(mosquitto, barred=b"homeassistant/")) as gateway:
        listener, station = mosquitto.listen(), rig(gateway)
        all_arrive(station, listener, station.add(5))


@pytest.mark.parametrize("limit", ["message_size_limit 1200", "message_size_limit 900"])
def test_a_small_size_limit_is_learnt_and_the_link_settles(mosquitto, rig, limit):
    mosquitto.start(limit)
    listener, station = mosquitto.listen(), rig(mosquitto)
    made = [piece for defects in (3, 0, 40, 2, 1, 8) * 5 for piece in station.add(defects=defects)]
    all_arrive(station, listener, made)
    connections = listener.payloads("availability").count(b"online")
    all_arrive(station, listener, made + station.add(20, defects=6))
    assert listener.payloads("availability").count(b"online") == connections < 10
    assert {piece["id"]: piece["defect_count"] for piece in listener.json("piece")}[made[2].id] == 40


def test_a_limit_that_no_record_fits_is_told_and_the_records_stay(mosquitto, rig, monkeypatch):
    mosquitto.start("message_size_limit 600")
    station = rig(mosquitto, home_assistant=False)
    made = station.add(3)
    station.run_until(lambda: "size limit" in station.alarms.standing.get("broker_refusal", ""))
    assert station.reporter.backlog == 3
    mosquitto.start()
    monkeypatch.setattr(size_limit, "_FORGOTTEN_AFTER_S", 0)
    all_arrive(station, mosquitto.listen(), made)


def test_certificates_made_by_mosquittos_manual_are_trusted(mosquitto, rig, tmp_path, monkeypatch):
    """Under the strict checks of Python 3.13, whichever Python this is."""
    usual = ssl.create_default_context

    def strict(**options):
        context = usual(**options)
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    monkeypatch.setattr(ssl, "create_default_context", strict)
    key = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes"
    for command in (
        f"req -new -x509 -days 2 -extensions v3_ca {key} -keyout ca.key -out ca.crt -subj /CN=authority",
        f"req -new {key} -keyout server.key -out server.csr -subj /CN=localhost",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt -days 2",
    ):
        subprocess.run(["openssl", *command.split()], cwd=tmp_path, check=True, capture_output=True)
    mosquitto.start(f"certfile {tmp_path}/server.crt", f"keyfile {tmp_path}/server.key")
    station = rig(mosquitto, url=f"mqtts://127.0.0.1:{mosquitto.port}", ca_file=tmp_path / "ca.crt")
    station.add()
    station.run_until(lambda: station.alarms.standing)
    assert "by a name that its certificate lists" in station.alarms.standing["broker"]
    station.close()
    station = rig(mosquitto, url=f"mqtts://localhost:{mosquitto.port}", ca_file=tmp_path / "ca.crt")
    station.run_until(lambda: station.reporter.delivered or station.alarms.standing)
    assert station.alarms.standing == {}
