"""The marked pieces as a data set in YOLO's layout, zipped while it is sent."""

import json
import zipfile
from collections.abc import Iterator, Sequence

from flawline.files.archives import Pipe
from flawline.files.images import encode_image
from flawline.inspection.sections import Span, spans
from flawline.store.store import Store, StoredPiece

_PICTURE_ROWS = 1280
_ABOUT = """Pieces that an operator marked on a flawline station.
The labels are model-labelled, less the false alarms and with the misses that the operator marked.
Scale: {scales} mm per pixel.
Train on it with: flawline-tools train detector THIS_FOLDER -o MODEL
"""

BoxMm = tuple[float, float, float, float]


def zipped_data_set(store: Store, known_classes: Sequence[str]) -> Iterator[bytes]:
    """The model's classes keep their numbers, so that the labels can join the data that it was trained on."""
    classes, scales, pipe = {name: index for index, name in enumerate(known_classes)}, set(), Pipe()
    with zipfile.ZipFile(pipe, "w") as archive:
        for stored in filter(
            None, map(store.piece, dict.fromkeys(annotation.piece_id for annotation in store.annotations.all()))
        ):
            boxes = [(classes.setdefault(label, len(classes)), box) for label, box in corrected_boxes(stored)]
            for number, span in enumerate(spans(stored.piece, _PICTURE_ROWS)):
                stem = f"piece{stored.record.seq}_{number}"
                archive.writestr(f"train/images/{stem}.jpg", encode_image(span.pixels, quality=95))
                archive.writestr(f"train/labels/{stem}.txt", "".join(_label(*box, span) for box in boxes))
                scales.add(f"{span.mm_per_px:.4g}")
                yield pipe.drain()
        archive.writestr("data.yaml", f"train: train/images\nnames: {json.dumps(list(classes), ensure_ascii=False)}\n")
        archive.writestr("README.md", _ABOUT.format(scales=", ".join(sorted(scales))))
    yield pipe.drain()


def corrected_boxes(stored: StoredPiece) -> list[tuple[str, BoxMm]]:
    false_alarms = {annotation.defect_index for annotation in stored.annotations if annotation.kind == "false_alarm"}
    found = [] if None in false_alarms else [*stored.piece.defects, *stored.piece.carried_defects]
    kept = [
        (defect.label, (defect.left_mm, defect.start_mm, defect.right_mm, defect.end_mm))
        for index, defect in enumerate(found)
        if index not in false_alarms
    ]
    return kept + [
        (annotation.label or "defect", annotation.box_mm)
        for annotation in stored.annotations
        if annotation.kind == "miss" and annotation.box_mm
    ]


def _label(class_index: int, box_mm: BoxMm, span: Span) -> str:
    """One line, or nothing if less than a pixel of the box lies on the span."""
    height, width = span.pixels.shape[:2]
    left, right = (min(max((mm - span.left_mm) / span.mm_per_px, 0), width) for mm in box_mm[::2])
    top, bottom = (min(max((mm - span.start_mm) / span.mm_per_px, 0), height) for mm in box_mm[1::2])
    if min(right - left, bottom - top) < 0.99:
        return ""
    shares = (left + right) / 2 / width, (top + bottom) / 2 / height, (right - left) / width, (bottom - top) / height
    return f"{class_index} {' '.join(f'{share:.6f}' for share in shares)}\n"
