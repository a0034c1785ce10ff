import pytest
from click.testing import CliRunner

from flawline.cli import simulated
from flawline.cli.main import main
from flawline.errors import DeviceError


@pytest.mark.parametrize("options", [[], ["--commands"]])
def test_the_demo_allows_commands_only_when_asked(monkeypatch, options):
    def refuse(*_, mqtt, **__):
        raise DeviceError(f"allowed: {mqtt.commands}")

    monkeypatch.setattr(simulated, "simulated_station", refuse)
    printed = CliRunner().invoke(main, ["demo", "--material", "steel", *options]).stderr
    assert ("allowed" in printed, "pause" in printed) == (True, bool(options))
