"""Adds to a trained detector what a station needs to adapt it: its features, and a sample of what it knows."""

import onnx
from onnx import TensorProto, helper

from flawline.methods.detector.adaptation.memory import MEMORY_NAME, remember
from flawline.methods.detector.adapter import FEATURES_NAME, FeatureNetwork
from flawline_tools.train.detector.patches import Patches

_PATCHES, _PATCH_PX = 3000, 256


def adaptable_payloads(network: bytes, patches: Patches, steps: int) -> dict[str, bytes]:
    """The sample comes from the training's own patches, so it also holds whatever was painted into them."""
    features = _with_features(network)
    pictures = (patches.patch(_PATCH_PX, _PATCH_PX).pixels for _ in range(min(steps, _PATCHES)))
    return {FEATURES_NAME: features, MEMORY_NAME: remember(FeatureNetwork(features), pictures).pack()}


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
