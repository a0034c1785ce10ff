"""The detector's network, a small U-Net down to stride 32, and its 8-bit ONNX graph."""

import numpy as np
import torch
from torch import Tensor, nn

from flawline.methods.detector.cells import CLASSES, FIT, OUTLINE, PRESENCE
from flawline_tools.networks.architecture import STEM_PX, Convolution, Layer, pixel_blocks, scaled
from flawline_tools.networks.export import ACTIVATIONS, OUTPUTS, Graph, integer_weights
from flawline_tools.train.detector.recipe import Shape


class DetectorNetwork(nn.Module):
    """N x H x W x bands bytes in, H and W multiples of 8; N x H/8 x W/8 cells out, as `cells` lays them out."""

    def __init__(self, shape: Shape, class_count: int) -> None:
        super().__init__()
        self.bands = shape.bands
        self.fine = nn.Sequential(
            Layer(shape.bands * STEM_PX**2, shape.stem, 1),
            Layer(shape.stem, shape.fine, stride=2),
            Layer(shape.fine, shape.fine),
        )
        self.middle = nn.Sequential(Layer(shape.fine, shape.middle, stride=2), Layer(shape.middle, shape.middle))
        self.coarse = nn.Sequential(
            Layer(shape.middle, shape.coarse, stride=2),
            *(Layer(shape.coarse, shape.coarse, dilation=dilation) for dilation in shape.dilations),
            Layer(shape.coarse, 4 * shape.middle, 1),
        )
        self.upper = nn.Sequential(
            Layer(2 * shape.middle, shape.middle, 1),
            Layer(shape.middle, shape.middle),
            Layer(shape.middle, 4 * shape.fine, 1),
        )
        self.lower = nn.Sequential(
            Layer(2 * shape.fine, shape.fine, 1), Layer(shape.fine, shape.fine), Layer(shape.fine, shape.features, 1)
        )
        self.head = Convolution(shape.features, CLASSES.start + class_count, 1)
        nn.init.normal_(self.head.weight, std=0.02)
        nn.init.zeros_(self.head.bias)
        for rare in (FIT, PRESENCE, OUTLINE):
            self.head.bias.data[rare] = -2.5
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        fine = self.fine(scaled(pixel_blocks(pictures)))
        middle = self.middle(fine)
        upper = self.upper(_merged(middle, self.coarse(middle)))
        return self.head(self.lower(_merged(fine, upper))).permute(0, 2, 3, 1)


def _merged(finer: Tensor, coarser: Tensor) -> Tensor:
    """The finer map beside the coarser one, each of whose places fills four from a quarter of its channels."""
    count, channels, rows, columns = coarser.shape
    halves = coarser.permute(0, 2, 3, 1).reshape(count, rows, columns, 2, channels // 2)
    doubled = halves.transpose(2, 3).reshape(count, 2 * rows, 2 * columns, channels // 4).permute(0, 3, 1, 2)
    return torch.cat([finer, doubled[:, :, : finer.shape[2], : finer.shape[3]]], 1)


def export_detector(network: DetectorNetwork) -> bytes:
    """The graph ends with the head, a 1 x 1 QLinearConv whose input is the feature map."""
    graph = Graph()
    fine = graph.layers(network.fine[1:], graph.stem(network.fine[0], network.bands))
    middle = graph.layers(network.middle, fine)
    upper = graph.layers(network.upper, _merge(graph, middle, graph.layers(network.coarse, middle)))
    features = graph.layers(network.lower, _merge(graph, fine, upper))
    head = graph.convolution(features, integer_weights(network.head), ACTIVATIONS, OUTPUTS)
    cells = graph.add("DequantizeLinear", [graph.turn(head, 0, 2, 3, 1), *graph.coding(OUTPUTS)])
    return graph.finish(cells, [1, "rows", "columns", network.head.out_channels], network.bands)


def _merge(graph: Graph, finer: str, coarser: str) -> str:
    """`_merged` in the graph, with the channels last as ONNX Runtime keeps them."""
    beside, packed = graph.turn(finer, 0, 2, 3, 1), graph.turn(coarser, 0, 2, 3, 1)
    halves = graph.turn(graph.reshape(packed, 0, 0, 0, 2, -1), 0, 1, 3, 2, 4)
    doubled = graph.add("Mul", [graph.add("Shape", [packed]), graph.constant(np.array([1, 2, 2, -1]))])
    whole = graph.add("Reshape", [halves, graph.add("Max", [doubled, graph.constant(np.array(-1))])])
    cut = graph.add("Slice", [whole, graph.constant(np.zeros(4, np.int64)), graph.add("Shape", [beside])])
    return graph.turn(graph.add("Concat", [beside, cut], axis=3), 0, 3, 1, 2)
