import io
import json

import cv2
import numpy as np
import PIL.Image
import pytest
from click.testing import CliRunner

from flawline.errors import InputError
from flawline_tools.datasets import read_dataset
from flawline_tools.datasets.sheet import write_sheet
from flawline_tools.main import main
from tests.datasets.folders import BOX, VOC, YOLO, coco, mask, write

PHOTO = cv2.resize(np.random.default_rng(0).integers(60, 220, (5, 10, 3), np.uint8), (100, 50))


def shapes(kind, *points, **more):
    return json.dumps({"shapes": [{"label": "knot", "shape_type": kind, "points": points}]} | more)


def cvat(*images):
    named = (f'<image name="{name}.jpg">{content}</image>' for name, content in zip("abc", images, strict=False))
    return f"<annotations>{''.join(named)}</annotations>"


def saved(picture, kind, **options):
    buffer = io.BytesIO()
    picture.save(buffer, kind, **options)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"images/a.jpg": None, "masks/a.png": mask(0)}, "every other mask is empty"),
        ({"images/a.jpg": None, "masks/a.png": ~mask()}, "mark nearly all"),
        ({"images/a.jpg": None, "masks/a.png": PHOTO}, "is a photo"),
        (
            {"images/a.jpg": None, "masks/a.png": mask(7), "labelmap.txt": "background:0,0,0::"},
            "no class for its value",
        ),
        ({"good/a.jpg": None, "bad/b.jpg": None, "masks/first.png": mask()}, "none fits a picture"),
        ({"train/a.jpg": None, "train/_annotations.csv": "filename,xmin"}, "none fits a picture"),
        ({"knot/1.jpg": None, "crack/1.jpg": None, "masks/1.png": mask()}, "may belong to"),
        ({"a.jpg": None, "a.json": shapes("point", [5, 5])}, r"shapes\[0\]: a point does not say how large"),
        ({"a.jpg": None, "a.json": shapes("line", [5, 5], [9, 9], imageWidth=50, imageHeight=100)}, "labelled at 50"),
        ({"a.jpg": None, "annotations.xml": cvat('<box label="knot" xtl="left"/>')}, "line 1: <box> needs numbers"),
        ({"a.jpg": None, "a.json": shapes("line", [5, 5], [9, 9]), "b.jpg": None, "b.json": ""}, "not valid JSON"),
        ({"a.jpg": None, "a.txt": "0 0.5 0.5 0.2 0.2 45"}, "neither a box nor a polygon"),
    ],
)
def test_what_is_ambiguous_or_cannot_be_right_is_refused(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write(tmp_path, files))


@pytest.mark.parametrize(
    "files",
    [
        {"knot/a.jpg": None, "knot/b.jpg": None, "ground_truth/knot/a_mask.png": mask()},
        {"bad/a.jpg": None, "bad/b.jpg": None, "bad/a.txt": YOLO, "bad/b.txt": "", "good/a.jpg": None},
        {"NG/a.jpg": None, "NG/b.jpg": None, "NG/a.txt": YOLO},
        {"images/a.jpg": None, "labels/a.txt": YOLO, "runs/b.jpg": None},
        {"set/a.jpg": None, "set/a.txt": YOLO, "checked/a.jpg": None},
        {"images/a.jpg": None, "images/b.jpg": None, "xml/a.xml": VOC, "masks/b.png": mask()},
        {
            "a.jpg": None,
            "b.jpg": None,
            "annotations.xml": cvat('<polyline label="c" points="1,1;9,1"/>', '<tag label="c"/>'),
        },
    ],
)
def test_a_picture_that_only_seems_clear_is_left_out_and_named(tmp_path, files):
    dataset = read_dataset(write(tmp_path, files))
    assert all(sample.labels or sample.path.parent.name == "good" for sample in dataset.samples)
    assert dataset.has_boxes
    assert any(note.startswith("Left out") and ": 1, such as" in note for note in dataset.notes)


def test_pictures_that_the_labels_name_or_lack_are_told_of(tmp_path):
    box = '<box label="knot" xtl="1" ytl="1" xbr="9" ybr="9"/>'
    files = {"a.jpg": None, "annotations.xml": cvat(box, box)}
    assert "names 1 pictures that are not here" in read_dataset(write(tmp_path / "cvat", files)).describe()
    files = {"a.jpg": None, "b.jpg": None, "labels.jsonl": '{"image": "a.jpg", "defects": []}'}
    assert "counted as clear: 1" in read_dataset(write(tmp_path / "lines", files)).describe()


def test_labels_on_a_turned_picture_are_questioned(tmp_path):
    exif = PIL.Image.Exif()
    exif[0x0112] = 6
    files = {"a.jpg": saved(PIL.Image.fromarray(PHOTO), "JPEG", exif=exif), "a.txt": YOLO}
    assert "may be for the unturned pixels" in read_dataset(write(tmp_path, files)).describe()


def test_validation_on_training_pictures_is_questioned(tmp_path):
    files = {"images/a.jpg": None, "labels/a.txt": YOLO, "data.yaml": "train: images\nval: images\nnames: [knot]"}
    assert "Also in the train part" in read_dataset(write(tmp_path, files), "val").describe()
    write(tmp_path, {"data.yaml": "train: first\nval: second\nnames: [knot]"})
    assert "so every picture was read" in read_dataset(tmp_path).describe()
    with pytest.raises(InputError, match="val part that it names is not here"):
        read_dataset(tmp_path, "val")
    assert read_dataset(tmp_path / "images", "val").classes == ("knot",)


