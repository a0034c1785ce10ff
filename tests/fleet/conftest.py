from tests.mqtt.brokers import mosquitto  # noqa: F401
from tests.store.rig import rig  # noqa: F401
