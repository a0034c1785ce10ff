"""The frames of a video file."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import cv2

from flawline.errors import InputError
from flawline.files.ffmpeg_log import ERROR, Message, ffmpeg_messages
from flawline.types import Image

_OPENCV_LOG = getattr(cv2.utils, "logging", cv2)  # OpenCV 4.11 has it at the top
_CUT_SHORT = re.compile("ended prematurely|partial file")
_PATCHED = re.compile("concealing|Packet corrupt|EOI missing")  # logged below the level of errors
# Errors that sound files bring: metadata from webcams and phones, and references to frames before a trim.
_HARMLESS = re.compile("APP fields|SEI|mmco|co located POCs|number of reference frames|interlaced|Found EOI before")
_DECODER_DELAY_FRAMES = 6  # a complaint may be about a frame that comes out this much later
_TRANSPORT_PACKETS = ((188, 0), (192, 4))  # bytes in a packet of MPEG-TS and of M2TS, and before its sync byte


def is_video(path: Path) -> bool:
    try:
        with _opened(path) as (video, _, _), ffmpeg_messages():
            return bool(video.grab())
    except InputError:
        return False


def read_video(path: Path) -> Iterator[tuple[Image | InputError, float]]:
    """Each frame, with its time in seconds. From damage to the next key frame, an error stands in their place."""
    with _opened(path) as (video, file, on_opening):
        count, last_complaint, time_s = 0, 0, 0.0
        damage: InputError | None = None
        while True:
            with ffmpeg_messages() as messages:
                frame = video.read()[1]
            complained = any(_tells_of_damage(message, first=count == 0) for message in messages)
            if frame is None:
                break
            if complained:
                damage = damage or InputError(f"{path}: damaged or cut short at frame {count}. Copy it again.")
                last_complaint = count
            elif damage and count > last_complaint + _DECODER_DELAY_FRAMES and _is_key_frame(video):
                damage = None
            time_s = video.get(cv2.CAP_PROP_POS_MSEC) / 1000
            yield damage or frame, time_s
            count += 1
        if count == 0:
            raise InputError(f"{path}: not a video, or a damaged one. Save it as MP4 or AVI.")
        cut_short = any(_CUT_SHORT.search(text) for _, text in on_opening) or _lacks_its_end(video, file, time_s)
        if (complained or cut_short) and not damage:
            raise InputError(f"{path}: damaged or cut short at frame {count}. Copy it again.")


@contextmanager
def _opened(path: Path) -> Iterator[tuple[cv2.VideoCapture, BinaryIO, list[Message]]]:
    try:
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path and its permissions.") from error
    with file:
        log_level = _OPENCV_LOG.setLogLevel(0)  # our own message says what is wrong
        with ffmpeg_messages() as messages:
            # By descriptor: OpenCV crashes on names that are not UTF-8, and takes others for addresses.
            # On one thread, so that FFmpeg complains while the damaged frame is being read.
            video = cv2.VideoCapture(f"/dev/fd/{file.fileno()}", cv2.CAP_FFMPEG, [cv2.CAP_PROP_N_THREADS, 1])
        _OPENCV_LOG.setLogLevel(log_level)
        video.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)
        try:
            yield video, file, messages
        finally:
            with ffmpeg_messages():
                video.release()


def _tells_of_damage(message: Message, first: bool) -> bool:
    """Errors before the first frame are from a recording that began between two key frames."""
    level, text = message
    if _PATCHED.search(text) or _CUT_SHORT.search(text):
        return True
    return level <= ERROR and not first and not _HARMLESS.search(text)


def _is_key_frame(video: cv2.VideoCapture) -> bool:
    return bool(video.get(cv2.CAP_PROP_FRAME_TYPE) == ord("I"))


def _lacks_its_end(video: cv2.VideoCapture, file: BinaryIO, last_s: float) -> bool:
    """For two containers that FFmpeg reads to a cut without a word. Only AVI's number of frames is no estimate."""
    head, size = os.pread(file.fileno(), 1024, 0), os.fstat(file.fileno()).st_size
    if head[8:12] == b"AVI ":
        return bool(last_s) and last_s * video.get(cv2.CAP_PROP_FPS) + 4 < video.get(cv2.CAP_PROP_FRAME_COUNT)
    return any(size % packet and head[sync::packet][:5] == b"G" * 5 for packet, sync in _TRANSPORT_PACKETS)
