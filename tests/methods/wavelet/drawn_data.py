"""Drawn strip, saved in the formats that users label in."""

import cv2
import numpy as np
from click.testing import CliRunner

from flawline.imaging.masks import paint_mask
from flawline.sim.materials.steel import draw
from flawline_tools.main import main


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), pixels)


def write_masks(folder, index, drawing):
    save(folder / f"images/{index}.png", drawing.pixels)
    save(folder / f"masks/{index}.png", 255 * paint_mask(drawing.defects, *drawing.pixels.shape[:2]).astype(np.uint8))


def write_boxes(folder, index, drawing):
    save(folder / f"images/{index}.png", drawing.pixels)
    corners = np.array([defect.box_px for defect in drawing.defects]).reshape(-1, 2, 2) / len(drawing.pixels)
    (folder / "labels").mkdir(exist_ok=True)
    (folder / "classes.txt").write_text("flaw\n")
    lines = [" ".join(map(str, [0, *box.mean(0), *(box[1] - box[0])])) for box in corners]
    (folder / f"labels/{index}.txt").write_text("\n".join(lines))


def write_patches(folder, index, drawing):
    if not drawing.defects:
        save(folder / f"good/{index}.png", drawing.pixels[:70, :70])
    for number, defect in enumerate(drawing.defects):
        left, top, right, bottom = defect.box_px
        save(folder / f"bad/{10 * index + number}.png", drawing.pixels[top:bottom, left:right])


def write_data(folder, write):
    random = np.random.default_rng(0)
    for index in range(16):
        write(folder, index, draw(random, 70, 70, index % 2 * 2))
    return folder
