from tests.hardware.boards import board  # noqa: F401
