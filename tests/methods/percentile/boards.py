"""Drawn boards, on a belt or as a data set."""

from functools import cache

import cv2
import numpy as np

from flawline.sim.materials import lumber

DARK_BELT = (22, 26, 18)


@cache
def board(seed, defect_count=0, length_mm=110):
    return lumber.draw(np.random.default_rng(seed), length_mm, 100, defect_count)


def on_belt(pixels, colour=DARK_BELT, degrees=0.0, margin_px=60):
    image = cv2.copyMakeBorder(pixels, *[margin_px] * 4, cv2.BORDER_CONSTANT, value=colour)
    turn = cv2.getRotationMatrix2D((image.shape[1] / 2, image.shape[0] / 2), degrees, 1)
    return cv2.warpAffine(image, turn, image.shape[1::-1], borderValue=colour)


def with_knot(pixels, centre, radii=(14, 20)):
    return cv2.ellipse(pixels.copy(), centre, radii, 0, 0, 360, (30, 45, 65), -1)


def write_data_set(folder, seeds):
    folder.mkdir(parents=True)
    names = []
    for seed in seeds:
        drawing = board(seed, 3 if seed % 4 else 0)
        cv2.imwrite(str(folder / f"{seed}.bmp"), drawing.pixels)
        names += [defect.label for defect in drawing.defects if defect.label not in names]
        lines = []
        for defect in drawing.defects:
            start, end = np.reshape(defect.box_px, (2, 2)) / drawing.pixels.shape[1::-1]
            lines.append(" ".join(map(str, [names.index(defect.label), *(start + end) / 2, *end - start])))
        (folder / f"{seed}.txt").write_text("\n".join(lines))
    (folder / "classes.txt").write_text("\n".join(names))
    return folder
