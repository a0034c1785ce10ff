"""One corrected picture under a profile, for work outside the inspection loop."""

from flawline.calibration.profile import Profile, check_size, drive
from flawline.errors import DeviceError
from flawline.hardware.devices import Devices, EndOfFrames
from flawline.types import Image

_PATIENCE_S = 10.0


def take_picture(devices: Devices, profile: Profile) -> Image:
    """The lane, exposed after this call, from an open camera. Its scale is the profile's."""
    drive(profile, devices)
    try:
        frame = devices.camera.read(_PATIENCE_S)
    except EndOfFrames:
        frame = None
    if frame is None:
        raise DeviceError("The camera gives no picture. Check its cable and power.")
    check_size(profile, frame.pixels)
    return profile.view().lane[0].apply(frame.pixels)
