"""A correction to the network's cells, learnt from a shop's own pieces: one hidden layer on the frozen features."""

from dataclasses import asdict, dataclass

import cv2
import numpy as np

from flawline.methods.detector.cells import CELL_PX, Cells
from flawline.models.payloads import open_network, pack_arrays, unpack_arrays
from flawline.types import Floats, Image

FEATURES_NAME, ADAPTER_NAME = "features.onnx", "adapter.npz"

_CONTEXT_CELLS = 3, 17  # across and along: wane, grain and cracks run along a piece
_CONTEXT_FEATURES = 64  # the first, which are the head's input


class FeatureNetwork:
    """The detector's network with a second output: the bytes of its last layers, for each cell."""

    def __init__(self, payload: bytes) -> None:
        self._network = open_network(payload)
        [given] = self._network.get_inputs()
        self._name, self.bands = given.name, given.shape[3]

    def __call__(self, batch: Image) -> tuple[Cells, Image]:
        """The network's features are followed by the cell's colour, and by the means of both round the cell.

        Colour, because the network has learnt to make little of it. Context, because no lone cell can tell a knot
        from a dark patch of wane.
        """
        cells, features = self._network.run(None, {self._name: batch})
        colours = cv2.resize(batch[0], None, fx=1 / CELL_PX, fy=1 / CELL_PX, interpolation=cv2.INTER_AREA)
        context = cv2.blur(np.dstack([features[0, ..., :_CONTEXT_FEATURES], colours]), _CONTEXT_CELLS)
        return cells[0], np.dstack([features[0], colours, context])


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

    def inputs(self, features: Image) -> Image:
        """The adapter of a model whose memory holds no context takes only the features before that."""
        return features[..., : len(self.hidden_weights)]

    def __call__(self, cells: Cells, features: Image) -> Cells:
        hidden = self.inputs(features).astype(np.float32).reshape(-1, len(self.hidden_weights)) @ self.hidden_weights
        hidden += self.hidden_bias
        corrected = (np.maximum(hidden, 0, out=hidden) @ self.weights).reshape(*cells.shape[:-1], -1)
        corrected += self.bias
        corrected[..., : cells.shape[-1]] += cells
        return corrected
