"""A correction to the network's cells, learnt from a shop's own pieces: one hidden layer on the frozen features."""

from dataclasses import asdict, dataclass

import cv2
import numpy as np

from flawline.methods.detector.cells import CELL_PX, Cells
from flawline.models.payloads import open_network, pack_arrays, unpack_arrays
from flawline.types import Floats, Image

FEATURES_NAME, ADAPTER_NAME = "features.onnx", "adapter.npz"


class FeatureNetwork:
    """The detector's network with a second output: the bytes of its last layers, for each cell."""

    def __init__(self, payload: bytes) -> None:
        self._network = open_network(payload)
        [given] = self._network.get_inputs()
        self._name, self.bands = given.name, given.shape[3]

    def __call__(self, batch: Image) -> tuple[Cells, Image]:
        """The features end with the cell's own colour, which the network has learnt to make little of."""
        cells, features = self._network.run(None, {self._name: batch})
        colours = cv2.resize(batch[0], None, fx=1 / CELL_PX, fy=1 / CELL_PX, interpolation=cv2.INTER_AREA)
        return cells[0], np.dstack([features[0], colours])


@dataclass(frozen=True, eq=False)
class Adapter:
    """It may have more outputs than the network, for added classes."""

    hidden_weights: Floats  # features x hidden units
    hidden_bias: Floats
    weights: Floats  # hidden units x channels
    bias: Floats

    @classmethod
    def unpack(cls, payload: bytes) -> "Adapter":
        return cls(**unpack_arrays(payload))

    def pack(self) -> bytes:
        return pack_arrays(asdict(self))

    def __call__(self, cells: Cells, features: Image) -> Cells:
        hidden = features.reshape(-1, features.shape[-1]).astype(np.float32) @ self.hidden_weights
        hidden += self.hidden_bias
        corrected = (np.maximum(hidden, 0, out=hidden) @ self.weights).reshape(*cells.shape[:-1], -1)
        corrected += self.bias
        corrected[..., : cells.shape[-1]] += cells
        return corrected
