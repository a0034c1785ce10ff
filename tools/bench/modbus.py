"""What the Modbus server takes of a core, under clients on this computer. Run it as `python -m bench.modbus`."""

import multiprocessing
import socket
import struct
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from flawline.clock import Clock
from flawline.plc.commands import Commands
from flawline.plc.piece_queue import PieceQueue
from flawline.plc.registers import Status
from flawline.plc.server import ModbusServer
from flawline.plc.settings import ModbusSettings
from flawline.store.database import FILE_NAME, Database
from flawline.store.plc_queue import Waiting, add_waiting
from flawline.trouble import Alarms

SECONDS = 4
_READ = struct.pack(">3H2B2H", 1, 0, 6, 1, 3, 10, 125)
CLIENTS = {  # what it sends, whether it then reads, and its pause
    "none": (b"", False, SECONDS),
    "a read every 20 ms": (_READ, True, 0.02),
    "reads without pause": (_READ, True, 0),
    "reads, and takes no answers": (_READ * 1000, False, 0),
    "no Modbus at all": (bytes(range(256)) * 50, False, 0),
}


def _client(port: int, request: bytes, reads: bool, pause_s: float) -> None:
    until_s = time.monotonic() + SECONDS
    while time.monotonic() < until_s:
        with suppress(OSError), socket.create_connection(("127.0.0.1", port), 1) as connection:
            while time.monotonic() < until_s:
                connection.sendall(request)
                if reads:
                    connection.recv(1000)
                time.sleep(pause_s)


def _share(database: Database, client: tuple[bytes, bool, float]) -> float:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        settings = ModbusSettings(host="127.0.0.1", port=probe.getsockname()[1])
    alarms = Alarms(time.monotonic)
    queue = PieceQueue(database, settings.queue, lambda taken: None, alarms)
    with closing(ModbusServer(settings, queue, Commands((), list, print), Status, alarms, Clock())) as server:
        server.step(0)
        process = multiprocessing.Process(target=_client, args=(settings.port, *client))
        process.start()
        began_s, used_s = time.monotonic(), time.thread_time()
        while time.monotonic() - began_s < SECONDS:
            server.step(0.2)
        share = (time.thread_time() - used_s) / (time.monotonic() - began_s)
        process.join()
    return share


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, closing(Database(Path(folder, FILE_NAME))) as database:
        database.prepare()
        with database.writing() as sql:
            for seq in range(1, 1001):
                add_waiting(sql, Waiting(seq, 0, bytes(100)))
        for name, client in CLIENTS.items():
            print(f"{name}: {_share(database, client):.1%}")


if __name__ == "__main__":
    main()
