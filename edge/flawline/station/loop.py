"""The inspection loop: each frame goes through drift watch, belt travel and the line."""

import math
from collections import deque
from concurrent.futures import Executor, Future
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from flawline.calibration.drift import DriftWatch
from flawline.calibration.profile import Profile
from flawline.clock import Clock
from flawline.hardware.devices import Devices
from flawline.inspection.piece import Piece
from flawline.inspection.pipeline import Inspecting
from flawline.inspection.sections import encode_section
from flawline.station.capture import Capture, Capturing, UnusableFile
from flawline.station.faces.joiner import Joiner
from flawline.station.jobs import Job, JobManager
from flawline.station.live import Live
from flawline.tracking.background import Background
from flawline.tracking.conveyor import REACH, Conditions, Conveyor, Handover
from flawline.tracking.events import Arrival, Event, Gap, LineEvent, RanBack
from flawline.tracking.frozen import FreezeWatch, is_repeated
from flawline.tracking.look import Look
from flawline.tracking.picture_travel import PictureTravel
from flawline.tracking.travel import Position, Travel, speed_mm_s
from flawline.tracking.triggered import Triggered
from flawline.trouble import MISHAP_S, Alarms, Trouble
from flawline.types import Face

_BLURRED_BEYOND_USE = 2.0  # times the profile's fastest speed
_DOUBT_BEFORE_ALARM_S = 0.5
_LONGEST_STRIDE, _LONGEST_STRIDE_S, _LONGEST_STRIDE_SHARE = 4, 0.14, 0.55  # frames; seconds; of the view
_MOST_UNFINISHED = 4  # pieces; then the loop waits for the pool
_FROZEN = Trouble("frozen", "The camera repeats one picture. Check it and its cable.")
_STOOD_STILL = Trouble("frozen", "the picture stood still while the belt moved")
_OVERLOAD = Trouble("overload", "Inspection cannot keep up. Slow the belt; `flawline bench` tells how far.")
_BACKWARDS = Trouble("backwards", "The belt runs backwards. If it does not, correct `belt_moves` or `reverse`.")
_BLURRED = Trouble("speed", "the belt was too fast for the exposure")


class Pools(NamedTuple):
    """Where the loop hands work on. With neither, it does all itself."""

    tiles: Executor | None = None
    outlines: Executor | None = None


