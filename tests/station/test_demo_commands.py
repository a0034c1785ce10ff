import pytest
from click.testing import CliRunner

from flawline.cli.main import main
from flawline.errors import DeviceError


@pytest.mark.parametrize("options", [[], ["--commands"]])
def test_the_demo_allows_commands_only_when_asked(monkeypatch, options):
    def refuse(settings, *_, **__):
        raise DeviceError(f"allowed: {settings.mqtt.commands}")

    monkeypatch.setattr("flawline.station.station.Station", refuse)
    printed = CliRunner().invoke(main, ["demo", "--material", "steel", *options]).stderr
    assert ("allowed" in printed, "pause" in printed) == (True, bool(options))
