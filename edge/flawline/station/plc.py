"""Joins the Modbus server to a station."""

from collections.abc import Callable

from flawline.clock import Clock
from flawline.grading.judgement import Judgement
from flawline.inspection.piece import Piece
from flawline.plc.commands import Commands
from flawline.plc.piece_queue import PieceQueue
from flawline.plc.registers import STATES, Status, describe_piece, number_in
from flawline.plc.settings import ModbusSettings
from flawline.reporting.messages import Command, StationState
from flawline.station.jobs import Job, JobManager
from flawline.station.reporter import Reporter
from flawline.trouble import Alarms


class Plc:
    def __init__(
        self,
        settings: ModbusSettings,
        jobs: JobManager,
        reporter: Reporter,
        obey: Callable[[Command], None],
        alarms: Alarms,
        clock: Clock,
    ) -> None:
        from flawline.plc.server import ModbusServer  # few stations need pymodbus, so few load it

        self._jobs, self._reporter, self._obey, self._clock = jobs, reporter, obey, clock
        self._started_s, self._status = clock.now_s(), Status()
        queue = PieceQueue(reporter.store.database, settings.queue, reporter.report_taken, alarms)
        commands = Commands(settings.commands, self._products, self._obey_if_new)
        server = ModbusServer(settings, queue, commands, lambda: self._status, alarms, clock)
        self.step, self.close = server.step, server.close

    def describe(self, piece: Piece, judgement: Judgement, job: Job) -> bytes:
        return describe_piece(piece, judgement, job.product.judge, number_in(self._products(), job.product.name))

    def show(self, state: StationState, is_healthy: bool) -> None:
        """The heartbeat comes from the caller's thread, so it stops if the status does."""
        self._status = Status(
            heartbeat=int(self._clock.now_s() - self._started_s),
            is_healthy=is_healthy and self._reporter.is_storing,  # pieces reach the queue through the store
            state=STATES[state.state],
            alarm_count=len(state.alarms),
            product=number_in(self._products(), state.product),
        )

    def _products(self) -> list[str]:
        return list(self._jobs.settings.products)

    def _obey_if_new(self, command: Command) -> None:
        """After the station's restart the PLC still writes its lot, whose count must not start again."""
        job = self._jobs.job
        if (command.command, command.name) not in (("lot", job.lot), ("product", job.product.name)):
            self._obey(command)
