# ruff: noqa: E402
import numpy as np
import pytest

torch = pytest.importorskip("torch")
onnx = pytest.importorskip("onnx")
pytestmark = pytest.mark.training

import cv2

from flawline.errors import FlawlineError
from flawline.methods.detector.cells import CLASSES, HEAT
from flawline.models.folder import load_model, read_model_files
from flawline.models.payloads import open_network
from flawline.sim.materials import lumber
from flawline_tools.networks.export import check_agreement, export_detector
from flawline_tools.train.detector.tracing import trace_outline
from flawline_tools.train.detector.weights import network_from


def test_the_bundled_weights_export_to_the_bundled_network():
    model = load_model("lumber")
    network = network_from("lumber", model.card.classes)[0].eval()
    pixels = lumber.draw(np.random.default_rng(1), 92.16, 76.8, 2).pixels
    with torch.no_grad():
        learnt = network(torch.from_numpy(pixels[None]))[0].numpy().clip(-11, 14.5)
    exported = open_network(export_detector(network)).run(None, {"pictures": pixels[None]})[0][0]
    assert learnt[..., HEAT].max() > 1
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
    old, new = network_from("lumber", classes)[0].head, network_from("lumber", ["wormhole", "crack"])[0].head
    assert new.out_channels == CLASSES.start + 2
    assert torch.equal(new.weight[: CLASSES.start], old.weight[: CLASSES.start])
    assert torch.equal(new.weight[-1], old.weight[CLASSES.start + classes.index("crack")])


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
