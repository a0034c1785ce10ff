import numpy as np
import pytest

from flawline.models.folder import load_model
from tests.methods.anomaly.cloth import cloth, save_all, train


@pytest.fixture(scope="session")
def taught(tmp_path_factory):
    """The model's folder, and what the command printed."""
    folder, random = tmp_path_factory.mktemp("taught"), np.random.default_rng(0)
    result = train(save_all(folder / "good", [cloth(random) for _ in range(24)]), folder / "model", "--mm-per-px", 0.5)
    assert result.exit_code == 0, result.output
    return folder / "model", result.stdout


@pytest.fixture(scope="session")
def model(taught):
    return load_model(taught[0])
