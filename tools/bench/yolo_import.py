"""Imported models beside Ultralytics' own predictions, from the same exports on the same pictures."""

import json
import tempfile
from pathlib import Path

import cv2
import numpy as np

from bench.yolo import PEERS_FOLDER, run_with_ultralytics
from flawline.files.images import read_image
from flawline.imaging.masks import paint_mask
from flawline.inspection.stills import inspect_picture
from flawline.methods.yolo.importing import read_export
from flawline.models.folder import save_model
from flawline.sim.materials import lumber

_FOLDER = PEERS_FOLDER / "imports"
_EXPORTS = 6
_SIZES_MM = (120, 150), (170, 90), (60, 70)  # length and width: wide, tall, and smaller than the network's input
_MOST_GAP_PX, _MOST_SCORE_GAP, _LEAST_MASK_IOU = 0.51, 1e-3, 0.95

# No trained weights can be assumed. Random ones score every place alike, unless their norms are fitted to pictures.
_PREDICT = """
import json, cv2, numpy as np, torch
from pathlib import Path
from ultralytics import YOLO, settings
from ultralytics.data.augment import LetterBox
from ultralytics.nn.autobackend import AutoBackend
settings.update(sync=False)
AutoBackend.warmup = lambda *_, **__: None  # it loads torchvision, whose operators may not fit the borrowed torch
pictures = sorted(Path("imports").glob("picture*.png"))
fitted = [LetterBox((320, 320))(image=cv2.imread(str(path)))[..., ::-1] for path in pictures]
batch = torch.from_numpy(np.stack(fitted)).permute(0, 3, 1, 2)
for name, options in {
    "yolov8n": {}, "yolov8n-seg": {}, "yolo11n": {"dynamic": True}, "yolo11n-seg": {}, "yolo26n": {}, "yolo26n-seg": {},
}.items():
    if Path(f"imports/{name}.json").exists():
        continue
    torch.manual_seed(0)
    model = YOLO(f"{name}.yaml")
    for layer in model.model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1
            layer.weight.data.fill_(0.3)
    with torch.no_grad():
        model.model.train()(batch / 255)
        for part, values in model.model.model[-1].named_parameters():
            if part.endswith(".2.bias") and "cv3" in part:
                values.fill_(-1)
    model.model.eval()
    export = Path(model.export(format="onnx", imgsz=320, opset=17, simplify=False, device="cpu", **options))
    export = export.rename(f"imports/{name}.onnx")
    theirs, found = YOLO(export), {}
    for path in pictures:
        scores = theirs.predict(path, imgsz=320, conf=0.01, verbose=False)[0].boxes.conf.sort(descending=True).values
        first = min(10, len(scores) // 2)
        at = first + int(scores[first : first + 20].diff().argmin())  # a wide gap, so that no score is in the balance
        threshold = float(scores[at : at + 2].mean())
        result = theirs.predict(path, imgsz=320, conf=threshold, retina_masks=True, verbose=False)[0]
        found[path.name] = threshold, [[*row[:5], theirs.names[int(row[5])]] for row in result.boxes.data.tolist()]
        if result.masks:
            cv2.imwrite(f"imports/{name}-{path.name}", result.masks.data.any(0).byte().numpy() * 255)
    export.with_suffix(".json").write_text(json.dumps(found))
"""


def compare(export: Path) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        model = save_model(Path(folder), *read_export(export))
    counts, gaps, mask_ious = np.zeros(2, int), [], []
    for name, (threshold, rows) in json.loads(export.with_suffix(".json").read_text()).items():
        pixels = read_image(_FOLDER / name)
        ours = inspect_picture(model.with_threshold(threshold), pixels).findings
        counts += len(ours), len(rows)
        for *box, score, label in rows:
            alike = [(np.abs(np.subtract(f.box_px, box)).max(), abs(f.score - score)) for f in ours if f.label == label]
            # A box that lies in the padding has no size there, and one pixel here.
            spare_px = max(1 - min(box[2] - box[0], box[3] - box[1]), 0)
            gap_px, score_gap = min(alike, key=lambda gap: gap[0] + 1e3 * gap[1], default=(np.inf, np.inf))
            gaps.append((gap_px - spare_px, score_gap))
        if (path := _FOLDER / f"{export.stem}-{name}").exists():
            own, theirs = paint_mask(ours, *pixels.shape[:2]) > 0, read_image(path)[..., 0] > 0
            mask_ious.append((own & theirs).sum() / (own | theirs).sum())
    gap_px, score_gap = np.max(gaps or [(np.inf, np.inf)], axis=0)
    masks = f", masks' IoU {min(mask_ious):.3f} or more" if mask_ious else ""
    print(f"{export.stem}: {counts[0]} boxes for its {counts[1]}, within {gap_px:.2f} px and {score_gap:.5f}{masks}")
    is_near = gap_px <= _MOST_GAP_PX and score_gap <= _MOST_SCORE_GAP and min(mask_ious, default=1) >= _LEAST_MASK_IOU
    return bool(counts[0] == counts[1] and is_near)


if __name__ == "__main__":
    if len(list(_FOLDER.glob("*.json"))) < _EXPORTS:
        _FOLDER.mkdir(parents=True, exist_ok=True)
        for number, size_mm in enumerate(_SIZES_MM):
            drawing = lumber.draw(np.random.default_rng(number), *size_mm, 3)
            cv2.imwrite(str(_FOLDER / f"picture{number}.png"), drawing.pixels)
        run_with_ultralytics(_PREDICT)
    agreements = [compare(export) for export in sorted(_FOLDER.glob("*.onnx"))]
    if not all(agreements):
        raise SystemExit("An imported model differs from Ultralytics.")
