"""The two kinds of file in a model: arrays and ONNX networks."""

import io
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import onnxruntime


def pack_arrays(arrays: Mapping[str, Any]) -> bytes:
    buffer = io.BytesIO()
    np.savez_compressed(buffer, **arrays)
    return buffer.getvalue()


def unpack_arrays(payload: bytes) -> dict[str, np.ndarray]:
    with np.load(io.BytesIO(payload), allow_pickle=False) as arrays:
        return dict(arrays)


def open_network(payload: bytes) -> "onnxruntime.InferenceSession":
    """A session on one thread: the pipeline spreads tiles over cores, which helps every method alike."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.inter_op_num_threads = 1
    options.log_severity_level = 3
    # A plan is kept for each input shape, and pieces come in ever new shapes.
    options.enable_mem_pattern = False
    return onnxruntime.InferenceSession(payload, options, providers=["CPUExecutionProvider"])
