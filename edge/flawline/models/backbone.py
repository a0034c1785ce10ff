"""The bundled pretrained network, whose maps describe any texture."""

import functools
import hashlib
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from flawline.errors import InputError
from flawline.files.bundled import bundled
from flawline.models.payloads import open_network
from flawline.types import Image

if TYPE_CHECKING:
    import onnxruntime

NETWORK_NAME = "mobilenet.onnx"
_SHA256 = "7af4e65f89ae18606f8d0170dda152d46b4c0d3cafddc60b88dc43830e323362"
_CONTRAST = 2.5  # brings a surface to about the contrast of the photos that the network learnt from


class Backbone:
    """Cheap to make, and safe to share between threads."""

    def __init__(self) -> None:
        self._session = _session()

    def maps(self, relative: NDArray[np.float32]) -> list[NDArray[np.float32]]:
        """Channels x rows x columns: 112 at stride 16, then 672 and 160 at stride 32.

        `relative` is height x width x B, G, R: each pixel over the light that falls there, less 1.
        """
        planes = np.ascontiguousarray(relative.transpose(2, 0, 1)[None, ::-1]) * np.float32(_CONTRAST)
        return [maps[0] for maps in self._session.run(None, {"pictures": planes})]

    def pooled(self, image: Image) -> NDArray[np.float32]:
        """The mean and deviation of every map. The colour and strength of the light do not change them."""
        relative = image / (image.mean(axis=(0, 1), dtype=np.float32) + 1) - 1
        return np.concatenate([pool(maps, axis=(1, 2)) for maps in self.maps(relative) for pool in (np.mean, np.std)])


@functools.cache
def _session() -> "onnxruntime.InferenceSession":
    path = bundled("models") / "backbone" / NETWORK_NAME
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != _SHA256:
        raise InputError(f"{path}: missing or damaged. Reinstall flawline.")
    return open_network(content)
