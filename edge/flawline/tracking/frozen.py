"""Tells a camera that has frozen from one that looks at a stopped belt.

Sensor noise makes any two true frames differ. A compressed stream drops the noise and repeats a still scene exactly,
but only after the belt has slowed and stood, and only until the next key frame.
"""

from collections import deque

import numpy as np

from flawline.types import Frame, Image

_MOVING_MM_S = 5.0
_HICCUP_S = 0.25  # a stream fills in for a late frame by repeating the last
_LONGEST_STILL_S = 12.0  # cameras send key frames 1 to 10 s apart
_LIVELY_SHARE = 0.3  # of the pixels change from frame to frame, through noise or motion
_LEAST_RANGE = 3  # a picture that is all black or all white has no noise
_OVERLAY_PART = 7  # a camera writes its clock in this part of the picture at one side, and goes on when it has frozen


def sample_of(frame: Frame) -> Image:
    """Enough of a frame to tell whether another repeats it."""
    top, left = (side // _OVERLAY_PART for side in frame.pixels.shape[:2])
    return frame.pixels[top : -top or None : 16, left : -left or None : 16, 1].copy()


def is_repeated(before: Frame, after: Frame) -> bool:
    return np.array_equal(sample_of(before), sample_of(after))


class FreezeWatch:
    def __init__(self) -> None:
        self.is_stale = False
        """The last frame repeats the one before, although it should not."""
        self.is_frozen = False
        self._sample = np.empty(0, np.uint8)
        self._fresh_s = 0.0
        self._changed_shares: deque[float] = deque([1.0], maxlen=2)
        self._last_mm_s = self._slowing_mm_s = 0.0

    def observe(self, frame: Frame, belt_mm_s: float | None) -> None:
        """`belt_mm_s` is the speed as it is known without this frame; None if it is only a guess."""
        before, sample = self._sample, sample_of(frame)
        changed = np.count_nonzero(before != sample) / sample.size if before.shape == sample.shape else 1.0
        self._sample = sample
        if belt_mm_s is not None and belt_mm_s != self._last_mm_s:
            self._slowing_mm_s, self._last_mm_s = max(abs(self._last_mm_s) - abs(belt_mm_s), 0), belt_mm_s
        if changed or np.ptp(sample) < _LEAST_RANGE:
            self._changed_shares.append(changed)
            self._fresh_s, self.is_stale, self.is_frozen = frame.time_s, False, False
            return
        if belt_mm_s is None:
            should_change = min(self._changed_shares) > _LIVELY_SHARE
        else:
            should_change = abs(belt_mm_s) - 2 * self._slowing_mm_s > _MOVING_MM_S
        self.is_frozen |= frame.time_s - self._fresh_s > (_HICCUP_S if should_change else _LONGEST_STILL_S)
        self.is_stale = should_change or self.is_frozen
