"""Writes an ONNX graph step by step, for networks that need no training and so no PyTorch."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from onnx import NodeProto, TensorProto, helper, numpy_helper

INPUT_NAME = "pictures"


class Graph:
    """Takes `INPUT_NAME`, N x 3 x height x width. Each method returns the name of its result."""

    def __init__(self) -> None:
        self._nodes: list[NodeProto] = []
        self._constants: list[TensorProto] = []

    def constant(self, values: np.ndarray) -> str:
        self._constants.append(numpy_helper.from_array(values, f"constant{len(self._constants)}"))
        return self._constants[-1].name

    def add(self, operation: str, *inputs: str, **attributes: Any) -> str:
        return self.add_with_outputs(1, operation, *inputs, **attributes)[0]

    def add_with_outputs(self, count: int, operation: str, *inputs: str, **attributes: Any) -> list[str]:
        outputs = [f"value{len(self._nodes)}" + "'" * index for index in range(count)]
        self._nodes.append(helper.make_node(operation, inputs, outputs, **attributes))
        return outputs

    def convolve(self, maps: str, kernels: np.ndarray, biases: np.ndarray, stride: int = 1) -> str:
        """Kernels are stored at half precision; the runtime widens them once, as it loads."""
        widened = self.add("Cast", self.constant(kernels.astype(np.float16)), to=TensorProto.FLOAT)
        return self.add(
            "Conv",
            maps,
            widened,
            self.constant(biases.astype(np.float32)),
            strides=[stride] * 2,
            pads=[kernels.shape[2] // 2] * 4,
            group=len(kernels) if kernels.shape[1] == 1 else 1,
        )

    def serialised(self, outputs: Mapping[str, str]) -> bytes:
        """`outputs` gives each public name its value."""
        graph = helper.make_graph(
            self._nodes + [helper.make_node("Identity", [value], [name]) for name, value in outputs.items()],
            "network",
            [helper.make_tensor_value_info(INPUT_NAME, TensorProto.FLOAT, ["count", 3, "height", "width"])],
            [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in outputs],
            self._constants,
        )
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()
