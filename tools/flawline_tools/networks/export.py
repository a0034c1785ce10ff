"""Writes a network as an 8-bit ONNX graph that takes a picture's bytes as they are."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import nn

from flawline.errors import FlawlineError
from flawline_tools.networks.architecture import (
    ACTIVATION_LIMIT,
    INPUT_MIDDLE,
    INPUT_SPREAD,
    STEM_PX,
    ClassifierNetwork,
    Convolution,
)

OPSET, IR_VERSION = 17, 8  # what ONNX Runtime 1.20 loads, whichever onnx is installed here
_TOLERANCE = 0.15  # of a score

Lengths = Sequence[int | str]
Weights = tuple[np.ndarray, np.ndarray, np.ndarray]  # integers, the worth of a step in each channel, and biases
Coding = tuple[float, int]  # the worth of one step of a byte, and the byte that means zero
PIXELS: Coding = (1 / INPUT_SPREAD, INPUT_MIDDLE)
ACTIVATIONS: Coding = (ACTIVATION_LIMIT / 255, 0)  # a byte's own limits do the work of ReLU6
OUTPUTS: Coding = (0.1, 110)


def export_classifier(network: ClassifierNetwork) -> bytes:
    graph = Graph()
    if network.in_blocks:
        features = graph.layers(network.body[1:], graph.stem(network.body[0]))
    else:
        features = graph.layers(network.body, graph.turn("pictures", 0, 3, 1, 2), PIXELS)
    # The mean is taken first, so that the logits need not fit into a byte.
    pooled = graph.add("GlobalAveragePool", [graph.add("DequantizeLinear", [features, *graph.coding(ACTIVATIONS)])])
    weights, steps, bias = integer_weights(network.head)
    head = [graph.constant(weights[..., 0, 0] * steps[:, None]), graph.constant(bias)]
    return graph.finish(graph.add("Gemm", [graph.add("Flatten", [pooled]), *head], transB=1), [1, len(bias)])


def check_agreement(same: np.ndarray, gaps: np.ndarray) -> dict[str, float]:
    """Takes, for each picture, whether torch and the export gave one verdict, and the gap between their scores.

    Rounding may tip a verdict that was in the balance, and no other.
    """
    if (gaps[~same] > _TOLERANCE).any() or gaps.mean() > _TOLERANCE / 2:
        raise FlawlineError(
            f"The exported network's scores differ from the trained one's by up to {gaps.max():.2f}, so it was not "
            "saved. Train with more --steps; if that does not help, reinstall onnxruntime."
        )
    return {"export_same_verdicts": round(float(same.mean()), 4), "export_largest_gap": round(float(gaps.max()), 4)}


class Graph:
    """ONNX Runtime computes with the channels last, so the turns to and from ONNX's own order cancel out."""

    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def add(self, operator: str, inputs: list[str], **attributes: Any) -> str:
        name = f"{operator}{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        return name

    def constant(self, values: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(values, f"constant{len(self.constants)}"))
        return self.constants[-1].name

    def reshape(self, source: str, *shape: int) -> str:
        """0 keeps a length, and -1 takes what is left."""
        return self.add("Reshape", [source, self.constant(np.array(shape))])

    def turn(self, source: str, *order: int) -> str:
        return self.add("Transpose", [source], perm=order)

    def coding(self, coding: Coding) -> list[str]:
        return [self.constant(np.array(coding[0], np.float32)), self.constant(np.array(coding[1], np.uint8))]

    def finish(self, output: str, shape: Lengths, bands: int = 3) -> bytes:
        inputs = [helper.make_tensor_value_info("pictures", TensorProto.UINT8, (1, "height", "width", bands))]
        outputs = [helper.make_tensor_value_info(output, TensorProto.FLOAT, shape)]
        graph = helper.make_graph(self.nodes, "flawline", inputs, outputs, self.constants)
        model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", OPSET)], ir_version=IR_VERSION)
        onnx.checker.check_model(model)
        return model.SerializeToString()

    def stem(self, layer: nn.Sequential, bands: int = 3) -> str:
        """A block's row of pixels is taken as the channels of one place, which needs no copy of the picture."""
        runs = self.turn(self.reshape("pictures", 0, 0, -1, bands * STEM_PX), 0, 3, 1, 2)
        weights, steps, bias = integer_weights(layer[0], layer[1])
        weights = weights.reshape(len(weights), STEM_PX, bands * STEM_PX, 1).transpose(0, 2, 1, 3)
        return self.convolution(runs, (weights, steps, bias), PIXELS, ACTIVATIONS, strides=(STEM_PX, 1))

    def layers(self, layers: nn.Sequential, source: str, given: Coding = ACTIVATIONS) -> str:
        for layer, norm, _ in layers:
            geometry = {"strides": layer.stride, "pads": layer.padding * 2, "dilations": layer.dilation}
            source = self.convolution(source, integer_weights(layer, norm), given, ACTIVATIONS, **geometry)
            given = ACTIVATIONS
        return source

    def convolution(self, source: str, layer: Weights, given: Coding, wanted: Coding, **geometry: Any) -> str:
        weights, steps, bias = layer
        integer_bias = np.clip(np.round(bias / steps / given[0]), -(2**30), 2**30).astype(np.int32)
        coded = [self.constant(values) for values in (weights, steps, np.zeros(len(steps), np.int8))]
        inputs = [source, *self.coding(given), *coded, *self.coding(wanted), self.constant(integer_bias)]
        return self.add("QLinearConv", inputs, **geometry)


@torch.no_grad()
def integer_weights(layer: Convolution, norm: nn.BatchNorm2d | None = None) -> Weights:
    """With the normalisation that follows the layer folded in."""
    gain = norm.weight / (norm.running_var + norm.eps).sqrt() if norm else torch.ones(layer.out_channels)
    bias = norm.bias - gain * norm.running_mean if norm else layer.bias.clone()
    weights = (layer.weight / layer.weight_steps()).round() * gain.sign()[:, None, None, None]
    steps = (layer.weight_steps().flatten() * gain.abs()).clamp_min(1e-7)
    return weights.to(torch.int8).numpy(), steps.numpy(), bias.numpy()
