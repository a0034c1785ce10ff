"""A network camera on loopback, with a password: raw R, G, B video (RFC 4175) inside the RTSP connection."""

import base64
import socketserver
import struct
import threading
import time
from contextlib import contextmanager, suppress

from tests.hardware.scene import SIZE_PX

PASSWORD = "s3cret-word"
_FRAMES_PER_S = 50
_DESCRIPTION = (
    "v=0\r\no=- 0 0 IN IP4 127.0.0.1\r\ns=camera\r\nt=0 0\r\nm=video 0 RTP/AVP 96\r\na=rtpmap:96 raw/90000\r\n"
    f"a=fmtp:96 sampling=RGB; width={SIZE_PX[0]}; height={SIZE_PX[1]}; depth=8\r\n"
    f"a=framerate:{_FRAMES_PER_S}\r\na=control:video\r\n"
)


@contextmanager
def rtsp_camera(scene):
    """Yields the port."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Session) as server:
        server.scene, server.daemon_threads = scene, True
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server.server_address[1]
        scene.plugged = False
        server.shutdown()


class _Session(socketserver.StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        with suppress(OSError):
            while self.server.scene.plugged and (request := self.rfile.readline().decode()):
                lines = iter(lambda: self.rfile.readline().decode().strip(), "")
                headers = dict(line.split(": ", 1) for line in lines)
                self._answer(request.split()[0], headers)

    def _answer(self, method, headers):
        known = headers.get("Authorization") == "Basic " + base64.b64encode(f"admin:{PASSWORD}".encode()).decode()
        body = _DESCRIPTION if known and method == "DESCRIBE" else ""
        self.wfile.write(
            f"RTSP/1.0 {'200 OK' if known else '401 Unauthorized'}\r\nCSeq: {headers['CSeq']}\r\nSession: 1\r\n"
            'WWW-Authenticate: Basic realm="camera"\r\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1\r\n'
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        if known and method == "PLAY":
            self._play()

    def _play(self):
        number, start_s = 0, time.monotonic()
        while self.server.scene.plugged:
            stamp, packets = round((time.monotonic() - start_s) * 90_000), []
            for y, row in enumerate(self.server.scene.pixels()[..., ::-1]):
                number += 1
                marker = 0x80 * (y == SIZE_PX[1] - 1)
                packet = struct.pack(">BBHIIHHHH", 0x80, marker | 96, number % 2**16, stamp, 1, 0, row.size, y, 0)
                packets.append(struct.pack(">cBH", b"$", 0, len(packet) + row.size) + packet + row.tobytes())
            self.wfile.write(b"".join(packets))
            time.sleep(1 / _FRAMES_PER_S)
