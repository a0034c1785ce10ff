from tests.store.rig import rig  # noqa: F401
