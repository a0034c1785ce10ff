"""Hears what the FFmpeg inside OpenCV says of a file. OpenCV itself hands on a damaged frame like a sound one."""

import ctypes
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import cv2

ERROR, INFO = 16, 32  # AV_LOG_ERROR, AV_LOG_INFO

Message = tuple[int, str]  # level, and printf format

_listening = threading.local()


@contextmanager
def ffmpeg_messages() -> Iterator[list[Message]]:
    """Collects, in place of printing, what FFmpeg logs on this thread."""
    _ffmpeg().av_log_set_callback(_hear)  # each time, as OpenCV may put its own back when it opens a stream
    _listening.messages = messages = list[Message]()
    try:
        yield messages
    finally:
        _listening.messages = None


@cache
def _ffmpeg() -> ctypes.CDLL:
    """A library's handle also finds the symbols of those that it links to."""
    return ctypes.CDLL(getattr(cv2, "_native", cv2).__file__)


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_int, ctypes.c_char_p, ctypes.c_void_p)
def _hear(_context: int, level: int, text: bytes, _arguments: int) -> None:
    if level <= INFO and (messages := getattr(_listening, "messages", None)) is not None:
        messages.append((level, text.decode(errors="replace")))
