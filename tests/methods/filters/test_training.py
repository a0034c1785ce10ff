import cv2
import numpy as np
import pytest
from click.testing import CliRunner

from flawline.inspection.stills import inspect_picture
from flawline.methods.filters.bank import FilterBank
from flawline.models.folder import load_model
from flawline_tools.main import main
from tests.methods.filters.sheets import SCALE, add_line, add_oval, blank, photograph

pytestmark = pytest.mark.training
pytest.importorskip("sklearn")


def train(data, output, *options):
    return CliRunner().invoke(main, ["train", "filters", str(data), "-o", str(output), *options])


def patch(random, area_px, stretch=1.1):
    x, y = 15 + random.uniform(-2, 2, 2)
    light = add_oval(blank(30, 30), x, y, area_px * random.uniform(0.9, 1.1), random.uniform(0.4, 0.8), stretch)
    return photograph(np.ascontiguousarray(np.rot90(light, random.integers(4))))


def write_folders(folder, kinds):
    for name, draw in kinds.items():
        (folder / name).mkdir(parents=True)
        for number in range(20):
            cv2.imwrite(str(folder / name / f"{number}.png"), draw())


def test_the_spiral_ends_in_a_small_filter_that_is_alike_in_every_direction():
    from flawline_tools.train.filters.descent import descend

    random = np.random.default_rng(0)
    patches = np.float32([patch(random, area)[..., 0] for area in [20] * 30 + [90] * 30])
    patches = (patches - patches.mean(axis=(1, 2), keepdims=True)) / patches.std(axis=(1, 2), keepdims=True)
    is_small = np.arange(60) < 30
    learned = descend(patches, is_small, 12)
    assert learned.taps.shape == (12, 12)
    for turned in (learned.taps.T, learned.taps[::-1]):
        assert np.abs(turned - learned.taps).max() < 0.05 * np.abs(learned.taps).max()
    responses = FilterBank([learned.taps], np.float32([learned.bias])).responses(patches)[:, 0]
    assert np.array_equal(responses > 0, is_small)


def test_folders_of_patches_teach_types_that_differ_in_shape_alone(tmp_path):
    random = np.random.default_rng(1)
    kinds = {
        "bark": lambda: patch(random, 70),
        "shive": lambda: patch(random, 70, stretch=2),
        "clean": lambda: photograph(add_line(blank(30, 30), random.integers(0, 30, (2, 2)), 1, 0.2)),
    }
    write_folders(tmp_path / "data", kinds)
    result = train(tmp_path / "data", tmp_path / "model")
    assert result.exit_code == 0, result.output
    model = load_model(tmp_path / "model")
    assert model.card.parameters["typing"] == "filters"
    assert "synthetic look-alikes" in model.card.data.source
    light = add_oval(add_oval(blank(), 100, 100, 70, stretch=1.1), 300, 200, 70, stretch=2)
    findings = inspect_picture(model, photograph(add_oval(light, 450, 350, 9000))).findings
    assert [finding.label for finding in findings[:2]] == ["bark", "shive"]
    assert [finding.area_px for finding in findings] == pytest.approx([70, 70, 9000], rel=0.05)


def test_labelled_sheets_teach_the_usual_types(tmp_path):
    assert CliRunner().invoke(main, ["draw-sheets", str(tmp_path / "data"), "--count", "5"]).exit_code == 0
    result = train(tmp_path / "data", tmp_path / "model", "--mm-per-px", str(SCALE), "--typing", "area")
    assert result.exit_code == 0, result.output
    model = load_model(tmp_path / "model")
    assert model.card.classes == ["E", "D", "C", "B", "A"]
    light = add_oval(add_oval(blank(), 100, 100, 45), 300, 200, 450)
    findings = inspect_picture(model, photograph(light), SCALE).findings
    assert [(finding.label, finding.subtype) for finding in findings] == [("D", None), ("A", "A3")]


def test_pictures_without_a_speck_are_refused_with_the_cause(tmp_path):
    write_folders(tmp_path / "data", dict.fromkeys(("E", "good"), lambda: photograph(blank(30, 30))))
    result = train(tmp_path / "data", tmp_path / "model", "--mm-per-px", str(SCALE))
    assert result.exit_code == 1
    assert "no marked speck was found" in result.output
    assert not (tmp_path / "model").exists()
