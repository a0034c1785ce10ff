import subprocess
import sys

import numpy as np
import pytest

from flawline.errors import InputError
from flawline_tools.datasets import read_dataset
from tests.datasets.folders import BOX, VOC, YOLO, coco, mask, write

NAMES = "names: [knot]\n"
POLYGON = [40, 20, 60, 20, 60, 30, 40, 30]
ONE_KNOT = {
    "ultralytics": {
        "set.yaml": "path: /elsewhere/set\ntrain: images/train\nval: images/val\ntest:\nnames:\n  0: knot\n",
        "images/train/a.jpg": None,
        "images/val/b.jpg": None,
        "labels/train/a.txt": YOLO,
    },
    "roboflow": {
        "data.yaml": "train: ../train/images\nval: ../valid/images\n" + NAMES,
        "README.roboflow.txt": "Exported",
        "train/images/a.jpg": None,
        "valid/images/b.jpg": None,
        "train/labels/a.txt": "0 0.4 0.4 0.6 0.4 0.6 0.6 0.4 0.6",
    },
    "listed": {
        "data.yaml": "train: first.txt\n" + NAMES,
        "first.txt": "C:\\set\\images\\a.jpg\r\n",
        "images/a.jpg": None,
        "images/b.jpg": None,
        "labels/a.txt": YOLO,
    },
    "side by side": {"a.jpg": None, "a.txt": YOLO, "classes.txt": "knot\n"},
    "windows": {
        "Images/A.JPG": None,
        "Images/Thumbs.db": "x",
        "Images/._A.JPG": "x",
        "Labels/a.TXT": "\ufeff\r\n0\t0,5\t0,5\t0,2\t0,2 \r\n\r\n",
        "Data.yaml": "\ufeffnames:\r\n- knot\r\n",
    },
    "repeated line": {"a.jpg": None, "a.txt": YOLO * 2, "data.yaml": NAMES},
    "voc": {"JPEGImages/a.jpg": None, "Annotations/a.xml": "\ufeff" + VOC.replace("\n", "\r\n")},
    "voc lists": {
        "JPEGImages/a.jpg": None,
        "JPEGImages/b.jpg": None,
        "Annotations/a.xml": VOC,
        "ImageSets/Main/train.txt": "a\n",
    },
    "coco": {"train2017/a.jpg": None, "val2017/a.jpg": None, "annotations/instances_train2017.json": coco()},
    "coco by roboflow": {"train/a.jpg": None, "train/_annotations.coco.json": coco(segmentation=[POLYGON])},
    "coco with run lengths": {"images/a.jpg": None, "result.json": coco("D:\\a.jpg", segmentation={"counts": "x"})},
    "coco in parts": {
        "images/a.jpg": None,
        "images/b.jpg": None,
        "annotations/train.json": coco(),
        "annotations/val.json": coco("b.jpg"),
    },
    "masks by class": {"images/knot/a.jpg": None, "masks/knot/a.png": mask(1)},
    "mask beside": {"knot/a.jpg": None, "knot/a_mask.png": mask()},
    "mask on a clear layer": {"knot/a.jpg": None, "knot/a_mask.png": np.dstack([mask(0)] * 3 + [mask()])},
    "inspect's lines": {
        "images/a.jpg": None,
        "labels.jsonl": '{"image": "images/a.jpg", "defects": [{"class": "knot", "box_px": [40, 20, 60, 30]}]}',
    },
}


@pytest.mark.parametrize("layout", ONE_KNOT)
def test_every_layout_gives_the_same_knot(tmp_path, layout):
    dataset = read_dataset(write(tmp_path, ONE_KNOT[layout]))
    (sample,) = dataset.samples
    (label,) = sample.labels
    assert dataset.classes == ("knot",)
    assert (label.name, label.box_px) == ("knot", pytest.approx(BOX))