def test_a_class_may_be_called_label_or_mask(tmp_path):
    files = {f"{name}/1.jpg": PHOTO for name in ("good", "label", "solder_mask")}
    assert read_dataset(write(tmp_path, files)).classes == ("good", "label", "solder_mask")


def test_good_pictures_train_though_the_other_part_has_masks(tmp_path):
    files = {"train/1.jpg": None, "test/cut/1.jpg": None, "ground_truth/cut/1_mask.png": mask()}
    assert read_dataset(write(tmp_path, files), allow_unlabelled=True).samples[0].is_clear


def test_good_only_does_not_learn_from_a_folder_of_defects(tmp_path):
    write(tmp_path, {"set/monday/1.jpg": None, "set/rejects/1.jpg": None})
    result = CliRunner().invoke(main, ["train", "good-only", str(tmp_path / "set"), "-o", str(tmp_path / "model")])
    assert "its folder rejects holds defects" in result.output


def test_a_label_for_the_other_parts_picture_is_not_borrowed(tmp_path):
    files = {"train/a.jpg": None, "val/a.jpg": None, "all.json": coco("val/a.jpg")}
    assert read_dataset(write(tmp_path, files), "val").has_boxes
    assert not read_dataset(tmp_path, "train", allow_unlabelled=True).has_boxes


def test_parts_inside_class_folders(tmp_path):
    write(tmp_path, {f"{name}/{part}/1.jpg": None for name in ("crack", "good") for part in ("train", "test")})
    dataset = read_dataset(tmp_path, "val")
    assert [(each.image_class, each.path.parent.name) for each in dataset.samples] == [
        ("crack", "test"),
        ("good", "test"),
    ]


def indexed():
    picture = PIL.Image.fromarray(mask(2))
    picture.putpalette([0, 0, 0, 128, 0, 0, 0, 128, 0])
    return saved(picture, "PNG")


@pytest.mark.parametrize(
    "files",
    [
        {"a.json": shapes("linestrip", [41, 21], [50, 29], [59, 22])},
        {"a.txt": "0 0.5 0.5 0.2 0.2 0.1 0.1 2 0.3 0.3 1", "classes.txt": "knot"},
        {"annotations.xml": cvat('<ellipse label="knot" cx="50" cy="25" rx="5" ry="10" rotation="90"/>')},
        {"annotations.xml": cvat('<mask label="knot" rle="0, 200" left="40" top="20" width="20" height="10"/>')},
        {"SegmentationClass/a.png": indexed(), "class_names.txt": "_background_\ncrack\nknot"},
    ],
)
def test_other_shapes_give_their_box(tmp_path, files):
    (label,) = read_dataset(write(tmp_path, files | {"a.jpg": None})).samples[0].labels
    assert (label.name, label.box_px) == ("knot", pytest.approx(BOX))


def test_a_box_is_turned_clockwise(tmp_path):
    files = {"a.jpg": None, "coco.json": coco(bbox=[30, 23, 40, 4], attributes={"rotation": 30})}
    drawn = read_dataset(write(tmp_path, files)).samples[0].true_mask()
    assert (drawn[33, 64], drawn[17, 64]) == (True, False)


def test_the_frames_of_a_cvat_video(tmp_path):
    box = '<box frame="{}" outside="{}" xtl="40" ytl="20" xbr="60" ybr="30"/>'
    xml = f'<annotations><track label="knot">{box.format(0, 0)}{box.format(1, 1)}</track></annotations>'
    files = {"images/frame_000000.PNG": None, "images/frame_000001.PNG": None, "annotations.xml": xml}
    assert [sample.is_clear for sample in read_dataset(write(tmp_path, files)).samples] == [False, True]


def test_the_sheet_shows_labels_as_text_and_replaces_only_itself(tmp_path):
    files = {"a.jpg": None, "a.txt": YOLO, "b.jpg": None, "classes.txt": "<b>knot"}
    dataset, page = read_dataset(write(tmp_path / "set", files)), tmp_path / "model-labels.html"
    assert all(str(page) in write_sheet([dataset], tmp_path / "model") for _ in range(2))
    assert '<rect x="128.0" y="64.0" width="64.0" height="32.0"/>' in page.read_text()
    assert (page.read_text().count("<image"), "<b>knot" in page.read_text()) == (2, False)
    page.write_text("mine")
    assert "No sheet" in write_sheet([dataset], tmp_path / "model")
    assert page.read_text() == "mine"


def test_each_batch_is_read_by_its_own_list_of_classes(tmp_path):
    files = {"monday/classes.txt": "knot\ncrack\n", "tuesday/classes.txt": "crack\nresin\n"}
    for stem in ("monday/a", "tuesday/b", "wednesday/c"):
        files |= {f"{stem}.jpg": None, f"{stem}.txt": "0 0.5 0.5 0.2 0.2"}
    dataset = read_dataset(write(tmp_path, files))
    assert [sample.labels[0].name for sample in dataset.samples] == ["knot", "crack", "knot"]
    assert dataset.classes == ("knot", "crack", "resin")


def test_what_labelme_is_told_to_ignore_is_no_defect(tmp_path):
    files = {"a.jpg": None, "a.json": shapes("rectangle", [1, 1], [9, 9]).replace("knot", "__ignore__")}
    assert read_dataset(write(tmp_path, files)).samples[0].is_clear
