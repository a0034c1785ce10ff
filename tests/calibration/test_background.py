from dataclasses import replace

import pytest

from bench.calibration import calibrate
from flawline.calibration.profile import load_profile
from flawline.calibration.steps import Plan
from flawline.sim.camera import Optics
from flawline.sim.wear import Wear
from tests.tracking.test_dirty_belt import board, rig_with, run


@pytest.mark.parametrize(
    "wear", [Wear(dust=0.35, chips_per_m=3, chip_mm=10), Wear(rollers=True)], ids=["dust", "rollers"]
)
def test_a_used_belt_can_be_calibrated_and_then_run(spot_model, tmp_path, wear):
    optics = Optics(size_px=(400, 320))
    calibrate(rig_with([], wear, optics=optics).devices, Plan("belt", 1200), tmp_path / "profile")
    view = load_profile(tmp_path / "profile").view()
    assert (view.has_rollers, view.lane_px) == (wear.rollers, (0, 400))
    rig = rig_with([board(0), board(1)], replace(wear, shadow_mm=8), optics=optics)
    records, alarms = run(rig, tmp_path, spot_model, {"profile": str(tmp_path / "profile")})
    assert ([record.verdict for record in records], alarms) == (["pass", "pass"], [])
