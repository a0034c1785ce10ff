"""The first blocks of DINOv2 ViT-S/14 (Oquab et al. 2023), in 8 bits, from weights under timm's names."""

from collections.abc import Mapping

import cv2
import numpy as np
from onnx import TensorProto

from flawline.models.backbone import CROP_PATCHES, EMBEDDING_WIDTH, PATCH_PX
from flawline_tools.backbone.graph import INPUT_NAME, Graph

_BLOCKS = 8  # of 12; the last four take half as long again, and told flaws no better
_HEADS = 6
_NORM_EPSILON = 1e-6
_LARGEST_WEIGHT = 63  # without VNNI, x86 adds pairs of products in 16 bits, which larger weights would overflow


class Dinov2:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._weights, self._graph = weights, Graph()

    def serialised(self) -> bytes:
        """It takes one crop, and gives the class token and then one token for each patch."""
        tokens = self._embed(CROP_PATCHES)
        for index in range(_BLOCKS):
            tokens = self._block(tokens, f"blocks.{index}.")
        return self._graph.serialised({"tokens": tokens})

    def _embed(self, side: int) -> str:
        graph, weights = self._graph, self._weights
        patches = self._reshape(INPUT_NAME, 3, side, PATCH_PX, side, PATCH_PX)
        patches = self._reshape(graph.add("Transpose", patches, perm=[1, 3, 0, 2, 4]), side**2, -1)
        tokens = self._float_product(patches, weights["patch_embed.proj.weight"].reshape(EMBEDDING_WIDTH, -1))
        first, places = np.split(weights["pos_embed"][0], [1])
        places = places.T.reshape(EMBEDDING_WIDTH, *[round(len(places) ** 0.5)] * 2)
        places = np.array([cv2.resize(plane, (side, side), interpolation=cv2.INTER_AREA).ravel() for plane in places])
        tokens = graph.add("Add", tokens, graph.constant(places.T + weights["patch_embed.proj.bias"]))
        return graph.add("Concat", graph.constant(weights["cls_token"][0] + first), tokens, axis=0)

    def _block(self, tokens: str, name: str) -> str:
        graph = self._graph
        mixed = self._attention(self._dense(self._norm(tokens, name + "norm1"), name + "attn.qkv"))
        tokens = graph.add("Add", tokens, self._dense(mixed, name + "attn.proj", self._weights[name + "ls1.gamma"]))
        inner = self._gelu(self._dense(self._norm(tokens, name + "norm2"), name + "mlp.fc1"))
        return graph.add("Add", tokens, self._dense(inner, name + "mlp.fc2", self._weights[name + "ls2.gamma"]))

    def _attention(self, projected: str) -> str:
        graph, depth = self._graph, EMBEDDING_WIDTH // _HEADS
        by_head = graph.add("Transpose", self._reshape(projected, -1, 3, _HEADS, depth), perm=[1, 2, 0, 3])
        queries, keys, values = (graph.add("Gather", by_head, graph.constant(np.array(part))) for part in range(3))
        products = graph.add("MatMul", queries, graph.add("Transpose", keys, perm=[0, 2, 1]))
        shares = graph.add("Softmax", graph.add("Mul", products, self._number(depth**-0.5)))
        return self._reshape(
            graph.add("Transpose", graph.add("MatMul", shares, values), perm=[1, 0, 2]), -1, EMBEDDING_WIDTH
        )

    def _dense(self, tokens: str, layer: str, gains: np.ndarray | float = 1.0) -> str:
        """`gains` scale the result."""
        graph, weights = self._graph, self._weights[f"{layer}.weight"]
        if layer.startswith("blocks.0."):  # in 8 bits, it would err as much as all the others together
            product = self._float_product(tokens, weights)
            if isinstance(gains, np.ndarray):  # too small for half precision
                product = graph.add("Mul", product, graph.constant(gains))
        else:
            product = self._integer_product(tokens, weights, gains)
        return graph.add("Add", product, graph.constant(self._weights[f"{layer}.bias"] * gains))

    def _integer_product(self, tokens: str, weights: np.ndarray, gains: np.ndarray | float) -> str:
        """The runtime fuses these steps into one."""
        graph, steps = self._graph, np.abs(weights).max(axis=1) / _LARGEST_WEIGHT
        levels = graph.constant(np.rint(weights.T / steps).astype(np.int8))
        quantised, step, zero = graph.add_with_outputs(3, "DynamicQuantizeLinear", tokens)
        sums = graph.add("Cast", graph.add("MatMulInteger", quantised, levels, zero), to=TensorProto.FLOAT)
        return graph.add("Mul", sums, graph.add("Mul", step, graph.constant(steps * gains)))

    def _float_product(self, tokens: str, weights: np.ndarray) -> str:
        stored = self._graph.constant(weights.T.astype(np.float16))
        return self._graph.add("MatMul", tokens, self._graph.add("Cast", stored, to=TensorProto.FLOAT))

    def _norm(self, tokens: str, layer: str) -> str:
        gains, biases = (self._graph.constant(self._weights[f"{layer}.{part}"]) for part in ("weight", "bias"))
        return self._graph.add("LayerNormalization", tokens, gains, biases, epsilon=_NORM_EPSILON)

    def _gelu(self, values: str) -> str:
        graph = self._graph
        gate = graph.add("Add", graph.add("Erf", graph.add("Div", values, self._number(2**0.5))), self._number(1))
        return graph.add("Mul", graph.add("Mul", values, gate), self._number(0.5))

    def _reshape(self, values: str, *shape: int) -> str:
        return self._graph.add("Reshape", values, self._graph.constant(np.array(shape, np.int64)))

    def _number(self, value: float) -> str:
        return self._graph.constant(np.array(value, np.float32))
