"""How well calibration corrects a poor simulated camera, and how the whole station bears a change of light."""

import itertools
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import click
import cv2
import numpy as np

from flawline.calibration.profile import Profile, drive
from flawline.calibration.session import Calibration
from flawline.calibration.steps import Plan
from flawline.cli.simulated import MATERIALS, simulated_station
from flawline.clock import ManualClock
from flawline.errors import InputError
from flawline.hardware.devices import Devices
from flawline.reporting.messages import PieceMessage
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed, drawn_feed
from flawline.sim.materials.drawing import Drawing
from flawline.sim.rig import Rig, fitting_optics
from flawline.types import Image

POOR_LENS: dict[str, Any] = {"vignetting": 0.4, "cast": (0.7, 0.9, 1.0), "barrel": 0.08}
_MM_PER_PX = 0.24
_MARK_PITCH_PX = 84
_ROWS_A_SECOND = 3000

Health = Callable[[float], float]
"""The lamp's output at each time since the belt started."""


def calibrate(devices: Devices, plan: Plan, folder: Path, line_mm: float | None = None) -> Profile:
    with Calibration(devices, plan) as calibration:
        while calibration.step:
            if not (outcome := calibration.measure(line_mm)).ok:
                raise InputError(outcome.text)
        return calibration.save(folder)


def calibration_errors(optics: Optics, folder: Path) -> dict[str, tuple[float, float]]:
    """Shading on a grey sheet and the worst error between marks 20 mm or more apart, raw and corrected."""
    width, height = optics.size_px
    grey = np.full((2 * height, 2 * width, 3), 150, np.uint8)
    marked = grey.copy()
    for x, y in itertools.product(range(5, 2 * width, _MARK_PITCH_PX), range(33, 2 * height, _MARK_PITCH_PX)):
        cv2.circle(marked, (x, y), 7, (20, 20, 20), -1)
    profile = calibrate(standing_over(grey, optics).devices, Plan("web", 500), folder)
    raws = []
    for sheet in (grey, marked):
        devices = standing_over(sheet, optics).devices
        drive(profile, devices)
        raws.append(devices.camera.read(1).pixels)  # type: ignore[union-attr]
    corrected = [profile.view().frame_correction.apply(raw) for raw in raws]
    return {
        name: (shading(plain), _length_error(marks, profile.mm_per_px))
        for name, (plain, marks) in {"raw": raws, "corrected": corrected}.items()
    }


def standing_over(sheet: Image, optics: Optics, speed_mm_s: float = 3000) -> Rig:
    rig = Rig(
        Feed(iter([Drawing(sheet, _MM_PER_PX)]), _MM_PER_PX, 0, is_web=True),
        [(0.01, speed_mm_s), (0, 0)],
        ManualClock(),
        optics,
    )
    rig.start_belt()
    return rig


def shading(pixels: Image) -> float:
    """From the darkest to the brightest cell of 16 pixels, over all three colours together."""
    cells = cv2.resize(pixels.astype(np.float32), None, fx=1 / 16, fy=1 / 16, interpolation=cv2.INTER_AREA)
    return float(np.ptp(cells) / cells.max())


def _length_error(pixels: Image, mm_per_px: float) -> float:
    green = pixels[..., 1]
    is_mark = green < cv2.dilate(green, np.ones((21, 21), np.uint8)) * 0.55
    _, _, stats, centres = cv2.connectedComponentsWithStats(is_mark.astype(np.uint8))
    centres = centres[1:][
        (stats[1:, :2] > 0).all(axis=1) & (stats[1:, :2] + stats[1:, 2:4] < green.shape[::-1]).all(axis=1)
    ]
    offsets_mm = (centres[:, None] - centres)[np.triu_indices(len(centres), 1)] * mm_per_px
    pitch_mm = _MARK_PITCH_PX * _MM_PER_PX
    true_mm = np.linalg.norm(np.rint(offsets_mm / pitch_mm) * pitch_mm, axis=1)
    return float(np.abs(np.linalg.norm(offsets_mm, axis=1) / true_mm - 1).max())


