"""Small data sets on disk."""

import json

import cv2
import numpy as np

VOC = """<annotation>
  <size><width>100</width><height>50</height></size>
  <object>
    <name>knot</name>
    <bndbox><xmin>40</xmin><ymin>20</ymin><xmax>60</xmax><ymax>30</ymax></bndbox>
  </object>
</annotation>
"""
YOLO = "0 0.5 0.5 0.2 0.2\n"
BOX = (40, 20, 60, 30)


def coco(file_name="a.jpg", **annotation):
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": file_name, "width": 100, "height": 50}],
            "categories": [{"id": 0, "name": "defects"}, {"id": 7, "name": "knot"}],
            "annotations": [{"image_id": 1, "category_id": 7, "bbox": [40, 20, 20, 10]} | annotation],
        },
        indent=1,
    )


def mask(value=255):
    pixels = np.zeros((50, 100), np.uint8)
    pixels[20:30, 40:60] = value
    return pixels


def write(root, files):
    """Text, bytes or pixels by name; None is a plain picture of 100 x 50."""
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if content is None or isinstance(content, np.ndarray):
            pixels = np.full((50, 100, 3), 128, np.uint8) if content is None else content
            content = cv2.imencode(path.suffix.lower(), pixels)[1].tobytes()
        path.write_bytes(content.encode() if isinstance(content, str) else content)
    return root
