"""MobileNetV3-Large (Howard et al. 2019) without its classifier, from weights under timm's names."""

from collections.abc import Mapping

import numpy as np

from flawline_tools.backbone.graph import INPUT_NAME, Graph

_BLOCKS_PER_STAGE = (1, 2, 3, 4, 2, 3)
_HALVING_STAGES = (1, 2, 3, 5)
_FIRST_SWISH_STAGE = 3
_NORM_EPSILON = 1e-5


class MobileNet:
    def __init__(self, weights: Mapping[str, np.ndarray]) -> None:
        self._weights, self._graph = weights, Graph()
        self._inner: dict[str, str] = {}

    def serialised(self) -> bytes:
        maps = self._swish(self._convolve(INPUT_NAME, "conv_stem", "bn1", stride=2))
        ends = []
        for stage, count in enumerate(_BLOCKS_PER_STAGE):
            for index in range(count):
                maps = self._block(maps, stage, index) if stage else self._first_block(maps)
            ends.append(maps)
        return self._graph.serialised({"stride16": ends[4], "wide": self._inner["blocks.5.0."], "stride32": ends[5]})

    def _first_block(self, maps: str) -> str:
        inner = self._graph.add("Relu", self._convolve(maps, "blocks.0.0.conv_dw", "blocks.0.0.bn1"))
        return self._graph.add("Add", maps, self._convolve(inner, "blocks.0.0.conv_pw", "blocks.0.0.bn2"))

    def _block(self, maps: str, stage: int, index: int) -> str:
        name = f"blocks.{stage}.{index}."
        activate = self._swish if stage >= _FIRST_SWISH_STAGE else lambda value: self._graph.add("Relu", value)
        stride = 2 if index == 0 and stage in _HALVING_STAGES else 1
        inner = activate(self._convolve(maps, name + "conv_pw", name + "bn1"))
        inner = self._inner[name] = activate(self._convolve(inner, name + "conv_dw", name + "bn2", stride))
        if name + "se.conv_reduce.weight" in self._weights:
            inner = self._excited(inner, name + "se.")
        result = self._convolve(inner, name + "conv_pwl", name + "bn3")
        return self._graph.add("Add", maps, result) if index else result

    def _excited(self, maps: str, name: str) -> str:
        def dense(value: str, layer: str) -> str:
            kernels, biases = (self._weights[f"{name}{layer}.{part}"] for part in ("weight", "bias"))
            return self._graph.convolve(value, kernels, biases)

        squeezed = self._graph.add("Relu", dense(self._graph.add("GlobalAveragePool", maps), "conv_reduce"))
        return self._gated(maps, dense(squeezed, "conv_expand"))

    def _convolve(self, maps: str, layer: str, norm: str, stride: int = 1) -> str:
        """With the batch normalisation that follows it folded in."""
        weights = self._weights
        gains = weights[f"{norm}.weight"] / np.sqrt(weights[f"{norm}.running_var"] + _NORM_EPSILON)
        biases = weights[f"{norm}.bias"] - gains * weights[f"{norm}.running_mean"]
        return self._graph.convolve(maps, weights[f"{layer}.weight"] * gains[:, None, None, None], biases, stride)

    def _swish(self, maps: str) -> str:
        return self._gated(maps, maps)

    def _gated(self, maps: str, gate: str) -> str:
        return self._graph.add("Mul", maps, self._graph.add("HardSigmoid", gate, alpha=1 / 6))
