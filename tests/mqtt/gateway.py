"""Stands before a real broker on loopback, and treats publishes as AWS IoT does."""

import select
import socket
import threading
import time
from collections import deque
from contextlib import ExitStack, suppress

_PUBLISH = 3


class Gateway:
    """Drops publishes over `per_s` without a word, and hangs up on a topic that holds `barred`."""

    def __init__(self, broker, per_s=1e9, barred=None):
        self._broker, self._per_s, self._barred = broker, per_s, barred
        self._server = socket.create_server(("127.0.0.1", 0))
        self.url = f"mqtt://127.0.0.1:{self._server.getsockname()[1]}"
        self.connections, self._passed_s = 0, deque()
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self):
        self._server.shutdown(socket.SHUT_RDWR)
        self._server.close()

    def _serve(self):
        with suppress(OSError):
            while True:
                client = self._server.accept()[0]
                self.connections += 1
                with suppress(OSError), ExitStack() as stack:
                    stack.enter_context(client)
                    self._relay(client, stack.enter_context(socket.create_connection(("127.0.0.1", self._broker.port))))

    def _relay(self, client, broker):
        while True:
            ready = select.select([client, broker], [], [])[0]
            if broker in ready:
                client.sendall(answer := broker.recv(65536))
                if not answer:
                    return
            elif self._lets_through(packet := _read_packet(client)):
                broker.sendall(packet)

    def _lets_through(self, packet):
        if packet[0] >> 4 != _PUBLISH:
            return True
        if self._barred and self._barred in packet[:100]:
            raise ConnectionAbortedError
        while self._passed_s and self._passed_s[0] < time.monotonic() - 1:
            self._passed_s.popleft()
        if has_room := len(self._passed_s) < self._per_s:
            self._passed_s.append(time.monotonic())
        return has_room


def _read_packet(peer):
    def read(count):
        if len(data := peer.recv(count, socket.MSG_WAITALL) if count else b"") < count:
            raise ConnectionResetError
        return data

    head = read(2)
    while head[-1] & 128:
        head += read(1)
    return head + read(sum((byte & 127) << 7 * place for place, byte in enumerate(head[1:])))
