import numpy as np

from flawline.files.images import encode_image
from flawline.inspection.stills import inspect_picture
from flawline.methods.anomaly.teaching import training_sets
from flawline.methods.anomaly.teaching.pictures import GoodPicture
from flawline.methods.anomaly.teaching.training import Aims, teach
from flawline.models.card import DataCredit
from flawline.models.folder import unsaved_model
from tests.inspection.dark_spots import surface


def test_a_model_taught_in_grey_bears_a_colour_camera(tmp_path, monkeypatch):
    monkeypatch.setattr(training_sets, "_PIXELS", 2_000_000)
    random = np.random.default_rng(0)
    for number in range(10):
        (tmp_path / f"{number}.png").write_bytes(encode_image(surface(random, 160, 160), ".png"))
    taught = teach(
        [GoodPicture.in_file(path, path.stem) for path in sorted(tmp_path.iterdir())],
        Aims(DataCredit(source="drawn"), may_look_twice=False),
    )
    model, cast = unsaved_model(taught.card, taught.payloads), np.array([30, 0, 0], np.uint8)
    assert inspect_picture(model, surface(random, 160, 160) + cast).verdict == "pass"
    assert inspect_picture(model, surface(random, 160, 160, [(80, 80, 8)]) + cast).verdict == "reject"