class Loop:
    def __init__(
        self,
        face: Face,
        jobs: JobManager,
        capturing: Capturing,
        devices: Devices,
        travel: Travel,
        joiner: Joiner,
        alarms: Alarms,
        clock: Clock,
        pools: Pools,
    ) -> None:
        self.paused = False
        self.triggers_s: deque[float] = deque(maxlen=100)
        self.live = Live(clock)
        self.belt_mm_s = 0.0
        self._jobs, self._capturing, self._devices, self._travel = jobs, capturing, devices, travel
        self._joiner, self._alarms, self._clock, self._pools = joiner, alarms, clock, pools
        self._face, self._job = face, jobs.job
        self._line: Conveyor | Triggered | None = None
        self._drift = DriftWatch(self._profile)
        self._background = Background(self._profile.view())
        self._freeze = FreezeWatch()
        self._speed_is_known = False
        self._frame_times_s: deque[float] = deque(maxlen=30)
        self._sure_s = clock.now_s()
        self._drift_gain = 1.0
        self._is_steady = False
        self._outgoing: deque[tuple[LineEvent, str | None, Job, float]] = deque()  # with file, job and frame time

    @property
    def _profile(self) -> Profile:
        return self._job.product.profile_of(self._face)

    @property
    def belt_limit_mm_s(self) -> float | None:
        """The fastest speed at which frames are sharp enough and still overlap."""
        times_s = list(self._frame_times_s)
        limits = [self._profile.max_speed_mm_s]
        if len(times_s) > 1 and times_s[-1] > times_s[0]:
            frames_per_s = (len(times_s) - 1) / (times_s[-1] - times_s[0])
            limits.append(REACH * self._profile.view().length_mm * frames_per_s)
        return min(filter(None, limits), default=None)

    @property
    def has_open_piece(self) -> bool:
        is_web = self._job.product.pieces.kind == "continuous"
        is_behind = self._capturing.has_frames or bool(self._outgoing)
        return is_behind or (self._line is not None and (is_web or not self._line.between_pieces))

    def step(self, wait_s: float) -> bool:
        """Deal with the next frames, if they come in time."""
        captures = self._capturing.next(wait_s, self._stride())
        if isinstance(self._line, Triggered):
            self._take_triggers(self._line, waiting=not captures)
        else:
            self.triggers_s.clear()
        had_frames, unusable = bool(captures), [each for each in captures if isinstance(each, UnusableFile)]
        usable = deque(each for each in captures if isinstance(each, Capture) and each.profile is self._profile)
        del captures  # so that a frame that is passed over is freed at once
        self._inspect_stride(usable, len(usable))
        for file in unusable:
            self._record_unusable(file)
        self._pass_on(_MOST_UNFINISHED)
        return had_frames

    def finish(self, reason: str) -> None:
        line, self._line = self._line, None
        if isinstance(line, Triggered):
            now_s = self._clock.now_s()
            self._send(line.book_until(math.inf, lambda time_s: self._travel.position_mm(min(time_s, now_s))))
        if line:
            self._send(line.finish(reason))
        self._pass_on(most_unfinished=0)

    def follow_orders(self) -> None:
        job, line = self._jobs.job, self._line
        if self.paused or self._capturing.is_lent:
            self.finish("inspection was paused")
            self._take_up(job)
        elif line is None or (job is not self._job and line.between_pieces):
            handover = line.hand_over() if isinstance(line, Conveyor) else None
            self.finish("the product was changed")
            self._take_up(job)
            self._line = self._build_line(handover)

    def _take_up(self, job: Job) -> None:
        if (profile := job.product.profile_of(self._face)) is not self._profile:
            self._capturing.profile = profile
            self._drift, self._background = DriftWatch(profile), Background(profile.view())
        self._job = job

    def _build_line(self, handover: Handover | None) -> Conveyor | Triggered:
        product = self._job.product
        tiles, outlines = self._pools
        inspecting = Inspecting(
            product.model, product.pieces.outline, tiles, encode_section, self.live.show_inspected, outlines
        )
        if self._face == "front":
            self._joiner.dispatch.set_view(product.view)
        every_frame = not self._devices.camera.live and not self._devices.trigger
        self._capturing.each_file_is_a_piece = every_frame and product.pieces.kind == "triggered"
        if product.pieces.kind == "triggered":
            return Triggered(inspecting, product.view, every_frame)
        return Conveyor(product.pieces, inspecting, self._background, handover)

    def _take_triggers(self, line: Triggered, waiting: bool) -> None:
        while self.triggers_s:
            line.trigger(self.triggers_s.popleft())
        self._send(line.book_until(self._clock.now_s(), self._travel.position_mm))
        if waiting:
            self._send(line.give_up_before(self._clock.now_s()))

    def _record_unusable(self, unusable: UnusableFile) -> None:
        if isinstance(self._line, Triggered):
            time_s = self._clock.now_s()
            events = self._line.expect(Arrival(self._travel.position_mm(time_s), time_s))
            self._send(events + self._line.finish(unusable.reason), unusable.file)

    def _stride(self) -> int:
        """How many frames to wait for. On a steady belt the last of them shows all that is new.

        A gate cannot wait: it needs the verdict, and the belt's place, as early as they can be known.
        """
        times_s, is_line = self._frame_times_s, isinstance(self._line, Conveyor) and self._jobs.job is self._job
        if not (self._is_steady and is_line) or self._joiner.dispatch.has_gates or len(times_s) < 2:
            return 1
        period_s = max((times_s[-1] - times_s[0]) / (len(times_s) - 1), 1e-6)
        overlap_s = self._longest_strip_mm() / max(abs(self.belt_mm_s), 1)
        return max(min(int(min(overlap_s, _LONGEST_STRIDE_S) / period_s), _LONGEST_STRIDE), 1)

    def _longest_strip_mm(self) -> float:
        view = self._background.view
        gap = view.gap_rows
        return min(gap.stop - gap.start if gap else math.inf, _LONGEST_STRIDE_SHARE * view.height_px) * view.mm_per_px

    def _inspect_stride(self, captures: deque[Capture], count: int) -> None:
        """Of the first `count` frames only the last, if that is enough; otherwise each half in the same way."""
        if count == 1:
            self._inspect(captures.popleft())
        elif count and (look := self._look_after_leap(list(islice(captures, count)))):
            self._frame_times_s.extend(captures.popleft().frame.time_s for _ in range(count - 1))
            self._inspect(captures.popleft(), look, count)
        elif count:
            self._inspect_stride(captures, count // 2)
            self._inspect_stride(captures, count - count // 2)

    def _look_after_leap(self, captures: list[Capture]) -> Look | None:
        """At the last frame; None if something happened that those before it would explain."""
        frame, line = captures[-1].frame, self._line
        if not (self._is_steady and isinstance(line, Conveyor)) or any(each.loss for each in captures):
            return None
        look = Look(frame, self._background, self._drift_gain)
        if is_repeated(captures[-2].frame, frame) or not self._travel.is_steady_until(look):
            return None
        return look if line.joins_on(frame, self._travel.position_mm(frame.time_s)) else None

    def _inspect(self, capture: Capture, look: Look | None = None, frame_count: int = 1) -> None:
        frame = capture.frame
        light = self._drift.observe(frame)
        self._alarms.set("drift", light.trouble)
        self.live.show_frame(frame, self._background.view, light.drift_gain)
        self._frame_times_s.append(frame.time_s)
        was_stale, self._drift_gain = self._freeze.is_stale, light.drift_gain
        position = self._locate(look or Look(frame, self._background, light.drift_gain))
        self._alarms.set("frozen", _FROZEN if self._freeze.is_frozen else None)
        self._is_steady = light.is_steady and self._speed_is_known and not self._freeze.is_stale
        if self._line and position:
            blind = light.trouble or (_STOOD_STILL if self._freeze.is_frozen else self._check_speed())
            conditions = Conditions(light.drift_gain, blind, frame_count=frame_count)
            if loss := capture.loss or (replace(_STOOD_STILL, code="gap") if was_stale else None):
                conditions = replace(conditions, loss=loss)
            self._send(
                self._line.advance(frame, position, conditions),
                capture.file if isinstance(self._line, Triggered) else None,
            )

    def _locate(self, look: Look) -> Position | None:
        """None for a frame that only repeats the last."""
        frame, is_triggered = look.frame, self._job.product.pieces.kind == "triggered"
        if is_triggered and isinstance(self._travel, PictureTravel):
            return Position(0.0)
        if not is_triggered:
            self._freeze.observe(frame, speed_mm_s(self._travel, frame.time_s) if self._speed_is_known else None)
            if self._freeze.is_stale:
                return Position(self._travel.position_mm(frame.time_s)) if self._freeze.is_frozen else None
        position = self._travel.locate(look)
        self._speed_is_known = not position.is_guess
        self.belt_mm_s = speed_mm_s(self._travel, frame.time_s)
        if not position.doubt:
            self._sure_s = frame.time_s
        elif frame.time_s - self._sure_s > _DOUBT_BEFORE_ALARM_S:
            self._alarms.report(Trouble("travel", f"Pieces go by uninspected: {position.doubt}."), MISHAP_S)
        return position

    def _check_speed(self) -> Trouble | None:
        limit_mm_s = self._profile.max_speed_mm_s
        if limit_mm_s is None or self.belt_mm_s <= 1.1 * limit_mm_s:
            return None
        sentence = f"Pictures blur above {limit_mm_s:.0f} mm/s. Slow the belt, or calibrate for more."
        self._alarms.report(Trouble("speed", sentence), MISHAP_S)
        return _BLURRED if self.belt_mm_s > _BLURRED_BEYOND_USE * limit_mm_s else None

    def _send(self, events: list[LineEvent], file: str | None = None) -> None:
        for event in events:
            if isinstance(event, Future):
                event.add_done_callback(lambda _: self._capturing.wake())
            self._outgoing.append((event, file, self._job, self._frame_times_s[-1] if self._frame_times_s else 0))

    def _pass_on(self, most_unfinished: int) -> None:
        """In their order, so that all waits behind a piece that the pool has not finished."""
        unfinished = sum(isinstance(event, Future) for event, *_ in self._outgoing)
        while self._outgoing:
            event, file, job, time_s = self._outgoing[0]
            if isinstance(event, Future):
                if unfinished <= most_unfinished and not event.done():
                    return
                event, unfinished = event.result(), unfinished - 1
            self._outgoing.popleft()
            self._raise_alarm(event)
            named = replace(event, file=file) if file and isinstance(event, Piece) else event
            self._joiner.send(self._face, named, job, time_s)

    def _raise_alarm(self, event: Event) -> None:
        match event:
            case Gap(trouble=Trouble(code="overload")):
                self._alarms.report(_OVERLOAD, MISHAP_S)
            case Gap(trouble=Trouble(code="gap") as trouble):  # any other has its alarm already
                sentence = f"Part of the belt went by unseen: {trouble.sentence}."
                self._alarms.report(replace(trouble, sentence=sentence), MISHAP_S)
            case RanBack():
                self._alarms.report(_BACKWARDS, MISHAP_S)
