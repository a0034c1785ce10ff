import numpy as np
import pytest

from flawline.clock import ManualClock
from flawline.errors import DeviceError
from flawline.hardware.devices import CameraControls
from flawline.sim.camera import Optics
from flawline.sim.feeds import Feed
from flawline.sim.materials.drawing import Drawing
from flawline.sim.rig import Rig


def rig_over_a_line():
    sheet = np.full((900, 64, 3), 150, np.uint8)
    sheet[100] = 0
    optics = Optics((64, 128), vignetting=0, noise=0, blur_px=0, motion_blur=True)
    rig = Rig(Feed(iter([Drawing(sheet, 0.5)]), 0.5, 64, is_web=True), [(0, 500)], ManualClock(), optics)
    rig.start_belt()
    return rig


@pytest.mark.parametrize(("exposure_us", "smear_px"), [(200, 1), (5000, 5)])
def test_motion_smears_by_speed_times_exposure(exposure_us, smear_px):
    rig = rig_over_a_line()
    rig.lamp.level = 200 / exposure_us
    rig.camera.apply(CameraControls(exposure_us))
    column = rig.camera.read(1).pixels[:, 32, 1]
    assert (column < column.max() - 10).sum() == smear_px


def test_it_can_stall_and_be_unplugged():
    rig = rig_over_a_line()
    rig.camera.fault = "stalled"
    assert rig.camera.read(2) is None
    assert rig.clock.now_s() > 2
    rig.camera.fault = "unplugged"
    with pytest.raises(DeviceError):
        rig.camera.open()
