"""A cheap network camera on loopback, with a password: JPEG after JPEG in one HTTP answer."""

import base64
import http.server
import itertools
import threading
from contextlib import contextmanager, suppress

from flawline.files.images import encode_image
from tests.hardware.rtsp_server import PASSWORD
from tests.hardware.scene import Sensor

_FRAMES_PER_S = 60


@contextmanager
def mjpeg_camera(scene, chunked=False, tells_length=True, tears=False):
    """Yields the port. `/stream` streams, `/` is its page, and `/moved` leads to the stream."""
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), _Answer) as server:
        server.scene, server.chunked, server.tells_length = scene, chunked, tells_length
        server.torn = itertools.cycle((tears, False))
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_address[1]
        scene.plugged = False
        server.shutdown()


class _Answer(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self.close_connection = True
        if not self.server.scene.plugged:
            return
        if self.headers["Authorization"] != "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode():
            self._begin(401, {"WWW-Authenticate": 'Basic realm="camera"'})
        elif self.path == "/stream":
            with suppress(OSError):
                self._stream()
        else:
            self._begin(302 if self.path == "/moved" else 200, {"Location": "/stream", "Content-Type": "text/html"})

    def log_message(self, *_):
        pass

    def _begin(self, status, headers):
        self.send_response(status)
        for header in headers.items():
            self.send_header(*header)
        self.end_headers()

    def _stream(self):
        server, sensor = self.server, Sensor(1 / _FRAMES_PER_S)
        kind = {"Content-Type": "multipart/x-mixed-replace;boundary=--frame"}  # many count the dashes in
        self._begin(200, kind | ({"Transfer-Encoding": "chunked"} if server.chunked else {}))
        while server.scene.plugged:
            sensor.next_frame_s()
            picture = encode_image(server.scene.pixels(), quality=98)
            if next(server.torn):  # as from a webcam whose USB packets were lost
                picture = picture[: len(picture) * 2 // 3] + picture[-2:]
            length = b"Content-Length: %d\r\n" % len(picture) if server.tells_length else b""
            for part in (b"\r\n--frame\r\nContent-type: image/jpeg\r\n" + length + b"\r\n", picture):
                self.wfile.write(b"%x\r\n%s\r\n" % (len(part), part) if server.chunked else part)
