"""Serves the register map through pymodbus, within a share of the processor that no client can enlarge."""

import asyncio
import logging
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from pymodbus.constants import ExcCodes
from pymodbus.server import ModbusTcpServer
from pymodbus.simulator import DataType, SimData, SimDevice

from flawline.clock import Clock
from flawline.errors import DeviceError
from flawline.plc.commands import Busy, Commands, NoSuchValue, NotAllowed
from flawline.plc.piece_queue import PieceQueue
from flawline.plc.registers import ACKNOWLEDGE, SIZE, STATUS, TICKET, Status, read_only
from flawline.plc.settings import ModbusSettings
from flawline.store.totals import to_ms
from flawline.trouble import Alarms, Trouble

MAX_CONNECTIONS = 16
_FUNCTIONS = (3, 4, 6, 16, 23)  # read holding and input registers, write one, write several, write and read
_REFUSALS = {NotAllowed: ExcCodes.ILLEGAL_ADDRESS, NoSuchValue: ExcCodes.ILLEGAL_VALUE, Busy: ExcCodes.DEVICE_BUSY}
_PROCESSOR_SHARE = 0.05  # Python at work here holds up the inspection's thread
_BURST_S = 0.01
_CLOSING_S = 0.01
_RECEIVE_BYTES = 1024  # bounds the requests that one turn can be given
_MOST_BUFFERED_BYTES = 16_384
_LISTEN_AGAIN_S = 5.0

# Or a confused client fills the journal. asyncio warns of each answer to a client that has gone.
logging.getLogger("pymodbus").setLevel(logging.CRITICAL)
logging.getLogger("asyncio").addFilter(lambda record: record.msg != "socket.send() raised exception.")


def check_listening(settings: ModbusSettings) -> str:
    """pymodbus does not say why it cannot listen."""
    try:
        family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        raise DeviceError(
            f"No PLC can reach the station: it cannot listen on {settings.host}, port {settings.port} "
            f"({error.strerror.partition(' (')[0] if error.strerror else error}). Check the cable, or change `modbus`."
        ) from error
    return f"It can listen on {settings.host}, port {settings.port}."


class ModbusServer:
    """Its event loop runs only inside `step`. An address that is not up yet raises an alarm, and is tried again."""

    def __init__(
        self,
        settings: ModbusSettings,
        queue: PieceQueue,
        commands: Commands,
        status: Callable[[], Status],
        alarms: Alarms,
        clock: Clock,
    ) -> None:
        self._settings, self._queue, self._commands, self._status = settings, queue, commands, status
        self._alarms, self._clock = alarms, clock
        self._loop = asyncio.new_event_loop()
        self._server: ModbusTcpServer | None = None
        self._listen_s = clock.now_s()
        self._allowance_s = 0.0
        self._turn: asyncio.Future[None] = self._loop.create_future()

    def step(self, wait_s: float) -> None:
        with suppress(DeviceError):  # the store raises its own alarm
            self._queue.trim()
        if self._server is None and self._clock.now_s() >= self._listen_s:
            self._loop.run_until_complete(self._listen())
        until_s = time.monotonic() + wait_s
        self._take_turn(wait_s)
        while (left_s := until_s - time.monotonic()) > 0:
            self._take_turn(left_s)

    def close(self) -> None:
        self._loop.run_until_complete(self._shut_down())
        self._loop.close()
        self._commands.close()

    async def _listen(self) -> None:
        self._listen_s = self._clock.now_s() + _LISTEN_AGAIN_S
        try:
            check_listening(self._settings)
        except DeviceError as error:
            self._alarms.report(Trouble("plc", str(error)))
            return
        device = SimDevice(0, [SimData(0, SIZE, 0, DataType.REGISTERS)], action=self._answer)  # 0: any unit id
        server = ModbusTcpServer(
            device,
            address=(self._settings.host, self._settings.port),
            trace_packet=self._note_packet,
            trace_connect=self._end_turn,
        )
        if await server.listen():
            listener: Any = server.transport
            listener.sockets[0].setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, _RECEIVE_BYTES)
            self._server = server
            self._alarms.clear("plc")

    async def _shut_down(self) -> None:
        if self._server:
            await self._server.shutdown()
        await asyncio.sleep(_CLOSING_S)  # sockets close, and open requests end, in the loop's next rounds

    def _take_turn(self, wait_s: float) -> None:
        """Runs the event loop until something has come or gone, and rests if that was more than its share."""
        began_s, used_s = time.monotonic(), time.thread_time()
        self._turn = self._loop.create_future()
        timer = self._loop.call_later(wait_s, self._end_turn)
        self._loop.run_until_complete(self._turn)
        timer.cancel()
        self._drop_bad_connections()
        earned_s = (time.monotonic() - began_s) * _PROCESSOR_SHARE
        self._allowance_s = min(self._allowance_s + earned_s, _BURST_S) - (time.thread_time() - used_s)
        if self._allowance_s < 0 and wait_s:
            time.sleep(min(-self._allowance_s / _PROCESSOR_SHARE, 2.0))
            self._allowance_s = 0.0

    def _end_turn(self, *_: object) -> None:
        if not self._turn.done():
            self._turn.set_result(None)

    def _note_packet(self, is_sent: bool, packet: bytes) -> bytes:
        self._end_turn()
        return packet

    def _drop_bad_connections(self) -> None:
        """The oldest make room, since a PLC that loses power leaves its connection open."""
        connections: list[Any] = list(self._server.active_connections.values()) if self._server else []
        for age, connection in enumerate(reversed(connections)):
            if transport := connection.transport:
                buffered = transport.get_write_buffer_size() + len(connection.recv_buffer)
                if age >= MAX_CONNECTIONS or buffered > _MOST_BUFFERED_BYTES:
                    transport.abort()

    async def _answer(
        self, function: int, start: int, address: int, count: int, registers: list[int], values: Any
    ) -> ExcCodes | None:
        """pymodbus calls it before each read, with no `values`, and before each write."""
        if function not in _FUNCTIONS:
            return ExcCodes.ILLEGAL_FUNCTION
        try:
            if values is not None:
                self._write(dict(enumerate(values, address)))
            elif function != 6:  # whose answer must echo the request
                registers[address : address + count] = self._read(address, count)
        except (NotAllowed, NoSuchValue, Busy) as refusal:
            return _REFUSALS[type(refusal)]
        except DeviceError:
            return ExcCodes.DEVICE_FAILURE
        return None

    def _write(self, values: dict[int, int]) -> None:
        ticket = values.pop(ACKNOWLEDGE, 0)
        self._commands.write(values)
        self._queue.acknowledge(ticket)

    def _read(self, address: int, count: int) -> list[int]:
        waiting_count, head = self._queue.look(is_offer=address <= TICKET < address + count)
        words = [self._queue.last_ticket, *self._commands.written.values(), int(self._commands.result)]
        words += [0] * (STATUS - len(words))
        words += read_only(self._status(), waiting_count, self._queue.lost_count, head, to_ms(self._clock.utc()))
        chosen = words[address : address + count]
        return chosen + [0] * (count - len(chosen))
