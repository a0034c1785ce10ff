"""The station: its parts joined, run and shut down."""

import os
import sys
import threading
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, suppress
from datetime import timedelta

import cv2

from flawline.calibration.profile import Profile, load_profile
from flawline.clock import Clock
from flawline.errors import DeviceError, SettingsError
from flawline.hardware.devices import Devices
from flawline.hardware.recordings import WatchedFolder
from flawline.hardware.settings import GateSettings, SortingGateSettings, gates_by_name
from flawline.reporting.messages import Command, StationState
from flawline.station import watchdog
from flawline.station.cameras import Cameras
from flawline.station.dispatch import Dispatch
from flawline.station.faces.by_turn import NextRun
from flawline.station.faces.joiner import Joiner
from flawline.station.folder_journal import FolderJournal
from flawline.station.gates import Gates
from flawline.station.health import Health
from flawline.station.jobs import JobManager
from flawline.station.line_health import LineHealth
from flawline.station.live import LivePicture
from flawline.station.loop import Pools
from flawline.station.plc import Plc
from flawline.station.product import Product
from flawline.station.reporter import Reporter
from flawline.station.settings import BeltSettings, RunSettings
from flawline.station.workers import WAIT_S, Step, Workers, share_one_heap
from flawline.store.store import Store
from flawline.tracking.checked_travel import CheckedTravel
from flawline.tracking.gate_schedule import GateResult
from flawline.tracking.picture_travel import PictureTravel
from flawline.tracking.travel import EncoderTravel, SetSpeedTravel, Travel
from flawline.trouble import Alarms, Trouble

_DELIVERY_WAIT_S = 5.0
_WATCHDOG_EVERY_S = 1.0
_STILL_AT_WORK = timedelta(minutes=10)


