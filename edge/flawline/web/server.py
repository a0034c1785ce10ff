"""Serves a page on a thread of its own."""

import asyncio
import fcntl
import socket
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import uvicorn
from starlette.routing import BaseRoute

from flawline.errors import DeviceError, SettingsError
from flawline.station.web_settings import WebSettings, is_loopback
from flawline.web.site import Site

USUAL_PORT = 8080
MAX_CONNECTIONS = 200
_SIOCGIFADDR = 0x8915  # from linux/sockios.h


class _SleepingServer(uvicorn.Server):
    """Uvicorn's own loop wakes ten times a second to see whether it should stop; this one is told."""

    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.stop_sender, self._stop_receiver = socket.socketpair()

    async def main_loop(self) -> None:
        with self._stop_receiver:
            self._stop_receiver.setblocking(False)
            await asyncio.get_running_loop().sock_recv(self._stop_receiver, 1)


@contextmanager
def serve_site(settings: WebSettings, state: Path, routes: Sequence[BaseRoute] = ()) -> Iterator[Site]:
    """`state` keeps the secret that signs cookies."""
    with _listen(settings) as listener:
        site = Site(settings, state, _url(listener, settings))
        if routes:
            site.show(routes)
        server = _SleepingServer(_config(site, settings))
        thread = threading.Thread(target=server.run, args=([listener],), name="page", daemon=True)
        thread.start()
        try:
            yield site
        finally:
            server.stop_sender.close()
            thread.join()


def _config(site: Site, settings: WebSettings) -> uvicorn.Config:
    config = uvicorn.Config(
        site.app,
        loop="asyncio",
        ws="none",
        lifespan="off",
        log_config=None,
        log_level="error",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        date_header=False,
        limit_concurrency=MAX_CONNECTIONS,
        timeout_graceful_shutdown=2,
        ssl_certfile=settings.certificate and str(settings.certificate),
        ssl_keyfile=settings.key and str(settings.key),
    )
    try:
        config.load()
    except OSError as error:
        raise SettingsError(
            f"web: {settings.certificate} and {settings.key} cannot be used ({error.strerror}). "
            "Give a certificate and its key, both in PEM form."
        ) from None
    return config


def _listen(settings: WebSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    if settings.port is None:
        with suppress(OSError):
            return _without_delay(socket.create_server((settings.host, USUAL_PORT), family=family))
    try:
        return _without_delay(socket.create_server((settings.host, settings.port or 0), family=family))
    except OSError as error:
        raise DeviceError(
            f"The page cannot listen on {settings.host}, port {settings.port or USUAL_PORT}: {error.strerror}. "
            "Choose another host or port under `web:`."
        ) from None


def _without_delay(listener: socket.socket) -> socket.socket:
    """Connections inherit this; without it each small answer waits 40 ms for the browser's acknowledgement."""
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def network_addresses() -> list[str]:
    """This computer's IPv4 addresses, but for loopback."""
    found = []
    with socket.socket() as probe:
        for _, name in socket.if_nameindex():
            with suppress(OSError):
                found.append(socket.inet_ntoa(fcntl.ioctl(probe, _SIOCGIFADDR, name.encode().ljust(40, b"\0"))[20:24]))
    return [address for address in found if not is_loopback(address)]


def _url(listener: socket.socket, settings: WebSettings) -> str:
    host, port = listener.getsockname()[:2]
    if host in ("0.0.0.0", "::"):
        host = settings.names[0] if settings.names else socket.gethostname()
    return f"{'https' if settings.certificate else 'http'}://{f'[{host}]' if ':' in host else host}:{port}/"
