"""The profile that a perfect calibration of the simulated camera would give."""

import cv2
import numpy as np

from flawline.calibration.profile import Profile
from flawline.calibration.record import ControlsRecord, LensRecord, ProfileRecord
from flawline.sim.belt import SimBelt
from flawline.sim.camera import NOMINAL_EXPOSURE_US, Optics

_FIELD_CELL_PX = 4


def ideal_profile(optics: Optics, belt: SimBelt) -> Profile:
    record = ProfileRecord(
        size_px=optics.size_px,
        mm_per_px=belt.mm_per_px,
        scene="web" if belt._spacing_px == 0 else "belt",
        controls=ControlsRecord(exposure_us=NOMINAL_EXPOSURE_US, gain=1.0),
        lamps={"main": 1.0},
        belt_rgb=belt.colour[::-1],
    )
    coarse_px = tuple(side // _FIELD_CELL_PX for side in optics.size_px)
    gain = 1 / cv2.resize(optics.response(), coarse_px, interpolation=cv2.INTER_AREA)
    return Profile("simulated", record, {"dark": np.full((1, 1, 3), optics.dark_level, np.float32), "gain": gain})
