import shutil

import numpy as np
import pytest

from flawline.species.library import Library
from tests.species.woods import ENROLLED, photo


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """Two photos of each wood. Tests that change a library take `own_library`."""
    library, random = Library(tmp_path_factory.mktemp("species") / "woods", create=True), np.random.default_rng(0)
    library.enrol((name, f"{number}.png", photo(name, random)) for name in ENROLLED for number in range(2))
    return library


@pytest.fixture
def own_library(library, tmp_path):
    return Library(shutil.copytree(library.folder, tmp_path / "copy"))
