"""Adds to a trained detector what a station needs to adapt it: its features, and a sample of what it knows."""

from collections.abc import Iterator

import numpy as np
import onnx
from onnx import TensorProto, helper

from flawline.methods.detector.adaptation.memory import MEMORY_NAME, sample_memory
from flawline.methods.detector.adapter import FEATURES_NAME, FeatureNetwork
from flawline.types import Image
from flawline_tools.train.detector.patches import Patches, Sources
from flawline_tools.train.detector.recipe import Recipe
from flawline_tools.train.detector.scenes import Classes

_PATCHES, _PATCH_PX, _PIECES, _LARGEST_PIECE_PX = 1500, 256, 1500, 1024


def adaptable_payloads(network: bytes, sources: Sources, classes: Classes, recipe: Recipe) -> dict[str, bytes]:
    features = _with_features(network)
    memory = sample_memory(FeatureNetwork(features), _pictures(sources, classes, recipe))
    return {FEATURES_NAME: features, MEMORY_NAME: memory.pack()}


def _pictures(sources: Sources, classes: Classes, recipe: Recipe) -> Iterator[Image]:
    """Patches hold whatever was painted into them, but are too augmented to stand for the real, faint defects."""
    patches = Patches(sources, classes, recipe)
    for _ in range(min(recipe.steps, _PATCHES)):
        yield patches.patch(_PATCH_PX, _PATCH_PX).pixels
    for scene in sources.pictures[:: len(sources.pictures) // _PIECES + 1]:
        yield np.ascontiguousarray(scene.part(scene.piece).pixels[:_LARGEST_PIECE_PX, :_LARGEST_PIECE_PX])


def _with_features(network: bytes) -> bytes:
    """The second output is the head's input, beside the last merge of the U-Net, which is less specialised."""
    model = onnx.load_from_string(network)
    last = {node.op_type: node for node in model.graph.node}
    model.graph.node.extend(
        [
            helper.make_node("Transpose", [last["QLinearConv"].input[0]], ["before_head"], perm=(0, 2, 3, 1)),
            helper.make_node("Concat", ["before_head", last["Concat"].output[0]], ["features"], axis=3),
        ]
    )
    model.graph.output.append(
        helper.make_tensor_value_info("features", TensorProto.UINT8, [1, "rows", "columns", "count"])
    )
    return model.SerializeToString()
