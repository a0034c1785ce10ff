"""One drawn data set, written as each labelling tool exports it."""

import json
from dataclasses import dataclass

import cv2
import numpy as np

CLASSES = ("knot", "crack")
WIDTH, HEIGHT = 96, 64
_COLOURS = {"background": (90, 60, 30), "knot": (250, 50, 80), "crack": (0, 0, 0)}


@dataclass(frozen=True)
class Photo:
    stem: str
    part: str
    boxes: tuple  # of class, left, top, right, bottom
    pixels: np.ndarray


def draw(seed):
    """Three photos for each part, the last of them clear."""
    random, photos = np.random.default_rng(seed), []
    for number, part in enumerate(["train"] * 3 + ["val"] * 3):
        boxes = []
        for column in range(random.integers(1, 3) if number % 3 < 2 else 0):
            left, top, width, height = (random.integers(0, 16, 4) + np.array([48 * column, 0, 4, 4])).tolist()
            boxes.append((CLASSES[random.integers(2)], left, top, left + width, top + height))
        pixels = cv2.resize(random.integers(60, 220, (8, 12, 3), np.uint8), (WIDTH, HEIGHT))
        photos.append(Photo(f"board{number}-{random.integers(99)}", part, tuple(boxes), pixels))
    return photos


def _yolo(photo, ending=""):
    return "".join(
        f"{CLASSES.index(name)} {(x + right) / 2 / WIDTH} {(y + bottom) / 2 / HEIGHT} "
        f"{(right - x) / WIDTH} {(bottom - y) / HEIGHT}{ending}\n"
        for name, x, y, right, bottom in photo.boxes
    )


def _voc(photo):
    objects = (
        f"<object><name>{name}</name><bndbox><xmin>{x}</xmin><ymin>{y}</ymin><xmax>{right}</xmax>"
        f"<ymax>{bottom}</ymax></bndbox></object>"
        for name, x, y, right, bottom in photo.boxes
    )
    return f"<annotation>{''.join(objects)}</annotation>"


def _lying(box):
    """The box that a quarter turn makes into this one."""
    _, x, y, right, bottom = box
    shift = (right - x - bottom + y) / 2
    return x + shift, y - shift, right - shift, bottom + shift


def _coco(photos, folder=""):
    annotations = [
        {
            "image_id": index,
            "category_id": box[0],
            "bbox": [x, y, right - x, bottom - y],
            "attributes": {"rotation": 90},
        }
        for index, photo in enumerate(photos)
        for box in photo.boxes
        for x, y, right, bottom in [_lying(box)]
    ]
    images = [{"id": index, "file_name": f"{folder}{photo.stem}.jpg"} for index, photo in enumerate(photos)]
    categories = [{"id": name, "name": name} for name in CLASSES]
    return json.dumps({"images": images, "categories": categories, "annotations": annotations})


def _mask(photo, colours, dtype=np.uint8):
    pixels = np.full((HEIGHT, WIDTH, *np.shape(colours["knot"])), colours["background"], dtype)
    for name, x, y, right, bottom in photo.boxes:
        pixels[y:bottom, x:right] = colours[name]
    return pixels


def _of(photos, part):
    return [photo for photo in photos if photo.part == part]


def _lists(photos, file, line):
    return {
        file.format(subset): "".join(line.format(subset, photo.stem) + "\r\n" for photo in _of(photos, part))
        for part, subset in (("train", "Train"), ("val", "Validation"))
    }


def _subset(photo):
    return "Train" if photo.part == "train" else "Validation"


def ultralytics(photos, ending="", more=""):
    files = {"data.yaml": f"train: images/train\nval: images/val\nnames: [knot, crack]\n{more}"}
    for photo in photos:
        files[f"images/{photo.part}/{photo.stem}.jpg"] = photo.pixels
        files[f"labels/{photo.part}/{photo.stem}.txt"] = _yolo(photo, ending)
    return files


def ultralytics_pose(photos):
    return ultralytics(photos, " 0.5 0.5", "kpt_shape: [1, 2]")


def unpacked_into_a_folder_called_annotations(photos):
    return {f"annotations/{name}": content for name, content in ultralytics(photos).items()}


def cvat_darknet(photos):
    files = {"obj.names": "\n".join(CLASSES)} | _lists(photos, "{}.txt", "data/obj_{}_data/{}.jpg")
    for photo in photos:
        stem = f"obj_{_subset(photo)}_data/{photo.stem}"
        files |= {f"{stem}.jpg": photo.pixels, f"{stem}.txt": _yolo(photo)}
    return files


def darknet_in_one_folder(photos):
    files = {"obj.names": "\n".join(CLASSES)} | _lists(photos, "{}.txt", "C:\\darknet\\obj\\{1}.jpg")
    for photo in photos:
        files |= {f"obj/{photo.stem}.jpg": photo.pixels, f"obj/{photo.stem}.txt": _yolo(photo)}
    return files


def voc_with_previews(photos):
    files = _lists(photos, "ImageSets/Main/{}.txt", "{1}")
    for photo in photos:
        files |= {f"{folder}/{photo.stem}.jpg": photo.pixels for folder in ("JPEGImages", "AnnotationsVisualization")}
        files[f"Annotations/{photo.stem}.xml"] = _voc(photo)
    return files


