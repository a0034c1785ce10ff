"""What measuring the camera's response gains, on a simulated camera with an S-shaped tone curve."""

import tempfile
from dataclasses import replace
from pathlib import Path

import click
import numpy as np

from bench.calibration import calibrate, shading, standing_over
from flawline.calibration.profile import Profile
from flawline.calibration.snapshot import take_picture
from flawline.calibration.steps import Plan
from flawline.imaging.boxes import iou
from flawline.imaging.correction import GAMMA
from flawline.inspection.stills import inspect_picture
from flawline.models.folder import load_model
from flawline.sim.camera import Optics
from flawline.sim.materials import pulp
from flawline.types import Image

_OPTICS = Optics((750, 750), vignetting=0.2, dark_level=0, noise=0.7, blur_px=0, s_curve=True)
_FAINT = pulp.Paper(speck_depths=(0.25, 0.4))
_SHEETS, _SPECKS = 12, 10


def _seen(sheet: Image, profile: Profile) -> Image:
    rig = standing_over(sheet, _OPTICS, speed_mm_s=0)
    return take_picture(rig.devices, profile)


def _profile(plan: Plan) -> Profile:
    with tempfile.TemporaryDirectory() as folder:
        profile = calibrate(standing_over(np.full((1500, 750, 3), 200, np.uint8), _OPTICS).devices, plan, Path(folder))
    return Profile("", profile.record.model_copy(update={"lens": None, "lane_px": None}), profile.fields)


def _faint_specks(profile: Profile | None) -> str:
    """With no profile the drawings, which hold light, are inspected as they are."""
    model, random, found, invented = load_model("pulp"), np.random.default_rng(0), 0, 0
    for _ in range(_SHEETS):
        drawing = pulp.draw(random, 50, 50, _SPECKS, _FAINT)
        coded = np.rint(255 * (drawing.pixels / 255) ** (1 / GAMMA)).astype(np.uint8)
        pixels = _seen(coded, profile) if profile else drawing.pixels
        boxes = [finding.box_px for finding in inspect_picture(model, pixels, drawing.mm_per_px).findings]
        hits = sum(any(iou(speck.box_px, box) > 0 for box in boxes) for speck in drawing.defects)
        found, invented = found + hits, invented + len(boxes) - hits
    return f"{found} of {_SHEETS * _SPECKS} faint specks found, {invented} invented"


def main() -> None:
    web, sheet = Plan("web"), Plan("backlit", white_level=200)
    for name, plan in {"levels as they come": replace(web, response="gamma"), "measured": web}.items():
        profile = _profile(plan)
        greys = [shading(_seen(np.full((750, 750, 3), level, np.uint8), profile)) for level in (80, 150, 200)]
        click.echo(f"{name}: shading left on greys of 80, 150 and 200: {', '.join(f'{grey:.1%}' for grey in greys)}")
    click.echo(f"levels as they come: {_faint_specks(_profile(replace(sheet, scene='web', response='gamma')))}")
    click.echo(f"measured, backlit: {_faint_specks(_profile(sheet))}")
    click.echo(f"no camera: {_faint_specks(None)}")


if __name__ == "__main__":
    main()
