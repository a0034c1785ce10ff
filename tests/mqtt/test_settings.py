import pytest
from pydantic import TypeAdapter, ValidationError

from flawline.errors import SettingsError
from flawline.files.settings import read_settings
from flawline.mqtt.settings import MqttSettings, StationId
from flawline.reporting.identity import default_station_id


@pytest.mark.parametrize(
    ("url", "address"),
    [("broker.lan", ("broker.lan", 1883)), ("MQTTS://Broker/", ("broker", 8883)), ("mqtt://[::1]:7", ("::1", 7))],
)
def test_addresses(url, address):
    assert MqttSettings(url=url).address == address


@pytest.mark.parametrize(
    ("text", "told"),
    [
        ("url: mqtt://saw:secret@broker", "settings of their own"),
        ("url: http://broker", "mqtt://HOST"),
        ("url: broker:99999", "mqtt://HOST"),
        ("url: a b", "mqtt://HOST"),
        ("url: broker\npassword: secret", "needs a username"),
        ("url: broker\nca_file: ca.pem", "mqtts://"),
        ("url: broker\ncommands: [lot, reboot]", "'pause'"),
    ],
)
def test_wrong_settings_are_refused_without_the_password(tmp_path, text, told):
    (tmp_path / "mqtt.yaml").write_text(text)
    with pytest.raises(SettingsError, match=told) as refusal:
        read_settings(tmp_path / "mqtt.yaml", MqttSettings)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize("name", ["", "a/b", "#", "a+", "$SYS", "saw 1", "saw\n"])
def test_a_name_that_would_bend_a_topic_is_refused(name):
    with pytest.raises(ValidationError):
        TypeAdapter(StationId).validate_python(name)


@pytest.mark.parametrize("source", ["firmware/devicetree/base/serial-number", "class/net/eth0/address"])
def test_cloned_cards_get_their_names_from_the_board(tmp_path, source):
    names = []
    for mark in ("10000000a1\0", "10000000a2\0", "10000000a1\0"):
        for path, text in {source: mark, "class/net/eth0/device": "", "class/net/eth0/addr_assign_type": "0\n"}.items():
            (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / path).write_text(text)
        names.append(TypeAdapter(StationId).validate_python(default_station_id(tmp_path)))
    assert names[0] == names[2] != names[1]
