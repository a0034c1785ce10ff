"""The frames of a video file."""

import os
from collections.abc import Iterator
from pathlib import Path

import cv2

from flawline.errors import InputError
from flawline.types import Image

VIDEO_SUFFIXES = frozenset({".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".mpg", ".mpeg", ".h264"})
_COUNT_TOLERANCE = 0.05  # some containers only estimate their number of frames

os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")  # our own message says what is wrong


def read_video(path: Path) -> Iterator[tuple[Image, float]]:
    """Each frame, with its time in seconds from the start."""
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from error
    with file:
        # By descriptor: OpenCV crashes on names that are not UTF-8, and takes others for addresses.
        video = cv2.VideoCapture(f"/dev/fd/{file.fileno()}", cv2.CAP_FFMPEG)
        try:
            promised, count = video.get(cv2.CAP_PROP_FRAME_COUNT), 0
            while (frame := video.read()[1]) is not None:
                count += 1
                yield frame, video.get(cv2.CAP_PROP_POS_MSEC) / 1000
        finally:
            video.release()
    if count == 0:
        raise InputError(f"{path}: not a video, or a damaged one. Save it as MP4 or AVI.")
    if count < (1 - _COUNT_TOLERANCE) * promised - 2:
        raise InputError(f"{path}: ends after {count} of {promised:.0f} frames. Copy it again.")