class Station:
    """Use it in a `with` block: leaving that is the one way down, and rests every output.

    `run` uses threads; `step` does the same work on the caller's thread. All else is safe from any thread.
    """

    def __init__(
        self,
        settings: RunSettings,
        devices: Devices,
        clock: Clock,
        gate: GateSettings | None = None,
        trigger_delay_ms: float = 0.0,
        find_profile: Callable[[str], Profile] = load_profile,
        gates: Mapping[str, SortingGateSettings] | None = None,
    ) -> None:
        self.name, self.state_folder = settings.station, settings.state
        self.has_ended = False  # its recording has
        self.devices = devices
        self.on_alarm: Callable[[str, bool], None] = lambda message, active: None
        self._clock, self._trigger_delay_s = clock, trigger_delay_ms / 1000
        self._stopping = threading.Event()
        alarms = Alarms(clock.now_s)
        share_one_heap()
        cv2.setNumThreads(1)  # its idle threads spin; the pool spreads the work instead
        with ExitStack() as cleanup:
            cleanup.callback(devices.close)
            self.jobs = JobManager(settings, find_profile)
            self.reporter = Reporter(
                settings.state, self.name, settings.store, settings.mqtt, alarms, Clock(), self._obey
            )
            cleanup.pop_all()
        self.jobs.note_places()
        self.reporter.running = lambda: self.jobs.job.provenance
        self._journal: FolderJournal | None = None
        if isinstance(devices.camera, WatchedFolder) and devices.camera.is_watching:
            self._journal = FolderJournal(devices.camera, self.reporter, settings.state)
        threads = settings.threads or os.cpu_count() or 1
        self._pools = Pools()
        if threads > 1:
            self._pools = Pools(ThreadPoolExecutor(threads, "inspect"), ThreadPoolExecutor(1, "outline"))
        all_gates = gates_by_name(gate if devices.gate else None, gates or {})
        travels = {face: _travel(settings.belt, devices, bool(all_gates)) for face in devices.by_face()}
        outputs = gates_by_name(devices.gate, devices.gates)
        self._gates = Gates(all_gates, outputs, travels["front"], alarms, clock, self._report_gate)
        modbus = settings.modbus
        self._plc = Plc(modbus, self.jobs, self.reporter, self._obey, alarms, clock) if modbus else None
        if not self._plc:
            self.reporter.empty_plc_queue()
        self._dispatch = dispatch = Dispatch(self.reporter, self._gates, clock, not devices.camera.live, self._plc)
        dispatch.set_view(self.product.view)
        self._joiner = Joiner(dispatch, travels, settings.belt.between_cameras_mm, clock)
        if devices.camera.live and _has_just_run(self.reporter.store, clock):
            self._joiner.give_up("the station was restarted")
        self._cameras = Cameras(devices, travels, self.jobs, self._joiner, alarms, clock, self._pools)
        self._capturing, self._loop = self._cameras.capturings["front"], self._cameras.loops["front"]
        self._loop.paused, self.verdicts = self.jobs.choices.is_paused, dispatch.verdicts
        self._health = Health(
            alarms,
            self.jobs,
            self._cameras,
            self._loop,
            dispatch,
            self._report_alarm,
            self.reporter,
            devices.stack_lamp,
            LineHealth(self._loop, dispatch, devices, self._plc, clock),
            clock,
        )

    def __enter__(self) -> "Station":
        return self

    def __exit__(self, error_type: object, *_: object) -> None:
        with ExitStack() as cleanup:
            cleanup.callback(self.reporter.close, _DELIVERY_WAIT_S)
            cleanup.callback(lambda: self.reporter.report_state(self.state()))
            cleanup.callback(self._health.announce_alarms)
            if self._plc:
                cleanup.callback(self._plc.close)
            for pool in filter(None, self._pools):
                cleanup.callback(pool.shutdown)
            if self._journal and error_type is None:
                cleanup.callback(self._journal.note_all_done)
            cleanup.callback(self._cameras.finish, "the station stopped")
            self.devices.close()

    @property
    def product(self) -> Product:
        return self.jobs.job.product

    @property
    def product_names(self) -> list[str]:
        return list(self.jobs.settings.products)

    @property
    def picture_age_s(self) -> float:
        return self._loop.live.age_s

    @property
    def is_paused(self) -> bool:
        """By the operator or by command. `state` does not say so while a fault stands."""
        return self._loop.paused

    @property
    def next_run(self) -> NextRun | None:
        """None unless boards are turned over."""
        return self._joiner.turning.next_run if self.product.is_turned_over else None

    def state(self) -> StationState:
        return self._health.state()

    def live(self) -> LivePicture | None:
        return self._loop.live.picture()

    def pause(self) -> None:
        self._loop.paused = True
        self.jobs.note_pause(True)

    def resume(self) -> None:
        self._loop.paused = False
        self.jobs.note_pause(False)

    def trigger(self) -> None:
        if not (self.product.pieces.kind == "triggered" or self.product.is_turned_over):
            raise SettingsError("A trigger needs a running product with `pieces: {kind: triggered}`.")
        if self._loop.paused:
            raise SettingsError("A trigger needs a running product, and inspection is paused. Resume it first.")
        self._press(self._clock.now_s())

    def borrow_devices(self) -> AbstractContextManager[Devices]:
        """Inspection pauses while the caller has the camera; afterwards the profile is set again."""
        return self._capturing.lend()

    def stop_after(self, piece_count: int | None) -> None:
        self._dispatch.piece_limit = piece_count

    def stop(self) -> None:
        self._stopping.set()

    def run(self, stays: Callable[[], bool] = lambda: False) -> None:
        """Inspect until `stop` is called or a recording ends. Then it asks `stays` whether to wait for `stop`."""
        live = self.devices.camera.live
        steps: dict[str, Step] = dict(self.reporter.steps)
        if self._plc:
            steps["plc"] = self._plc.step
        if live:
            steps |= self._cameras.steps | {"health": self._health.step}
        if live and self._gates.steps:
            sys.setswitchinterval(0.001)  # or the gate waits 5 ms for each thread that is busy in Python
            steps |= self._gates.steps
        with Workers(steps) as workers:
            watchdog.notify_ready()
            fed_s = time.monotonic()
            while not self._stopping.is_set():
                if self.has_ended:
                    self._health.step(0)
                    time.sleep(WAIT_S)
                elif not (self._inspect(WAIT_S) if live else self._step_line(WAIT_S)):
                    if self._dispatch.is_done or not stays():
                        break
                    self._cameras.finish("the recording ended")
                    self.has_ended = True
                if workers.failure:
                    raise workers.failure
                if time.monotonic() - fed_s > _WATCHDOG_EVERY_S and workers.all_stepped_since(fed_s):
                    watchdog.notify_alive()
                    fed_s = time.monotonic()

    def step(self) -> bool:
        """Give every part one turn; False once a recording has ended."""
        going = self._step_line(0)
        for step in self.reporter.steps.values():
            step(0)
        if self._plc:
            self._plc.step(0)
        return going

    def _step_line(self, wait_s: float) -> bool:
        """A source that waits for its reader needs no threads, and loses no frame."""
        self._cameras.follow_orders()
        if self._loop.paused and not self.devices.camera.live:
            self._clock.sleep(wait_s)
        else:
            self._cameras.read(wait_s)
        if self._journal:
            self._journal.note_read()
        going = self._inspect(0)
        if self._journal:
            self._journal.note_inspected(self._cameras.has_open_piece, self._dispatch.last_began_s)
        for step in self._gates.steps.values():
            step(0)
        self._health.step(0)
        return going

    def _inspect(self, wait_s: float) -> bool:
        if self.devices.camera.live:  # a recording's picture is inspected under the orders that it was read under
            self._cameras.follow_orders()
        for time_s in self.devices.trigger.presses() if self.devices.trigger else ():
            self._press(time_s + self._trigger_delay_s)
        ended = self._cameras.have_ended
        return (self._cameras.inspect(wait_s) or not ended) and not self._dispatch.is_done

    def _press(self, time_s: float) -> None:
        if self.product.is_turned_over:
            self._joiner.turning.expect_new_board()
        else:
            self._loop.triggers_s.append(time_s)

    def _report_alarm(self, trouble: Trouble, active: bool) -> None:
        self.reporter.report_alarm(trouble.code, trouble.sentence, active)
        self.on_alarm(trouble.sentence, active)

    def _report_gate(self, result: GateResult) -> None:
        self.reporter.report_gate(result.piece_id, result.outcome, result.lateness_ms)

    def _obey(self, command: Command) -> None:
        match command.command:
            case "lot":
                self.jobs.start_lot(command.name or "", command.supplier)
            case "product":
                self.jobs.switch_product(command.name or "")
            case "pause":
                self.pause()
            case "resume":
                self.resume()
            case "trigger":
                self.trigger()


def _has_just_run(store: Store, clock: Clock) -> bool:
    """Then the operator may be between the two runs of a board."""
    with suppress(DeviceError):  # the store raises its own alarm
        return any(clock.utc() - row.time < _STILL_AT_WORK for row in store.pieces(limit=1))
    return True


def _travel(belt: BeltSettings, devices: Devices, has_gate: bool) -> Travel:
    if belt.travel == "encoder" and devices.encoder:
        return CheckedTravel(
            EncoderTravel(devices.encoder),
            "the belt moves further than its encoder says; check the wheel, `mm_per_pulse` and `reverse`",
            True,
        )
    if belt.speed_mm_s:
        return CheckedTravel(
            SetSpeedTravel(belt.speed_mm_s),
            "the belt does not run at its set speed; measure it, or use `travel: pictures`",
            False,
        )
    return PictureTravel(doubt_empty_belt=has_gate)
