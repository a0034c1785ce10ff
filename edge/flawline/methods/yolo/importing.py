"""Makes a model's card from what Ultralytics writes into an ONNX export, and refuses any other file."""

import ast
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel, Field, field_validator

from flawline.errors import InputError
from flawline.methods.yolo.inspector import NETWORK_NAME, YoloParameters
from flawline.models.card import DataCredit, ModelCard
from flawline.models.folder import MAX_FILE_MB
from flawline.models.payloads import open_network

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

USUAL_THRESHOLD = 0.25
_EXPORT = "Export it with: yolo export model=best.pt format=onnx"
_ZIP_MARK = b"PK\x03\x04"


class _Metadata(BaseModel):
    """Ultralytics writes Python's literals."""

    task: str
    names: dict[int, str] = Field(min_length=1)
    imgsz: tuple[int, int]  # height and width
    stride: int = Field(32, gt=0)
    head: str = ""
    description: str = ""
    version: str = ""
    license: str = ""

    @field_validator("names", "imgsz", mode="before")
    @classmethod
    def _literal(cls, text: str) -> Any:
        value = ast.literal_eval(text)
        return {number: str(name).strip() for number, name in value.items()} if isinstance(value, dict) else value


def read_export(path: Path, picture_px: int | None = None) -> tuple[ModelCard, Mapping[str, bytes]]:
    if path.stat().st_size > MAX_FILE_MB * 2**20:
        raise InputError(f"{path}: over the limit of {MAX_FILE_MB} MB for a model's file. Export a smaller model.")
    content = path.read_bytes()
    network = _opened(path, content)
    try:
        metadata = _Metadata.model_validate(network.get_modelmeta().custom_metadata_map)
    except (ValueError, SyntaxError, TypeError, RecursionError):
        raise InputError(f"{path}: it lacks the task, classes and size of an Ultralytics export. {_EXPORT}") from None
    is_detr = "rtdetr" in (metadata.head + metadata.description).lower().replace("-", "")
    if metadata.task not in ("detect", "segment") or is_detr:
        kind = "RT-DETR" if metadata.task == "detect" else metadata.task
        raise InputError(f"{path}: this is a model for {kind}. Only YOLO detection and segmentation can be imported.")
    classes = [metadata.names.get(number, "") for number in range(len(metadata.names))]
    if not all(classes):
        raise InputError(f"{path}: class {classes.index('')} has no name. Name every class, and export it again.")
    shape = network.get_inputs()[0].shape
    if isinstance(shape[0], int) and shape[0] != 1:
        raise InputError(f"{path}: it takes {shape[0]} pictures at a time. {_EXPORT} batch=1")
    parameters = YoloParameters(
        input_px=metadata.imgsz[::-1],
        stride_px=0 if isinstance(shape[-1], int) else metadata.stride,
        is_end_to_end=_is_end_to_end(path, network, metadata),
        picture_px=picture_px,
    )
    card = ModelCard(
        method="yolo",
        classes=classes,
        threshold=USUAL_THRESHOLD,
        parameters=parameters.model_dump(mode="json") | {"task": metadata.task},
        data=DataCredit(source=f"{metadata.description} (Ultralytics {metadata.version})", credit=metadata.license),
    )
    return card, {NETWORK_NAME: content}


def _opened(path: Path, content: bytes) -> "InferenceSession":
    if content.startswith(_ZIP_MARK):
        raise InputError(f"{path}: this is a PyTorch file or an archive, not ONNX. {_EXPORT}")
    try:
        return open_network(content)
    except Exception as error:  # ONNX Runtime's errors share no other base
        cause = str(error).rpartition(" : ")[2].strip().rstrip(".")[:200]
        raise InputError(f"{path}: ONNX Runtime cannot open it ({cause}). {_EXPORT} opset=17") from None


def _is_end_to_end(path: Path, network: "InferenceSession", metadata: _Metadata) -> bool:
    """Told by what it gives for a blank picture, since older exports do not say."""
    unknown = InputError(f"{path}: its inputs or outputs are not those of YOLOv8, YOLO11 or YOLO26. {_EXPORT}")
    given = network.get_inputs()[0]
    try:
        shape = 1, 1 if given.shape[1] == 1 else 3, *metadata.imgsz
        blank = np.zeros(shape, np.float16 if given.type == "tensor(float16)" else np.float32)
        output, *others = network.run(None, {given.name: blank})
    except Exception:
        raise unknown from None
    if output.ndim != 3 or [each.ndim for each in others] != [4] * (metadata.task == "segment"):
        raise unknown
    coefficients = others[0].shape[1] if others else 0
    if output.shape[2] == 6 + coefficients:
        return True
    if output.shape[1] != 4 + len(metadata.names) + coefficients:
        raise unknown
    return False
