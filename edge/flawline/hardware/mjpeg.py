"""Motion JPEG over HTTP, read like an OpenCV capture.

FFmpeg would hold back seconds of frames while it probes the stream, and follow proxies and redirects to other hosts.
"""

import http.client
import urllib.request
from urllib.parse import unquote, urlsplit

from flawline.errors import DeviceError, InputError
from flawline.files.images import decode_image
from flawline.types import Image

MAX_FRAME_BYTES = 32_000_000
_TIMEOUT_S = 3.0
_LONGEST_LINE, _MOST_HEADER_LINES = 65_536, 2000  # enough to pass over a torn frame


class MjpegCapture:
    def __init__(self, url: str, name: str) -> None:
        """`name` stands for the camera in errors, since the url may hold a password."""
        try:
            self._stream = _request(url)
        except (OSError, ValueError, http.client.HTTPException) as error:
            status = f" (HTTP status {error.code})" if isinstance(error, urllib.request.HTTPError) else ""
            raise DeviceError(
                f"{name} cannot be opened{status}. Check the network and the url's user, password and path."
            ) from None
        self._boundary = (self._stream.headers.get_boundary() or "").strip("-").encode()
        if not self._boundary:
            self.release()
            raise DeviceError(
                f"{name} answers with a page or a single picture, not a stream. Give the url of its MJPEG stream."
            )

    def read(self) -> tuple[bool, Image | None]:
        """A torn frame is a failed read. OpenCV would fill in what it lacks, and that would be inspected."""
        try:
            return True, decode_image(self._next_part(), "frame")
        except (OSError, ValueError, http.client.HTTPException, InputError):
            return False, None

    def get(self, key: int) -> float:
        """The stream has no time stamps."""
        return 0.0

    def release(self) -> None:
        self._stream.close()

    def _next_part(self) -> bytes:
        headers: dict[bytes, bytes] = {}
        for _ in range(_MOST_HEADER_LINES):
            line = self._stream.readline(_LONGEST_LINE)
            if headers and not line.strip():
                break
            name, _, value = line.lower().partition(b":")
            if name in (b"content-type", b"content-length"):
                headers[name] = value
        else:
            return b""
        if 0 < (length := int(headers.get(b"content-length", 0))) <= MAX_FRAME_BYTES:
            return self._stream.read(length)
        content = bytearray()
        while (line := self._stream.readline(_LONGEST_LINE)) and len(content) < MAX_FRAME_BYTES:
            content += line
            if line.rstrip(b"-\r\n").endswith(b"--" + self._boundary):
                return bytes(content)
        return b""


def _request(url: str) -> http.client.HTTPResponse:
    parts = urlsplit(url)
    plain_url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    passwords = urllib.request.HTTPPasswordMgrWithDefaultRealm()
    if parts.username:
        passwords.add_password(None, plain_url, unquote(parts.username), unquote(parts.password or ""))
    opener = urllib.request.OpenerDirector()
    for handler in (
        urllib.request.HTTPHandler(),
        urllib.request.HTTPSHandler(),
        urllib.request.HTTPDigestAuthHandler(passwords),
        urllib.request.HTTPBasicAuthHandler(passwords),
        urllib.request.HTTPDefaultErrorHandler(),
        urllib.request.HTTPErrorProcessor(),
    ):
        opener.add_handler(handler)
    return opener.open(plain_url, timeout=_TIMEOUT_S)
