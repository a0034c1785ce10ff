import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from flawline.errors import InputError
from flawline_tools.datasets import read_dataset
from tests.datasets.folders import VOC, YOLO, coco, mask, write

LINES = '{"image": "a.jpg", "defects": [{"class": "knot", "box_px": [40, 20, 60, 30]}]}\n'
CVAT = (
    '<annotations><image name="a.jpg" width="100" height="50"><polygon label="knot" points="1,1;9,1;5,5"/>'
    '<box label="knot" xtl="4" ytl="2" xbr="9" ybr="8" rotation="10"/></image></annotations>'
)
DESCRIPTION = "train: .\nnames:\n  0: knot\n"


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", YOLO + "\n0 0.5 0.5 0.2", r"a.txt, line 3: 3 numbers"),
        ("a.txt", "knot 0.5 0.5 0.2 0.2", r"line 1: .* not a row of numbers"),
        ("a.txt", "0 50 25 20 10", r"line 1: a number lies outside 0 to 1"),
        ("a.txt", "0 nan 0.5 0.2 0.2", r"line 1: a number lies outside"),
        ("a.txt", "3 0.5 0.5 0.2 0.2", r"line 1: there is no class 3"),
        ("a.txt", "0 0.5 0.5 -0.2 0.2", r"line 1: the label is empty"),
        ("a.txt", YOLO.encode("utf-16"), r"line 1: not UTF-8"),
        ("a.xml", VOC.replace("<xmin>40", "<xmin>left"), r"a.xml, line 5: <xmin>"),
        ("a.xml", VOC.replace("</name>", ""), r"a.xml, line 6: not usable XML"),
        ("a.xml", VOC.replace("100", "200"), r"line 2: labelled at 200 x 50"),
        ("a.xml", '<!DOCTYPE a [<!ENTITY b "c">]>' + VOC, r"declares entities"),
        ("coco.json", coco()[:-20], r"coco.json, line \d+: not valid JSON"),
        ("coco.json", "[" * 100_000, r"coco.json, line 1: not valid JSON"),
        ("coco.json", coco(category_id=3), r"annotations\[0\]: its image_id or category_id"),
        ("coco.json", coco(bbox="wide"), r"annotations\[0\].bbox"),
        ("labels.jsonl", LINES + "{", r"labels.jsonl, line 2"),
        ("a_mask.png", mask()[:40], r"a_mask.png: 100 x 40 pixels"),
        ("data.yaml", "names: [knot\nnc: 1", r"data.yaml, line 2: not valid YAML"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_label_is_reported_with_its_place(tmp_path, name, content, message):
    with pytest.raises(InputError, match=message):
        read_dataset(write(tmp_path, {"a.jpg": None, "classes.txt": "knot", name: content}))


DAMAGE = st.sampled_from(["", "-", "1e999", "nan", "9" * 400, "\0", "\n", "null", *'[]{}<>"&:,.*!%', "\\U99999999"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", YOLO + "0 0.1 0.1 0.3 0.1 0.2 0.4"),
        ("a.xml", VOC),
        ("coco.json", coco(segmentation=[[1, 1, 9, 1, 5, 5], [20, 1, 29, 1, 25, 5]])),
        ("labels.jsonl", LINES),
        ("data.yaml", DESCRIPTION),
        ("a.json", '{"shapes": [{"label": "knot", "shape_type": "circle", "points": [[50, 25], [55, 25]]}]}'),
        ("annotations.xml", CVAT),
    ],
    ids=["yolo", "voc", "coco", "lines", "yaml", "labelme", "cvat"],
)
@settings(max_examples=50)
@given(
    edits=st.lists(st.tuples(st.floats(0, 1), st.integers(0, 4), DAMAGE | st.text(max_size=3)), min_size=1, max_size=3)
)
def test_damaged_labels_end_in_sound_boxes_or_a_clear_error(tmp_path, name, text, edits):
    for place, length, insert in edits:
        start = int(place * len(text))
        text = text[:start] + insert + text[start + length :]
    write(tmp_path, {"a.jpg": None, name: text} | ({"a.txt": YOLO} if name == "data.yaml" else {}))
    try:
        dataset = read_dataset(tmp_path)
    except InputError as error:
        assert str(tmp_path) in str(error)
        return
    for label in dataset.samples[0].labels:
        left, top, right, bottom = label.box_px
        assert 0 <= left < right <= 100
        assert 0 <= top < bottom <= 50
        assert label.name in dataset.classes
