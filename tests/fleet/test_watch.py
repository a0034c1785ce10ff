from contextlib import closing

import pytest
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st

from flawline.cli import watch
from flawline.cli.main import main
from flawline.fleet.collection import Collection
from flawline.fleet.reading import Picture
from flawline.fleet.sequence import SequenceTracker
from flawline.fleet.watched import Fleet
from flawline.mqtt.client import MqttClient
from flawline.mqtt.settings import MqttSettings
from flawline.mqtt.truncation import truncated
from flawline.reporting.messages import StateMessage
from flawline.store.settings import StoreSettings
from tests.soak.pieces import made_up_record
from tests.store.rig import START


def state(**fields):
    plain = {
        "state": "running",
        "heartbeat_s": 10,
        "backlog": 0,
        "last_seq": 0,
        "series": "a",
        "device": "",
        "firmware": "",
    }
    return StateMessage(station="saw-1", time=START, **plain | fields).payload()


def hear(fleet, seq, series="a"):
    fleet.hear("flawline/saw-1/piece", made_up_record(seq, series=series).payload(), False, 0)


@given(st.lists(st.integers(1, 30), min_size=1))
def test_the_gaps_are_the_numbers_that_never_came(seqs):
    numbers = SequenceTracker()
    new = sum(numbers.arrive(seq) for seq in seqs)
    missing = set(range(seqs[0], max(seqs))) - set(seqs)
    assert {seq for first, last in numbers.gaps for seq in range(first, last + 1)} == missing
    assert new == len({seq for seq in seqs if seq >= seqs[0]})


def test_a_loss_at_the_end_shows_once_the_station_says_that_it_has_sent_all():
    fleet = Fleet()
    hear(fleet, 7)
    for payload, retained, gaps in [
        (state(last_seq=9, backlog=2), False, []),
        (state(last_seq=9, series="older"), True, []),
        (state(last_seq=9), False, [(8, 9)]),
    ]:
        fleet.hear("flawline/saw-1/state", payload, retained, 0)
        assert fleet.summaries(0)[0]["gaps"] == gaps


def test_a_new_state_folder_is_no_gap_and_a_quiet_station_is_not_running():
    fleet = Fleet()
    hear(fleet, 500)
    hear(fleet, 1, "b")
    fleet.hear("flawline/saw-1/state", state(series="b", last_seq=1), False, 0)
    assert [fleet.summaries(now_s)[0]["state"] for now_s in (29, 31)] == ["running", "silent"]
    assert (fleet.summaries(0)[0]["pieces"], fleet.summaries(0)[0]["missing"]) == (2, 0)


def test_the_table_shows_trouble_and_keeps_a_stations_words_as_text(mosquitto):
    sender = mosquitto.listen()
    alarms = {"camera": "No [bold]picture\x1b[2J"}
    sender.publish("flawline/saw-1/state", state(state="camera_fault", alarms=alarms, lot="[/x]"), retain=True)
    sender.publish("flawline/saw-2/availability", "offline", retain=True)
    sender.publish("flawline/saw-3/state", "{", retain=True)
    result = CliRunner().invoke(main, ["watch", "--broker", mosquitto.url, "--seconds", "0.5"])
    assert result.exit_code == 0
    for words in ("camera_fault", "No [bold]picture", "[/x]", "offline", "saw-3: unreadable messages: 1", "No gap"):
        assert words in result.output
    assert "\x1b" not in result.output


def test_an_absent_broker_is_an_error(mosquitto):
    mosquitto.kill()
    result = CliRunner().invoke(main, ["watch", "--broker", mosquitto.url])
    assert (result.exit_code, "cannot be reached" in result.output) == (1, True)


def test_a_blind_station_is_shown_as_blind():
    fleet = Fleet()
    fleet.hear("flawline/saw-1/state", state(state="blind", alarms={"blind": "The lamp is off."}), True, 0)
    assert fleet.summaries(0)[0]["state"] == "blind"


def test_a_watch_that_was_away_does_not_blame_the_station(mosquitto):
    def publish(seq):
        mosquitto.listen().publish("flawline/saw-1/piece", made_up_record(seq).payload(), retain=True)

    fleet, restarted = Fleet(), False
    publish(1)
    with closing(MqttClient(MqttSettings(url=mosquitto.url), "watch")) as client:
        for _ in watch._listen(client, fleet, 20, 0.01):
            if fleet.stations and not restarted:
                restarted = True
                mosquitto.kill()
                mosquitto.start()
                publish(5)
            elif fleet.caveat:
                break
    assert "lost the broker" in fleet.caveat and fleet.summaries(0)[0]["missing"] == 3


@pytest.mark.parametrize("command", ["watch", "demo"])
def test_a_login_without_a_broker_is_not_ignored(command):
    result = CliRunner().invoke(main, [command, "--username", "dashboard"])
    assert (result.exit_code, "only with --broker" in result.stderr) == (2, True)


def test_a_shortened_record_keeps_each_picture_with_its_defect(tmp_path):
    whole = made_up_record(1, 40, verdict="reject", defect_index=39)
    last = whole.defects[39].model_copy(update={"image": f"image/{whole.id}/39"})
    payload = truncated(whole.model_copy(update={"defects": (*whole.defects[:39], last)}).payload(), 3000)
    fleet = Fleet()
    record = fleet.hear("flawline/saw-1/piece", payload, False, 0)
    assert fleet.stations["saw-1"].latest_defect.picture_number == 39 != record.defect_index
    with closing(Collection(tmp_path, StoreSettings())) as collection:
        collection.add([("saw-1", record), ("saw-1", Picture(whole.id, 39, b"jpeg"))], {})
        pictures = [collection.picture(record, index) for index in range(len(record.defects))]
    assert pictures == [b""] * record.defect_index + [b"jpeg"]
