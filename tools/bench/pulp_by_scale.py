"""How the bundled pulp model fares as the camera gets coarser, on fresh synthetic sheets.

Run it as `python -m bench.pulp_by_scale`.
"""

import cv2
import numpy as np

from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from flawline.models.model import Model
from flawline.sim.materials.drawing import Drawing
from flawline_tools.datasets import Label
from flawline_tools.evaluation.matching import Outcome, figures
from flawline_tools.train.filters.sheets import draw_sheet
from flawline_tools.train.filters.training import mean_area_error

_SCALES_MM_PER_PX = (1 / 15, 0.1, 0.15, 0.2, 0.25)
_SHEETS, _SPECKS_PER_SHEET = 40, 30


def main() -> None:
    model, random = load_model("pulp"), np.random.default_rng(1)
    sheets = [draw_sheet(random, _SPECKS_PER_SHEET) for _ in range(_SHEETS)]
    print("| mm/px | recall | precision | type accuracy | area error |\n|---|---|---|---|---|")
    for mm_per_px in _SCALES_MM_PER_PX:
        outcomes = [_outcome(model, sheet, mm_per_px) for sheet in sheets]
        result, error = figures(outcomes), mean_area_error(outcomes, mm_per_px)
        print(f"| {mm_per_px:.3g} | {result.recall:.3f} | {result.precision:.3f} |", end=" ")
        print(f"{result.type_accuracy:.3f} | {error:.1%} |")


def _outcome(model: Model, sheet: Drawing, mm_per_px: float) -> Outcome:
    zoom = sheet.mm_per_px / mm_per_px
    result = inspect_picture(
        model, cv2.resize(sheet.pixels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), mm_per_px
    )
    labels = [
        Label(speck.label, tuple(np.multiply(speck.box_px, zoom)), area_mm2=speck.area_px * sheet.mm_per_px**2)
        for speck in sheet.defects
    ]
    return Outcome.of(labels, result)


if __name__ == "__main__":
    main()
