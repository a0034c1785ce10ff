"""The peer: PatchCore (Roth et al. 2022) on ResNet-18 with 2,048 samples, all in one graph for our ONNX Runtime."""

from collections.abc import Callable

import numpy as np

from bench.timing import race
from bench.yolo import PEERS_FOLDER
from flawline.files.durable import write_durably
from flawline.models.payloads import open_network

PEER_NAME = "PatchCore on ResNet-18"
PEER_SIDE_PX = 256
_NETWORK_PATH = PEERS_FOLDER / "patchcore.onnx"
_SAMPLES = 2048


def patchcore_runner() -> Callable[[], object] | None:
    """From a scaled picture to its coarse map of distances, for `race`; None until `make peers` has built it."""
    if not _NETWORK_PATH.is_file():
        return None
    session = open_network(_NETWORK_PATH.read_bytes())
    picture = np.random.default_rng(0).random((1, 3, PEER_SIDE_PX, PEER_SIDE_PX), np.float32)
    return lambda: session.run(None, {session.get_inputs()[0].name: picture})


def build_patchcore() -> bytes:
    """Layers 2 and 3, each smoothed, against the samples. The weights are random, which does not change the time."""
    from flawline_tools.backbone.graph import INPUT_NAME, Graph

    graph, random = Graph(), np.random.default_rng(0)

    def convolve(maps: str, before: int, after: int, size: int, stride: int = 1) -> str:
        kernels = random.normal(0, (before * size**2) ** -0.5, (after, before, size, size))
        return graph.convolve(maps, kernels, np.zeros(after), stride)

    def block(maps: str, before: int, after: int) -> str:
        inner = convolve(graph.add("Relu", convolve(maps, before, after, 3, after // before)), after, after, 3)
        return graph.add(
            "Relu", graph.add("Add", inner, maps if before == after else convolve(maps, before, after, 1, 2))
        )

    window = {"kernel_shape": [3, 3], "pads": [1] * 4}
    layers = [graph.add("MaxPool", graph.add("Relu", convolve(INPUT_NAME, 3, 64, 7, 2)), strides=[2, 2], **window)]
    for before, after in (64, 64), (64, 128), (128, 256):
        layers.append(block(block(layers[-1], before, after), after, after))
    second, third = (graph.add("AveragePool", layer, **window) for layer in layers[2:])
    patches = graph.add(
        "Concat", second, graph.add("Resize", third, "", graph.constant(np.array([1, 1, 2, 2], np.float32))), axis=1
    )
    samples = random.random((_SAMPLES, 128 + 256, 1, 1))
    nearest = graph.add("ReduceMin", graph.convolve(patches, -2 * samples, (samples**2).sum(axis=(1, 2, 3))), axes=[1])
    squares = graph.add("Add", nearest, graph.add("ReduceSumSquare", patches, axes=[1]))
    return graph.serialised({"distances": graph.add("Sqrt", squares)})


if __name__ == "__main__":
    write_durably(_NETWORK_PATH, build_patchcore())
    if runner := patchcore_runner():
        print(f"{PEER_NAME}: {race({PEER_NAME: runner})[PEER_NAME]:.1f} ms for 256 x 256 on one thread")
