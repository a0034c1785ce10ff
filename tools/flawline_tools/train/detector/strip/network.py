"""The strip network: the detector's layers, on grey pixels, with a third and coarser stage."""

import numpy as np
import torch
from torch import Tensor, nn

from flawline.methods.detector.box_votes import CLASSES, FIT, OUTLINE
from flawline_tools.networks.architecture import STEM_PX, Convolution, Layer, scaled, spread
from flawline_tools.networks.export import ACTIVATIONS, OUTPUTS, PIXELS, Graph, integer_weights

# Channels at a quarter, an eighth, a sixteenth and a thirty-second of the picture's size, and before the head.
_STEM, _FINE, _MIDDLE, _COARSE, _HEAD = 32, 48, 64, 96, 64


class StripNetwork(nn.Module):
    """N x H x W grey bytes in, H and W multiples of 8; cells as `flawline.methods.detector.box_votes` lays them out."""

    def __init__(self, class_count: int) -> None:
        super().__init__()
        self.fine = nn.Sequential(Layer(STEM_PX**2, _STEM, 1), Layer(_STEM, _FINE, stride=2), Layer(_FINE, _FINE))
        self.middle = nn.Sequential(Layer(_FINE, _MIDDLE, stride=2), Layer(_MIDDLE, _MIDDLE))
        self.coarse = nn.Sequential(
            Layer(_MIDDLE, _COARSE, stride=2),
            Layer(_COARSE, _COARSE),
            Layer(_COARSE, _COARSE),
            Layer(_COARSE, 4 * _MIDDLE, 1),
        )
        self.upper = nn.Sequential(
            Layer(2 * _MIDDLE, _MIDDLE, 1), Layer(_MIDDLE, _MIDDLE), Layer(_MIDDLE, 4 * _FINE, 1)
        )
        self.lower = nn.Sequential(Layer(2 * _FINE, _FINE, 1), Layer(_FINE, _FINE), Layer(_FINE, _HEAD, 1))
        self.head = Convolution(_HEAD, CLASSES.start + class_count, 1)
        nn.init.normal_(self.head.weight, std=0.02)
        nn.init.zeros_(self.head.bias)
        self.head.bias.data[FIT] = self.head.bias.data[OUTLINE] = -2.5
        self.to(memory_format=torch.channels_last)

    def forward(self, pictures: Tensor) -> Tensor:
        count, height, _ = pictures.shape
        blocks = pictures.view(torch.int32).reshape(count, height // STEM_PX, STEM_PX, -1).transpose(2, 3)
        fine = self.fine(scaled(blocks.contiguous().view(torch.uint8)))
        middle = self.middle(fine)
        upper = self.upper(_merged(middle, self.coarse(middle)))
        return self.head(self.lower(_merged(fine, upper))).permute(0, 2, 3, 1)


def _merged(finer: Tensor, coarser: Tensor) -> Tensor:
    return torch.cat([finer, spread(coarser)[:, :, : finer.shape[2], : finer.shape[3]]], 1)


def export_strip(network: StripNetwork) -> bytes:
    graph = Graph()
    runs = graph.turn(graph.reshape("pictures", 0, 0, -1, STEM_PX), 0, 3, 1, 2)
    weights, steps, bias = integer_weights(network.fine[0][0], network.fine[0][1])
    weights = weights.reshape(len(weights), STEM_PX, STEM_PX, 1).transpose(0, 2, 1, 3)
    stem = graph.convolution(runs, (weights, steps, bias), PIXELS, ACTIVATIONS, strides=(STEM_PX, 1))
    fine = graph.layers(network.fine[1:], stem)
    middle = graph.layers(network.middle, fine)
    upper = graph.layers(network.upper, _merge(graph, middle, graph.layers(network.coarse, middle)))
    lower = graph.layers(network.lower, _merge(graph, fine, upper))
    head = graph.convolution(lower, integer_weights(network.head), ACTIVATIONS, OUTPUTS)
    cells = graph.add("DequantizeLinear", [graph.turn(head, 0, 2, 3, 1), *graph.coding(OUTPUTS)])
    return graph.finish(cells, [1, "rows", "columns", network.head.out_channels], [1, "height", "width"])


def _merge(graph: Graph, finer: str, coarser: str) -> str:
    """`_merged` in the graph, with the channels last as ONNX Runtime keeps them."""
    beside, packed = graph.turn(finer, 0, 2, 3, 1), graph.turn(coarser, 0, 2, 3, 1)
    halves = graph.turn(graph.reshape(packed, 0, 0, 0, 2, -1), 0, 1, 3, 2, 4)
    doubled = graph.add("Mul", [graph.add("Shape", [packed]), graph.constant(np.array([1, 2, 2, -1]))])
    whole = graph.add("Reshape", [halves, graph.add("Max", [doubled, graph.constant(np.array(-1))])])
    cut = graph.add("Slice", [whole, graph.constant(np.zeros(4, np.int64)), graph.add("Shape", [beside])])
    return graph.turn(graph.add("Concat", [beside, cut], axis=3), 0, 3, 1, 2)
