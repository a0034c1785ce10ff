import json

import numpy as np
import pytest

from flawline.imaging.masks import paint_mask
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from flawline.sim.materials.steel import draw
from tests.methods.wavelet.drawn_data import run, save, write_boxes, write_data, write_masks, write_patches

pytestmark = pytest.mark.training
pytest.importorskip("sklearn")


@pytest.mark.parametrize(("write", "neighbours"), [(write_masks, 8), (write_boxes, 4), (write_patches, 8)])
def test_a_model_trained_on_drawn_strip_tells_new_defects_from_clear_strip(tmp_path, write, neighbours):
    data, folder = write_data(tmp_path / "data", write), tmp_path / "model"
    result = run("train", "wavelet", data, "-o", folder, "--surfaces", 1, "--neighbours", neighbours)
    assert result.exit_code == 0, result.output
    model, random = load_model(folder), np.random.default_rng(1)
    assert inspect_picture(model, draw(random, 80, 80, 0).pixels).verdict == "pass"
    drawing = draw(random, 150, 140, 5)
    found = paint_mask(inspect_picture(model, drawing.pixels).findings, *drawing.pixels.shape[:2])
    truth = paint_mask(drawing.defects, *found.shape)
    assert (found & truth).sum() / (found | truth).sum() > 0.5


def test_data_without_clear_surface_is_refused_with_the_remedy(tmp_path):
    for index in range(8):
        save(tmp_path / f"data/{('rust', 'scale')[index % 2]}/{index}.png", np.full((64, 64), 90 + index, np.uint8))
    result = run("train", "wavelet", tmp_path / "data", "-o", tmp_path / "model")
    assert result.exit_code == 1
    assert "named good or background" in result.output
    assert not (tmp_path / "model").exists()


def test_the_table_shows_that_fusion_lowers_the_false_rate(tmp_path):
    shares = json.loads(run("wavelet-table", "--json", write_data(tmp_path, write_masks)).stdout)
    false_blocks = shares["false: their blocks"]
    assert false_blocks["raw"][0] > 0.05
    assert max(false_blocks["fused"]) < 0.01
    assert min(shares["detected: all defective pictures"]["fused"]) >= 0.85
    assert min(shares["agreement with floating point"]["fused"]) >= 0.995


def test_the_table_refuses_another_method(tmp_path):
    result = run("wavelet-table", "-m", "pulp", tmp_path)
    assert result.exit_code == 2
    assert "not a wavelet model" in result.output
