"""Labels in the form that `flawline inspect --json` prints: one line for each picture."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field

from flawline_tools.datasets.label_files import MAX_COLLECTION_MB, numbered_lines, parse_json, validated
from flawline_tools.datasets.neighbours import PictureFinder
from flawline_tools.datasets.samples import Label, checked_label

FILE_NAMES = ("labels.jsonl", "truth.jsonl")


class _Defect(BaseModel):
    name: str = Field(alias="class")
    box_px: tuple[float, float, float, float]
    area_mm2: float | None = Field(None, gt=0, allow_inf_nan=False)


class _Line(BaseModel):
    image: str
    defects: list[_Defect]


def read_json_lines(path: Path, finder: PictureFinder) -> dict[Path, list[Label]]:
    labels = {}
    for number, text in numbered_lines(path, MAX_COLLECTION_MB):
        place = f"{path}, line {number}"
        line = validated(_Line, parse_json(text, path, number), place)
        if picture := finder.find(line.image, place):
            size = finder.size(picture)
            labels[picture] = [
                replace(checked_label(d.name, np.reshape(d.box_px, (2, 2)), size, place), area_mm2=d.area_mm2)
                for d in line.defects
            ]
    return labels
