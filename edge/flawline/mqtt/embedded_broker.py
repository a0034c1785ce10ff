"""A broker for the demo, on loopback only. It speaks MQTT 3.1.1 and keeps nothing."""

import asyncio
import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from amqtt.broker import Broker
from amqtt.errors import BrokerError

from flawline.errors import DeviceError

_USUAL_PORT = 1883
_LONGEST_STOP_S = 2


@contextmanager
def embedded_broker(port: int = _USUAL_PORT) -> Iterator[str]:
    """Yields the broker's URL. If the port is taken, or 0, it takes a free one."""
    for name in ("amqtt", "transitions"):
        logging.getLogger(name).setLevel(logging.CRITICAL)
    address = f"127.0.0.1:{_free_port(port)}"
    loop = asyncio.new_event_loop()
    loop.set_exception_handler(lambda loop, context: None)  # amqtt leaves tasks behind when a client goes
    thread = threading.Thread(target=loop.run_forever, name="broker", daemon=True)
    thread.start()
    try:
        broker = asyncio.run_coroutine_threadsafe(_start(address), loop).result()
        try:
            yield f"mqtt://{address}"
        finally:
            asyncio.run_coroutine_threadsafe(_stop(broker), loop).result()
    finally:
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


def _free_port(wanted: int) -> int:
    try:
        probe = socket.create_server(("127.0.0.1", wanted))
    except OSError:
        probe = socket.create_server(("127.0.0.1", 0))
    with probe:
        return probe.getsockname()[1]


async def _start(address: str) -> Broker:
    anyone = {"amqtt.plugins.authentication.AnonymousAuthPlugin": {"allow_anonymous": True}}
    broker = Broker({"listeners": {"default": {"type": "tcp", "bind": address}}, "plugins": anyone})
    try:
        await broker.start()
    except BrokerError as error:
        raise DeviceError(f"The demo's broker cannot start on {address} ({error}). Try again.") from error
    return broker


async def _stop(broker: Broker) -> None:
    with suppress(asyncio.TimeoutError):
        await asyncio.wait_for(broker.shutdown(), _LONGEST_STOP_S)
    if left := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in left:
            task.cancel()
        await asyncio.wait(left, timeout=_LONGEST_STOP_S)
