"""A real mosquitto for tests. Import the fixture: `from tests.mqtt.brokers import mosquitto  # noqa: F401`."""

import os

import pytest

from tests.soak.mosquitto import Mosquitto, mosquitto_program


@pytest.fixture
def mosquitto(tmp_path_factory):
    """Running on a free loopback port. Has `.url`, `.port`, `.kill()`, `.start(...)` and `.listen()`."""
    if mosquitto_program() is None:
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop("mosquitto is not installed (apt install mosquitto)")
    with Mosquitto(tmp_path_factory.mktemp("mosquitto")) as broker:
        yield broker
