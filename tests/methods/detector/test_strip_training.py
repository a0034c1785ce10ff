from pathlib import Path

import numpy as np
import pytest

from flawline.models.folder import load_model
from flawline_tools.datasets import Dataset, Sample
from flawline_tools.train.detector.strip.patches import Crop, Views
from tests.methods.wavelet.drawn_data import run, write_data, write_masks, write_patches

pytestmark = pytest.mark.training
torch = pytest.importorskip("torch")


def test_boxes_and_outlines_follow_the_pixels_through_mirrors_zooms_and_splices():
    outline = np.zeros((120, 150), np.uint8)
    outline[30:70, :45] = 255
    picture = Crop(np.where(outline, 200, 20).astype(np.uint8), outline, np.float32([[0, 30, 45, 70, 0]]))
    views, agreements = Views([picture], np.random.default_rng(0)), []
    for _ in range(60):
        patch = views.patch(200, 200)
        boxed = np.zeros((200, 200), bool)
        for left, top, right, bottom in patch.boxes[:, :4].round().astype(int):
            boxed[top:bottom, left:right] = True
        agreements.append([(mask == (patch.outline > 127)).mean() for mask in (boxed, patch.grey > 90)])
    assert (np.mean(agreements, axis=0) > 0.98).all()


def test_a_clear_window_stays_in_one_piece_with_the_picture_that_it_was_cut_from():
    from flawline_tools.train.detector.strip.training import in_runs

    names = ["inclusion_15", "clear_in15", "inclusion_1", "inclusion_16"]
    dataset = in_runs(Dataset((), tuple(Sample(Path(f"{name}.jpg"), (), name) for name in names)), 15)
    assert [sample.piece for sample in dataset.samples] == ["run 0", "run 0", "run 0", "run 1"]


@pytest.mark.parametrize("shape", [(8, 8), (200, 200), (72, 136)])
def test_the_export_computes_what_the_network_does(shape):
    from flawline.models.payloads import open_network
    from flawline_tools.train.detector.strip.network import StripNetwork, export_strip

    torch.manual_seed(0)
    random, network = np.random.default_rng(0), StripNetwork(2)
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1
        network(torch.from_numpy(random.integers(256, size=(4, 96, 96), dtype=np.uint8)))
        grey = random.integers(256, size=(1, *shape), dtype=np.uint8)
        expected = network.eval()(torch.from_numpy(grey)).numpy()
    cells = open_network(export_strip(network)).run(None, {"pictures": grey})[0]
    assert np.abs(cells - expected).mean() < 0.04


def test_the_command_saves_a_model_that_loads(tmp_path):
    result = run("train", "strip", write_data(tmp_path / "data", write_masks), "-o", tmp_path / "model", "--steps", 8)
    assert result.exit_code == 0, result.output
    assert load_model(tmp_path / "model").card.parameters["outlined"] == ["defect"]


def test_folders_of_patches_are_refused_with_the_remedy(tmp_path):
    result = run("train", "strip", write_data(tmp_path / "data", write_patches), "-o", tmp_path / "model")
    assert result.exit_code == 1
    assert "train wavelet" in result.output
