# ruff: noqa: E402
import numpy as np
import pytest

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")
pytestmark = pytest.mark.training

import cv2

from flawline.errors import FlawlineError
from flawline.imaging.zoom import zoomed
from flawline.methods.detector.cells import CLASSES, PRESENCE
from flawline.methods.detector.tracing import trace_outline
from flawline.models.folder import load_model, read_model_files
from flawline.models.payloads import open_network
from flawline.sim.materials import lumber
from flawline_tools.networks.export import check_agreement
from flawline_tools.train.detector.network import DetectorNetwork, export_detector
from flawline_tools.train.detector.recipe import Shape
from flawline_tools.train.detector.weights import SavedDetector


def test_the_bundled_weights_export_to_the_bundled_network():
    model = load_model("lumber")
    network = SavedDetector.read("lumber").network(model.card.classes).eval()
    pixels = lumber.draw(np.random.default_rng(1), 92.16, 76.8, 2).pixels
    seen = zoomed(pixels, model.inspector.zoom(None))[None]
    with torch.no_grad():
        learnt = network(torch.from_numpy(seen))[0].numpy().clip(-11, 14.5)
    exported = open_network(export_detector(network)).run(None, {"pictures": seen})[0][0]
    assert learnt[..., PRESENCE].max() > 1
    assert np.abs(exported - learnt).mean() < 0.15
    assert np.abs(exported - model.inspector.raw_output(pixels)).mean() < 0.1


def test_the_bundled_network_loads_on_old_runtimes_and_cannot_overflow_without_vnni():
    graph = onnx.load_from_string(read_model_files("lumber")[1]["network.onnx"])
    assert graph.ir_version <= 10
    assert [(entry.domain, entry.version <= 21) for entry in graph.opset_import] == [("", True)]
    constants = [onnx.numpy_helper.to_array(values) for values in graph.graph.initializer]
    largest = max(np.abs(values.astype(int)).max() for values in constants if values.dtype == np.int8)
    assert 2 * 255 * largest <= np.iinfo(np.int16).max


def test_starting_from_a_model_keeps_what_it_knows_of_classes_with_the_same_name():
    classes = load_model("lumber").card.classes
    old, new = (SavedDetector.read("lumber").network(names).head for names in (classes, ["wormhole", "crack"]))
    assert new.out_channels == CLASSES.start + 2
    assert torch.equal(new.weight[: CLASSES.start], old.weight[: CLASSES.start])
    assert torch.equal(new.weight[-1], old.weight[CLASSES.start + classes.index("crack")])


@pytest.mark.parametrize("shape", [(8, 8, 1), (200, 200, 1), (72, 136, 3)])
def test_the_export_computes_what_the_network_does(shape):
    torch.manual_seed(0)
    random, network = np.random.default_rng(0), DetectorNetwork(Shape(bands=shape[2]), 2)
    with torch.no_grad():
        for module in network.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1
        network(torch.from_numpy(random.integers(256, size=(4, 160, 160, shape[2]), dtype=np.uint8)))
        pixels = random.integers(256, size=(1, *shape), dtype=np.uint8)
        expected = network.eval()(torch.from_numpy(pixels)).numpy()
    cells = open_network(export_detector(network)).run(None, {"pictures": pixels})[0]
    assert np.abs(cells - expected).mean() < 0.04


def test_an_export_that_changes_a_plain_verdict_is_refused():
    same, gaps = np.arange(40) > 0, np.full(40, 0.01)
    assert check_agreement(same, gaps)["export_same_verdicts"] == 0.975
    gaps[0] = 0.6
    with pytest.raises(FlawlineError, match="not saved"):
        check_agreement(same, gaps)


@pytest.mark.parametrize("level", [60, 230])
def test_a_spot_is_traced_in_a_loose_box(level):
    spot = cv2.ellipse(np.zeros((50, 36), np.uint8), (17, 27), (8, 12), 0, 0, 360, 1, -1) > 0
    traced = trace_outline(np.dstack([np.where(spot, level, 150).astype(np.uint8)] * 3)) > 0
    assert (traced & spot).sum() / (traced | spot).sum() > 0.85


@pytest.mark.parametrize("shape", [(1, 1), (1, 40), (2, 2), (30, 30)])
def test_tracing_bears_a_tiny_or_even_box(shape):
    assert trace_outline(np.full((*shape, 3), 99, np.uint8)).shape == shape