@dataclass(frozen=True)
class Run:
    pieces: list[PieceMessage]
    alarms: list[str]

    @property
    def verdicts(self) -> list[str]:
        return [piece.verdict for piece in self.pieces]

    @property
    def defect_count(self) -> int:
        return sum(piece.defect_count for piece in self.pieces)


def light_changes(duration_s: float, sudden_s: float) -> dict[str, Health]:
    """The slow ones take half of the run."""
    return {
        "20% darker, sudden": lambda time_s: 0.8 if time_s > sudden_s else 1.0,
        "20% brighter, sudden": lambda time_s: 1.2 if time_s > sudden_s else 1.0,
        "20% darker, slow": lambda time_s: max(1 - 0.4 * time_s / duration_s, 0.8),
        "20% brighter, slow": lambda time_s: min(1 + 0.4 * time_s / duration_s, 1.2),
        "lamp dies": lambda time_s: 0.0 if time_s > sudden_s else 1.0,
    }


def run_in_light(rig: Rig, product: dict[str, Any], health: Health) -> Run:
    run = Run([], [])
    with (
        tempfile.TemporaryDirectory() as state,
        simulated_station(rig, Path(state), {"trial": product}, threads=1) as station,
    ):
        start_s = rig.clock.now_s()
        rig.lamp.health = lambda time_s: health(time_s - start_s)
        station.reporter.on_stored = run.pieces.append
        station.on_alarm = lambda message, active: run.alarms.append(message) if active else None
        while station.step():
            pass
    return run


def _try_material(material: str, model: str, count: int) -> None:
    is_web = "pieces" in MATERIALS[material]
    feed = drawn_feed(material, seed=11, is_web=is_web)
    feed = replace(feed, width_px=feed.width_px - 16 * is_web)  # a web reaches past the view
    drawings: Sequence[Drawing] = list(itertools.islice(feed.drawings, count))
    optics, speed_mm_s = replace(fitting_optics(feed), **POOR_LENS), _ROWS_A_SECOND * feed.mm_per_px

    def rig() -> Rig:
        return Rig(replace(feed, drawings=iter(drawings)), [(0, speed_mm_s)], ManualClock(), optics)

    with tempfile.TemporaryDirectory() as folder:
        calibrate(rig().devices, Plan("web" if is_web else "belt", speed_mm_s, blur_px=2), Path(folder))
        product = {"model": model, "profile": folder, "pieces": MATERIALS[material].get("pieces", {})}
        steady = run_in_light(timed := rig(), product, lambda time_s: 1.0)
        sudden_s = sum(timed.belt.laid_mm[count // 2]) / 2 / speed_mm_s  # the middle of a piece is in view
        for name, health in {"steady": None, **light_changes(timed.clock.now_s(), sudden_s)}.items():
            run = run_in_light(rig(), product, health) if health else steady
            same = sum(one == other for one, other in zip(run.verdicts, steady.verdicts, strict=False))
            counts = ", ".join(f"{run.verdicts.count(verdict)} {verdict}" for verdict in sorted(set(run.verdicts)))
            click.echo(
                f"{model}, {name}: {same} of {len(steady.pieces)} verdicts as before ({counts}); "
                f"{run.defect_count} defects; {len(run.alarms)} alarms"
            )


@click.command()
@click.argument("models", nargs=-1)
@click.option("--drawings", default=12)
def main(models: tuple[str, ...], drawings: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for name, (shade, length) in calibration_errors(Optics((1456, 1088), **POOR_LENS), Path(folder)).items():
            click.echo(f"{name}: shading and cast {shade:.2%}, worst length error {length:.2%}")
    for model in models or MATERIALS:
        _try_material(model.split("-")[0], model, drawings)


if __name__ == "__main__":
    main()
