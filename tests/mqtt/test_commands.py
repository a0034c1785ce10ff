import json
import threading
from datetime import timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from flawline.clock import ManualClock
from flawline.errors import SettingsError
from flawline.mqtt.commands import MAX_A_SECOND, CommandHandler
from flawline.reporting.messages import Command
from flawline.reporting.stamps import Stamper
from tests.store.rig import START

ALL = ("lot", "product", "pause", "resume", "trigger")


def asking(command="lot", age_s=0, **fields):
    return json.dumps({"command": command, "time": (START - timedelta(seconds=age_s)).isoformat(), **fields}).encode()


class WaitingHandler(CommandHandler):
    def answer(self, payload, retained):
        self.hear(payload, retained)
        self._worker.submit(int).result()
        return next(iter(self.replies()), None)


def handler(allowed=ALL, obey=None):
    obeyed = []
    return WaitingHandler(allowed, Stamper("saw-1", ManualClock(START)), obey or obeyed.append, lambda: None), obeyed


def test_records_flow_while_a_product_loads_and_later_commands_keep_their_order(mosquitto, rig):
    listener, station, loaded = mosquitto.listen(), rig(mosquitto, commands="true"), threading.Event()
    station.on_command = lambda command: loaded.wait(10)
    station.run_until(lambda: listener.payloads("state"))
    for payload in (asking("product", name="oak", id="a"), asking("product", name="oak", id="a"), asking("resume")):
        listener.publish("flawline/saw-1/cmd", payload)
    station.run_until(lambda: station.commands)
    station.add(3)
    station.run_until(lambda: station.reporter.delivered == 3)
    assert (len(station.commands), listener.payloads("cmd/reply")) == (1, [])
    loaded.set()
    station.run_until(lambda: len(listener.payloads("cmd/reply")) == 3)
    assert [reply["command"] for reply in listener.json("cmd/reply")] == ["product", "product", "resume"]
    assert [command.command for command in station.commands] == ["product", "resume"]


@pytest.mark.parametrize("protocol", ["5", "3.1.1"])
def test_a_retained_command_is_ignored_and_a_fresh_one_acknowledged(mosquitto, rig, protocol):
    listener = mosquitto.listen()
    listener.publish("flawline/saw-1/cmd", asking(name="old", id="a"), retain=True)
    station = rig(mosquitto, protocol=protocol, commands="true")
    station.run_until(lambda: listener.payloads("cmd/reply"))
    listener.publish("flawline/saw-1/cmd", asking(name="L-7", supplier="Åsen", id="b"))
    station.run_until(lambda: len(listener.payloads("cmd/reply")) == 2)
    assert [(reply["command_id"], reply["accepted"]) for reply in listener.json("cmd/reply")] == [
        ("a", False),
        ("b", True),
    ]
    assert station.commands == [Command(command="lot", name="L-7", supplier="Åsen")]


def test_commands_are_off_by_default(mosquitto, rig):
    listener, station = mosquitto.listen(), rig(mosquitto)
    station.run_until(lambda: listener.payloads("state"))
    listener.publish("flawline/saw-1/cmd", asking("pause"))
    station.run_until(lambda: listener.payloads("cmd/reply"))
    assert "is off" in listener.json("cmd/reply")[0]["reason"]
    assert not station.commands


@pytest.mark.parametrize(
    ("payload", "told"),
    [
        (asking("pause", age_s=31), "stale"),
        (asking("pause", age_s=-31), "stale"),
        (b'{"command": "pause"}', "time: Field required"),
        (b'{"command": "pause", "time": "2027-03-20T09:00:00"}', "timezone"),
        (b'{"command": "pause", "time": "0001-01-01T00:00:00+14:00"}', "stale"),
        (asking("lot"), "needs a name"),
        (asking("lot", name="a\nb"), "one line"),
        (asking("lot", name="a", suplier="b"), "suplier"),
        (asking("lot", name="a" * 5000), "limit"),
        (asking("trigger"), "is off"),
        (b"[" * 4000, "JSON"),
        (b"\xff\xfe", "JSON"),
    ],
)
def test_refusals_say_why(payload, told):
    commands, obeyed = handler(("lot", "pause"))
    reply = commands.answer(payload, retained=False)
    assert told in reply.reason
    assert not reply.accepted and not obeyed


def test_the_stations_refusal_is_the_reply():
    def refuse(command):
        raise SettingsError("There is no product oak.")

    assert handler(obey=refuse)[0].answer(asking("product", name="oak"), False).reason == "There is no product oak."


def test_a_command_that_is_sent_twice_is_carried_out_once():
    commands, obeyed = handler()
    assert all(commands.answer(asking("trigger", id="7"), False).accepted for _ in range(2))
    assert len(obeyed) == 1


def test_a_flood_gets_one_refusal():
    commands, obeyed = handler()
    replies = [commands.answer(asking("trigger"), False) for _ in range(100)]
    assert len(obeyed) == MAX_A_SECOND
    assert [reply.accepted for reply in replies if reply] == [True] * MAX_A_SECOND + [False]


ANY = st.recursive(st.none() | st.booleans() | st.floats() | st.integers() | st.text(), st.lists, max_leaves=3)
NEARLY = st.fixed_dictionaries(
    {"command": st.sampled_from(ALL), "time": st.just(START.isoformat()) | ANY},
    optional={"name": st.text(max_size=5) | ANY, "supplier": ANY, "id": ANY, "schema": ANY},
)


@given(st.binary(min_size=1) | NEARLY.map(lambda fields: json.dumps(fields).encode()))
def test_anything_ends_in_a_reply(payload):
    commands, obeyed = handler()
    reply = json.loads(commands.answer(payload, False).payload())
    assert reply["accepted"] == bool(obeyed) == (reply["reason"] is None)


def test_a_command_that_fails_oddly_is_refused_and_the_next_is_heard():
    commands, _ = handler(obey=lambda command: 1 / (command.command == "resume"))
    assert [commands.answer(asking(name), False).accepted for name in ("pause", "resume")] == [False, True]
