"""Notices when a running camera goes out of focus."""

import itertools

from flawline.calibration.profile import Profile
from flawline.calibration.sharpness import edge_sharpness
from flawline.trouble import Trouble
from flawline.types import Image

_EDGE_ROWS = 6
_BLURRED_SHARE, _REFOCUSED_SHARE, _BLURRED_FRAMES = 0.36, 0.45, 10
_BLURRED = Trouble(
    "drift", "the picture is out of focus; clean the lens, and check its focus ring and the camera's height", "focus"
)


class FocusWatch:
    """Looks at the edges of the patch or, without one, of the pieces. A web has no edges to go by."""

    def __init__(self, profile: Profile) -> None:
        record, (width, height) = profile.record, profile.size_px
        lane = profile.view().lane_px
        left, top, right, bottom = record.patch_px or (lane[0], 0, lane[1], height)
        rim_px = 24 if record.patch_px else 0
        self._correction = profile.view().frame_correction.of_columns(
            slice(max(left - rim_px, 0), min(right + rim_px, width))
        )
        self._rows = spread_rows(top, bottom, _EDGE_ROWS)
        self._calibrated = record.edge_sharpness if record.patch_px or record.scene == "belt" else None
        self._blurred_frames = 0
        self._is_due = itertools.cycle((True, False))  # every other frame is enough, and halves the cost

    @property
    def is_in_doubt(self) -> bool:
        return self._blurred_frames > 0

    def sharpness(self, raw: Image) -> float:
        return edge_sharpness(self._correction.apply(raw, self._rows))

    def observe(self, raw: Image) -> Trouble | None:
        if self._calibrated and next(self._is_due) and (sharpness := self.sharpness(raw)):
            limit = _REFOCUSED_SHARE if self._blurred_frames >= _BLURRED_FRAMES else _BLURRED_SHARE
            self._blurred_frames = self._blurred_frames + 1 if sharpness < limit * self._calibrated else 0
        return _BLURRED if self._blurred_frames >= _BLURRED_FRAMES else None


def spread_rows(top: int, bottom: int, count: int) -> slice:
    step = max((bottom - top) // count, 1)
    return slice(top + step // 2, bottom, step)
