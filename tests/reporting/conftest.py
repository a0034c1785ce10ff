from tests.reporting.brokers import mosquitto  # noqa: F401
from tests.reporting.rig import rig  # noqa: F401
