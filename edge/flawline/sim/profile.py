"""The profile that a perfect calibration of the simulated camera would give."""

import cv2
import numpy as np

from flawline.calibration.lens import Geometry, fit_geometry
from flawline.calibration.profile import Profile
from flawline.calibration.record import ControlsRecord, ProfileRecord
from flawline.sim.belt import SimBelt
from flawline.sim.camera import Optics
from flawline.sim.wear import roller_gains

_FIELD_CELL_PX = 4
_LENS_POINTS = np.s_[::24, ::24]


def ideal_profile(optics: Optics, belt: SimBelt) -> Profile:
    """It names no exposure, and so no fastest speed: the simulated camera does not blur unless asked to."""
    geometry = _geometry(optics, belt.mm_per_px)
    record = ProfileRecord(
        size_px=optics.size_px,
        mm_per_px=geometry.mm_per_px,
        scene="web" if belt.is_web else "belt",
        controls=ControlsRecord(gain=1.0, focus=optics.sharpest_focus),
        lamps={"main": 1.0},
        belt_rgb=belt.colour[::-1],
        lens=geometry.lens,
    )
    coarse_px = tuple(side // _FIELD_CELL_PX for side in optics.size_px)
    gain = 1 / cv2.resize(optics.response(), coarse_px, interpolation=cv2.INTER_AREA)
    fields = {"dark": np.full((1, 1, 3), optics.dark_level, np.float32), "gain": gain}
    if belt.wear.rollers:
        fields["belt_rows"] = roller_gains(belt.wear, optics.size_px[1], belt.mm_per_px)
    return Profile("simulated", record, fields)


def _geometry(optics: Optics, mm_per_px: float) -> Geometry:
    if not optics.barrel:
        return Geometry(mm_per_px, None, 0.0, 0.0)
    pixels = np.stack(np.meshgrid(*map(np.arange, optics.size_px)), axis=-1)[_LENS_POINTS].reshape(-1, 2)
    places_mm = optics.sight_px()[_LENS_POINTS].reshape(-1, 2).astype(float) * mm_per_px
    return fit_geometry(places_mm, pixels, optics.size_px)