def voc_in_folders_named_for_their_part(photos):
    files = {f"{photo.part}_images/{photo.stem}.jpg": photo.pixels for photo in photos}
    return files | {f"{photo.part}_labels/{photo.stem}.xml": _voc(photo) for photo in photos}


def cvat_coco(photos):
    files = {f"images/{_subset(photo)}/{photo.stem}.jpg": photo.pixels for photo in photos}
    return files | {f"annotations/instances_{_subset(each[0])}.json": _coco(each) for each in (photos[:3], photos[3:])}


def coco_of_train_and_test_with_previews(photos):
    files = {f"{folder}/{photo.stem}.jpg": photo.pixels for photo in photos for folder in ("images", "drawn")}
    return files | {"train.json": _coco(_of(photos, "train")), "test.json": _coco(_of(photos, "val"), "images/")}


def cvat_xml(photos):
    box = '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}" rotation="270"/>'
    images = (
        f'<image name="{photo.stem}.jpg" subset="{_subset(photo)}" width="{WIDTH}" height="{HEIGHT}">'
        f"{''.join(box.format(each[0], *_lying(each)) for each in photo.boxes)}</image>"
        for photo in photos
    )
    files = {f"images/{photo.stem}.jpg": photo.pixels for photo in photos}
    return files | {"annotations.xml": f"<annotations><version>1.1</version>{''.join(images)}</annotations>"}


def labelme(photos):
    files = {f"{photo.part}/{photo.stem}.jpg": photo.pixels for photo in photos}
    for photo in (photo for photo in photos if photo.boxes):
        shapes = [
            {"label": name, "points": [[right, y], [x, bottom]], "shape_type": "rectangle"}
            for name, x, y, right, bottom in photo.boxes
        ]
        files[f"{photo.part}/{photo.stem}.json"] = json.dumps({"shapes": shapes, "imageWidth": WIDTH, "flags": {}})
    return files


def cvat_masks(photos):
    legend = "".join(f"{name}:{','.join(map(str, colour))}::\n" for name, colour in _COLOURS.items())
    files = {"labelmap.txt": "# label:color_rgb:parts:actions\n" + legend}
    for photo in photos:
        files[f"JPEGImages/{photo.stem}.jpg"] = photo.pixels
        for folder in ("SegmentationClass", "SegmentationObject"):
            files[f"{folder}/{photo.stem}.png"] = _mask(photo, _COLOURS)[..., ::-1]
    return files | _lists(photos, "ImageSets/Segmentation/{}.txt", "{1}")


def json_lines(photos):
    lines = (
        {"image": f"{photo.part}/{photo.stem}.jpg", "defects": [{"class": n, "box_px": box} for n, *box in photo.boxes]}
        for photo in photos
    )
    files = {f"{photo.part}/{photo.stem}.jpg": photo.pixels for photo in photos}
    return files | {"labels.jsonl": "\n".join(map(json.dumps, lines))}


def _plain_mask(photo, value=255, dtype=np.uint8):
    return _mask(photo, {"background": 0} | dict.fromkeys(CLASSES, value), dtype)


def _masks_beside_images(photos, mask_of, suffix=".png"):
    files = {f"{photo.part}/images/{photo.stem}.jpg": photo.pixels for photo in photos}
    return files | {f"{photo.part}/masks/{photo.stem}{suffix}": mask_of(photo) for photo in photos}


def masks_of_16_bits(photos):
    return _masks_beside_images(photos, lambda photo: _plain_mask(photo, 1, np.uint16))


def masks_in_two_greys(photos):
    return _masks_beside_images(photos, lambda photo: _mask(photo, {"background": 0, "knot": 38, "crack": 255}))


def masks_that_were_jpeg(photos):
    def mask_of(photo):
        return cv2.imdecode(cv2.imencode(".jpg", _plain_mask(photo), [cv2.IMWRITE_JPEG_QUALITY, 70])[1], 0)

    return _masks_beside_images(photos, mask_of)


def masks_of_the_same_name(photos):
    files = {f"{photo.part}/{photo.stem}.jpg": photo.pixels for photo in photos}
    return files | {f"{photo.part}/{photo.stem}.png": _plain_mask(photo) for photo in photos}


def anomalib(photos):
    files = {f"{p.part}/{'abnormal' if p.boxes else 'normal'}_dir/{p.stem}.png": p.pixels for p in photos}
    return files | {f"{photo.part}/mask_dir/{photo.stem}.png": _plain_mask(photo) for photo in photos if photo.boxes}


WITH_CLASSES = [
    ultralytics,
    ultralytics_pose,
    unpacked_into_a_folder_called_annotations,
    cvat_darknet,
    darknet_in_one_folder,
    voc_with_previews,
    voc_in_folders_named_for_their_part,
    cvat_coco,
    coco_of_train_and_test_with_previews,
    cvat_xml,
    labelme,
    cvat_masks,
    json_lines,
]
WITHOUT_CLASSES = [masks_of_16_bits, masks_in_two_greys, masks_that_were_jpeg, masks_of_the_same_name, anomalib]