def test_parts_are_chosen_and_named(tmp_path):
    write(tmp_path, ONE_KNOT["roboflow"] | {"valid/labels/b.txt": ""})
    dataset = read_dataset(tmp_path, "val")
    assert [sample.path.name for sample in dataset.samples] == ["b.jpg"]
    assert "the val part" in dataset.describe()
    assert read_dataset(tmp_path / "data.yaml").samples == read_dataset(tmp_path).samples
    assert read_dataset(tmp_path / "train" / "images", "val").classes == ("knot",)


def test_training_pictures_never_stand_in_for_validation(tmp_path):
    with pytest.raises(InputError, match="no val part"):
        read_dataset(write(tmp_path, ONE_KNOT["coco by roboflow"]), "val")


def test_a_coco_file_may_be_named(tmp_path):
    dataset = read_dataset(write(tmp_path, ONE_KNOT["coco in parts"]) / "annotations" / "val.json")
    assert [sample.path.name for sample in dataset.samples] == ["b.jpg"]


def test_a_picture_without_a_label_file_is_clear_and_a_lost_label_file_is_mentioned(tmp_path):
    dataset = read_dataset(write(tmp_path, ONE_KNOT["side by side"] | {"b.jpg": None, "renamed.txt": YOLO}))
    assert [sample.is_clear for sample in dataset.samples] == [False, True]
    assert "renamed.txt" in dataset.describe()


@pytest.mark.parametrize("names", [("crack", "OK"), ("invalid", "valid")])
def test_class_folders(tmp_path, names):
    dataset = read_dataset(
        write(tmp_path, {f"{name}/{n}.png": None for name in names for n in (1, 2)} | {"x.jpg": None})
    )
    assert set(dataset.classes) == set(names)
    assert len({sample.piece for sample in dataset.samples}) == 4
    assert {sample.image_class for sample in dataset.samples if sample.is_clear} == {"OK"} & set(names)


def test_a_linked_class_folder_is_read(tmp_path):
    write(tmp_path, {"set/a/1.jpg": None, "away/1.jpg": None})
    (tmp_path / "set" / "b").symlink_to(tmp_path / "away")
    assert read_dataset(tmp_path / "set").classes == ("a", "b")


def test_mvtec_layout(tmp_path):
    pictures = dict.fromkeys(["train/good/0.png", "test/good/0.png", "test/cut/0.png"])
    dataset = read_dataset(write(tmp_path, pictures | {"ground_truth/cut/0_mask.png": mask()}), "val")
    assert [[label.name for label in sample.labels] for sample in dataset.samples] == [["cut"], []]


def test_true_masks(tmp_path):
    files = {f"images/{name}.jpg": None for name in "abc"} | {"annotations/a.xml": VOC, "annotations/b.xml": VOC}
    both, boxes_only, clear = read_dataset(write(tmp_path / "voc", files | {"masks/a.png": mask()})).samples
    assert np.array_equal(both.true_mask(), mask() > 0)
    assert boxes_only.true_mask() is None
    assert not clear.true_mask().any()
    drawn = read_dataset(write(tmp_path / "yolo", ONE_KNOT["roboflow"])).samples[0].true_mask()
    assert drawn[20:30, 40:60].all()
    assert drawn.sum() <= 21 * 11


def test_specks_of_a_mask_join_only_when_near(tmp_path):
    pixels = mask()
    pixels[22, 64] = pixels[5, 5] = 255
    (sample,) = read_dataset(write(tmp_path, {"a.jpg": None, "a_mask.png": pixels})).samples
    assert {label.box_px for label in sample.labels} == {(40, 20, 65, 30), (5, 5, 6, 6)}


def test_pictures_without_any_labels_are_refused_unless_asked_for(tmp_path):
    write(tmp_path, {"a.jpg": None})
    with pytest.raises(InputError, match="no labels"):
        read_dataset(tmp_path)
    assert read_dataset(tmp_path, allow_unlabelled=True).samples[0].is_clear


def test_reading_and_evaluating_need_no_training_extra():
    code = "import sys, flawline_tools.evaluation.report; print({'torch', 'sklearn', 'scipy.stats'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
