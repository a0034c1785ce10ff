import os

# Before any library loads: tests run side by side, one to a core.
os.environ.update(ORT_DISABLE_TELEMETRY="1", OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")

import pytest
from hypothesis import HealthCheck, settings

from flawline.models.registry import INSPECTORS
from tests.inspection.dark_spots import save_dark_spot_model

settings.register_profile(
    "quick", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def spot_model(tmp_path_factory):
    """The folder of a model that is never wrong about dark spots, so that any error is the pipeline's."""
    INSPECTORS["dark-spots"] = "tests.inspection.dark_spots:DarkSpotInspector"
    folder = tmp_path_factory.mktemp("models") / "spots"
    save_dark_spot_model(folder)
    yield folder
    del INSPECTORS["dark-spots"]
