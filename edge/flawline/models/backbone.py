"""The bundled pretrained networks, whose maps describe any texture."""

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

MOBILENET_NAME, DINOV2_NAME = "mobilenet.onnx", "dinov2.onnx"
PATCH_PX, CROP_PATCHES, EMBEDDING_WIDTH = 14, 8, 384  # of DINOv2
CROP_PX = PATCH_PX * CROP_PATCHES
_SHA256 = {
    MOBILENET_NAME: "7af4e65f89ae18606f8d0170dda152d46b4c0d3cafddc60b88dc43830e323362",
    DINOV2_NAME: "17013f70e9017cfa1157f76c28f6e035d8246b583b4bbbe02daa0e43123e9df8",
}
_IMAGENET_MEAN, _IMAGENET_DEVIATION = np.array([[123.7, 116.3, 103.5], [58.4, 57.1, 57.4]], np.float32)
_CONTRAST = 2.5  # brings a surface to about the contrast of the photos that the network learnt from


class Backbone:
    """Cheap to make, and safe to share between threads."""

    def __init__(self) -> None:
        self._session = _session(MOBILENET_NAME)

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


def patch_embeddings(crop: Image) -> NDArray[np.float32]:
    """DINOv2's embedding of each patch of a square of `CROP_PX`, row by row, with a mean of 0 and a length of 1."""
    planes = ((crop[..., ::-1] - _IMAGENET_MEAN) / _IMAGENET_DEVIATION).transpose(2, 0, 1)
    tokens = _session(DINOV2_NAME).run(None, {"pictures": np.ascontiguousarray(planes[None])})[0][1:]
    tokens -= tokens.mean(axis=1, keepdims=True)
    return tokens / np.linalg.norm(tokens, axis=1, keepdims=True)


@functools.cache
def _session(name: str) -> "onnxruntime.InferenceSession":
    path = bundled("models") / "backbone" / name
    content = path.read_bytes() if path.is_file() else b""
    if hashlib.sha256(content).hexdigest() != _SHA256[name]:
        raise InputError(f"{path}: missing or damaged. Reinstall flawline.")
    return open_network(content)
